/* global IDLE, STATES, TimeMap, byId, lengthText, percentText, rangeText, showsMeasure, spreadOver,
   swatch, threadText */
/* exported THREADS_AT_ONCE, ThreadMap */

const THREADS_AT_ONCE = 32;
const SLEEPING = 2;

/** A lane for each thread. Each column of it is divided among the states, by the ledger. */
class ThreadMap extends TimeMap {
  first = 0;
  sums = new Float64Array(0);

  /**
   * @param {Span} window
   * @param {View} view
   */
  measure(window, view) {
    const { threads, threadStates, stateSlice } = this.data;
    this.first = view.firstThread;
    this.rows = Math.min(THREADS_AT_ONCE, threads.length - this.first);
    this.rowHeight = Math.max(12, Math.min(36, Math.floor(250 / this.rows)));
    this.left = this.canvas.clientWidth < 600 ? 96 : 156;
    this.divide(window, 2, stateSlice);
    const grid = { ...this, lines: this.rows * STATES };
    this.sums = spreadOver(threadStates, stateSlice, grid, (cell) => {
      const row = threadStates.thread[cell] - this.first;
      return row < this.rows ? row * STATES + threadStates.measure[cell] : -1;
    });
    if (this.data.hasIdle && !this.data.mergedThreads) this.setIdleApart(grid);
    for (let line = 0; line < grid.lines; line++) {
      if (showsMeasure(view, line % STATES)) continue;
      this.sums.fill(0, line * this.columns, (line + 1) * this.columns);
    }
  }

  /**
   * The ledger knows only that a thread slept; its stacks tell whether it was idle.
   * @param {{from: number, step: number, columns: number, lines: number}} grid
   */
  setIdleApart(grid) {
    const { cells, slice } = this.data;
    const idle = spreadOver(cells, slice, grid, (cell) => {
      const row = cells.thread[cell] - this.first;
      return cells.measure[cell] === IDLE && row >= 0 && row < this.rows ? row * STATES + IDLE : -1;
    });
    idle.forEach((time, at) => {
      if (!time) return;
      const sleeping = at - (IDLE - SLEEPING) * this.columns;
      this.sums[at] = Math.min(time, this.sums[sleeping]);
      this.sums[sleeping] -= this.sums[at];
    });
  }

  /** @param {Spot} spot */
  timesAt({ column, row }) {
    return this.data.states.map(
      (_, state) => this.sums[(row * STATES + state) * this.columns + column],
    );
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintCells(pen) {
    const { data, rowHeight, first, rows } = this;
    const seen = new Set();
    for (let row = 0; row < rows; row++) {
      const { name, tid } = data.threads[first + row];
      this.labelRow(pen, `${name.slice(0, this.left / 10)} ${tid}`, (row + 0.5) * rowHeight);
      for (let column = 0; column < this.columns; column++) {
        let bottom = (row + 1) * rowHeight - 1;
        this.timesAt({ column, row }).forEach((time, state) => {
          if (!time) return;
          const top = bottom - (time / this.step) * (rowHeight - 1);
          pen.fillStyle = data.states[state].fill;
          this.fillColumn(pen, column, top, bottom);
          bottom = top;
          seen.add(data.states[state]);
        });
      }
    }
    const count = data.threads.length;
    const which = count > rows ? `${first + 1} to ${first + rows} of ${count}, busiest` : "Busiest";
    byId("threads-key").replaceChildren(
      `${which} first, in steps of ${lengthText(this.step)}. `,
      ...data.states
        .filter((s) => seen.has(s))
        .map(({ name, fill }) => swatch(fill, `${name}\u2003`)),
    );
  }

  /** @param {Spot} spot */
  describe(spot) {
    if (spot.row < 0) return ["Drag here to select a time, for every thread"];
    const name = threadText(this.data, this.first + spot.row);
    if (spot.column < 0) return [name, "Drag here to select threads, at any time"];
    const from = this.from + spot.column * this.step;
    const states = this.timesAt(spot).flatMap((time, state) => {
      const { name: text, fill } = this.data.states[state];
      return time ? [swatch(fill, `${text} ${percentText(time, this.step)}`)] : [];
    });
    return [name, rangeText(this.data, [from, from + this.step]), ...states];
  }

  /**
   * @param {?Span} columns
   * @param {?Span} rows
   * @returns {Partial<View>}
   */
  selectionOf(columns, rows) {
    return {
      time: this.timeOf(columns),
      threads: rows && [this.first + rows[0], this.first + rows[1]],
    };
  }

  /**
   * @param {View} view
   * @param {Stall} [stall]
   * @returns {Span}
   */
  rowsOf(view, stall) {
    const [from, to] = stall ? [stall.thread, stall.thread + 1] : (view.threads ?? [0, Infinity]);
    return [from - this.first, to - this.first];
  }
}
