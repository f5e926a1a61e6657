/* global NO_SELECTION, blend, byId, clamp, clockOf, element, hideTooltip, paintAnnotations,
   prepareCanvas, selectedSpan, selectionKey, showTooltip, themeColour, tickText */
/* exported TimeMap, heatRamp, roundStep, showKey */

const AXIS_HEIGHT = 16;
const RAMP_STEPS = 32;

/** @typedef {{column: number, row: number}} Spot Either is -1 on the axis that stands for all. */

/**
 * The shortest round time of at least `least` that is a whole number of `unit`.
 * @param {number} least
 * @param {number} unit
 */
function roundStep(least, unit) {
  const ms = [10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 10e3, 20e3, 30e3];
  const minutes = [1, 2, 5, 10, 20, 30, 60, 120, 360, 720, 1440, 2880, 10080];
  const steps = [...ms.map((n) => n * 1e6), ...minutes.map((n) => n * 60e9)];
  return steps.find((step) => step >= least && step % unit === 0) ?? Math.ceil(least / unit) * unit;
}

/**
 * Gives the colour for a heat from 0 to 1.
 * @param {string} name
 */
function heatRamp(name) {
  const [low, high] = [themeColour(`${name}-low`), themeColour(`${name}-high`)];
  const fills = Array.from({ length: RAMP_STEPS + 1 }, (_, i) => blend(low, high, i / RAMP_STEPS));
  return (/** @type {number} */ heat) => fills[Math.round(clamp(heat, 0, 1) * RAMP_STEPS)];
}

/**
 * @param {string} id
 * @param {string} ramp
 * @param {string} before
 * @param {string} after
 */
function showKey(id, ramp, before, after) {
  const style = `background:linear-gradient(90deg,var(--${ramp}-low),var(--${ramp}-high))`;
  byId(`${id}-key`).replaceChildren(before, element("i", { class: "swatch ramp", style }), after);
}

/** A grid with time along it, on which a drag or the arrow keys select. Row 0 is at the top. */
class TimeMap {
  /**
   * @param {string} id
   * @param {Data} data
   * @param {Chooser} choose
   */
  constructor(id, data, choose) {
    this.id = id;
    this.data = data;
    this.choose = choose;
    this.canvas = byId(id);
    this.picture = document.createElement("canvas");
    this.paintedFor = "";
    /** @type {?View} */
    this.view = null;
    this.left = 56;
    this.from = this.step = this.columns = this.columnWidth = this.rows = this.rowHeight = 0;
    /** @type {Spot} */
    this.anchor = { column: 0, row: 0 };
    this.cursor = this.anchor;
    this.isDragging = false;
    this.selectedKey = "";
    this.listen();
  }

