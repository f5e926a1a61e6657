/* global RUNNING, STATES, TimeMap, classText, heatRamp, lengthText, longestStall, rangeText,
   selectionOfStall, showKey, showsMeasure, spreadOver, themeColour, weightText */
/* exported HEAT_DECADES, LengthMap, classOf */

/** Colour goes by the logarithm of time, over so many powers of ten. */
const HEAT_DECADES = 2.5;

/**
 * @param {Data} data
 * @param {number} length
 */
function classOf(data, length) {
  return data.classStarts.filter((start) => start <= length).length - 1;
}

/** Time against the length of waits, or of busy stretches. The longest are at the top. */
class LengthMap extends TimeMap {
  /**
   * @param {"waits" | "busy"} id
   * @param {Data} data
   * @param {Chooser} choose
   */
  constructor(id, data, choose) {
    super(id, data, choose);
    /** @type {boolean} */
    this.isBusy = id === "busy";
    this.sums = new Float64Array(0);
    this.isHidden = false;
    /** @type {?{stall: Stall, left: number, right: number, y: number}} */
    this.ring = null;
    let used = 0;
    const { count, lengthClass } = data.lengths;
    for (let i = 0; i < count; i++) if (this.holds(i)) used |= 1 << lengthClass[i];
    const classes = [...data.classStarts.keys()];
    const known = classes.filter((n) => n && used & (1 << n));
    // An empty row above the longest lets a spike stand free, and gives a drag room to begin.
    const shown = classes.filter((n) =>
      n ? n >= known[0] && n <= Math.max(...known) + 1 : used & 1,
    );
    /** The class of length in each row. */
    this.classes = shown.length ? shown.reverse() : [0];
    this.rows = this.classes.length;
    this.rowHeight = Math.max(7, Math.min(16, Math.floor(104 / this.rows)));
  }

  /** @param {number} cell */
  holds(cell) {
    return this.isBusy === (this.data.lengths.measure[cell] === RUNNING);
  }

