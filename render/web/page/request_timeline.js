/* global RUNNING, byId, countText, element, lengthText, stackText, swatch */
/* exported showTimeline */

/**
 * A stack begins with a marker if the request was queued, or if no thread shows the time.
 * @param {Data} data
 * @param {number} node
 * @param {string} marker
 */
function isUnder({ nodes, names }, node, marker) {
  for (let at = node; at; at = nodes.parent[at]) if (names[nodes.name[at]] === marker) return true;
  return false;
}

/**
 * @param {Data} data
 * @param {number} part
 */
function describePart(data, part) {
  const { parts, states, kindFills, kinds } = data;
  const [state, node] = [parts.state[part], parts.node[part]];
  const fill = state === RUNNING ? kindFills[kinds.user] : states[state].fill;
  if (isUnder(data, node, "[in process]")) {
    return { fill, what: "in process", thread: "", where: "No thread shows this time" };
  }
  const isQueued = isUnder(data, node, "[queued]");
  const waker = data.labels[parts.waker[part]];
  const stack = stackText(data, node).replace(" ← [queued]", "");
  return {
    fill: isQueued ? `repeating-linear-gradient(135deg,${fill} 0 4px,var(--paper) 4px 6px)` : fill,
    what: `${isQueued ? "queued, thread " : ""}${states[state].name}`,
    thread: data.labels[parts.thread[part]],
    where: `${parts.isExact[part] ? "" : "≈ "}${stack}${waker && `; woken by ${waker}`}`,
  };
}

/**
 * The selected request from its arrival to its reply: a row for each part, with a bar at its time.
 * @param {Data} data
 * @param {View} view
 */
function showTimeline(data, view) {
  const { requests, parts } = data;
  const request = view.request - 1;
  byId("timeline").hidden = !view.request;
  if (!view.request) return;
  const percent = (/** @type {number} */ time) => `${(100 * time) / requests.latency[request]}%`;
  const rows = [];
  for (let part = parts.request.indexOf(request); parts.request[part] === request; part++) {
    const { fill, what, thread, where } = describePart(data, part);
    const [offset, length] = [parts.offset[part], parts.length[part]];
    const style = `margin-left:${percent(offset)};width:${percent(length)};background:${fill}`;
    const cells = [element("i", { style }), lengthText(length), swatch(fill, what), thread, where];
    rows.push(element("tr", { title: where }, ...cells.map((cell) => element("td", {}, cell))));
  }
  byId("parts").replaceChildren(...rows);
  const others = requests.standsFor[request] - 1;
  byId("timeline-note").textContent = [
    others && `On the map it stands for ${countText(others)} more of about its latency.`,
    data.isFleet &&
      "Unless it is one of the ten slowest, this is the mean of its latency, and its parts are in no order.",
    rows.some((row) => row.title.startsWith("≈")) && "≈ marks a stack taken in a similar request.",
  ]
    .filter(Boolean)
    .join(" ");
}
