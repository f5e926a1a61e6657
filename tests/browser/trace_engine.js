// trace_engine.js FILE: reads it with Chrome DevTools' trace engine, and prints the nested slices.
import { readFileSync } from "node:fs";

import { Handlers, Processor } from "@paulirish/trace_engine";

function nanosecondsOf({ entry }) {
  return Math.round((entry.ts + entry.dur) * 1000) - Math.round(entry.ts * 1000);
}

function* slicesUnder(nodes, callers) {
  for (const node of nodes) {
    const frames = [...callers, node.entry.name];
    const inCallees = node.children.reduce((sum, callee) => sum + nanosecondsOf(callee), 0);
    yield { frames, own_ns: nanosecondsOf(node) - inCallees };
    yield* slicesUnder(node.children, frames);
  }
}

const processor = new Processor.TraceProcessor(Handlers.ModelHandlers);
await processor.parse(JSON.parse(readFileSync(process.argv[2], "utf8")).traceEvents, {});
const threads = [...processor.data.Renderer.processes.values()].flatMap((each) =>
  [...each.threads].map(([tid, thread]) => ({
    tid,
    name: thread.name,
    slices: [...slicesUnder(thread.tree.roots, [])],
  })),
);
console.log(JSON.stringify(threads));