  /**
   * @param {Span} window
   * @param {View} view
   */
  measure(window, view) {
    const { data } = this;
    // Only the stacks, which may be coarser, tell idle time from the rest.
    const needsStacks = !this.isBusy && view.hideIdle && data.hasIdle;
    const [table, slice] = needsStacks ? [data.cells, data.slice] : [data.lengths, data.lengthSlice];
    this.divide(window, 4, slice);
    const rowOf = data.classStarts.map((_, lengthClass) => this.classes.indexOf(lengthClass));
    const shows = Array.from({ length: STATES }, (_, state) => showsMeasure(view, state));
    this.sums = spreadOver(table, slice, { ...this, lines: this.rows }, (cell) => {
      const state = table.measure[cell];
      return shows[state] && this.isBusy === (state === RUNNING) ? rowOf[table.lengthClass[cell]] : -1;
    });
    this.isHidden = view.side === (this.isBusy ? "off" : "on");
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintCells(pen) {
    const { sums, columns, rowHeight } = this;
    const ramp = this.isBusy ? "busy" : "wait";
    const fillFor = heatRamp(ramp);
    const most = sums.reduce((a, b) => Math.max(a, b), 0);
    this.classes.forEach((lengthClass, row) => {
      const start = this.data.classStarts[lengthClass];
      const bottom = (row + 1) * rowHeight;
      if (!lengthClass) this.labelRow(pen, "unknown", bottom - rowHeight / 2);
      if (start > 1 && (Math.log10(start) % 1 === 0 || this.rows < 5)) {
        const isClear = !this.classes.includes(0) || (this.rows - row - 1.5) * rowHeight > 11;
        if (isClear) this.labelRow(pen, lengthText(start), bottom);
        pen.fillStyle = themeColour("line");
        pen.fillRect(this.left - 4, bottom - 1, columns * this.columnWidth + 4, 1);
      }
      for (let column = 0; column < columns; column++) {
        const time = sums[row * columns + column];
        pen.fillStyle = fillFor(1 + Math.log10(time / most) / HEAT_DECADES || 0);
        if (time) this.fillColumn(pen, column, bottom - rowHeight, bottom);
      }
    });
    const meaning = this.isBusy ? "From waking to the next sleep." : "Off the CPU.";
    const none = this.isHidden ? "Choose All time to see them." : "There are none.";
    showKey(this.id, ramp, `${meaning} ${most ? "Less" : none}`, "more time");
    this.ringLongest(pen);
  }

  /**
   * One stall is little time in a long recording, and so would be small and pale.
   * @param {CanvasRenderingContext2D} pen
   */
  ringLongest(pen) {
    const stall = this.view && longestStall(this.data, this.view, this.isBusy);
    this.ring = null;
    if (!stall) return;
    const y = (this.classes.indexOf(classOf(this.data, stall.length)) + 0.5) * this.rowHeight;
    const [x, end] = [this.xOf(stall.start), this.xOf(stall.start + stall.length)];
    pen.strokeStyle = themeColour("ink");
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.roundRect(x - 10, y - 9, end - x + 20, 18, 9);
    pen.stroke();
    this.ring = { stall, left: x - 10, right: end + 10, y };
  }

  /** @param {MouseEvent} event */
  clicked({ offsetX, offsetY }) {
    const { ring } = this;
    if (!ring || offsetX < ring.left - 1 || offsetX > ring.right + 1) return null;
    return Math.abs(offsetY - ring.y) <= 10 ? selectionOfStall(this.data, ring.stall) : null;
  }

  /** @param {Spot} spot */
  describe({ column, row }) {
    if (row < 0) return ["Drag here to select a time, with every state and length"];
    const lengths = classText(this.data, [this.classes[row], this.classes[row] + 1]);
    const what = `${this.isBusy ? "Busy stretches" : "Waits"} ${lengths}`;
    if (column < 0) return [what, "Drag here to select lengths, at any time"];
    const time = weightText(this.data, this.sums[row * this.columns + column]);
    const from = this.from + column * this.step;
    return [what, `${time}, from ${rangeText(this.data, [from, from + this.step])}`];
  }

  /**
   * A click on one long wait takes all of it, not the one column that was hit.
   * @param {number} column
   * @param {number} row
   * @returns {Span}
   */
  blotAround(column, row) {
    const longest = this.data.classStarts[this.classes[row] + 1] ?? Infinity;
    const isLit = (/** @type {number} */ at) =>
      at >= 0 && at < this.columns && this.sums[row * this.columns + at] > 0;
    let [first, end] = [column, column + 1];
    while (isLit(column) && isLit(first - 1)) first--;
    while (isLit(column) && isLit(end)) end++;
    return (end - first - 2) * this.step <= longest ? [first, end] : [column, column + 1];
  }

  /**
   * @param {?Span} columns
   * @param {?Span} rows
   */
  selectionOf(columns, rows) {
    if (!rows) return { time: this.timeOf(columns) };
    const isOneSpot = columns && columns[1] - columns[0] === 1 && rows[1] - rows[0] === 1;
    const time = this.timeOf(isOneSpot ? this.blotAround(columns[0], rows[0]) : columns);
    return { time, [this.id]: [this.classes[rows[1] - 1], this.classes[rows[0]] + 1] };
  }

  /**
   * @param {View} view
   * @param {Stall} [stall]
   * @returns {?Span}
   */
  rowsOf(view, stall) {
    const [own, other] = this.isBusy ? [view.busy, view.waits] : [view.waits, view.busy];
    if (stall ? stall.busy !== this.isBusy : other && !own) return null;
    const stallClass = stall ? classOf(this.data, stall.length) : 0;
    const classes = stall ? [stallClass, stallClass + 1] : (own ?? [0, Infinity]);
    const above = (/** @type {number} */ least) => this.classes.filter((n) => n >= least).length;
    return [above(classes[1]), above(classes[0])];
  }
}
