/* exported classText, lengthText, momentText, rangeText, ratioText, stackText, threadText */

/** @param {number} length */
function lengthText(length) {
  if (length < 1e6) return `${Number((length / 1e3).toPrecision(4))} µs`;
  if (length < 1e9) return `${Number((length / 1e6).toPrecision(4))} ms`;
  return `${Number((length / 1e9).toPrecision(4))} s`;
}

/**
 * Seconds for a short recording, and a clock's reading for a long one.
 * @param {Data} data
 * @param {number} moment
 */
function momentText(data, moment) {
  const ms = Math.round(moment / 1e6);
  if (data.end < 180e9) return `${ms / 1000} s`;
  const [hours, minutes] = [Math.floor(ms / 3600e3), Math.floor(ms / 60e3) % 60];
  const twoDigits = (/** @type {number} */ value) => (value < 10 ? `0${value}` : `${value}`);
  const start = data.end < 3600e9 && !hours ? minutes : `${hours}:${twoDigits(minutes)}`;
  return `${start}:${twoDigits((ms % 60e3) / 1000)}`;
}

/**
 * @param {Data} data
 * @param {Span} span
 */
function rangeText(data, [from, to]) {
  return `${momentText(data, from)} to ${momentText(data, to)}`;
}

/**
 * @param {Data} data
 * @param {Span} classes
 */
function classText(data, [low, end]) {
  const [least, most] = [data.classStarts[low], data.classStarts[end]];
  if (end <= 1) return "of unknown length";
  if (low <= 1) return most ? `under ${lengthText(most)}` : "of any length";
  return most
    ? `of ${lengthText(least)} to ${lengthText(most)}`
    : `of ${lengthText(least)} or more`;
}

/**
 * @param {Data} data
 * @param {number} thread
 */
function threadText(data, thread) {
  return `${data.threads[thread].name} (${data.threads[thread].tid})`;
}

/** @param {number} ratio */
function ratioText(ratio) {
  return Number.isFinite(ratio) ? ratio.toPrecision(3) : Number.isNaN(ratio) ? "" : "∞";
}

/**
 * The innermost functions of a stack. A wait is known by the code that asked, not by the kernel's.
 * @param {Data} data
 * @param {number} node
 */
function stackText(data, node) {
  const { nodes, kinds } = data;
  const chain = [];
  for (let at = node; at; at = nodes.parent[at]) if (nodes.kind[at] < kinds.state) chain.push(at);
  const outside = chain.filter((at) => nodes.kind[at] !== kinds.kernel);
  const shown = outside.length ? outside : chain;
  const isCall = nodes.kind[node] === kinds.state && data.names[nodes.name[node]][0] !== "[";
  if (isCall) shown.unshift(node);
  const names = shown.slice(0, 5).map((at) => data.names[nodes.name[at]].slice(0, 80));
  return names.join(" ← ") + (shown.length > names.length ? " ← …" : "");
}
