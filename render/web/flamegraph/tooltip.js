/* global RUNNING, percentText, swatch, weightText */
/* exported describeFrame, lineContent, placeTooltip */

/** @typedef {{text: string, fill?: string}} Line */

/**
 * What a tooltip says of a frame, after its name and its share.
 * @param {Units} units
 * @param {object} frame
 * @param {(Band & {state: number, name: string})[]} frame.bands
 * @param {boolean} frame.isInlined
 * @param {boolean} frame.isKernel Whether it stands for the kernel's functions.
 * @param {boolean} frame.isWaker
 * @param {string} [frame.location]
 * @param {?string} frame.ratioName
 * @param {string} [frame.ratio] Missing if there are too few samples.
 * @returns {Line[]}
 */
function describeFrame(units, frame) {
  const { bands, isInlined, isKernel, isWaker, location, ratioName, ratio } = frame;
  const total = bands.reduce((sum, { weight }) => sum + weight, 0);
  const states = bands.map(({ name, weight, fill }) => ({
    text: `${name} ${weightText(units, weight)} (${percentText(weight, total)} of this frame)`,
    fill,
  }));
  const notes = [
    isInlined && "Inlined into its caller.",
    isKernel && "Click for the kernel's functions.",
    location,
    isWaker && "This is a waker: the time is that of the waits it ended.",
    ratioName && bands[0]?.state === RUNNING && `${ratioName}: ${ratio || "too few samples"}`,
  ];
  return [...states, ...notes.flatMap((text) => (text ? [{ text }] : []))];
}

/** @param {Line} line */
function lineContent({ text, fill }) {
  return fill ? swatch(fill, text) : text;
}

/**
 * Where a tooltip goes in the window: beside the pointer, and short of the given edges.
 * @param {MouseEvent} event
 * @param {Element} card
 * @param {{right: number, bottom: number}} edges
 */
function placeTooltip({ clientX, clientY }, card, { right, bottom }) {
  const distance = 14;
  const { width, height } = card.getBoundingClientRect();
  const fitsBelow = clientY + distance + height < bottom;
  return {
    left: Math.min(clientX + distance, right - width - 4),
    top: clientY + (fitsBelow ? distance : -distance - height),
  };
}
