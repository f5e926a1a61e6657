/* global NO_SELECTION, ROOT, THREADS_AT_ONCE, CpuMap, FunctionTable, Graph, LengthMap, RequestMap,
   Sums, ThreadMap, ViewHistory, addressOf, byId, findNames, press, readData, searchHint,
   selectedSpan, selectionKey, showAnnotations, showHeader, showLongest, showResolution, showSlowest, showStalls, showSummary, showTimeline,
   viewFromAddress, weightText */

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @type {Record<string, string>} */
const INVITATIONS = {
  requests: "Drag over a cloud for its stacks, or click a request for its timeline.",
  lengths: "Drag over a spike to see the code behind it.",
  cpu: "Drag from one moment to another to see what ran.",
  threads: "Drag over threads to see what they were doing.",
  stalls: "Click a stall to see its stacks.",
};

class Viewer {
  /** @param {Data} data */
  constructor(data) {
    const choose = this.choose.bind(this);
    this.data = data;
    this.view = viewFromAddress(data, location.hash);
    this.sums = new Sums(data);
    this.graph = new Graph(this.sums, choose);
    this.table = new FunctionTable(this.sums, choose);
    /** @type {Record<string, TimeMap[]>} */
    this.maps = {
      requests: [new RequestMap(data, choose)],
      lengths: [new LengthMap("waits", data, choose), new LengthMap("busy", data, choose)],
      cpu: [new CpuMap("cpu", data, choose)],
      threads: [new ThreadMap("threads", data, choose)],
      stalls: [],
    };
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.isDue = false;
    this.history = new ViewHistory(data, this.view);
    this.summedFor = this.framedFor = "";
    this.sumFor({ ...viewFromAddress(data, ""), hideIdle: false });
    showHeader(data, this.sums.totalAt(ROOT));
    showResolution(this.sums);
    this.listenToButtons();
    this.listenToWindow();
  }

  /**
   * However fast the changes come, there is one drawing for each picture on the screen.
   * @param {Partial<View>} change
   */
  choose(change) {
    Object.assign(this.view, change);
    if (this.data.mergedThreads) this.view.threads = null;
    if (!this.isDue) requestAnimationFrame(() => this.draw());
    this.isDue = true;
    this.history.keepSoon();
  }

  /** The theme, and the map that is open, are no part of what a reset undoes. */
  firstView() {
    return { ...viewFromAddress(this.data, ""), theme: this.view.theme, map: this.view.map };
  }

  isDark() {
    return this.view.theme ? this.view.theme === "dark" : darkScheme.matches;
  }

  /**
   * The selected time, with room around it.
   * @returns {?Span}
   */
  timeToZoomTo() {
    const { slice, begin, end } = this.data;
    const time = selectedSpan(this.data, this.view);
    if (!time) return null;
    const room = Math.max((time[1] - time[0]) / 4, 5 * slice);
    const [from, to] = [Math.max(begin, time[0] - room), Math.min(end, time[1] + room)];
    return from < to ? [Math.floor(from / slice) * slice, Math.ceil(to / slice) * slice] : null;
  }

  listenToButtons() {
    /** @type {Record<string, (view: View) => Partial<View>>} */
    const changes = {
      theme: () => ({ theme: this.isDark() ? "light" : "dark" }),
      reverse: (view) => ({ reverse: !view.reverse, zoom: "" }),
      clear: () => NO_SELECTION,
      "show-idle": (view) => ({ hideIdle: !view.hideIdle }),
      reset: () => this.firstView(),
      "zoom-time": () => ({ window: this.timeToZoomTo() }),
      "all-time": () => ({ window: null }),
      "earlier-threads": (view) => ({
        firstThread: Math.max(0, view.firstThread - THREADS_AT_ONCE),
      }),
      "later-threads": (view) => ({ firstThread: view.firstThread + THREADS_AT_ONCE }),
    };
    for (const id in changes) byId(id).onclick = () => this.choose(changes[id](this.view));
    for (const [id, key] of [
      ["tabs", "map"],
      ["sides", "side"],
    ]) {
      for (const button of byId(id).querySelectorAll("button")) {
        button.onclick = () => this.choose({ [key]: button.value });
      }
    }
    document.getElementById("bar-idle")?.addEventListener("click", () => byId("show-idle").click());
    byId("help-button").onclick = () => {
      byId("help-button").setAttribute(
        "aria-expanded",
        `${!byId("help").toggleAttribute("hidden")}`,
      );
    };
    this.searchBox.oninput = () => this.choose({ search: this.searchBox.value });
  }

