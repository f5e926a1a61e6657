/* global HEAT_DECADES, NO_SELECTION, TimeMap, byId, countText, heatRamp, lengthText, momentText,
   rangeText, showKey, themeColour */
/* exported RequestMap, latencyText, shareIn, showSlowest */

/** Latencies are drawn in levels, so many to each power of ten. */
const LEVELS_PER_DECADE = 6;
const SAMPLED_OVER = 500e6;

/**
 * The time over which the usual requests were sampled. A long recording has only sums of minutes.
 * @param {Data} data
 */
function sampledOver({ slice }) {
  return slice >= 60e9 ? slice : SAMPLED_OVER;
}

/** @param {number} latency */
function levelOf(latency) {
  return Math.max(0, Math.floor(Math.log10(latency) * LEVELS_PER_DECADE));
}

/** @param {number} level */
function levelStart(level) {
  return Number((10 ** (level / LEVELS_PER_DECADE)).toPrecision(3));
}

/** @param {Span} levels */
function latencyText([low, end]) {
  return `of ${lengthText(levelStart(low))} to ${lengthText(levelStart(end))}`;
}

/**
 * When the requests ended that this one stands for. Usual ones were sampled from a half second,
 * and would leave gaps. Slow ones come in bursts, and keep their own time, which a fleet's lack.
 * @param {Data} data
 * @param {number} request
 * @returns {Span}
 */
function spanOf(data, request) {
  const { requests, usualLatency } = data;
  const ended = requests.start[request] + requests.latency[request];
  const isUsual = requests.standsFor[request] > 1 && requests.latency[request] <= usualLatency;
  const isSpread = data.isFleet || isUsual;
  if (!isSpread) return [ended, ended + 1];
  const from = ended - (ended % sampledOver(data));
  return [from, from + sampledOver(data)];
}

/**
 * The share of those that lie in this time and at these levels.
 * @param {Data} data
 * @param {number} request
 * @param {Span} time
 * @param {Span} levels
 */
function shareIn(data, request, [from, to], [low, end]) {
  const [[first, last], level] = [spanOf(data, request), levelOf(data.requests.latency[request])];
  if (level < low || level >= end) return 0;
  return Math.max(0, Math.min(last, to) - Math.max(first, from)) / (last - first);
}

/**
 * Its number from 1, or 0.
 * @param {Data} data
 * @param {Span} time
 * @param {Span} levels
 */
function slowestIn(data, time, levels) {
  let [slowest, most] = [0, 0];
  data.requests.latency.forEach((latency, request) => {
    if (latency > most && shareIn(data, request, time, levels)) [slowest, most] = [request + 1, latency];
  });
  return slowest;
}

/**
 * The short cut beside the map.
 * @param {Data} data
 * @param {View} view
 * @param {Chooser} choose
 */
function showSlowest(data, view, choose) {
  const request = slowestIn(data, view.window ?? [0, Infinity], [0, Infinity]);
  const button = byId("slowest-request");
  button.hidden = !request;
  if (!request) return;
  const [latency, start] = [data.requests.latency[request - 1], data.requests.start[request - 1]];
  button.textContent = `Slowest: ${lengthText(latency)} at ${momentText(data, start)}`;
  button.onclick = () => choose({ ...NO_SELECTION, request, zoom: "", side: "all" });
}

/** Requests by when they ended and how long they took. The slowest are at the top. */
class RequestMap extends TimeMap {
  /**
   * @param {Data} data
   * @param {Chooser} choose
   */
  constructor(data, choose) {
    super("requests", data, choose);
    const { latency } = data.requests;
    const [least, most] = [Math.min, Math.max].map((pick) =>
      levelOf(latency.reduce((a, b) => pick(a, b), latency[0] ?? 1)),
    );
    // An empty row above the slowest gives a drag room to begin.
    this.topLevel = most + 1;
    this.rows = this.topLevel + 1 - least;
    this.rowHeight = Math.max(6, Math.min(20, Math.floor(220 / this.rows)));
    this.counts = new Float64Array(0);
  }

