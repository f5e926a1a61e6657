/* exported IDLE, RUNNING, blend, isDark, stateBands */

// These follow render/common/palette.c.

const RUNNING = 0;
/** Waits for work count as one more state. */
const IDLE = 7;

/** @typedef {{states: {name: string, fill: string}[], kindFills: string[]}} Palette */

/** @param {string} colour */
function channelsOf(colour) {
  const value = parseInt(colour.slice(1), 16);
  return [value >> 16, (value >> 8) & 255, value & 255];
}

/**
 * @param {string} from
 * @param {string} to
 * @param {number} part
 */
function blend(from, to, part) {
  const ends = channelsOf(to);
  const mixed = channelsOf(from).map((start, i) => Math.round(start * (1 - part) + ends[i] * part));
  return `#${((mixed[0] << 16) | (mixed[1] << 8) | mixed[2]).toString(16).padStart(6, "0")}`;
}

/** @param {string} fill */
function isDark(fill) {
  const [red, green, blue] = channelsOf(fill);
  return 0.299 * red + 0.587 * green + 0.114 * blue < 120;
}

/**
 * The states in which a frame has time, each with its colour.
 * @param {Palette} palette
 * @param {{kind: number, isWaker: boolean, ratioFill?: string}} frame
 * @param {(state: number) => number} timeIn
 */
function stateBands({ states, kindFills }, { kind, isWaker, ratioFill }, timeIn) {
  const bands = [];
  for (let state = 0; state < states.length; state++) {
    const weight = timeIn(state);
    if (!weight) continue;
    let { fill } = states[state];
    if (isWaker) fill = kindFills[kind];
    else if (state === RUNNING) fill = ratioFill ?? kindFills[kind];
    bands.push({ state, name: states[state].name, fill, weight });
  }
  return bands;
}
