/* global ROOT, countText, describeFrame, percentText, weightText */
/* exported describe, pairText */

// These follow render/diff and svg.c, so that the picture reads the same without scripts.

/** @param {number} amount Of a differential graph. */
function diffAmountText(amount) {
  return amount >= 99.95 || amount === 0 ? countText(Math.round(amount)) : amount.toPrecision(3);
}

/**
 * An amount of a differential graph, before and after.
 * @param {CallTree} tree
 * @param {(side: number) => number} amountOf
 */
function pairText(tree, amountOf) {
  const [before, after] = [0, 1].map(amountOf).map(diffAmountText);
  return `${before} → ${after} ${tree.data.diff?.unit}`;
}

/**
 * What a frame's tooltip says.
 * @param {CallTree} tree
 * @param {number} node
 */
function describe(tree, node) {
  const { data } = tree;
  const name = tree.name(node);
  const change = tree.change(node);
  const lines = describeFrame(data, {
    bands: change ? [] : tree.stateBands(node),
    isInlined: tree.kind(node) === data.inlinedKind,
    isKernel: !change && tree.isClosed(node),
    isWaker: !change && tree.isWaker(node),
    location: data.locations[tree.nameIndex[node]],
    ratioName: data.ratioName,
    ratio: tree.shade(node)?.[0],
  });
  if (change) {
    lines.unshift(...change.lines.filter(({ part }) => tree.showsPart(part)));
    const [before, after] = [0, 1].map((side) => diffAmountText(tree.amount(node, side)));
    return { name, share: `${before} before, ${after} after, in ${data.diff?.unit}`, lines };
  }
  const weight = tree.time[node];
  const share = `${weightText(data, weight)}, ${percentText(weight, tree.time[ROOT])}`;
  return { name, share, lines };
}
