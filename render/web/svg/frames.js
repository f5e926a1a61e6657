/* global ROOT, describe, drawnWidth, placeFrames, shapeFrame, svgElement */
/* exported Frames */

/**
 * Long fractions are slow to print and to parse again.
 * @param {number} pixels
 */
function rounded(pixels) {
  return Math.round(pixels * 100) / 100;
}

/** Among more frames than this, an element for each would be slow, so narrow ones share a few. */
const MOST_ELEMENTS = 300;

/** Paints the frames as SVG elements. Which are drawn follows render/flamegraph/layout.c. */
class Frames {
  /**
   * @param {CallTree} tree
   * @param {Element} holder
   */
  constructor(tree, holder) {
    this.tree = tree;
    this.holder = holder;
    this.geometry = tree.data.geometry;
    this.height = 0;
    this.marks = document.getElementById("marks");
    this.isCut = false;
    /** @type {Map<Element, Place<number>>} */
    this.places = new Map();
    /** @type {Place<number>[]} */
    this.narrowPlaces = [];
    this.narrowHolder = svgElement("g", { id: "narrow-frames" });
    holder.classList.add("live");
  }

  /** @param {number} zoomed */
  place(zoomed) {
    const { thinnest, thinnestStep, mostFrames, wideFrame, mostWideFrames } = this.geometry;
    const { margin, width } = this.geometry;
    const path = this.tree.pathTo(zoomed);
    /** @type {(least: number, most: number) => Place<number>[]} */
    const placeUpTo = (least, most) =>
      placeFrames(this.tree, path, { x: margin, width: width - 2 * margin }, (count) =>
        count > most ? Infinity : least,
      );
    for (let least = thinnest; least < wideFrame; least *= thinnestStep) {
      const places = placeUpTo(least, mostFrames);
      if (places.length <= mostFrames) return places;
    }
    return placeUpTo(wideFrame, mostWideFrames);
  }

  /** @param {Place<number>[]} places */
  cutNarrowTowers(places) {
    const { alwaysDrawnDepth, spareRows, wideFrame } = this.geometry;
    let limit = alwaysDrawnDepth;
    for (const { depth, width } of places) {
      if (width >= wideFrame) limit = Math.max(limit, depth + spareRows);
    }
    const kept = places.filter(({ depth }) => depth <= limit);
    this.isCut = kept.length < places.length || places.length > this.geometry.mostWideFrames;
    return kept;
  }

  /**
   * The graph grows at its top, so scrolling as far keeps the frames under the pointer.
   * @param {number} zoomed
   * @param {number} leastHeight
   */
  draw(zoomed, leastHeight) {
    const { graphTop, rowHeight, margin } = this.geometry;
    const places = this.cutNarrowTowers(this.tree.time[zoomed] > 0 ? this.place(zoomed) : []);
    const rows = (places.at(-1)?.depth ?? 0) + 1;
    const [lastHeight, lastScroll] = [this.height, window.scrollY];
    this.height = Math.max(leastHeight, graphTop + rows * rowHeight + margin);
    document.documentElement.setAttribute("height", `${this.height}`);
    const least = places.length > MOST_ELEMENTS ? this.geometry.wideFrame : 0;
    this.narrowPlaces = places.filter(({ width }) => width < least);
    const wide = places.filter(({ width }) => width >= least);
    this.places = new Map(wide.map((place) => [this.drawFrame(place), place]));
    const drawn = document.createDocumentFragment();
    for (const [group, { node }] of this.places) {
      if (node < zoomed) group.classList.add("below-zoom");
      drawn.append(group);
    }
    if (least) drawn.append(this.narrowHolder);
    this.holder.replaceChildren(drawn);
    this.marks?.replaceChildren(
      ...this.markedPlaces().map((place) => svgElement("rect", { ...this.box(place), class: "mark" })),
    );
    if (lastHeight && lastHeight !== this.height) {
      window.scrollTo(window.scrollX, lastScroll + this.height - lastHeight);
    }
  }

  markedPlaces() {
    const { data, nameIndex } = this.tree;
    const marks = new Set(data.marks);
    return [...this.places.values(), ...this.narrowPlaces].filter(
      ({ node, width }) => width >= this.geometry.leastMarkedWidth && marks.has(nameIndex[node]),
    );
  }