  /** @param {Span} window */
  measure(window) {
    const { latency, standsFor } = this.data.requests;
    this.divide(window, 8, 1e6);
    this.counts = new Float64Array(this.columns * this.rows);
    latency.forEach((length, request) => {
      const [from, to] = spanOf(this.data, request).map((time) => (time - this.from) / this.step);
      const row = (this.topLevel - levelOf(length)) * this.columns;
      for (let at = Math.max(0, Math.floor(from)); at < to && at < this.columns; at++) {
        const share = (Math.min(to, at + 1) - Math.max(from, at)) / (to - from);
        this.counts[row + at] += standsFor[request] * share;
      }
    });
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintCells(pen) {
    const { counts, columns, rowHeight } = this;
    const fillFor = heatRamp("request");
    const decades = Math.max(HEAT_DECADES / 2, Math.log10(counts.reduce((a, b) => Math.max(a, b))));
    for (let row = 0; row < this.rows; row++) {
      const [level, bottom] = [this.topLevel - row, (row + 1) * rowHeight];
      if (level % LEVELS_PER_DECADE === 0 || this.rows < 2 * LEVELS_PER_DECADE) {
        this.labelRow(pen, lengthText(levelStart(level)), bottom);
        pen.fillStyle = themeColour("line");
        pen.fillRect(this.left - 4, bottom - 1, columns * this.columnWidth + 4, 1);
      }
      for (let column = 0; column < columns; column++) {
        const count = counts[row * columns + column];
        if (!count) continue;
        pen.fillStyle = fillFor(Math.log10(count) / decades);
        this.fillColumn(pen, column, bottom - rowHeight, bottom);
      }
    }
    showKey(this.id, "request", "From arrival to reply. One", "many");
  }

  /**
   * @param {Span} rows
   * @returns {Span}
   */
  levelsOf([top, end]) {
    return [Math.max(0, this.topLevel + 1 - end), this.topLevel + 1 - top];
  }

  /**
   * Requests keep their own times, so this need not widen to slices.
   * @param {?Span} columns
   * @returns {?Span}
   */
  timeOf(columns) {
    if (!columns) return this.view?.window ?? null;
    return [this.from + columns[0] * this.step, this.from + columns[1] * this.step];
  }

  /** @param {Spot} spot */
  describe({ column, row }) {
    if (row < 0) return ["Drag here to select a time, with every latency"];
    const what = `Requests ${latencyText(this.levelsOf([row, row + 1]))}`;
    if (column < 0) return [what, "Drag here to select latencies, at any time"];
    const count = this.counts[row * this.columns + column];
    const from = this.from + column * this.step;
    const when = `ended from ${rangeText(this.data, [from, from + this.step])}`;
    if (!count) return [what, `None that was kept ${when}`];
    return [what, `About ${countText(Math.round(count) || 1)} ${when}`, "Click for a timeline"];
  }

  /**
   * @param {?Span} columns
   * @param {?Span} rows
   */
  selectionOf(columns, rows) {
    const [time, latency] = [this.timeOf(columns), this.levelsOf(rows ?? [0, this.rows])];
    const isOneSpot = columns && rows && columns[1] - columns[0] === 1 && rows[1] - rows[0] === 1;
    const request = isOneSpot && time ? slowestIn(this.data, time, latency) : 0;
    return request ? { request } : { time, latency };
  }

  /**
   * @param {View} view
   * @returns {?Span}
   */
  rowsOf(view) {
    const level = view.request && levelOf(this.data.requests.latency[view.request - 1]);
    const [low, end] = view.request ? [level, level + 1] : (view.latency ?? [0, Infinity]);
    if (view.waits || view.busy || view.stall) return null;
    return [this.topLevel + 1 - end, this.topLevel + 1 - low];
  }
}
