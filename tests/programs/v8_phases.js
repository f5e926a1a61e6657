// Spends CPU time in the interpreter, in optimised code and in the compiler, and prints how much.
// Run it with --allow-natives-syntax --no-sparkplug.
const never = new Function("f", "%NeverOptimizeFunction(f)");

/** @param {number} count */
function interpreted(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum + i * 3) & 1023;
  return sum;
}

/** @param {number} count */
function optimised(count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum = (sum + i * 5) & 1023;
  return sum;
}

let serial = 0;
const body = "var a = b + c * d;".repeat(2000);
function compiled() {
  return (0, eval)(`(function () { ${body} ${serial++} })`);
}

/** @param {number} wanted @param {() => unknown} work */
function spend(wanted, work) {
  const start = process.cpuUsage();
  let ms = 0;
  while (ms < wanted) {
    work();
    const { user, system } = process.cpuUsage(start);
    ms = (user + system) / 1000;
  }
  return ms;
}

never(interpreted);
console.log(
  JSON.stringify({
    interpreter: spend(400, () => interpreted(100000)),
    jit: spend(300, () => optimised(1000000)),
    compiler: spend(200, compiled),
  }),
);
