/* global ROOT, element, percentText, weightText */
/* exported neighbourLists */

const LISTED_NEIGHBOURS = 8;

/**
 * A call tree in which a node's number is above its parent's.
 * @typedef {object} NumberedTree
 * @property {ArrayLike<number>} parent
 * @property {string[]} names
 * @property {(node: number) => number} nameOf
 * @property {(node: number) => number} timeOf With its descendants.
 * @property {(node: number) => boolean} isWaker
 * @property {boolean} [isReversed]
 */

/**
 * A function's time by the frames next to it. One that recurses counts once, and its own calls
 * are left out.
 * @param {NumberedTree} tree
 * @param {string} name
 */
function sumNeighbours({ parent, names, nameOf, timeOf, isWaker }, name) {
  const isIt = (/** @type {number} */ node) => names[nameOf(node)] === name && !isWaker(node);
  /** @type {Map<string, number>[]} */
  const [outer, inner] = [new Map(), new Map()];
  /** @type {(sums: Map<string, number>, node: number, time: number) => void} */
  const add = (sums, node, time) => {
    sums.set(names[nameOf(node)], time + (sums.get(names[nameOf(node)]) ?? 0));
  };
  // For each node: the callee through which it descends from the function, or itself.
  const through = new Int32Array(parent.length);
  let total = 0;
  for (let node = ROOT + 1; node < parent.length; node++) {
    const [above, time] = [through[parent[node]], timeOf(node)];
    if (!time || isWaker(node)) continue;
    through[node] = isIt(node) || (above && isIt(above)) ? node : above;
    if (isIt(node) && !above) {
      total += time;
      add(outer, parent[node], time);
    } else if (isIt(node) && !isIt(above)) {
      add(inner, above, -time);
    } else if (!isIt(node) && through[node] === node) {
      add(inner, node, time);
    }
  }
  return { outer, inner, total };
}

/**
 * The callers and the callees of a function, as two lists.
 * @param {Units} units
 * @param {NumberedTree} tree
 * @param {string} name
 * @param {(name: string) => void} choose
 */
function neighbourLists(units, tree, name, choose) {
  const { outer, inner, total } = sumNeighbours(tree, name);
  /** @type {(heading: string, sums: Map<string, number>) => HTMLElement} */
  const list = (heading, sums) => {
    const ranked = [...sums].filter(([, time]) => time > total / 1e6).sort((a, b) => b[1] - a[1]);
    const items = ranked.slice(0, LISTED_NEIGHBOURS).map(([other, time]) => {
      const button = element("button", { type: "button", class: "link", title: other }, other);
      button.addEventListener("click", () => choose(other));
      const figures = `${weightText(units, time)}, ${percentText(time, total)}`;
      return element("li", {}, element("span", {}, figures), button);
    });
    const more = ranked.length - items.length;
    if (more || !items.length) items.push(element("li", {}, more ? `${more} more` : "None"));
    const title = element("b", {}, `${heading}, as shares of its ${weightText(units, total)}`);
    return element("div", { class: heading.toLowerCase() }, title, element("ul", {}, ...items));
  };
  const [callers, callees] = tree.isReversed ? [inner, outer] : [outer, inner];
  return [list("Callers", callers), list("Callees", callees)];
}
