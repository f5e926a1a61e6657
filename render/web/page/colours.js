/* global DIVIDEND, DIVISOR, RUNNING, SAMPLES, clamp */
/* exported blend, fillOf, inkOn, ratioOf, ratioRange */

// These follow render/palette.c and pipeline/query/ratio.c.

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
function inkOn(fill) {
  const [red, green, blue] = channelsOf(fill);
  return 0.299 * red + 0.587 * green + 0.114 * blue < 120 ? "#ffffff" : "#16181d";
}

/**
 * NaN if there are too few samples.
 * @param {Data} data
 * @param {Float64Array} sums
 */
function ratioOf(data, sums) {
  const [above, below] = [sums[DIVIDEND + SAMPLES], sums[DIVISOR + SAMPLES]];
  if (!data.ratioKind || above + below < 20) return NaN;
  if (data.ratioKind === "cpi" && Math.min(above, below) < 4) return NaN;
  return sums[DIVISOR] ? sums[DIVIDEND] / sums[DIVISOR] : data.ratioKind === "cpi" ? NaN : Infinity;
}

/**
 * @param {number} hits
 * @param {number} misses
 */
function lowestOdds(hits, misses) {
  const [z, all, fewer] = [1.96, hits + misses, hits - 0.5];
  const spread = z * Math.sqrt((fewer * (all - fewer)) / all + (z * z) / 4);
  const share = (fewer + (z * z) / 2 - spread) / (all + z * z);
  return share / (1 - share);
}

/**
 * The 95% range of the ratio, or null.
 * @param {Float64Array} sums
 */
function ratioRange(sums) {
  const [above, below] = [sums[DIVIDEND + SAMPLES], sums[DIVISOR + SAMPLES]];
  if (!above || !below) return null;
  const weight = ((sums[DIVIDEND] / sums[DIVISOR]) * below) / above;
  return [weight * lowestOdds(above, below), weight / lowestOdds(below, above)];
}

/**
 * The colour of a frame's time in one state.
 * @param {Data} data
 * @param {Frame} frame
 * @param {number} state
 */
function fillOf(data, { kind, sums }, state) {
  if (kind === data.kinds.waker || kind === data.kinds.wakerFrame) return data.kindFills[kind];
  if (state !== RUNNING) return data.states[state].fill;
  const ratio = ratioOf(data, sums);
  if (Number.isNaN(ratio)) return data.kindFills[kind];
  const direction = data.ratioKind === "classic" ? -1 : 1;
  const position = (direction * Math.log(ratio / data.scaleCentre)) / Math.log(data.scaleReach);
  const last = data.scaleStops.length - 1;
  const place = ((clamp(position, -1, 1) + 1) / 2) * last;
  const below = Math.min(Math.floor(place), last - 1);
  return blend(data.scaleStops[below], data.scaleStops[below + 1], place - below);
}
