/* global NO_SELECTION, byId, classOf, element, lengthText, momentText, stackText, threadText */
/* exported longestStall, selectionOfStall, showLongest, showStalls */

const LISTED_STALLS = 50;

/**
 * @param {Data} data
 * @param {Stall} stall
 * @returns {Partial<View>}
 */
function selectionOfStall(data, stall) {
  const cleared = { ...NO_SELECTION, zoom: "", side: "all", ...(stall.idle && { hideIdle: false }) };
  const lengthClass = classOf(data, stall.length);
  if (!stall.busy || data.classStarts[lengthClass + 1]) {
    return { ...cleared, stall: data.stalls.indexOf(stall) + 1 };
  }
  // The samples of a stretch of the last class were stored before its end was known.
  const [from, to] = [stall.start / data.slice, (stall.start + stall.length) / data.slice];
  return {
    ...cleared,
    time: [Math.floor(from) * data.slice, Math.ceil(to) * data.slice],
    busy: [lengthClass, lengthClass + 1],
    threads: [stall.thread, stall.thread + 1],
  };
}

/**
 * Those in the time on show, longest first, and waits for work last.
 * @param {Data} data
 * @param {View} view
 */
function rankStalls(data, view) {
  const [from, to] = view.window ?? [0, Infinity];
  return data.stalls
    .filter((stall) => stall.start < to && stall.start + stall.length > from)
    .filter((stall) => !view.hideIdle || !stall.idle)
    .filter((stall) => view.side !== (stall.busy ? "off" : "on"))
    .sort((a, b) => Number(a.idle) - Number(b.idle) || b.length - a.length);
}

/**
 * @param {Data} data
 * @param {View} view
 * @param {boolean} busy
 */
function longestStall(data, view, busy) {
  return rankStalls(data, view).find((stall) => stall.busy === busy && !stall.idle);
}

/**
 * The short cuts beside the maps.
 * @param {Data} data
 * @param {View} view
 * @param {Chooser} choose
 */
function showLongest(data, view, choose) {
  const ranked = rankStalls(data, view);
  for (const busy of [false, true]) {
    const button = byId(busy ? "longest-busy" : "longest-wait");
    const stall = longestStall(data, view, busy);
    button.hidden = !stall;
    if (!stall) continue;
    const hasIdle = ranked.some((each) => each.idle && !busy && each.length > stall.length);
    const label = hasIdle ? "Longest, idleness aside" : "Longest";
    const when = momentText(data, stall.start);
    button.textContent = `◯ ${label}: ${lengthText(stall.length)} at ${when}`;
    button.onclick = () => choose(selectionOfStall(data, stall));
  }
}

/**
 * @param {Data} data
 * @param {View} view
 * @param {Chooser} choose
 */
function showStalls(data, view, choose) {
  const ranked = rankStalls(data, view);
  const longest = (/** @type {boolean} */ busy) =>
    ranked.filter((stall) => stall.busy === busy).slice(0, LISTED_STALLS);
  const listed = new Set([...longest(false), ...longest(true)]);
  const rows = ranked
    .filter((stall) => listed.has(stall))
    .map((stall) => {
      const number = data.stalls.indexOf(stall) + 1;
      const kind = stall.busy ? "busy stretch" : stall.idle ? "idle wait" : "wait";
      const cells = [
        element("button", { id: `stall-${number}` }, kind),
        lengthText(stall.length),
        momentText(data, stall.start),
        threadText(data, stall.thread),
        stackText(data, stall.node),
      ].map((cell) => element("td", {}, cell));
      const row = element("tr", { "aria-current": `${number === view.stall}` }, ...cells);
      row.addEventListener("click", () => choose(selectionOfStall(data, stall)));
      return row;
    });
  const none = "No wait of 100 ms and no busy stretch of 10 ms ended in this time.";
  if (!rows.length) rows.push(element("tr", {}, element("td", { colspan: "5" }, none)));
  byId("stalls").replaceChildren(...rows);
}
