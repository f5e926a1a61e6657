// A Node program in several scenes. Each prints what it has measured, as JSON.
import { existsSync, readSync } from "node:fs";

function tiny(seed) {
  for (let i = 0; i < 40; i++) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

// For so much CPU time, so that a busy machine leaves it as many samples.
function spin(ms = 500) {
  let seed = 1;
  for (const last = cpuMs() + ms; ms > 0; ms = last - cpuMs())
    for (const end = Date.now() + Math.ceil(ms); Date.now() < end; ) for (let i = 0; i < 1000; i++) seed = tiny(seed);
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

// Objects of many shapes make V8 load the field in a built-in function that has no frame.
function load(object) {
  return object.field + 1;
}

function loadAll() {
  const objects = Array.from({ length: 64 }, (_, i) => ({ [`only${i}`]: 1, field: i }));
  let sum = 0;
  for (const end = Date.now() + 700; Date.now() < end; ) for (let i = 0; i < 64000; i++) sum |= load(objects[i & 63]);
  return sum;
}

function waitForInput() {
  console.log("ready");
  readSync(0, new Uint8Array(1));
}

// Names are read from the live process, so a scene stays until the test has seen it get here.
function awaitRecorder() {
  while (existsSync("recorder-is-behind")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  process.exit(0);
}

const scenes = {
  basics: () => timed(spin, nap),
  collect: () => timed(allocate),
  churn,
  shapes: () => timed(loadAll),
  attach: () => descend(2, waitForInput),
};
console.log(JSON.stringify(scenes[process.argv[2]]() ?? {}));
awaitRecorder();
