/* global describe, element, fitted, lineContent, placeTooltip, svgElement */
/* exported Tooltip */

/** Follows the pointer over the frames, at once and with colours, unlike the browser's own. */
class Tooltip {
  /**
   * @param {Frames} frames
   * @param {() => string} base Says what a frame's percentage is of.
   */
  constructor(frames, base) {
    this.frames = frames;
    this.base = base;
    this.outline = svgElement("g", { id: "outline" });
    this.card = element("div", { id: "tooltip", role: "tooltip" });
    const size = { width: 560, height: 400 };
    this.holder = svgElement("foreignObject", { id: "tooltip-holder", ...size }, this.card);
    /** @type {{group: Element, place: Place<number>, title: Element | null} | null} */
    this.shown = null;
    this.hide();
    document.documentElement.append(this.outline, this.holder);
    frames.holder.addEventListener("mouseleave", () => this.hide());
    frames.holder.addEventListener("mousemove", (event) => {
      const frame = frames.frameAt(event);
      if (frame && frame.place !== this.shown?.place) this.show(frame.group, frame.place);
      if (frame && event instanceof MouseEvent) this.moveTo(event);
    });
  }

  /**
   * @param {Element} group
   * @param {Place<number>} place
   */
  show(group, place) {
    this.hide();
    // The browser would show the frame's <title> on top of the card.
    this.shown = { group, place, title: group.querySelector("title") };
    this.shown.title?.remove();
    const { name, share, lines } = describe(this.frames.tree, place.node);
    this.card.replaceChildren(
      element("b", {}, fitted(name, 600)),
      element("div", {}, this.frames.tree.data.diff ? share : `${share} of ${this.base()}`),
      ...lines.map((line) => element("div", {}, lineContent(line))),
    );
    this.outline.replaceChildren(svgElement("rect", this.frames.box(place)));
    this.holder.setAttribute("width", `${Math.min(560, this.frames.geometry.width)}`);
    this.holder.style.display = "";
  }

  /** @param {MouseEvent} event */
  moveTo(event) {
    const picture = document.documentElement.getBoundingClientRect();
    const { left, top } = placeTooltip(event, this.card, {
      right: Math.min(picture.right, window.innerWidth),
      bottom: Math.min(picture.bottom, window.innerHeight),
    });
    this.holder.setAttribute("x", `${Math.max(0, left - picture.left)}`);
    this.holder.setAttribute("y", `${Math.max(0, top - picture.top)}`);
  }

  hide() {
    if (this.shown?.title) this.shown.group.prepend(this.shown.title);
    this.shown = null;
    this.outline.replaceChildren();
    this.holder.style.display = "none";
  }
}
