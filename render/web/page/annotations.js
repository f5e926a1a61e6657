/* global byId, clockOf, element, lengthText, momentText, rangeText, themeColour */
/* exported paintAnnotations, showAnnotations */

const MARK_WIDTH = 12;
const LABEL_WIDTH = 64;

/** @param {TimeMap} map */
function annotationsOn({ data, from, columns, step }) {
  return data.annotations.filter(
    ({ start, length }) => start + length >= from && start < from + columns * step,
  );
}

/**
 * A gap is hatched, so that it is not taken for idleness.
 * @param {TimeMap} map
 * @param {CanvasRenderingContext2D} pen
 */
function paintAnnotations(map, pen) {
  const height = map.rows * map.rowHeight;
  for (const { kind, start, length } of annotationsOn(map)) {
    const x = Math.round(map.xOf(start));
    const width = Math.max(kind === "restart" ? 1 : 2, Math.round(map.xOf(start + length)) - x);
    pen.save();
    pen.beginPath();
    pen.rect(x, 0, width, height);
    pen.clip();
    pen.fillStyle = themeColour({ gap: "paper", restart: "ink", deploy: "accent" }[kind]);
    pen.fill();
    pen.beginPath();
    for (let at = x - height; kind === "gap" && at < x + width; at += 7) {
      pen.moveTo(at, height);
      pen.lineTo(at + height, 0);
    }
    pen.strokeStyle = themeColour("muted");
    pen.stroke();
    pen.restore();
  }
}

/**
 * Reaches as far as the deploys on either side.
 * @param {Data} data
 * @param {Annotation} annotation
 */
function diffCommand(data, { start }) {
  const input = data.input ?? "";
  const word = /^[\w./][\w./:+-]*$/.test(input) ? input : `'${input.replaceAll("'", "'\\''")}'`;
  const deploys = data.annotations.filter(({ kind }) => kind === "deploy").map((at) => at.start);
  const times = {
    from: deploys.filter((time) => time < start).pop(),
    at: start,
    to: deploys.find((time) => time > start),
  };
  const flags = Object.entries(times).flatMap(([flag, time]) =>
    time ? [`--${flag} ${(time / 1e9).toFixed(3)}s`] : [],
  );
  return `latmap diff ${word} ${flags.join(" ")}`;
}

/**
 * @param {Data} data
 * @param {Annotation} annotation
 */
function annotationText(data, annotation) {
  const { kind, start, length, build } = annotation;
  const zone = clockOf(data) ? " UTC" : "";
  if (kind === "gap") {
    const when = `${lengthText(length)}, from ${rangeText(data, [start, start + length])}${zone}`;
    return [`No recorder ran for ${when}. That time is unknown, and counts in no total or rate.`];
  }
  const what = kind === "deploy" ? "A new build began to run" : "The service restarted";
  const which = build ? ` (build id ${build.slice(0, 12)})` : "";
  return [
    `${what} at ${momentText(data, start)}${zone}${which}. To compare before and after: `,
    element("code", {}, diffCommand(data, annotation)),
  ];
}

/**
 * The marks under a map. Where they crowd, deploys come first, and the latest of each kind.
 * @param {TimeMap | undefined} map
 */
function showAnnotations(map) {
  const strip = byId("annotations");
  strip.hidden = byId("annotation").hidden = !map?.data.annotations.length;
  if (!map || strip.hidden) return;
  const key = `${map.id} ${map.paintedFor}`;
  if (strip.dataset.key === key) return;
  strip.dataset.key = key;
  const ranks = ["deploy", "gap", "restart"];
  const ranked = annotationsOn(map).sort(
    (a, b) => ranks.indexOf(a.kind) - ranks.indexOf(b.kind) || b.start - a.start,
  );
  /** @type {{x: number, annotation: Annotation}[]} */
  const marks = [];
  for (const annotation of ranked) {
    const x = map.xOf(annotation.start);
    if (marks.every((other) => Math.abs(other.x - x) >= MARK_WIDTH)) marks.push({ x, annotation });
  }
  marks.sort((a, b) => a.x - b.x);
  const tell = (/** @type {Annotation} */ annotation) =>
    byId("annotation").replaceChildren(...annotationText(map.data, annotation));
  strip.replaceChildren(
    ...marks.map(({ x, annotation }, index) => {
      const room = (marks[index + 1]?.x ?? map.canvas.clientWidth) - x;
      const { kind } = annotation;
      const isAtEnd = room < LABEL_WIDTH && index === marks.length - 1;
      const turns = isAtEnd && x - (marks[index - 1]?.x ?? 0) >= 2 * LABEL_WIDTH;
      const style = `left:${Math.round(x)}px`;
      const attributes = { class: turns ? `${kind} turned` : kind, style, "aria-label": kind };
      const button = element("button", attributes, turns || room >= LABEL_WIDTH ? kind : "");
      button.onclick = () => tell(annotation);
      return button;
    }),
  );
  if (ranked.length && !byId("annotation").textContent) tell(ranked[0]);
}
