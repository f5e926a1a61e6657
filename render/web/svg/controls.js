/* global IDLE, ROOT, RUNNING, CallTree, Frames, Header, Tooltip, element, findNames, measureText,
   neighbourLists, pairText, percentText, press, searchHint, weightText */

/** @type {{id: string, label: string, showsState: (state: number) => boolean}[]} */
const VIEWS = [
  { id: "view-all", label: "All", showsState: () => true },
  { id: "view-on-cpu", label: "On-CPU", showsState: (state) => state === RUNNING },
  { id: "view-off-cpu", label: "Off-CPU", showsState: (state) => state !== RUNNING },
];

/**
 * Each is a step in the browser's history.
 * @typedef {object} Choice
 * @property {number} view Among VIEWS.
 * @property {boolean} hidesIdle
 * @property {number} zoomed
 * @property {string} subject The function whose callers and callees are listed, or "".
 */

/** Holds what the reader has chosen, and redraws when it changes. */
class Controls {
  /**
   * @param {CallTree} tree
   * @param {Frames} frames
   */
  constructor(tree, frames) {
    this.tree = tree;
    this.frames = frames;
    /** @type {Choice} */
    this.first = { view: 0, hidesIdle: tree.data.hidesIdle, zoomed: ROOT, subject: "" };
    this.choice = this.first;
    this.summedFor = "";
    this.zoomed = ROOT;
    this.wholeTime = this.leastHeight = 0;

    this.viewButtons = VIEWS.map(({ id, label }, view) =>
      this.button(id, label, () => this.choose({ view })),
    );
    for (const button of this.viewButtons) button.hidden = Boolean(tree.data.event);
    const toggleIdle = () => this.choose({ hidesIdle: !this.choice.hidesIdle });
    this.idleButton = this.button("show-idle", "Show idle time", toggleIdle);
    this.idleButton.title = "Waits for work, for which no request waited";
    this.idleButton.hidden = !tree.timeByState[IDLE].length;
    this.neighboursButton = this.button("show-neighbours", "Callers and callees", () =>
      this.choose({ subject: this.choice.subject ? "" : tree.name(this.zoomed) }),
    );
    this.resetButton = this.button("reset", "Reset", () => this.reset());
    this.search = /** @type {HTMLInputElement} */ (
      element("input", { id: "search", type: "search", placeholder: "Search frames (regex)" })
    );
    this.status = element("span", { id: "status" });
    this.matched = element("span", { id: "matched", role: "status" });
    this.neighbours = element("div", { id: "neighbours" });
    const controls = element(
      "div",
      { id: "controls" },
      element("div", { id: "views" }, ...this.viewButtons),
      ...[this.idleButton, this.neighboursButton, this.resetButton, this.search],
      element("div", { id: "readout" }, this.status, this.matched),
      this.neighbours,
    );
    this.header = new Header(tree.data, controls, toggleIdle);
    this.tooltip = new Tooltip(frames, () => {
      const time = tree.time[ROOT];
      if (time === this.wholeTime && this.zoomed === ROOT) return "all";
      return `all ${weightText(tree.data, time)}${time === this.wholeTime ? "" : " in this view"}`;
    });
    this.listen();
    history.scrollRestoration = "manual";
    this.fitWindow();
    frames.scrollToSubject();
    this.header.stayInSight();
  }

  /**
   * @param {string} id
   * @param {string} label
   * @param {() => void} action
   */
  button(id, label, action) {
    const button = element("button", { id, type: "button" }, label);
    button.addEventListener("click", action);
    return button;
  }

  listen() {
    this.search.addEventListener("input", () => this.find());
    this.frames.holder.addEventListener("click", (event) => {
      const zoomed = this.frames.frameAt(event)?.place.node;
      if (zoomed === undefined) return;
      this.choose({ zoomed, subject: this.choice.subject && zoomed ? this.tree.name(zoomed) : "" });
    });
    window.addEventListener("popstate", ({ state }) => {
      this.choice = state?.zoomed < this.tree.data.nodeCount ? state : this.first;
      this.draw();
    });
    window.addEventListener("resize", () => this.fitWindow());
    window.addEventListener("keydown", (event) => {
      const isFindKey = event.key === "f" && (event.ctrlKey || event.metaKey);
      if (isFindKey || (event.key === "/" && event.target !== this.search)) {
        event.preventDefault();
        this.search.focus();
      } else if (event.key === "Escape" && this.search.value) {
        this.search.value = "";
        this.find();
      } else if (event.key === "Escape") {
        this.choose({ zoomed: ROOT, subject: "" });
      }
    });
  }

  fitWindow() {
    this.header.draw();
    this.leastHeight = 0;
    this.draw();
    // A zoom to a low frame must not pull the graph from under the pointer.
    this.leastHeight = this.frames.height;
  }

  reset() {
    this.search.value = "";
    this.choose(this.first);
    this.frames.scrollToSubject();
  }

  /** @param {Partial<Choice>} change */
  choose(change) {
    const choice = { ...this.choice, ...change };
    if (JSON.stringify(choice) !== JSON.stringify(this.choice)) history.pushState(choice, "");
    this.choice = choice;
    this.draw();
  }

