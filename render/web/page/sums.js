/* global ROOT, RUNNING, SAMPLES, STATES, STRIDE, selectsRequests, shareIn,
   showsMeasure */
/* exported Sums, addSums, timeOf */

const RUN_LENGTH = 1024;

/**
 * @typedef {object} CellFilter
 * @property {number} from In slots, like `to`.
 * @property {number} to
 * @property {Uint8Array} keepsKind
 * @property {Uint8Array} keepsThread
 * @property {number} onlyStall
 */

/**
 * @param {Float64Array} sums
 * @param {number} [index] Which of several sums.
 */
function timeOf(sums, index = 0) {
  let time = 0;
  for (let state = 0; state < STATES; state++) time += sums[index * STRIDE + state];
  return time;
}

/**
 * @param {Float64Array} into
 * @param {number} index
 * @param {Float64Array} from
 * @param {number} fromIndex
 */
function addSums(into, index, from, fromIndex) {
  const at = index * STRIDE;
  const fromAt = fromIndex * STRIDE;
  for (let i = 0; i < STRIDE; i++) into[at + i] += from[fromAt + i];
}

/** What the selection leaves at each node of the tree. */
class Sums {
  /** @param {Data} data */
  constructor(data) {
    const { count, parent } = data.nodes;
    this.data = data;
    this.own = new Float64Array(count * STRIDE);
    this.total = new Float64Array(count * STRIDE);
    this.isUsed = new Uint8Array(count);
    this.firstChild = new Uint32Array(count);
    this.nextSibling = new Uint32Array(count);
    for (let node = count - 1; node > ROOT; node--) {
      this.nextSibling[node] = this.firstChild[parent[node]];
      this.firstChild[parent[node]] = node;
    }
    /** @type {number[]} The nodes at which selected stacks end. */
    this.tips = [];
  }

  /**
   * Whether the view keeps a cell, by its measure * 32 + its class of length.
   * @param {View} view
   */
  keptKinds(view) {
    const { waits, busy } = view;
    return new Uint8Array(STRIDE * 32).map((_, index) => {
      const [measure, lengthClass] = [index >> 5, index & 31];
      const isOnCpu = measure === RUNNING || measure >= STATES;
      if (!showsMeasure(view, measure)) return 0;
      const classes = isOnCpu ? busy : waits;
      return Number(
        classes ? lengthClass >= classes[0] && lengthClass < classes[1] : !waits && !busy,
      );
    });
  }

  /**
   * @param {CellFilter} filter
   * @param {number} first
   * @param {number} end
   */
  addRun({ from, to, keepsKind, keepsThread, onlyStall }, first, end) {
    const { slot, slots, measure, lengthClass, thread, node, value, samples, stall } =
      this.data.cells;
    const { own, isUsed } = this;
    for (let i = first; i < end; i++) {
      const start = slot[i];
      const past = start + slots[i];
      if (past <= from || start >= to) continue;
      if (!keepsKind[measure[i] * 32 + lengthClass[i]]) continue;
      if (!keepsThread[thread[i]] || (onlyStall && stall[i] !== onlyStall)) continue;
      const part = ((past < to ? past : to) - (start > from ? start : from)) / slots[i];
      const at = node[i] * STRIDE + measure[i];
      own[at] += value[i] * part;
      if (measure[i] >= STATES) own[at + SAMPLES] += samples[i] * part;
      isUsed[node[i]] = 1;
    }
  }

  /** @param {View} view */
  addCells(view) {
    const { cells, slice, threads } = this.data;
    const [from, to] = view.time ? view.time.map((time) => time / slice) : [-Infinity, Infinity];
    const [first, end] = view.threads ?? [0, threads.length];
    const keepsThread = Uint8Array.from(threads, (_, i) => Number(i >= first && i < end));
    const filter = { from, to, keepsKind: this.keptKinds(view), keepsThread, onlyStall: view.stall };
    // Engines optimise a function that is called often far better than one long loop.
    for (let i = 0; i < cells.count && cells.slot[i] < to; i += RUN_LENGTH) {
      this.addRun(filter, i, Math.min(cells.count, i + RUN_LENGTH));
    }
  }

  /**
   * One request has its own time. Otherwise each has that of all that it stands for.
   * @param {View} view
   */
  addRequests(view) {
    const { requests, parts } = this.data;
    const factors = requests.latency.map((latency, request) => {
      if (view.request) return Number(request === view.request - 1);
      const share = shareIn(this.data, request, view.time ?? [0, Infinity], view.latency ?? [0, 0]);
      return (share * requests.time[request]) / latency;
    });
    parts.request.forEach((request, part) => {
      const [state, node] = [parts.state[part], parts.node[part]];
      if (!factors[request] || !showsMeasure(view, state)) return;
      this.own[node * STRIDE + state] += parts.length[part] * factors[request];
      this.isUsed[node] = 1;
    });
  }

  /** @param {View} view */
  select(view) {
    const { own, total, isUsed } = this;
    const { count, parent } = this.data.nodes;
    own.fill(0);
    isUsed.fill(0);
    if (selectsRequests(view)) this.addRequests(view);
    else this.addCells(view);
    this.tips = [];
    for (let node = ROOT; node < count; node++) if (isUsed[node]) this.tips.push(node);
    total.set(own);
    for (let node = count - 1; node > ROOT; node--) {
      if (!isUsed[node]) continue;
      isUsed[parent[node]] = 1;
      addSums(total, parent[node], total, node);
    }
  }

  /**
   * The selection's time with nothing hidden by a toggle. The sums are those of `view` again after.
   * @param {View} view
   */
  timeWithoutToggles(view) {
    this.select({ ...view, side: "all", hideIdle: false });
    const time = timeOf(this.total, ROOT);
    this.select(view);
    return time;
  }

  /** @param {number} node */
  totalAt(node) {
    return this.total.subarray(node * STRIDE, (node + 1) * STRIDE);
  }

  /** The node of the stack with the most time, or ROOT if nothing is selected. */
  heaviest() {
    let [best, most] = [ROOT, 0];
    for (const tip of this.tips) {
      const time = timeOf(this.own, tip);
      if (time > most) [best, most] = [tip, time];
    }
    return best;
  }

  /**
   * The time of the stacks that pass through any of these names.
   * @param {Uint8Array} matches By name.
   */
  timeThrough(matches) {
    const { count, parent, name } = this.data.nodes;
    const isUnder = new Uint8Array(count);
    let time = 0;
    for (let node = ROOT + 1; node < count; node++) {
      isUnder[node] = isUnder[parent[node]] | matches[name[node]];
      if (isUnder[node] && !isUnder[parent[node]]) time += timeOf(this.total, node);
    }
    return time;
  }
}
