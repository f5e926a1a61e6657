// One hot function and one wait. Prints the milliseconds spent in each.
const cell = new Int32Array(new SharedArrayBuffer(4));

/** @param {number} seed */
function hotLoop(seed) {
  for (let i = 0; i < 1e6; i++) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

function knownWait() {
  Atomics.wait(cell, 0, 0, 100);
}

const ms = { hot: 0, wait: 0 };
for (let seed = 1, round = 1; round <= 5; round++) {
  const start = Date.now();
  while (Date.now() - start < 120) seed = hotLoop(seed);
  const middle = Date.now();
  knownWait();
  ms.hot += middle - start;
  ms.wait += Date.now() - middle;
}
console.log(JSON.stringify(ms));
