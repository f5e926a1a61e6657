/* global IDLE, ROOT, RUNNING, stateBands */
/* exported CallTree */

/**
 * What graph_data.c writes; tree_code.h describes the nodes.
 * @typedef {object} GraphData
 * @property {Geometry} geometry
 * @property {string | null} ratioName
 * @property {{name: string, fill: string}[]} states
 * @property {string[]} kindFills
 * @property {HeaderLayout[]} headers The widest first. With several, the graph follows the window.
 * @property {number[]} marks The names that the finding is about.
 * @property {boolean} hidesIdle At first.
 * @property {boolean} reversed
 * @property {number} kernelKind
 * @property {number} groupKind
 * @property {number[]} wakerKinds
 * @property {string[]} names
 * @property {string[]} locations By name, as far as there are any.
 * @property {number} inlinedKind
 * @property {string} kinds
 * @property {string} totals
 * @property {[value: string, fill: string][]} shades
 * @property {boolean} untimed
 * @property {?string} event Whose counts the weights are.
 * @property {number} usedStates
 * @property {number} unit
 * @property {number} lightest
 * @property {number} recentCallees
 * @property {number} nodeCount
 * @property {string} nodes
 * @property {{unit: string, partCount: number, idlePart: number, changes: Change[]}} [diff]
 *
 * A frame of a differential graph, from diff_frames.c. Part 0 is time on a CPU.
 * @typedef {object} Change
 * @property {[all: string, onCpu: string, offCpu: string]} tags
 * @property {{part: number, text: string, fill?: string}[]} lines
 * @property {[part: number, share: number, fill: string][]} bands
 * @property {number[]} sums each part before, then each part after
 *
 * @typedef {Record<"width" | "height" | "controlsTop" | "graphTop" | "margin" | "rowHeight" |
 *   "frameHeight" | "frameGap" | "thinnest" | "labelInset" | "labelBaseline" | "columnWidth" |
 *   "alwaysDrawnDepth" | "spareRows" | "wideFrame" | "mostFrames" | "mostWideFrames" |
 *   "thinnestStep" | "leastMarkedWidth", number>} Geometry
 */

const ONE_CHILD = 4;

/** @param {string} text */
function numberReader(text) {
  const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const values = new Uint8Array(128);
  [...digits].forEach((digit, value) => (values[digit.charCodeAt(0)] = value));
  let at = 0;
  return () => {
    for (let number = 0, place = 1; ; place *= 32) {
      const value = values[text.charCodeAt(at++)] ?? 0;
      number += (value % 32) * place;
      if (value < 32) return number;
    }
  };
}

/**
 * Turns a node's symbol into the index of its name.
 * @param {GraphData} data
 * @returns {(symbol: number, caller: number) => number}
 */
function nameReader({ names, recentCallees }) {
  const callees = new Uint32Array(names.length * recentCallees);
  const nextPlace = new Uint32Array(names.length);
  return (symbol, caller) => {
    if (symbol < recentCallees) return callees[caller * recentCallees + symbol];
    const name = symbol - recentCallees;
    if (caller >= 0) callees[caller * recentCallees + (nextPlace[caller]++ % recentCallees)] = name;
    return name;
  };
}

/** Nodes are numbers, in an order where each is followed by all its descendants. */
class CallTree {
  /** @param {GraphData} data */
  constructor(data) {
    const count = data.nodeCount;
    this.data = data;
    this.kindOfName = Array.from(data.names, numberReader(data.kinds));
    this.nameIndex = new Uint32Array(count);
    this.shadeIndex = new Int32Array(count);
    this.parent = new Int32Array(count);
    /** The first node after each node's descendants. */
    this.end = new Uint32Array(count);
    /** Node, state and weight, for each time that a node has of its own. @type {number[]} */
    this.ownTimes = [];
    /** With descendants, for what is shown: nanoseconds, or thousandths of a sample. */
    this.time = new Float64Array(count);
    /** The same for each state; empty for one that has no time. */
    this.timeByState = data.states.map(
      (_, state) => new Float64Array(data.usedStates & (1 << state) ? count : 0),
    );
    /** The time under each name in the whole graph, if nodes were left out and it is known. */
    this.nameTotals = data.totals ? Array.from(data.names, numberReader(data.totals)) : null;
    /** In a differential graph, whether the view has this kind of time. @type {(part: number) => boolean} */
    this.showsPart = () => true;
    this.decode();
  }

  decode() {
    const next = numberReader(this.data.nodes);
    const nameOf = nameReader(this.data);
    const childrenLeft = new Uint32Array(this.data.nodeCount);
    for (let node = ROOT, parent = -1; node < this.data.nodeCount; node++) {
      this.parent[node] = parent;
      const symbol = next();
      this.nameIndex[node] = nameOf(symbol >>> 1, parent < 0 ? -1 : this.nameIndex[parent]);
      const shape = symbol & 1 ? ONE_CHILD : next();
      for (let states = shape & 2 ? next() : 0, state = 0; states; states >>= 1, state++) {
        if (states & 1) this.ownTimes.push(node, state, next() * this.data.unit);
      }
      this.shadeIndex[node] = shape & 1 ? next() : -1;
      childrenLeft[node] = shape >>> 2;
      for (parent = node; parent >= 0 && childrenLeft[parent]-- === 0; ) {
        this.end[parent] = node + 1;
        parent = this.parent[parent];
      }
    }
  }

