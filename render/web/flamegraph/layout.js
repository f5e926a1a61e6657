"use strict";
/* exported ROOT, placeFrames */

// Where frames go. The SVG and the page each bring a tree, and paint the result in their own way.

const ROOT = 0;

/**
 * @template T
 * @typedef {object} Tree
 * @property {(node: T) => number} timeOf With its descendants.
 * @property {(node: T) => T[]} childrenOf From left to right.
 * @property {(node: T) => boolean} isClosed Whether its children appear only once it is zoomed to.
 */

/**
 * @template T
 * @typedef {{node: T, parent: ?Place<T>, depth: number, x: number, width: number}} Place
 */

/**
 * Places frames row by row. The zoomed frame and its callers take the whole width.
 * @template T
 * @param {Tree<T>} tree
 * @param {T[]} path From the root to the zoomed frame.
 * @param {{x: number, width: number}} area
 * @param {(count: number, depth: number) => number} thinnestAt The least width that is drawn at a
 *   depth, once `count` frames have a place.
 */
function placeFrames(tree, path, area, thinnestAt) {
  /** @type {Place<T>[]} */
  const places = [];
  for (const node of path) {
    places.push({ node, parent: places.at(-1) ?? null, depth: places.length, ...area });
  }
  const zoomedTime = tree.timeOf(path[path.length - 1]);
  for (let i = places.length - 1; i < places.length; i++) {
    const parent = places[i];
    const depth = parent.depth + 1;
    const thinnest = thinnestAt(places.length, depth);
    if (parent.width < thinnest || (i >= path.length && tree.isClosed(parent.node))) continue;
    let { x } = parent;
    for (const node of tree.childrenOf(parent.node)) {
      const width = (area.width * tree.timeOf(node)) / zoomedTime;
      if (width >= thinnest) places.push({ node, parent, depth, x, width });
      x += width;
    }
  }
  return places;
}
