// A Node program in several scenes. Each prints what it has measured, as JSON.
import { readSync } from "node:fs";

function tiny(seed) {
  for (let i = 0; i < 40; i++) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

function spin(ms = 500) {
  let seed = 1;
  for (const end = Date.now() + ms; Date.now() < end; ) for (let i = 0; i < 1000; i++) seed = tiny(seed);
  return seed;
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
}

function descend(depth, then) {
  return depth ? descend(depth - 1, then) : then();
}

function timed(...functions) {
  const spent = {};
  for (const each of functions) {
    const start = performance.now();
    descend(2, each);
    spent[each.name] = performance.now() - start;
  }
  return spent;
}

function allocate() {
  const kept = [];
  for (let i = 0, end = Date.now() + 700; Date.now() < end; i++) kept[(i * 7919) % 300000] = { i, text: [i] };
}

// Closures that die young, of functions that are collected, while the heap is compacted.
function churn() {
  for (let n = 0; n < 300; n++) {
    const inner = `function inner_${n}() { return spin(2); }`;
    new Function("spin", `(function outer_${n}() { ${inner} inner_${n}(); })()`)(spin);
    if (n % 20 === 0) globalThis.gc();
  }
}

function waitForInput() {
  console.log("ready");
  readSync(0, new Uint8Array(1));
}

const scenes = {
  basics: () => timed(spin, nap),
  collect: () => timed(allocate),
  churn,
  attach: () => descend(2, waitForInput),
};
console.log(JSON.stringify(scenes[process.argv[2]]() ?? {}));
setTimeout(() => {}, 100);
