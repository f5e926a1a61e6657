/* global IDLE, RUNNING, STATES */
/* exported NO_SELECTION, addressOf, selectedSpan, selectionKey, selectsRequests, showsMeasure,
   viewFromAddress */

/** @typedef {[number, number]} Span From the first, up to but without the second. */

/**
 * All that the reader has chosen. The address holds it, so that a link shows the same picture.
 * @typedef {object} View
 * @property {?Span} time
 * @property {?Span} waits Classes of length.
 * @property {?Span} busy
 * @property {?Span} threads
 * @property {number} stall Its number from 1, or 0.
 * @property {?Span} latency Levels of it. With this or the next, the stacks are those of requests.
 * @property {number} request Its number from 1, or 0.
 * @property {string} side
 * @property {boolean} hideIdle
 * @property {string} map
 * @property {?Span} window The time that the maps show.
 * @property {number} firstThread
 * @property {boolean} reverse
 * @property {string} zoom The numbers of the names on the way to a frame, joined by dots.
 * @property {string} search
 * @property {string} subject The function whose callers and callees are listed.
 * @property {string} sort A column, after a minus sign if it goes the other way.
 * @property {string} theme
 */

/** @typedef {(change: Partial<View>) => void} Chooser */

const NO_SELECTION = {
  ...{ time: null, waits: null, busy: null, threads: null, stall: 0 },
  ...{ latency: null, request: 0 },
};

/** @param {Partial<View>} view */
function selectionKey(view) {
  const chosen = new Map(Object.entries(view));
  return JSON.stringify(Object.keys(NO_SELECTION).map((name) => chosen.get(name)));
}

/** @param {View} view */
function selectsRequests(view) {
  return Boolean(view.latency || view.request);
}

/**
 * Whether the toggles leave a state, or a count.
 * @param {View} view
 * @param {number} measure
 */
function showsMeasure({ side, hideIdle }, measure) {
  const isOnCpu = measure === RUNNING || measure >= STATES;
  return side !== (isOnCpu ? "off" : "on") && !(hideIdle && measure === IDLE);
}

/**
 * The time of the selected stall or request, or else the selected time.
 * @param {Data} data
 * @param {View} view
 * @returns {?Span}
 */
function selectedSpan({ stalls, requests }, view) {
  const request = view.request - 1;
  const one = view.request
    ? { start: requests.start[request], length: requests.latency[request] }
    : stalls[view.stall - 1];
  return one ? [one.start, one.start + one.length] : view.time;
}

/**
 * @param {Data} data
 * @returns {View}
 */
function firstView(data) {
  return {
    ...NO_SELECTION,
    ...{ side: "all", hideIdle: !data.showsIdle, window: null, firstThread: 0 },
    map: data.event ? "cpu" : data.requests.start.length ? "requests" : "lengths",
    ...{ reverse: data.reversed, zoom: "", search: "", subject: "", sort: "own", theme: "" },
  };
}

/**
 * Times are seconds in the address.
 * @param {string} key
 */
function unitOf(key) {
  return key === "time" || key === "window" ? 1e9 : 1;
}

/**
 * Whatever is malformed or out of range keeps its first value.
 * @param {Data} data
 * @param {string} hash
 */
function viewFromAddress(data, hash) {
  const view = firstView(data);
  const given = new URLSearchParams(hash.slice(1));
  const classes = data.classStarts.length;
  const time = data.hasTimeAxis ? 2 * data.end + 1e9 : 0;
  const ends = {
    ...{ time, window: time, waits: classes, busy: classes, threads: data.threads.length },
    latency: data.requests.start.length ? 1000 : 0,
  };
  for (const [key, end] of Object.entries(ends)) {
    const [from, to] = (given.get(key) ?? "").split("-").map((n) => Math.round(+n * unitOf(key)));
    if (from < to && to <= end) Object.assign(view, { [key]: [from, to] });
  }
  for (const [key, first] of Object.entries(firstView(data))) {
    const text = given.get(key);
    if (text === null) continue;
    if (typeof first === "string") Object.assign(view, { [key]: text });
    if (typeof first === "boolean") Object.assign(view, { [key]: text === "true" });
  }
  if (data.stalls[Number(given.get("stall")) - 1]) view.stall = Number(given.get("stall"));
  const request = Number(given.get("request"));
  if (request - 1 in data.requests.start) view.request = request;
  if (data.threads[Number(given.get("firstThread"))]) {
    view.firstThread = Number(given.get("firstThread"));
  }
  const maps = data.ofRequests ? ["lengths"] : ["lengths", "cpu", "threads", "stalls"];
  if (!maps.includes(view.map)) view.map = firstView(data).map;
  if (!["on", "off"].includes(view.side)) view.side = "all";
  if (!["light", "dark"].includes(view.theme)) view.theme = "";
  return data.mergedThreads ? { ...view, threads: null } : view;
}

/**
 * @param {Data} data
 * @param {View} view
 */
function addressOf(data, view) {
  const first = new Map(Object.entries(firstView(data)));
  const changed = new URLSearchParams();
  for (const [key, value] of Object.entries(view)) {
    if (value === first.get(key)) continue;
    changed.set(
      key,
      Array.isArray(value) ? value.map((n) => n / unitOf(key)).join("-") : `${value}`,
    );
  }
  return `#${changed}`;
}
