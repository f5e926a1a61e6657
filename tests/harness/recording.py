"""A workdir as `latmap export` and `latmap report` show it."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.processes import Argument, latmap

STATES = ("running", "runnable", "sleeping", "io", "blocked", "stopped", "unknown")
UNATTRIBUTED = ("[no stack]", "[lost]")
ENTRY_POINT = re.compile(r"_start|_dl_start_user|(__GI_)?_*clone3?|thread_start")


def passes_through(frames: Iterable[str], *path: str) -> bool:
    """Whether there are frames that match these patterns, in this order."""
    rest = iter(frames)
    return all(any(re.fullmatch(pattern, frame) for frame in rest) for pattern in path)


@dataclass(frozen=True)
class Waker:
    comm: str
    frames: list[str]


@dataclass(frozen=True)
class Stack:
    pid: int
    tid: int
    comm: str
    state: str
    frames: list[str]
    ms: float
    samples: int
    counts: dict[str, int]
    waker: Waker | None

    @property
    def is_whole(self) -> bool:
        return bool(ENTRY_POINT.fullmatch(self.frames[0]))

    @property
    def is_unattributed(self) -> bool:
        return self.frames[0] in UNATTRIBUTED

    def passes_through(self, *path: str) -> bool:
        return passes_through(self.frames, *path)


@dataclass(frozen=True)
class Thread:
    pid: int
    tid: int
    comm: str
    observed_ms: float
    ms: dict[str, float]


def total_ms(stacks: Iterable[Stack]) -> float:
    return sum(stack.ms for stack in stacks)


def describe(stacks: Iterable[Stack]) -> str:
    """The widest stacks, for a failure's message."""
    widest = sorted(stacks, key=lambda stack: -stack.ms)[:8]
    return "".join(
        f"\n{s.ms:9.1f} ms {s.comm} {s.state} {';'.join(s.frames)} {s.waker or ''}" for s in widest
    )


def _known_keys(kind: type, row: dict[str, Any]) -> dict[str, Any]:
    return {field.name: row[field.name] for field in fields(kind)}


class Recording:
    def __init__(self, path: Path, *selection: Argument) -> None:
        self.path = path
        self.selection = selection

    def select(self, *selection: Argument) -> "Recording":
        return Recording(self.path, *self.selection, *selection)

    def output(self, command: str, *options: Argument) -> str:
        return latmap(command, self.path, *options, *self.selection).stdout

    @cached_property
    def report(self) -> dict[str, Any]:
        return dict(json.loads(self.output("report", "-f", "json")))

    @cached_property
    def stacks(self) -> list[Stack]:
        rows = json.loads(self.output("export", "-f", "json"))["stacks"]
        for row in rows:
            row["waker"] = Waker(**_known_keys(Waker, row["waker"])) if "waker" in row else None
        return [Stack(**_known_keys(Stack, row)) for row in rows]

    @cached_property
    def threads(self) -> dict[int, Thread]:
        return {row["tid"]: Thread(**_known_keys(Thread, row)) for row in self.report["threads"]}

    @property
    def window_ms(self) -> float:
        return float(self.report["window_ms"])

    @property
    def pids(self) -> set[int]:
        return {thread.pid for thread in self.threads.values()}

    @property
    def frames(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack.frames}

    def named(self, comm: str) -> list[Thread]:
        return [thread for thread in self.threads.values() if thread.comm == comm]

    def through(self, *path: str, state: str | None = None) -> list[Stack]:
        return [s for s in self.stacks if state in (None, s.state) and s.passes_through(*path)]

    def ms(self, *path: str, state: str | None = None) -> float:
        return total_ms(self.through(*path, state=state))


def record(folder: Path, *arguments: Argument) -> Recording:
    latmap("record", "-o", folder / "latmap.data", *arguments)
    return Recording(folder / "latmap.data")
