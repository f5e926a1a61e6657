/* global DIVIDEND, DIVISOR, IDLE, ROOT, RUNNING, bandsOf, byId, classText, element, latencyText,
   lengthText, momentText, percentText, rangeText, ratioText, stackText, swatch, threadText, timeOf,
   weightText */
/* exported showHeader, showResolution, showSummary */

/**
 * @param {Data} data
 * @param {Float64Array} whole
 */
function scaleLegend(data, whole) {
  const { ratioKind, ratioName, scaleCentre, scaleReach, scaleStops } = data;
  const isClassic = ratioKind === "classic";
  const overall = whole[DIVISOR] ? ratioText(whole[DIVIDEND] / whole[DIVISOR]) : "unknown";
  const heading = isClassic
    ? `the classic rule, ${ratioName}`
    : `${ratioName} (overall ${overall})`;
  const [low, high] =
    ratioKind === "cpi"
      ? ["efficient", "stalled"]
      : isClassic
        ? ["larger", "smaller"]
        : ["low", "high"];
  const ticks = (ratioKind === "cpi" ? [-1, -0.5, 0, 0.5, 1] : [-1, 0, 1]).map((position) => {
    const value = scaleCentre * scaleReach ** (isClassic ? -position : position);
    return element("span", {}, `${Number(value.toPrecision(3))}`);
  });
  const style = `border-image:linear-gradient(90deg,${scaleStops}) 1`;
  const scale = element("span", { class: "scale", style }, ...ticks);
  return [
    element("span", {}, `On CPU, by ${heading}:`),
    element("span", { class: "muted" }, low, scale, high),
    element("span", {}, "Too few samples:"),
  ];
}

/**
 * @param {Data} data
 * @param {Float64Array} whole
 */
function showColours(data, whole) {
  const { kinds, kindFills } = data;
  const items = [];
  if (whole[RUNNING]) {
    items.push(...(data.ratioKind ? scaleLegend(data, whole) : ["On CPU:"]));
    items.push(swatch(kindFills[kinds.user], "user"), swatch(kindFills[kinds.kernel], "kernel"));
    items.push(swatch(kindFills[kinds.jit], "JIT or interpreted"));
    if (data.nodes.kind.includes(kinds.inlined)) {
      items.push(swatch(kindFills[kinds.inlined], "inlined"));
    }
  }
  if (whole[RUNNING] && data.noCpi) items.push(element("span", { class: "muted" }, data.noCpi));
  if (data.nodes.kind.includes(kinds.waker)) {
    items.push("Wakers:", swatch(kindFills[kinds.waker], "what ended the wait"));
    items.push(swatch(kindFills[kinds.wakerFrame], "its stack then, innermost function first"));
  }
  byId("colours").replaceChildren(...items);
}

/**
 * An event has no waits or stalls, and its own map takes the place of CPU use.
 * @param {string} event
 */
function showEventControls(event) {
  for (const tab of byId("tabs").querySelectorAll("button")) {
    tab.hidden = tab.value !== "cpu" && tab.value !== "threads";
    if (tab.value === "cpu") tab.textContent = event;
  }
  for (const heading of byId("cpu-panel").querySelectorAll("h2")) heading.textContent = event;
  byId("cpu").setAttribute("aria-label", `${event} by second and sub-second`);
  byId("sides").hidden = true;
}

/** Requests overlap, so their time says nothing of the use of CPUs, or of one thread's stalls. */
function showRequestControls() {
  for (const tab of byId("tabs").querySelectorAll("button")) {
    if (["cpu", "threads", "stalls"].includes(tab.value)) tab.hidden = true;
    if (tab.value === "lengths") tab.textContent = "Parts of requests";
  }
  const [waits, running] = byId("lengths-panel").querySelectorAll("h2");
  waits.textContent = "Requests' waits, by length";
  running.textContent = "Requests' running, by length";
}

/**
 * What never changes.
 * @param {Data} data
 * @param {Float64Array} whole The sums of everything.
 */
function showHeader(data, whole) {
  const date = new Date(data.startUtcSeconds * 1000).toISOString().slice(0, 19).replace("T", " ");
  const facts = [data.target, data.extent, data.host, data.startUtcSeconds && `${date} UTC`];
  document.title = byId("title").textContent = data.title;
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  byId("finding").textContent = data.finding;
  byId("notes").replaceChildren(...data.notes.map((note) => element("p", {}, `Note: ${note}`)));
  const reason = data.event
    ? "has no record of its threads' time"
    : data.untimed
      ? "is weighed in samples, not in time"
      : "does not say when its stacks were seen";
  byId("no-maps").textContent = `There are no maps over time, because this input ${reason}.`;
  byId("no-maps").hidden = data.hasTimeAxis;
  byId("maps").hidden = !data.hasTimeAxis;
  for (const tab of byId("tabs").querySelectorAll("button")) {
    if (tab.value === "requests") tab.hidden = !data.requests.start.length;
  }
  byId("request-findings").textContent = data.requestFindings.join(" ");
  if (data.event) showEventControls(data.event);
  if (data.ofRequests) showRequestControls();
  showColours(data, whole);
  byId("bar").replaceChildren(
    ...data.states.flatMap(({ name, fill }, state) => {
      const share = percentText(whole[state], timeOf(whole));
      const title = `${name}: ${weightText(data, whole[state])}, ${share} of all`;
      const style = `flex-grow:${whole[state] / timeOf(whole)};background:${fill}`;
      const isWide = whole[state] > timeOf(whole) / 8;
      const label = state === IDLE && isWide ? `idle, waiting for work: ${share}` : "";
      return whole[state] ? [element("i", { id: `bar-${name}`, title, style }, label)] : [];
    }),
  );
}