  /**
   * Sums the time again, from the states that pass the test.
   * @param {(state: number) => boolean} showsState
   * @param {boolean} hidesIdle
   */
  show(showsState, hidesIdle) {
    const { time, timeByState, ownTimes, parent } = this;
    this.showsPart = (part) =>
      showsState(part ? RUNNING + 1 : RUNNING) && !(hidesIdle && part === this.data.diff?.idlePart);
    time.fill(0);
    for (const column of timeByState) column.fill(0);
    for (let i = 0; i < ownTimes.length; i += 3) {
      const node = ownTimes[i];
      if ((hidesIdle && ownTimes[i + 1] === IDLE) || !showsState(ownTimes[i + 1])) continue;
      time[node] += ownTimes[i + 2];
      timeByState[ownTimes[i + 1]][node] = ownTimes[i + 2];
    }
    for (const column of [time, ...timeByState]) {
      for (let node = column.length - 1; node > ROOT; node--) column[parent[node]] += column[node];
    }
  }

  /**
   * The least and the most that marked names can have in the whole graph, with the nodes that were
   * left out. The two are equal for one name.
   * @param {boolean[]} marked by name index
   */
  boundsUnder(marked) {
    if (!this.nameTotals) return null;
    let [least, most] = [this.timeUnder(marked, ROOT), 0];
    this.nameTotals.forEach((total, name) => {
      if (!marked[name] || name === this.nameIndex[ROOT]) return;
      least = Math.max(least, total * this.data.unit);
      most += total * this.data.unit;
    });
    return { least, most: Math.min(most, this.time[ROOT]) };
  }

  /**
   * The time under frames with a marked name. A stack with several of them counts once.
   * @param {boolean[]} marked by name index
   * @param {number} top
   * @param {(node: number) => number} timeOf
   */
  timeUnder(marked, top, timeOf = (node) => this.time[node]) {
    for (let node = top; node > ROOT; node = this.parent[node]) {
      if (marked[this.nameIndex[node]]) return timeOf(top);
    }
    return this.timeAbove(marked, top, timeOf);
  }

  /**
   * The same, by only the descendants of `top`.
   * @param {boolean[]} marked by name index
   * @param {number} top
   * @param {(node: number) => number} timeOf
   */
  timeAbove(marked, top, timeOf = (node) => this.time[node]) {
    let sum = 0;
    for (let node = top + 1; node < this.end[top]; ) {
      const isMarked = marked[this.nameIndex[node]];
      if (isMarked) sum += timeOf(node);
      node = isMarked ? this.end[node] : node + 1;
    }
    return sum;
  }

  /** @param {number} node */
  timeOf(node) {
    return this.time[node];
  }

  /** @param {number} node */
  childrenOf(node) {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) children.push(child);
    return children;
  }

  /** @param {number} node */
  pathTo(node) {
    const path = [];
    for (let at = node; at >= ROOT; at = this.parent[at]) path.push(at);
    return path.reverse();
  }

  /** @param {number} node */
  name(node) {
    return this.data.names[this.nameIndex[node]];
  }

  /** @param {number} node */
  kind(node) {
    return this.kindOfName[this.nameIndex[node]];
  }

  /** @param {number} node */
  isWaker(node) {
    return this.data.wakerKinds.includes(this.kind(node));
  }

  /**
   * @param {number} node
   * @returns {[value: string, fill: string] | undefined} nothing if it has too few samples
   */
  shade(node) {
    return this.shadeIndex[node] < 0 ? undefined : this.data.shades[this.shadeIndex[node]];
  }

  /**
   * A node that only leads to one child has that child's change.
   * @param {number} node
   */
  change(node) {
    if (!this.data.diff) return undefined;
    let last = node;
    while (this.shadeIndex[last] < 0) last++;
    return this.data.diff.changes[this.shadeIndex[last]];
  }

  /**
   * What follows a frame's name in a differential graph: the change in the time that the view has.
   * @param {number} node
   */
  tag(node) {
    const [all, onCpu, offCpu] = this.change(node)?.tags ?? ["", "", ""];
    return !this.showsPart(0) ? offCpu : this.showsPart(1) ? all : onCpu;
  }

  /**
   * What the view has of a node in one of two runs.
   * @param {number} node
   * @param {number} side 0 for before, 1 for after
   */
  amount(node, side) {
    const count = this.data.diff?.partCount ?? 0;
    const sums = this.change(node)?.sums.slice(side * count, (side + 1) * count) ?? [];
    return sums.reduce((sum, amount, part) => (this.showsPart(part) ? sum + amount : sum), 0);
  }

  /** @param {number} node */
  isClosed(node) {
    return this.kind(node) === this.data.kernelKind;
  }

  /**
   * How a node is painted. The weights add up to its time.
   * @param {number} node
   * @returns {Band[]}
   */
  bands(node) {
    const bands = this.change(node)?.bands.filter(([part]) => this.showsPart(part));
    if (!bands) return this.stateBands(node);
    const shown = bands.reduce((sum, [, share]) => sum + share, 0);
    return bands.map(([, share, fill]) => ({ fill, weight: (this.time[node] * share) / shown }));
  }

  /**
   * The states in which a node has time.
   * @param {number} node
   */
  stateBands(node) {
    const ratioFill = this.shade(node)?.[1];
    const frame = { kind: this.kind(node), isWaker: this.isWaker(node), ratioFill };
    return stateBands(this.data, frame, (state) => this.timeByState[state][node] ?? 0);
  }
}
