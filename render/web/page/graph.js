/* global Frames, bandsOf, byId, describeFrame, hideTooltip, isWakerFrame, lineContent, measureText,
   percentText, placeFrames, prepareCanvas, ratioOf, ratioRange, ratioText, shapeFrame, showTooltip,
   selectsRequests, themeColour, weightText */
/* exported Graph */

const ROW_HEIGHT = 18;
const FRAME_STYLE = { frameGap: 1, thinnest: 1, labelInset: 4, columnWidth: 6.65 };
const MOST_FRAMES = 6000; // beyond these, only wide frames are drawn
const WIDE_FRAME = 8;
const MOST_ROWS = 400; // browsers limit the height of a canvas; zooming shows the rest

/** @typedef {Place<Frame>} Placed */

/** Paints the frames on a canvas, root at the top, so that a selection shows right under the maps. */
class Graph {
  /**
   * @param {Sums} sums
   * @param {Chooser} choose
   */
  constructor(sums, choose) {
    this.data = sums.data;
    this.frames = new Frames(sums);
    this.root = this.frames.root(false);
    /** The frame that takes the whole width. */
    this.zoomed = this.root;
    this.canvas = byId("graph");
    /** @type {Placed[]} */
    this.placed = [];
    /** @type {?Placed} The frame that the keys are on. */
    this.cursor = null;
    /** @type {?Uint8Array} */
    this.matches = null;
    this.zoomTo = (/** @type {?Placed} */ place) => place && choose({ zoom: this.pathOf(place) });
    this.canvas.addEventListener("click", (event) => this.zoomTo(this.under(event)));
    this.canvas.addEventListener("pointerleave", hideTooltip);
    this.canvas.addEventListener("pointermove", (event) => {
      const place = this.under(event);
      showTooltip(event, place ? this.describe(place.node) : []);
    });
    this.canvas.addEventListener("keydown", (event) => this.takeKey(event));
  }

  /** @param {Placed} place */
  pathOf(place) {
    const names = [];
    for (let at = place; at.parent; at = at.parent) names.unshift(at.node.name);
    return names.join(".");
  }

  /** @param {MouseEvent} event */
  under({ offsetX, offsetY }) {
    const wanted = Math.floor(offsetY / ROW_HEIGHT);
    const holds = (/** @type {Placed} */ { depth, x, width }) =>
      depth === wanted && offsetX >= x && offsetX < x + width;
    return this.placed.find(holds) ?? null;
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const at = this.cursor ?? this.placed[0];
    const row = this.placed.filter((place) => place.depth === at.depth);
    const below = this.placed.filter((place) => place.parent === at);
    /** @type {Record<string, ?Placed>} */
    const moves = {
      ArrowUp: at.parent,
      ArrowDown: below.sort((a, b) => b.width - a.width)[0],
      ArrowLeft: row[row.indexOf(at) - 1],
      ArrowRight: row[row.indexOf(at) + 1],
    };
    if (event.key === "Enter") this.zoomTo(at);
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.cursor = moves[event.key] ?? at;
    this.paint();
    this.showCursor(this.cursor);
    const holder = byId("graph-holder");
    holder.scrollTop = this.cursor.depth * ROW_HEIGHT - holder.clientHeight / 2;
    const top = this.canvas.getBoundingClientRect().top + this.cursor.depth * ROW_HEIGHT;
    const room = innerHeight - byId("frame").offsetHeight - 2 * ROW_HEIGHT;
    scrollBy(0, Math.min(0, top - ROW_HEIGHT) + Math.max(0, top - room));
  }

  /** @param {Placed} cursor */
  showCursor(cursor) {
    const lines = this.describe(cursor.node);
    byId("frame").replaceChildren(...lines.flatMap((line) => [line, " · "]).slice(0, -1));
  }

  /**
   * A share of the selection. After a zoom that is more than the graph shows, so it is named.
   * @param {number} time
   * @param {string} [unzoomed] What to call the selection otherwise.
   */
  shareText(time, unzoomed = "") {
    const whole = ` of all ${weightText(this.data, this.root.time)} selected`;
    return percentText(time, this.root.time) + (this.zoomed === this.root ? unzoomed : whole);
  }

