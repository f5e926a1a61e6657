/* global ROOT, RUNNING, STRIDE, addSums, timeOf */
/* exported Frames */

/**
 * @typedef {object} Frame
 * @property {number} name
 * @property {number} kind
 * @property {Float64Array} sums
 * @property {number} time
 * @property {number} node In the tree; not used when reversed.
 * @property {number[]} stacks When reversed: for each stack, its tip and then its next link.
 * @property {Frame[]} [children]
 */

/** The frames of the graph, either way up. They are made only as far as they are drawn. */
class Frames {
  /** @param {Sums} sums */
  constructor(sums) {
    this.sums = sums;
    this.data = sums.data;
    /**
     * Reversed, a stack is a chain of links. A node is a link to its parent. Wakers' frames are
     * innermost first already, so they get links of their own, which go on from the nodes' numbers.
     * @type {{node: number, next: number}[]}
     */
    this.wakerLinks = [];
    /** @type {Map<number, number>} */
    this.firstLinks = new Map();
    this.spareSums = new Float64Array(0);
    this.spareCount = 0;
  }

  /** Cut from a larger array, since allocating each by itself is slow. */
  newSums() {
    if (!this.spareCount) this.spareSums = new Float64Array((this.spareCount = 1024) * STRIDE);
    const at = --this.spareCount * STRIDE;
    return this.spareSums.subarray(at, at + STRIDE);
  }

  /** @param {number} tip */
  firstLink(tip) {
    const { nodes, kinds } = this.data;
    if (nodes.kind[tip] === kinds.kernel && !this.data.allFrames) {
      let work = tip;
      while (work && nodes.kind[work] !== kinds.kernelWork) work = nodes.parent[work];
      return work || tip;
    }
    if (nodes.kind[tip] !== kinds.wakerFrame) return tip;
    let link = this.firstLinks.get(tip);
    if (link) return link;
    const chain = [];
    for (link = tip; link && nodes.kind[link] !== kinds.state; link = nodes.parent[link]) {
      chain.push(link);
    }
    for (const node of chain) link = nodes.count + this.wakerLinks.push({ node, next: link }) - 1;
    this.firstLinks.set(tip, link);
    return link;
  }

  /**
   * @param {number} node
   * @param {Float64Array} sums
   * @returns {Frame}
   */
  frameOf(node, sums) {
    const { name, kind } = this.data.nodes;
    return { name: name[node], kind: kind[node], sums, time: timeOf(sums), node, stacks: [] };
  }

  /** @param {boolean} isReversed */
  root(isReversed) {
    const root = this.frameOf(ROOT, this.sums.totalAt(ROOT));
    if (isReversed) for (const tip of this.sums.tips) root.stacks.push(tip, this.firstLink(tip));
    return root;
  }

  /** @param {Frame} frame */
  callees(frame) {
    const { firstChild, nextSibling, isUsed } = this.sums;
    const found = [];
    for (let node = firstChild[frame.node]; node; node = nextSibling[node]) {
      if (isUsed[node]) found.push(this.frameOf(node, this.sums.totalAt(node)));
    }
    return found;
  }

  /** @param {Frame} frame */
  callers({ stacks, sums }) {
    const { count, name, parent } = this.data.nodes;
    /** @type {Map<number, Frame>} */
    const found = new Map();
    /** @type {Frame | undefined} */
    let caller;
    for (let i = 0; i < stacks.length; i += 2) {
      const link = stacks[i + 1];
      if (link === ROOT) continue;
      const node = link < count ? link : this.wakerLinks[link - count].node;
      if (caller?.name !== name[node]) caller = found.get(name[node]);
      if (!caller) found.set(name[node], (caller = this.frameOf(node, sums)));
      caller.stacks.push(
        stacks[i],
        link < count ? parent[link] : this.wakerLinks[link - count].next,
      );
    }
    // Most frames have one caller, whose sums are theirs.
    for (const each of found.values()) if (each.stacks.length < stacks.length) this.sumUp(each);
    return [...found.values()];
  }

  /** @param {Frame} frame */
  sumUp(frame) {
    const { stacks } = frame;
    frame.sums = this.newSums();
    for (let i = 0; i < stacks.length; i += 2) addSums(frame.sums, 0, this.sums.own, stacks[i]);
    frame.time = timeOf(frame.sums);
  }

  /** @param {Frame} frame */
  isClosed(frame) {
    return frame.kind === this.data.kinds.kernelWork && !frame.stacks.length;
  }

  /** @param {Frame} frame */
  timeOf(frame) {
    return frame.time;
  }

  /**
   * In the SVG's order: threads by how long they ran, and frames that mostly ran first, by name.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    const { kinds } = this.data;
    const rank = (/** @type {Frame} */ { kind, sums, time }) =>
      kind === kinds.group ? -sums[RUNNING] : Number(sums[RUNNING] < time / 2);
    frame.children ??= (frame.stacks.length ? this.callers(frame) : this.callees(frame))
      .filter((child) => child.time > 0)
      .sort((a, b) => rank(a) - rank(b) || a.name - b.name);
    return frame.children;
  }
}
