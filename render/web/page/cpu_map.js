/* global TimeMap, clamp, heatRamp, lengthText, rangeText, roundStep, showKey, spreadOver,
   weightText */
/* exported CpuMap */

/** A column is a second, or longer if there are many. Time runs up it, and on into the next. */
class CpuMap extends TimeMap {
  /** In cores, or in events for each nanosecond, by column and then from the bottom. */
  use = new Float64Array(0);

  /**
   * @param {Span} window
   * @param {View} view
   */
  measure(window, view) {
    const { cpu, cpuSlice } = this.data;
    this.divide(window, 2, roundStep(Math.max(1e9, 5 * cpuSlice), cpuSlice));
    const parts = this.step / cpuSlice;
    for (this.rows = Math.min(parts, 60); parts % this.rows;) this.rows--;
    this.rowHeight = Math.floor(250 / this.rows);
    const step = this.step / this.rows;
    const grid = { from: this.from, step, columns: this.columns * this.rows, lines: 1 };
    const gaps = this.data.annotations.filter(({ kind }) => kind === "gap");
    const known = new Float64Array(grid.columns).fill(step);
    for (const { start, length } of gaps) {
      const [from, to] = [start, start + length].map((time) => (time - this.from) / step);
      for (let cell = Math.max(0, Math.floor(from)); cell < to && cell < known.length; cell++) {
        known[cell] -= step * (Math.min(to, cell + 1) - Math.max(from, cell));
      }
    }
    this.use = spreadOver(cpu, cpuSlice, grid, () => -Number(view.side === "off")).map(
      (time, cell) => (known[cell] > step / 100 ? time / known[cell] : 0),
    );
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintCells(pen) {
    const { rows, rowHeight } = this;
    const fillFor = heatRamp("busy");
    const most = this.use.reduce((a, b) => Math.max(a, b), 0);
    this.use.forEach((cores, cell) => {
      const bottom = (rows - (cell % rows)) * rowHeight;
      if (!cores) return;
      pen.fillStyle = fillFor(cores / most);
      this.fillColumn(pen, Math.floor(cell / rows), bottom - rowHeight, bottom);
    });
    for (let fifth = 1; fifth <= 5; fifth++) {
      this.labelRow(
        pen,
        `+${lengthText((this.step * fifth) / 5)}`,
        rows * rowHeight * (1 - fifth / 5),
      );
    }
    const how = `A column is ${lengthText(this.step)}, read upward in steps of ${lengthText(this.step / rows)}.`;
    showKey(this.id, "busy", `${how} From 0`, `${this.useText(most, 1)}, by samples`);
  }

  /**
   * @param {number} use
   * @param {number} digits
   */
  useText(use, digits) {
    if (this.data.event) return weightText(this.data, (use * this.step) / this.rows);
    return `${use.toFixed(digits)} cores`;
  }

  /**
   * Counted in columns from the start of the map.
   * @param {Spot} spot
   */
  placeOf({ column, row }) {
    return column + (this.rows - 1 - row) / this.rows;
  }

  /** @param {Spot} spot */
  describe(spot) {
    if (spot.column < 0 || spot.row < 0) return [];
    const from = this.from + this.placeOf(spot) * this.step;
    const cores = this.use[Math.round(this.placeOf(spot) * this.rows)];
    return [this.useText(cores, 2), rangeText(this.data, [from, from + this.step / this.rows])];
  }

  /**
   * @param {?Span} columns
   * @param {?Span} rows
   */
  selectionOf(columns, rows) {
    if (!columns || !rows) return { time: this.timeOf(columns) };
    const ends = [this.placeOf(this.anchor), this.placeOf(this.cursor)];
    return { time: this.timeOf([Math.min(...ends), Math.max(...ends) + 1 / this.rows]) };
  }

  /** @param {Span} time */
  outlineOf(time) {
    const [from, to] = time.map((end) => clamp((end - this.from) / this.step, 0, this.columns));
    const height = this.rows * this.rowHeight;
    const [first, last] = [Math.floor(from), Math.max(Math.floor(from), Math.ceil(to) - 1)];
    const [low, high] = [height * (1 - (from - first)), height * (1 - (to - last))];
    const corners = [
      [first, low],
      [first + 1, low],
    ];
    if (last > first) corners.push([first + 1, height], [last + 1, height]);
    corners.push([last + 1, high], [last, high]);
    if (last > first) corners.push([last, 0], [first, 0]);
    const outline = new Path2D();
    for (const [column, y] of corners) outline.lineTo(this.left + column * this.columnWidth, y);
    outline.closePath();
    return outline;
  }
}
