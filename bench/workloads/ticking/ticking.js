// See ticking.c.
import { writeSync } from "node:fs";

/** @type {(seed: number, depth: number) => number} */
function descend(seed, depth) {
  if (depth) return descend(seed, depth - 1) + 1;
  for (let i = 0; i < 200000; i++) seed = (Math.imul(seed, 31) + 1) | 0;
  return seed;
}

for (let seed = 1; writeSync(1, "."); ) seed = descend(seed, 30) | 0;
