/* exported classText, clockOf, lengthText, momentText, rangeText, ratioText, stackText, threadText,
   tickText */

/** @param {number} length */
function lengthText(length) {
  if (length < 1e6) return `${Number((length / 1e3).toPrecision(4))} µs`;
  if (length < 1e9) return `${Number((length / 1e6).toPrecision(4))} ms`;
  const [unit, name] = length >= 7200e9 ? [3600e9, "h"] : length >= 600e9 ? [60e9, "min"] : [1e9, "s"];
  return `${Number((length / unit).toPrecision(4))} ${name}`;
}

/**
 * UTC at time 0, in milliseconds, if the recording is long enough to be told by the clock; or 0.
 * @param {Data} data
 */
function clockOf(data) {
  return data.end >= 3600e9 && data.clockMs < 1e13 ? data.clockMs : 0;
}

/**
 * The day, such as "Tue 03-03", and the time of day down to milliseconds.
 * @param {Data} data
 * @param {number} moment
 */
function dayAndTime(data, moment) {
  const date = new Date(data.clockMs + Math.round(moment / 1e6));
  const text = date.toISOString();
  return [`${date.toUTCString().slice(0, 3)} ${text.slice(5, 10)}`, text.slice(11, 23)];
}

/**
 * As short as an axis needs it.
 * @param {Data} data
 * @param {number} moment
 */
function tickText(data, moment) {
  if (!clockOf(data)) return momentText(data, moment);
  const [day, time] = dayAndTime(data, moment);
  return time === "00:00:00.000" ? day : time.replace(/(:00)?\.000$/, "");
}

/**
 * Seconds for a short recording, minutes for a longer one, and from an hour on the time in UTC.
 * @param {Data} data
 * @param {number} moment
 */
function momentText(data, moment) {
  if (clockOf(data)) {
    const [day, time] = dayAndTime(data, moment);
    return `${day} ${data.slice < 1e9 ? time : time.slice(0, 8)}`;
  }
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
