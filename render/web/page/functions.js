/* global ROOT, RUNNING, STRIDE, addSums, amountText, byId, element, neighbourLists, ratioOf,
   ratioText, timeOf, unitText */
/* exported FunctionTable */

const FIRST_ROWS = 25;

/** @param {string} text */
function exactSearch(text) {
  return `^${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
}

/** The selection's time by function. */
class FunctionTable {
  /**
   * @param {Sums} sums
   * @param {Chooser} choose
   */
  constructor(sums, choose) {
    const { data } = sums;
    this.sums = sums;
    this.choose = choose;
    this.own = new Float64Array(data.names.length);
    this.total = new Float64Array(data.names.length * STRIDE);
    this.isListed = this.findListed();
    this.isOutermost = this.findOutermost();
    this.rowLimit = FIRST_ROWS;
    const totalOf = (/** @type {number} */ name) => timeOf(this.total, name);
    const runningOf = (/** @type {number} */ name) => this.total[name * STRIDE + RUNNING];
    /** @type {{key: string, label: string, hint: string, of: (name: number) => number}[]} */
    this.columns = [
      { key: "own", label: "Own", hint: "In the function itself", of: (name) => this.own[name] },
      { key: "total", label: "Total", hint: "With all that it calls", of: totalOf },
      { key: "on", label: "On CPU", hint: "Of the total", of: runningOf },
      { key: "off", label: "Off CPU", hint: "Of the total", of: (n) => totalOf(n) - runningOf(n) },
    ];
    if (data.event) this.columns = this.columns.filter(({ key }) => key !== "on" && key !== "off");
    if (data.ratioKind) {
      this.columns.push({
        key: "ratio",
        label: data.ratioKind === "cpi" ? "CPI" : "Ratio",
        hint: data.ratioName,
        of: (name) => ratioOf(data, this.total.subarray(name * STRIDE, (name + 1) * STRIDE)),
      });
    }
    byId("more").addEventListener("click", () => {
      this.rowLimit *= 4;
      choose({});
    });
  }

  /** The program's functions and the calls that they make, but not the kernel's work for those. */
  findListed() {
    const { nodes, kinds, allFrames, names } = this.sums.data;
    const { count, parent, kind, name } = nodes;
    const [isListed, isKernelWork] = [new Uint8Array(count), new Uint8Array(count)];
    for (let node = ROOT + 1; node < count; node++) {
      isKernelWork[node] = isKernelWork[parent[node]] | Number(kind[node] === kinds.kernelWork);
      const isCall = kind[node] === kinds.state && !allFrames && names[name[node]][0] !== "[";
      isListed[node] = Number(!isKernelWork[node] && (kind[node] < kinds.state || isCall));
    }
    return isListed;
  }

  /** A function that recurses counts once, at its outermost frame. */
  findOutermost() {
    const { firstChild, nextSibling, data } = this.sums;
    const { count, name, parent } = data.nodes;
    const isOutermost = new Uint8Array(count);
    const open = new Uint32Array(data.names.length);
    for (let node = firstChild[ROOT]; node;) {
      if (this.isListed[node]) isOutermost[node] = Number(!open[name[node]]++);
      let next = firstChild[node];
      for (; !next && node; node = parent[node]) {
        if (this.isListed[node]) open[name[node]]--;
        next = nextSibling[node];
      }
      node = next;
    }
    return isOutermost;
  }

  sum() {
    const { data, tips, isUsed, own, total } = this.sums;
    const { count, name, parent } = data.nodes;
    this.own.fill(0);
    this.total.fill(0);
    for (let node = ROOT; node < count; node++) {
      if (isUsed[node] && this.isOutermost[node]) addSums(this.total, name[node], total, node);
    }
    for (const tip of tips) {
      let leaf = tip;
      while (leaf && !this.isListed[leaf]) leaf = parent[leaf];
      this.own[name[leaf]] += timeOf(own, tip);
    }
  }

  /**
   * @param {string} sort
   * @param {?Uint8Array} matches
   */
  ranked(sort, matches) {
    const { names } = this.sums.data;
    const found = [...names.keys()].filter((n) => timeOf(this.total, n) > 0 && matches?.[n] !== 0);
    const sign = sort.startsWith("-") ? -1 : 1;
    const key = sort.replace("-", "");
    if (key === "name") return found.sort((a, b) => sign * (a - b));
    const column = this.columns.find((each) => each.key === key) ?? this.columns[0];
    const ranks = new Float64Array(names.length);
    for (const name of found) ranks[name] = sign * column.of(name);
    for (const name of found) if (Number.isNaN(ranks[name])) ranks[name] = -Infinity;
    return found.sort(
      (a, b) => ranks[b] - ranks[a] || timeOf(this.total, b) - timeOf(this.total, a),
    );
  }

  /**
   * @param {string} sort
   * @param {{key: string, label: string, hint: string}} column
   */
  heading(sort, { key, label, hint }) {
    const button = element("button", { id: `sort-${key}`, title: hint }, label);
    button.addEventListener("click", () => this.choose({ sort: sort === key ? `-${key}` : key }));
    const order = (sort === key) === (key === "name") ? "ascending" : "descending";
    return element("th", sort.replace("-", "") === key ? { "aria-sort": order } : {}, button);
  }

  /**
   * @param {number} name
   * @param {string} search
   */
  row(name, search) {
    const { data } = this.sums;
    const text = data.names[name];
    const exactly = exactSearch(text);
    const button = element("button", { id: `function-${name}`, title: text }, text);
    button.addEventListener("click", () =>
      this.choose(search === exactly ? { search: "", subject: "" } : { search: exactly, subject: text }),
    );
    const figures = this.columns.map(({ key, of }) =>
      key === "ratio" ? ratioText(of(name)) : amountText(data, of(name)),
    );
    return element("tr", {}, ...[button, ...figures].map((cell) => element("td", {}, cell)));
  }

  /** @param {string} subject */
  showNeighbours(subject) {
    const { data, total } = this.sums;
    const { names, nodes, kinds } = data;
    byId("neighbours").hidden = !subject;
    if (!subject) return;
    const tree = {
      ...{ parent: nodes.parent, names },
      nameOf: (/** @type {number} */ node) => nodes.name[node],
      timeOf: (/** @type {number} */ node) => timeOf(total, node),
      isWaker: (/** @type {number} */ node) => [kinds.waker, kinds.wakerFrame].includes(nodes.kind[node]),
    };
    const close = element("button", { id: "close-neighbours", class: "link" }, "Close");
    close.addEventListener("click", () => this.choose({ search: "", subject: "" }));
    const location = data.locations[names.indexOf(subject)] ?? "";
    byId("neighbours").replaceChildren(
      element("p", {}, element("b", {}, subject), ` ${location} `, close),
      ...neighbourLists(data, tree, subject, (name) =>
        this.choose({ search: exactSearch(name), subject: name }),
      ),
    );
  }

  /**
   * @param {View} view
   * @param {?Uint8Array} matches
   */
  show({ sort, search, subject }, matches) {
    this.showNeighbours(subject);
    const ranked = this.ranked(sort, matches);
    const label = `Function (${unitText(this.sums.data)})`;
    const columns = [{ key: "name", label, hint: "" }, ...this.columns];
    const [head, body] = byId("functions").children;
    head.replaceChildren(element("tr", {}, ...columns.map((each) => this.heading(sort, each))));
    body.replaceChildren(...ranked.slice(0, this.rowLimit).map((name) => this.row(name, search)));
    const digits = amountText(this.sums.data, timeOf(this.sums.total, ROOT)).length;
    byId("functions").style.setProperty("--digits", `${digits}`);
    byId("more").hidden = ranked.length <= this.rowLimit;
    byId("more").textContent = `Show more of ${ranked.length.toLocaleString("en-US")} functions`;
  }
}