  /** @param {Frame} frame */
  describe(frame) {
    const { data } = this;
    const { sums, time, kind } = frame;
    const ratio = ratioText(ratioOf(data, sums));
    const range = ratio && ratioRange(sums)?.map(ratioText).join(" to ");
    const lines = describeFrame(data, {
      bands: bandsOf(data, frame),
      isInlined: kind === data.kinds.inlined,
      isKernel: this.frames.isClosed(frame),
      isWaker: isWakerFrame(data, frame),
      location: kind < data.kinds.group ? data.locations[frame.name] : undefined,
      ratioName: data.ratioKind && data.ratioName,
      ratio: range ? `${ratio} (95% range ${range})` : ratio,
    });
    const share = `${weightText(data, time)}, ${this.shareText(time, " of what is shown")}`;
    return [data.names[frame.name], share, ...lines.map(lineContent)];
  }

  /**
   * Follows the zoom as far as the selection has it.
   * @param {string} zoom
   */
  pathTo(zoom) {
    const path = [this.root];
    for (const name of zoom ? zoom.split(".") : []) {
      const children = this.frames.childrenOf(path[path.length - 1]);
      const frame = children.find((child) => child.name === +name);
      if (!frame) break;
      path.push(frame);
    }
    return path;
  }

  /** @param {string} zoom */
  layOut(zoom) {
    const path = this.pathTo(zoom);
    // Of a very long path, only the end stays in the picture.
    const skipped = Math.max(0, path.length - MOST_ROWS / 2);
    const area = { x: 0, width: this.canvas.clientWidth };
    this.placed = placeFrames(this.frames, path, area, (count, depth) => {
      if (depth - skipped >= MOST_ROWS) return Infinity;
      return count < MOST_FRAMES ? FRAME_STYLE.thinnest : WIDE_FRAME;
    });
    for (const place of this.placed) place.depth -= skipped;
    this.zoomed = path[path.length - 1];
    const { cursor } = this;
    const isSame = (/** @type {Placed} */ place) =>
      place.node.name === cursor?.node.name && this.pathOf(place) === this.pathOf(cursor);
    this.cursor = cursor && (this.placed.find(isSame) ?? this.placed[path.length - 1]);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Placed} place
   * @param {string} matchFill
   */
  paintFrame(pen, place, matchFill) {
    const { node, depth } = place;
    const y = depth * ROW_HEIGHT;
    const isMatch = this.matches?.[node.name];
    const bands = isMatch ? [{ fill: matchFill, weight: node.time }] : bandsOf(this.data, node);
    const { rects, label } = shapeFrame(FRAME_STYLE, place, bands, this.data.names[node.name]);
    for (const { x, width, fill } of rects) {
      pen.fillStyle = fill;
      pen.fillRect(x, y, width, ROW_HEIGHT - 1);
    }
    if (!label) return;
    pen.fillStyle = label.isLight ? "#ffffff" : "#16181d";
    const room = place.width - 1.5 * FRAME_STYLE.labelInset;
    pen.fillText(label.text, label.x, y + ROW_HEIGHT / 2, room);
  }

  paint() {
    const rows = this.placed[this.placed.length - 1].depth + 1;
    const pen = prepareCanvas(this.canvas, rows * ROW_HEIGHT);
    const matchFill = themeColour("match");
    pen.font = "11px ui-monospace, monospace";
    if (this.root.time) for (const place of this.placed) this.paintFrame(pen, place, matchFill);
    pen.strokeStyle = themeColour("ink");
    pen.lineWidth = 2;
    const marks = new Set(this.data.marks);
    for (const { node, x, depth, width } of this.placed) {
      if (!marks.has(node.name) || width < WIDE_FRAME || isWakerFrame(this.data, node)) continue;
      pen.strokeRect(x + 1, depth * ROW_HEIGHT, width - 2, ROW_HEIGHT - 1);
    }
    if (!this.cursor) return;
    pen.strokeStyle = matchFill;
    pen.strokeRect(this.cursor.x, this.cursor.depth * ROW_HEIGHT, this.cursor.width, ROW_HEIGHT - 1);
  }

  /**
   * @param {View} view
   * @param {?Uint8Array} matches
   * @param {boolean} hasNewStacks
   */
  show(view, matches, hasNewStacks) {
    if (hasNewStacks) this.root = this.frames.root(view.reverse);
    this.matches = matches;
    this.layOut(view.zoom);
    this.paint();
    const width = selectsRequests(view) || this.data.ofRequests
      ? "request time: two requests that wait behind one call count it twice"
      : measureText(this.data);
    const callers = view.reverse ? "below" : "above";
    byId("frame").textContent = `Width is ${width}. Callers are ${callers}. Click a frame to zoom.`;
    if (this.cursor && document.activeElement === this.canvas) this.showCursor(this.cursor);
  }
}
