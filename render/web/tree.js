"use strict";
/* exported CallTree, ROOT, RUNNING */

/**
 * What graph_data.h describes.
 * @typedef {object} GraphData
 * @property {Geometry} geometry
 * @property {string | null} ratioName
 * @property {{name: string, fill: string}[]} states
 * @property {string[]} kindFills
 * @property {number} idleKind
 * @property {number[]} wakerKinds
 * @property {string[]} names
 * @property {string} kinds
 * @property {[value: string, fill: string][]} shades
 * @property {boolean} untimed
 * @property {number} unit
 * @property {number} nodeCount
 * @property {string} nodes
 *
 * @typedef {Record<"width" | "height" | "controlsTop" | "graphTop" | "margin" | "rowHeight" |
 *   "frameHeight" | "frameGap" | "thinnest" | "labelInset" | "labelBaseline" | "columnWidth" |
 *   "alwaysDrawnDepth" | "spareRows" | "wideFrame", number>} Geometry
 */

const ROOT = 0;
const RUNNING = 0;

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
    this.timeByState = new Float64Array(count * data.states.length);
    this.decode();
  }

  decode() {
    const next = numberReader(this.data.nodes);
    const childrenLeft = new Uint32Array(this.data.nodeCount);
    for (let node = ROOT, parent = -1; node < this.data.nodeCount; node++) {
      this.parent[node] = parent;
      this.nameIndex[node] = next();
      const shape = next();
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
    const stateCount = this.data.states.length;
    const hidden = new Uint8Array(time.length);
    for (let node = ROOT + 1; hidesIdle && node < time.length; node++) {
      hidden[node] = hidden[parent[node]] || Number(this.kind(node) === this.data.idleKind);
    }
    time.fill(0);
    timeByState.fill(0);
    for (let i = 0; i < ownTimes.length; i += 3) {
      const node = ownTimes[i];
      if (hidden[node] || !showsState(ownTimes[i + 1])) continue;
      time[node] += ownTimes[i + 2];
      timeByState[node * stateCount + ownTimes[i + 1]] = ownTimes[i + 2];
    }
    for (let node = time.length - 1; node > ROOT; node--) {
      time[parent[node]] += time[node];
      for (let state = 0; state < stateCount; state++) {
        timeByState[parent[node] * stateCount + state] += timeByState[node * stateCount + state];
      }
    }
  }

  /**
   * The time under frames with a marked name. A stack with several of them counts once.
   * @param {boolean[]} marked by name index
   * @param {number} top
   */
  timeUnder(marked, top) {
    for (let node = top; node > ROOT; node = this.parent[node]) {
      if (marked[this.nameIndex[node]]) return this.time[top];
    }
    let sum = 0;
    for (let node = top + 1; node < this.end[top]; ) {
      const isMarked = marked[this.nameIndex[node]];
      if (isMarked) sum += this.time[node];
      node = isMarked ? this.end[node] : node + 1;
    }
    return sum;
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
    return this.data.shades[this.shadeIndex[node]];
  }

  /**
   * The states in which a node has time.
   * @param {number} node
   */
  parts(node) {
    const { states, kindFills } = this.data;
    const parts = states.map(({ name, fill }, state) => ({
      state,
      name,
      fill: this.isWaker(node) ? kindFills[this.kind(node)] : fill,
      weight: this.timeByState[node * states.length + state],
    }));
    parts[RUNNING].fill = this.shade(node)?.[1] ?? kindFills[this.kind(node)];
    return parts.filter((part) => part.weight > 0);
  }
}