  listenToWindow() {
    addEventListener("hashchange", () => {
      this.choose(viewFromAddress(this.data, location.hash));
      this.history.takeAsKept();
    });
    addEventListener("keydown", (event) => this.takeKey(event));
    darkScheme.addEventListener("change", () => this.draw());
    let width = document.body.clientWidth;
    new ResizeObserver(() => {
      if (width !== document.body.clientWidth) requestAnimationFrame(() => this.draw());
      width = document.body.clientWidth;
    }).observe(document.body);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const { zoom, search } = this.view;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === this.searchBox) {
      if (event.key === "Escape") this.searchBox.blur();
      if (event.key === "Escape") this.choose({ search: "" });
      return;
    }
    const button = { r: "reverse", t: "theme", "?": "help-button" }[event.key];
    if (button) byId(button).click();
    if (event.key === "Escape") {
      this.choose(
        zoom ? { zoom: "" } : search ? { search: "", subject: "" } : { ...NO_SELECTION, window: null },
      );
    }
    if (event.key !== "/") return;
    event.preventDefault();
    this.searchBox.select();
    this.searchBox.focus();
  }

  /** @param {View} view */
  sumFor(view) {
    const key = JSON.stringify([selectionKey(view), view.side, view.hideIdle]);
    if (key === this.summedFor) return;
    this.summedFor = key;
    this.sums.select(view);
    this.table.sum();
  }

  showControls() {
    const { view, data } = this;
    document.documentElement.dataset.theme = this.isDark() ? "dark" : "light";
    byId("theme").textContent = this.isDark() ? "Light theme" : "Dark theme";
    for (const tab of byId("tabs").querySelectorAll("button")) {
      press(tab, tab.value === view.map);
      byId(`${tab.value}-panel`).hidden = tab.value !== view.map;
    }
    for (const side of byId("sides").querySelectorAll("button"))
      press(side, side.value === view.side);
    press(byId("reverse"), view.reverse);
    press(byId("show-idle"), !view.hideIdle);
    byId("invitation").textContent = INVITATIONS[view.map];
    byId("show-idle").hidden = !data.hasIdle;
    byId("reset").hidden = addressOf(data, view) === addressOf(data, this.firstView());
    // These keep their room, so that a map never moves under a drag.
    byId("zoom-time").toggleAttribute("disabled", !this.timeToZoomTo());
    byId("all-time").toggleAttribute("disabled", !view.window);
    byId("earlier-threads").hidden = !view.firstThread;
    byId("later-threads").hidden = view.firstThread + THREADS_AT_ONCE >= data.threads.length;
    if (this.searchBox.value !== view.search) this.searchBox.value = view.search;
  }

  showMaps() {
    const { view, data } = this;
    const choose = this.choose.bind(this);
    if (view.map === "requests") showSlowest(data, view, choose);
    if (view.map === "lengths") showLongest(data, view, choose);
    if (view.map === "stalls") showStalls(data, view, choose);
    for (const map of this.maps[view.map]) map.show(view);
    showAnnotations(this.maps[view.map][0]);
  }

  draw() {
    const { view, data, sums, graph } = this;
    const focused = document.activeElement?.id;
    this.isDue = false;
    this.showControls();
    if (data.hasTimeAxis) this.showMaps();
    this.sumFor(view);
    const matches = view.search
      ? Uint8Array.from(findNames(data.names, view.search), Number)
      : null;
    graph.show(view, matches, this.framedFor !== this.summedFor + view.reverse);
    this.framedFor = this.summedFor + view.reverse;
    this.table.show(view, matches);
    showSummary(sums, view, graph);
    showTimeline(data, view);
    const matched = matches ? sums.timeThrough(matches) : 0;
    const found = `Matched ${weightText(data, matched)} (${graph.shareText(matched)})`;
    byId("matched").textContent = matches ? searchHint(view.search, matches) || found : "";
    // The tables' buttons are new.
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

readData(byId("data").textContent ?? "")
  .then((data) => {
    byId("data").remove();
    byId("page").hidden = false;
    new Viewer(data).draw();
    byId("loading").remove();
  })
  .catch((error) => {
    byId("page").hidden = true;
    byId("loading").textContent =
      `This page could not be opened (${error}). It may have been cut short.`;
  });