  listen() {
    const { canvas } = this;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.anchor = this.cursor = this.spotAt(event);
      this.isDragging = true;
      hideTooltip();
    });
    canvas.addEventListener("pointermove", (event) => {
      const spot = this.spotAt(event);
      if (!this.isDragging) return showTooltip(event, this.describeAt(spot));
      const cursor = this.inside(spot.column, event.offsetY / this.rowHeight);
      if (cursor.column === this.cursor.column && cursor.row === this.cursor.row) return;
      this.cursor = cursor;
      this.select();
    });
    canvas.addEventListener("pointerup", (event) => {
      const chosen = this.isDragging && this.cursor === this.anchor && this.clicked(event);
      if (chosen) this.choose(chosen);
      else if (this.isDragging) this.select();
    });
    canvas.addEventListener("lostpointercapture", () => (this.isDragging = false));
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("keydown", (event) => this.takeKey(event));
  }

  /**
   * @param {number} column
   * @param {number} row
   */
  inside(column, row) {
    return {
      column: clamp(column, 0, this.columns - 1),
      row: clamp(Math.floor(row), 0, this.rows - 1),
    };
  }

  /** @param {MouseEvent} event */
  spotAt({ offsetX, offsetY }) {
    const column = Math.floor((offsetX - this.left) / this.columnWidth);
    const row = Math.floor(offsetY / this.rowHeight);
    return { column: clamp(column, -1, this.columns - 1), row: row < this.rows ? row : -1 };
  }

  /** @param {Spot} spot */
  describeAt(spot) {
    const from = this.from + spot.column * this.step;
    const isInGap = this.data.annotations.some(
      ({ start, length }) => start <= from && from + this.step <= start + length,
    );
    return isInGap ? ["No recorder ran, so this time is unknown"] : this.describe(spot);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.key === "Enter") byId("zoom-time").click();
    const across = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    const down = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    if ((!across && !down) || event.altKey) return;
    event.preventDefault();
    if (this.view && this.selectedKey !== selectionKey(this.view)) this.adopt(this.view);
    const [anchor, cursor] = [this.anchor, this.cursor].map(({ column, row }) => ({
      column: column < 0 ? column : column + across,
      row: row < 0 ? row : row + down,
    }));
    const fits = (/** @type {Spot} */ { column, row }, /** @type {Spot} */ old) =>
      (old.column < 0 || (column >= 0 && column < this.columns)) &&
      (old.row < 0 || (row >= 0 && row < this.rows));
    if (fits(cursor, this.cursor) && (event.shiftKey || fits(anchor, this.anchor))) {
      this.cursor = cursor;
      if (!event.shiftKey) this.anchor = anchor;
    }
    this.select();
  }

  /**
   * The arrows go on from what is selected, however it came to be.
   * @param {View} view
   */
  adopt(view) {
    const time = selectedSpan(this.data, view);
    if (!time) return;
    const [top, bottom] = this.rowsOf(view, this.data.stalls[view.stall - 1]) ?? [0, this.rows];
    const [first, end] = time.map((moment) => (moment - this.from) / this.step);
    this.anchor = this.inside(Math.floor(first), top);
    this.cursor = this.inside(Math.ceil(end) - 1, bottom - 1);
  }

  select() {
    const [a, b] = [this.anchor, this.cursor];
    /** @type {(one: number, other: number) => ?Span} */
    const between = (one, other) =>
      one < 0 ? null : [Math.min(one, other), Math.max(one, other) + 1];
    const chosen = this.selectionOf(between(a.column, b.column), between(a.row, b.row));
    this.selectedKey = selectionKey({ ...NO_SELECTION, ...chosen });
    this.choose({ ...NO_SELECTION, ...chosen, zoom: "" });
  }

  /**
   * Widened to whole slices, since stacks are kept no finer.
   * @param {?Span} columns
   * @returns {?Span}
   */
  timeOf(columns) {
    if (!columns) return this.view?.window ?? null;
    const { slice } = this.data;
    const [from, to] = columns.map((column) => Math.round(this.from + column * this.step) / slice);
    return [Math.floor(from) * slice, Math.ceil(to) * slice];
  }

  /**
   * Divides the time on show into round columns, each at least so wide and a multiple of `unit`.
   * @param {Span} window
   * @param {number} pixels
   * @param {number} unit
   */
  divide([from, to], pixels, unit) {
    const width = Math.max(pixels, this.canvas.clientWidth - this.left);
    this.step = roundStep(((to - from) * pixels) / width, unit);
    this.from = Math.floor(from / this.step) * this.step;
    this.columns = Math.max(1, Math.ceil((to - this.from) / this.step));
    this.columnWidth = width / this.columns;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + clamp((time - this.from) / this.step, 0, this.columns) * this.columnWidth;
  }

  /**
   * On whole pixels, so that no seams show.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} column
   * @param {number} top
   * @param {number} bottom
   */
  fillColumn(pen, column, top, bottom) {
    const [x, end] = [column, column + 1].map((n) => Math.round(this.left + n * this.columnWidth));
    pen.fillRect(x, Math.round(top), end - x, Math.round(bottom) - Math.round(top));
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {string} text
   * @param {number} y
   */
  labelRow(pen, text, y) {
    pen.fillStyle = themeColour("muted");
    pen.textAlign = "right";
    pen.fillText(text, this.left - 6, Math.max(6, y), this.left - 8);
  }

  /** @param {CanvasRenderingContext2D} pen */
  paintAxis(pen) {
    const bottom = this.rows * this.rowHeight;
    const clock = clockOf(this.data);
    const least = ((clock ? 80 : 70) / this.columnWidth) * this.step;
    const tick = roundStep(least, clock ? 1e6 : this.step);
    const offset = (clock % (tick / 1e6)) * 1e6;
    const end = this.from + this.columns * this.step;
    pen.fillStyle = themeColour("muted");
    if (clock) this.labelRow(pen, "UTC", bottom + 11);
    pen.textAlign = "left";
    const first = Math.ceil((this.from + offset) / tick) * tick - offset;
    for (let time = first; time < end; time += tick) {
      const [x, text] = [Math.round(this.xOf(time)), tickText(this.data, time)];
      pen.fillRect(x, bottom, 1, 5);
      if (x + pen.measureText(text).width + 3 < this.xOf(end))
        pen.fillText(text, x + 3, bottom + 9);
    }
  }

  /**
   * Veils all but the selection, and outlines that.
   * @param {CanvasRenderingContext2D} pen
   * @param {?Path2D} outline
   */
  paintSelection(pen, outline) {
    const veil = new Path2D(outline ?? undefined);
    veil.rect(this.left, 0, this.columns * this.columnWidth, this.rows * this.rowHeight);
    pen.fillStyle = `${themeColour("paper")}80`;
    pen.fill(veil, "evenodd");
    pen.strokeStyle = themeColour("ink");
    pen.lineWidth = 1.5;
    if (outline) pen.stroke(outline);
  }

  /** @param {View} view */
  show(view) {
    const { data, canvas, picture } = this;
    this.view = view;
    const key = `${[view.window, view.firstThread, view.hideIdle, view.side, canvas.clientWidth, themeColour("paper")]}`;
    const isStale = key !== this.paintedFor;
    if (isStale) this.measure(view.window ?? [data.begin, data.end], view);
    const height = this.rows * this.rowHeight;
    const pen = prepareCanvas(canvas, height + AXIS_HEIGHT);
    if (isStale) {
      pen.fillStyle = themeColour("panel");
      pen.fillRect(this.left, 0, this.columns * this.columnWidth, height);
      this.paintCells(pen);
      paintAnnotations(this, pen);
      this.paintAxis(pen);
      [picture.width, picture.height] = [pen.canvas.width, pen.canvas.height];
      picture.getContext("2d")?.drawImage(pen.canvas, 0, 0);
      this.paintedFor = key;
    } else {
      pen.drawImage(
        picture,
        0,
        0,
        picture.width / devicePixelRatio,
        picture.height / devicePixelRatio,
      );
    }
    const stall = data.stalls[view.stall - 1];
    const time = selectedSpan(data, view);
    if (time || view.waits || view.busy || view.threads || view.latency) {
      this.paintSelection(pen, this.outlineOf(time ?? [0, Infinity], this.rowsOf(view, stall)));
    }
  }

  /**
   * @param {Span} time
   * @param {?Span} rows
   */
  outlineOf([from, to], rows) {
    if (!rows) return null;
    const outline = new Path2D();
    const [top, bottom] = rows.map((row) => clamp(row, 0, this.rows) * this.rowHeight);
    outline.rect(this.xOf(from), top, Math.max(3, this.xOf(to) - this.xOf(from)), bottom - top);
    return outline;
  }

  // Each kind of map replaces these.

  /** @type {(event: MouseEvent) => ?Partial<View>} What a click chooses in place of a cell. */
  clicked() {
    return null;
  }

  /** @type {(window: Span, view: View) => void} Sets the columns and rows, and sums the cells. */
  measure() {}

  /** @type {(pen: CanvasRenderingContext2D) => void} */
  paintCells() {}

  /** @type {(spot: Spot) => (Node | string)[]} */
  describe() {
    return [];
  }

  /** @type {(columns: ?Span, rows: ?Span) => Partial<View>} */
  selectionOf(columns) {
    return { time: this.timeOf(columns) };
  }

  /** @type {(view: View, stall?: Stall) => ?Span} The selected rows; null if there are none. */
  rowsOf() {
    return [0, this.rows];
  }
}