  /**
   * A tall graph has next to nothing at its top. This shows its root, unless that would leave the
   * finding's frame, or else the highest wide one, out of sight.
   */
  scrollToSubject() {
    const { graphTop, rowHeight, width } = this.geometry;
    const marked = this.markedPlaces().sort((a, b) => b.width - a.width)[0];
    const subject = marked ?? [...this.places.values()].reverse().find((each) => each.width > width / 4);
    const top = subject ? this.box(subject).y - graphTop - 4 * rowHeight : this.height;
    window.scrollTo(0, top);
  }

  /** @param {Place<number>} place */
  box({ depth, x, width }) {
    const { margin, rowHeight, frameHeight } = this.geometry;
    return {
      x,
      y: this.height - margin - (depth + 1) * rowHeight,
      width: drawnWidth(this.geometry, width),
      height: frameHeight,
    };
  }

  /** @param {number} node */
  titleOf(node) {
    const { name, share, lines } = describe(this.tree, node);
    const text = [`${name} (${share})`, ...lines.map((line) => line.text)].join("\n");
    return svgElement("title", {}, text);
  }

  /** @param {Place<number>} place */
  drawFrame(place) {
    const { tree, geometry } = this;
    const { node } = place;
    const { y, height } = this.box(place);
    const bands = tree.bands(node);
    const { rects, label } = shapeFrame(geometry, place, bands, tree.name(node), tree.tag(node));
    const frame = svgElement("g", {}, this.titleOf(node));
    for (const { x, width, fill } of rects) {
      frame.appendChild(
        svgElement("rect", { x: rounded(x), y, width: rounded(width), height, fill }),
      );
    }
    if (label) {
      const text = svgElement("text", { x: label.x, y: y + geometry.labelBaseline }, label.text);
      text.classList.toggle("light", label.isLight);
      frame.append(text);
    }
    return frame;
  }

  /**
   * One path for each colour.
   * @param {(node: number) => boolean} isPale
   */
  drawNarrow(isPale) {
    /** @type {Map<string, string>} */
    const outlines = new Map();
    for (const place of this.narrowPlaces) {
      const { y, width, height, x: start } = this.box(place);
      let x = start;
      for (const { fill, weight } of this.tree.bands(place.node)) {
        const length = (width * weight) / this.tree.time[place.node];
        const paint = isPale(place.node) ? `${fill}59` : fill;
        const band = `M${rounded(x)} ${y}h${rounded(length)}v${height}H${rounded(x)}z`;
        outlines.set(paint, (outlines.get(paint) ?? "") + band);
        x += length;
      }
    }
    const paths = [...outlines].map(([fill, d]) => svgElement("path", { fill, d }));
    this.narrowHolder.replaceChildren(...paths);
  }

  /**
   * Also after each drawing.
   * @param {boolean[] | null} marked by name index; null when there is no search
   */
  highlight(marked) {
    const { tree } = this;
    /** @param {number} node */
    const matches = (node) =>
      !!marked &&
      node !== ROOT &&
      (marked[tree.nameIndex[node]] || (tree.isClosed(node) && tree.timeAbove(marked, node) > 0));
    this.holder.classList.toggle("searching", marked !== null);
    for (const [group, { node }] of this.places) group.classList.toggle("match", matches(node));
    this.drawNarrow((node) => !!marked && !matches(node));
  }

  /** @param {Event} event */
  frameAt(event) {
    const group = event.target instanceof Element ? event.target.closest("g") : null;
    let place = group && this.places.get(group);
    if (group === this.narrowHolder && event instanceof MouseEvent) {
      const { left, top } = document.documentElement.getBoundingClientRect();
      const { margin, rowHeight } = this.geometry;
      const [x, y] = [event.clientX - left, event.clientY - top];
      const depth = Math.ceil((this.height - margin - y) / rowHeight) - 1;
      place = this.narrowPlaces.find((each) => each.depth === depth && each.x + each.width > x);
    }
    return group && place ? { group, place } : null;
  }
}
