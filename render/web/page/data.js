/* global IDLE */
/* exported DIVIDEND, DIVISOR, SAMPLES, STATES, STRIDE, readData, spreadOver */

// Reads what render/page/content.h describes. Times are nanoseconds since the recording's start.

const STATES = 8; // with IDLE
/** Sums are STRIDE numbers: time by state, the ratio's two counts, and their samples. */
const DIVIDEND = STATES;
const DIVISOR = STATES + 1;
const SAMPLES = 2; // added to DIVIDEND or DIVISOR
const STRIDE = STATES + 4;

/**
 * @typedef {object} Stall
 * @property {number} start
 * @property {number} length
 * @property {number} thread
 * @property {boolean} busy
 * @property {boolean} idle
 * @property {number} node
 */

/**
 * @typedef {object} Annotation
 * @property {"gap" | "restart" | "deploy"} kind
 * @property {number} start
 * @property {number} length
 * @property {string} build Its id, or empty.
 */

/**
 * @typedef {object} Facts
 * @property {string} title
 * @property {?string} target
 * @property {string} extent
 * @property {?string} host
 * @property {number} startUtcSeconds
 * @property {number} clockMs UTC at time 0, or 0.
 * @property {?string} input
 * @property {Annotation[]} annotations In order of time.
 * @property {string[]} notes
 * @property {?string} finding
 * @property {number[]} marks The names that it is about.
 * @property {?string} noCpi
 * @property {boolean} reversed
 * @property {boolean} allFrames
 * @property {boolean} showsIdle At first.
 * @property {boolean} mergedThreads If so, stacks cannot be selected by thread.
 * @property {boolean} isFleet Whether it is a sum from a store.
 * @property {boolean} ofRequests Whether the weights are request time.
 * @property {boolean} untimed
 * @property {?string} event Whose counts the weights are.
 * @property {boolean} hasTimeAxis
 * @property {boolean} approximate
 * @property {number} begin
 * @property {number} end
 * @property {number} slice
 * @property {number} cpuSlice
 * @property {number} lengthSlice
 * @property {number} stateSlice
 * @property {number[]} classStarts
 * @property {"cpi" | "chosen" | "classic" | null} ratioKind
 * @property {string} ratioName
 * @property {number} scaleCentre
 * @property {number} scaleReach
 * @property {string[]} scaleStops
 * @property {{name: string, fill: string}[]} states
 * @property {string[]} kindFills
 * @property {Record<"user" | "kernel" | "jit" | "inlined" | "state" | "waker" | "wakerFrame" |
 *   "group" | "kernelWork", number>} kinds
 * @property {string} rareName
 * @property {string[]} names In alphabetical order.
 * @property {string[]} locations By name, if there are any.
 * @property {{tid: number, name: string}[]} threads
 * @property {Stall[]} stalls
 * @property {string[]} labels Of listeners, and of the threads and wakers of requests.
 * @property {string[]} requestFindings
 * @property {number} usualLatency Nine in ten requests stay within it.
 */

/** @typedef {Facts & ReturnType<typeof readTables>} Data */
/** @typedef {ReturnType<typeof readOutline>} Outline */

class ColumnReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /**
   * @template {Uint8Array | Uint32Array | Float64Array} Column
   * @param {Column} column
   */
  fill(column) {
    const bytes = this.bytes;
    let at = this.at;
    for (let row = 0; row < column.length; row++) {
      if (bytes[at] < 128) {
        column[row] = bytes[at++];
        continue;
      }
      let value = 0;
      let scale = 1;
      for (; bytes[at] >= 128; scale *= 128) value += (bytes[at++] - 128) * scale;
      column[row] = value + bytes[at++] * scale;
    }
    this.at = at;
    return column;
  }

  /** @param {number} count */
  differences(count) {
    const column = this.fill(new Uint32Array(count));
    for (let row = 1; row < count; row++) column[row] += column[row - 1];
    return column;
  }

  count() {
    return this.fill(new Uint32Array(1))[0];
  }
}

/** @param {ColumnReader} reader */
function readPlaces(reader) {
  const count = reader.count();
  return {
    count,
    slot: reader.differences(count),
    thread: reader.fill(new Uint32Array(count)),
    measure: reader.fill(new Uint8Array(count)),
    slots: reader.fill(new Uint32Array(count)),
    lengthClass: reader.fill(new Uint8Array(count)),
  };
}

/** @param {ColumnReader} reader */
function readOutline(reader) {
  const places = readPlaces(reader);
  return { ...places, value: reader.fill(new Float64Array(places.count)) };
}

/**
 * Those that were explained. Each stands for so many, whose latencies add up to its `time`.
 * @param {ColumnReader} reader
 */
function readRequests(reader) {
  let count = reader.count();
  const column = () => reader.fill(new Float64Array(count));
  const [start, latency, standsFor, time, listener] = Array.from({ length: 5 }, column);
  const requests = { start, latency, standsFor, time, listener };
  count = reader.count();
  const [request, offset, length, state] = Array.from({ length: 4 }, column);
  const [isExact, node, thread, waker] = Array.from({ length: 4 }, column);
  return { requests, parts: { request, offset, length, state, isExact, node, thread, waker } };
}

/** @param {ColumnReader} reader */
function readTables(reader) {
  const count = reader.count();
  const nodes = {
    count,
    parent: reader.fill(new Uint32Array(count)).map((distance, node) => node - distance),
    name: reader.fill(new Uint32Array(count)),
    kind: reader.fill(new Uint8Array(count)),
  };
  const places = readPlaces(reader);
  const cells = {
    ...places,
    stall: reader.fill(new Uint32Array(places.count)),
    node: reader.differences(places.count),
    samples: reader.fill(new Uint32Array(places.count)),
    value: reader.fill(new Float64Array(places.count)),
  };
  const [cpu, lengths, threadStates] = [reader, reader, reader].map(readOutline);
  const hasIdle = cells.measure.includes(IDLE);
  return { nodes, cells, hasIdle, cpu, lengths, threadStates, ...readRequests(reader) };
}

/** @param {string} base64 */
function bytesOf(base64) {
  // Only newer browsers have this, which is several times faster.
  const decode = Reflect.get(Uint8Array, "fromBase64");
  if (decode) return decode(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/**
 * @param {string} base64
 * @returns {Promise<Data>}
 */
async function readData(base64) {
  const packed = bytesOf(base64);
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
  const lineEnd = bytes.indexOf(10);
  const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, lineEnd)));
  return { ...facts, ...readTables(new ColumnReader(bytes.subarray(lineEnd + 1))) };
}

/**
 * Adds each row of a table to one line of a grid, pro rata over the columns that it covers.
 * @param {Outline} table
 * @param {number} slice The width of the table's slots.
 * @param {{from: number, step: number, columns: number, lines: number}} grid
 * @param {(row: number) => number} lineOf Negative to leave the row out.
 */
function spreadOver(table, slice, { from, step, columns, lines }, lineOf) {
  const sums = new Float64Array(columns * lines);
  for (let row = 0; row < table.count; row++) {
    const line = lineOf(row);
    if (line < 0) continue;
    const start = (table.slot[row] * slice - from) / step;
    const end = ((table.slot[row] + table.slots[row]) * slice - from) / step;
    const rate = table.value[row] / (end - start);
    for (let column = Math.max(0, Math.floor(start)); column < end && column < columns; column++) {
      sums[line * columns + column] += rate * (Math.min(end, column + 1) - Math.max(start, column));
    }
  }
  return sums;
}
