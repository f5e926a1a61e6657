"""CPI as a recording has it, and as the program `stalls` counted it."""

import json

from harness.recording import Recording
from harness.scenario import Outcome


def function_cpi(recording: Recording, function: str) -> float:
    cycles, instructions = (
        sum(stack.counts.get(event, 0) for stack in recording.through(function))
        for event in ("cycles", "instructions")
    )
    return cycles / instructions


def counted_cpi(outcome: Outcome) -> float:
    rows = map(json.loads, (outcome.folder / "truth.jsonl").read_text().splitlines())
    (counters,) = (row for row in rows if row["kind"] == "counters")
    return float(counters["cycles"] / counters["instructions"])
