/* global svgElement */
/* exported Header */

/**
 * What graph_data.c has laid out for one width.
 * @typedef {object} HeaderLayout
 * @property {number} width
 * @property {number} height
 * @property {number} barBoxes The first so many are the bar of states.
 * @property {{x: number, y: number, width: number, height: number, fill: string}[]} boxes
 * @property {{x: number, y: number, style: number, text: string}[]} captions
 */

/** By enum text_style. */
const CAPTION_STYLES = ["title", "plain", "muted", "warning", "finding"];
const MOST_OF_WINDOW = 0.5;

/** The header and the controls, which fit the window's width and stay in sight. */
class Header {
  /**
   * @param {GraphData} data
   * @param {HTMLElement} controls
   * @param {() => void} onBarClick
   */
  constructor(data, controls, onBarClick) {
    this.data = data;
    this.controls = controls;
    this.onBarClick = onBarClick;
    this.leastControlsHeight = data.geometry.graphTop - data.geometry.controlsTop;
    this.backdrop = svgElement("rect", { width: "100%", fill: "#fff" });
    this.content = svgElement("g", { id: "header" });
    this.holder = svgElement("foreignObject", { id: "controls-holder" }, controls);
    this.group = svgElement("g", {}, this.backdrop, this.content, this.holder);
    for (const id of ["header", "hint"]) document.getElementById(id)?.remove();
    const picture = document.documentElement;
    picture.append(this.group);
    picture.removeAttribute("viewBox");
    if (data.headers.length > 1) picture.setAttribute("width", "100%");
    window.addEventListener("scroll", () => this.stayInSight());
  }

  /** Sets the geometry's width. */
  draw() {
    const { headers, geometry } = this.data;
    const { margin } = geometry;
    const narrowest = headers[headers.length - 1];
    const width = Math.max(narrowest.width, document.documentElement.getBoundingClientRect().width);
    const header = headers.find((each) => each.width <= width) ?? narrowest;
    const stretch = (width - 2 * margin) / (header.width - 2 * margin);
    const boxes = header.boxes.map((box, index) => {
      if (index >= header.barBoxes) return svgElement("rect", box);
      const stretched = { x: margin + (box.x - margin) * stretch, width: box.width * stretch };
      const rect = svgElement("rect", { ...box, ...stretched });
      if (box.fill !== this.data.states.at(-1)?.fill) return rect;
      rect.id = "idle-bar";
      rect.append(svgElement("title", {}, "Click to draw idle time, or to set it aside"));
      rect.addEventListener("click", this.onBarClick);
      return rect;
    });
    const captions = header.captions.map(({ x, y, style, text }) =>
      svgElement("text", { x, y, [style ? "class" : "id"]: CAPTION_STYLES[style] }, text),
    );
    this.content.replaceChildren(...boxes, ...captions);
    Object.assign(geometry, { width, controlsTop: header.height });
    // Two pixels to spare on each side, for the ring around a focused control.
    const area = { x: margin - 2, y: header.height, width: width - 2 * margin + 4 };
    for (const [name, value] of Object.entries(area)) this.holder.setAttribute(name, `${value}`);
  }

  /** Sets where the graph begins, once the controls have their text. */
  makeRoom() {
    const { geometry } = this.data;
    const height = Math.max(this.leastControlsHeight, this.controls.offsetHeight + 6);
    geometry.graphTop = geometry.controlsTop + height;
    this.holder.setAttribute("height", `${height}`);
    this.backdrop.setAttribute("height", `${geometry.graphTop}`);
  }

  /** In a low window, only its lower part stays. */
  stayInSight() {
    const hidden = Math.max(0, this.data.geometry.graphTop - MOST_OF_WINDOW * window.innerHeight);
    this.group.setAttribute("transform", `translate(0 ${Math.max(0, window.scrollY - hidden)})`);
  }
}
