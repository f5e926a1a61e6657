"""What a program of tests/programs measured about itself."""

import json
from collections import defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class ThreadTruth:
    pid: int
    tid: int
    joined: bool
    least_lifetime_ms: float
    most_lifetime_ms: float
    cpu_ms: float
    cpu_before_start_ms: float
    sleeps: int
    preemptions: int


class Truth:
    def __init__(self, output: str) -> None:
        self.threads: dict[int, ThreadTruth] = {}
        self.wall_ms_by_function_and_tid: dict[str, dict[int, float]] = defaultdict(dict)
        for row in map(json.loads, output.splitlines()):
            kind = row.pop("kind")
            if kind == "thread":
                self.threads[row["tid"]] = ThreadTruth(**row)
            elif kind == "function":
                self.wall_ms_by_function_and_tid[row["name"]][row["tid"]] = row["wall_ms"]
        assert self.threads, "the program did not report its figures"

    def wall_ms(self, function: str) -> float:
        assert function in self.wall_ms_by_function_and_tid
        return sum(self.wall_ms_by_function_and_tid[function].values())