/** @param {Sums} sums Of everything. */
function showResolution(sums) {
  const { data } = sums;
  const rare = sums.timeThrough(
    Uint8Array.from(data.names, (name) => Number(name === data.rareName)),
  );
  const share = percentText(rare, timeOf(sums.total, ROOT));
  const folded = `To fit the page, ${share} of the ${data.event ? "count" : "time"} has its innermost frames folded into ${data.rareName}.`;
  const resolution = `Stacks are kept in steps of ${lengthText(data.slice)}, and a selection widens to whole steps.`;
  if (!data.hasTimeAxis && rare) byId("no-maps").append(` ${folded}`);
  byId("resolution").textContent = [
    resolution,
    !data.event && !data.ofRequests && !data.isFleet && "The longest stalls are exact.",
    data.requests.standsFor.some((count) => count > 1) &&
      `The slowest requests are exact; the others are ${data.isFleet ? "means" : "a sample"}.`,
    data.mergedThreads && "Threads of one name share their stacks, so a drag selects all threads.",
    rare && folded,
    (rare || data.slice >= 1e9) &&
      `A page of a shorter range (--from, --to)${data.isFleet ? " of one host's workdir" : ""} has more detail.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * Empty if nothing is selected.
 * @param {Data} data
 * @param {View} view
 */
function selectionText(data, { time, waits, busy, threads, stall: number, latency, request }) {
  if (request) {
    const start = data.requests.start[request - 1];
    const listener = data.labels[data.requests.listener[request - 1]];
    return `One request at ${momentText(data, start)}, on ${listener}`;
  }
  const stall = data.stalls[number - 1];
  if (stall) {
    const what = `One ${stall.busy ? "busy stretch" : "wait"} of ${lengthText(stall.length)}`;
    return `${what} at ${momentText(data, stall.start)}, in ${threadText(data, stall.thread)}`;
  }
  const count = threads ? threads[1] - threads[0] : 0;
  const parts = [
    latency && `Requests ${latencyText(latency)}`,
    waits && `Waits ${classText(data, waits)}`,
    busy && `Busy stretches ${classText(data, busy)}`,
    threads && (count > 1 ? `${count} threads` : threadText(data, threads[0])),
    time && rangeText(data, time),
  ];
  return parts.filter(Boolean).join(", ");
}

/**
 * Why a selection shows nothing.
 * @param {Sums} sums
 * @param {View} view
 */
function emptyText(sums, view) {
  const hidden = sums.timeWithoutToggles(view);
  if (!hidden) return "Nothing was recorded here. Select a coloured part of a map.";
  const lacksIdle = view.hideIdle && sums.data.hasIdle;
  const remedies = [view.side !== "all" && "choose All time", lacksIdle && "choose Show idle time"];
  const remedy = remedies.filter(Boolean).join(" and ");
  return `This view hides all ${weightText(sums.data, hidden)} of the selection: ${remedy}.`;
}

/**
 * @param {Sums} sums
 * @param {View} view
 * @param {Graph} graph
 */
function showSummary(sums, view, graph) {
  const { data } = sums;
  const { root } = graph;
  const selected = selectionText(data, view);
  const side = { on: ", on the CPU", off: ", off the CPU" }[view.side] ?? "";
  const idle = view.hideIdle && data.hasIdle && view.side !== "on" ? ", idleness aside" : "";
  byId("selected").textContent =
    `${selected || "Everything"}${side}${idle}: ${weightText(data, root.time)}`;
  byId("clear").hidden = !selected;

  const node = sums.heaviest();
  const share = graph.shareText(timeOf(sums.own, node), " of that");
  if (root.time) {
    byId("heaviest").replaceChildren(
      `Largest stack, with ${share}: `,
      element("b", {}, stackText(data, node)),
    );
  } else {
    byId("heaviest").textContent = emptyText(sums, view);
  }
  const states = bandsOf(data, root).map(({ state, name, fill, weight: time }) => {
    const about = state === RUNNING && data.approximate && !data.untimed ? "about " : "";
    const text = `${name} ${about}${weightText(data, time)} (${percentText(time, root.time)})`;
    return swatch(fill, text);
  });
  byId("states").replaceChildren(...states);
}