  sum() {
    const { view, hidesIdle } = this.choice;
    if (this.summedFor === `${view} ${hidesIdle}`) return;
    this.summedFor = `${view} ${hidesIdle}`;
    this.tree.show(VIEWS[0].showsState, hidesIdle);
    this.wholeTime = this.tree.time[ROOT];
    if (view) this.tree.show(VIEWS[view].showsState, hidesIdle);
  }

  draw() {
    const { tree, choice } = this;
    this.sum();
    this.zoomed = choice.zoomed;
    while (this.zoomed !== ROOT && !tree.time[this.zoomed]) this.zoomed = tree.parent[this.zoomed];
    this.tooltip.hide();
    this.viewButtons.forEach((button, index) => press(button, index === choice.view));
    press(this.idleButton, !choice.hidesIdle);
    this.showNeighbours();
    const { lightest, diff } = tree.data;
    const lightness = diff
      ? `${((100 * lightest) / this.wholeTime).toPrecision(2)}% of the width`
      : weightText(tree.data, lightest);
    const light = ` Frames under ${lightness} are merged into their callers.`;
    this.status.textContent = this.describeView() + (lightest ? light : "");
    this.header.makeRoom();
    this.frames.draw(this.zoomed, this.leastHeight);
    if (this.frames.isCut) this.status.append(" Narrow stacks go higher: zoom to see their tops.");
    this.find();
  }

  showNeighbours() {
    const { tree, zoomed } = this;
    const { subject } = this.choice;
    const { names, locations, groupKind, reversed, diff } = tree.data;
    const isFunction = tree.kind(zoomed) !== groupKind && !tree.isWaker(zoomed);
    this.neighboursButton.hidden = Boolean(diff) || !(subject || isFunction);
    press(this.neighboursButton, Boolean(subject));
    this.neighbours.hidden = !subject;
    if (!subject) return;
    const numbered = {
      ...{ parent: tree.parent, names, isReversed: reversed },
      nameOf: (/** @type {number} */ node) => tree.nameIndex[node],
      timeOf: (/** @type {number} */ node) => tree.time[node],
      isWaker: (/** @type {number} */ node) => tree.isWaker(node),
    };
    this.neighbours.replaceChildren(
      element("p", {}, element("b", {}, subject), ` ${locations[names.indexOf(subject)] ?? ""}`),
      ...neighbourLists(tree.data, numbered, subject, (name) => this.choose({ subject: name })),
    );
  }

  describeView() {
    if (this.tree.data.diff) {
      const pair = pairText(this.tree, (side) => this.tree.amount(this.zoomed, side));
      return `Showing ${pair}. Click a frame to zoom.`;
    }
    const shown = this.tree.time[this.zoomed];
    const whole = weightText(this.tree.data, this.wholeTime);
    const measure = measureText(this.tree.data);
    const aside = this.choice.hidesIdle && !this.idleButton.hidden ? ", idleness aside" : "";
    const outline = this.tree.data.marks.length ? " Outlines mark the finding." : "";
    if (shown === 0) return `This view has no ${measure}. It leaves out all ${whole}.`;
    if (this.zoomed === ROOT && shown === this.wholeTime) {
      return `Width is ${measure}${aside}: ${whole} across.${outline} Click a frame to zoom.`;
    }
    const share = `${percentText(shown, this.wholeTime)} of ${whole}${aside}`;
    const rest = weightText(this.tree.data, Math.max(0, this.wholeTime - shown));
    return `Showing ${weightText(this.tree.data, shown)} (${share}); ${rest} left out.`;
  }

  find() {
    const search = this.search.value;
    const marked = search ? findNames(this.tree.data.names, search) : null;
    this.frames.highlight(marked);
    this.matched.textContent = marked
      ? searchHint(search, marked) || `Matched: ${this.describeMatch(marked)}`
      : "";
    this.resetButton.hidden = !search && JSON.stringify(this.choice) === JSON.stringify(this.first);
    this.header.makeRoom();
    this.header.stayInSight();
  }

  /** @param {boolean[]} marked */
  describeMatch(marked) {
    const { tree, zoomed } = this;
    if (tree.data.diff) {
      /** @param {number} side */
      const sum = (side) => tree.timeUnder(marked, zoomed, (node) => tree.amount(node, side));
      return `${tree.data.lightest ? "at least " : ""}${pairText(tree, sum)}`;
    }
    const shown = tree.time[zoomed];
    const isWhole = zoomed === ROOT && shown === this.wholeTime;
    const base = isWhole ? "" : ` of the ${weightText(tree.data, shown)} shown`;
    /** @param {number} weight */
    const figure = (weight) =>
      `${weightText(tree.data, weight)} (${percentText(weight, shown)}${base})`;
    const isAsFirst = isWhole && this.choice.hidesIdle === this.first.hidesIdle;
    const bounds = isAsFirst ? tree.boundsUnder(marked) : null;
    if (bounds && bounds.least < bounds.most) {
      return `${figure(bounds.least)} to ${figure(bounds.most)}`;
    }
    if (bounds) return figure(bounds.least);
    const weight = tree.timeUnder(marked, zoomed);
    return `${tree.data.lightest && weight < shown ? "at least " : ""}${figure(weight)}`;
  }
}

function start() {
  const data = document.getElementById("data")?.textContent;
  const holder = document.getElementById("frames");
  if (!data || !holder) return;
  const tree = new CallTree(JSON.parse(data));
  new Controls(tree, new Frames(tree, holder));
}

start();
