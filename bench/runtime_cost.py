#!/usr/bin/python3
"""What recording costs a program of each runtime, beside a native one and beside py-spy."""

import re
import sys
import tempfile
import time
from pathlib import Path

import common
import procfs
import recorders
from common import LATMAP, ROOT, Command, Figure, in_background, output_of
from pausing import paused
from rounds import Estimate, interleave

sys.path.append(str(ROOT / "tests"))

from harness.runtimes import installed

SOURCES = ROOT / "bench/workloads/ticking"
ROUNDS, SLICE_SECONDS = 100, 0.1
PEER_ROUNDS = 8
ON_TARGETS_CPU: Command = ["taskset", "-c", 0]
ON_OTHER_CPU: Command = ["taskset", "-c", 1]


def commands(folder: Path) -> dict[str, Command]:
    output_of(["gcc", "-O2", "-o", folder / "c", SOURCES / "ticking.c"])
    output_of(["go", "build", "-ldflags=-s -w", "-o", folder / "go", SOURCES / "ticking.go"])
    output_of(["javac", "-d", folder, SOURCES / "Ticking.java"])
    return {
        "C": [folder / "c"],
        "Python": ["/usr/bin/python3", SOURCES / "ticking.py"],
        "Java": ["java", "-cp", folder, "Ticking"],
        "Node": ["node", SOURCES / "ticking.js"],
        "Go, with 100,000 goroutines": [folder / "go"],
    }


def pace(pid: int, seconds: float = SLICE_SECONDS) -> float:
    def writes() -> tuple[int, float]:
        counts = Path(f"/proc/{pid}/io").read_text()
        return int(re.findall(r"syscw: (\d+)", counts)[0]), time.monotonic()

    before, start = writes()
    time.sleep(seconds)
    after, end = writes()
    return (after - before) / (end - start)


def slowdown(paces: dict[str, list[float]]) -> Estimate:
    pairs = zip(paces["with"], paces["without"], strict=True)
    return Estimate((100 * (1 - slowed / free) for slowed, free in pairs), "{:.1f}%")


def under_latmap(name: str, pid: int, folder: Path) -> tuple[Estimate, float]:
    """Also gives the recorder's share of a CPU."""
    command: Command = [*ON_OTHER_CPU, LATMAP, "record", "-o", folder / name, "-p", pid]
    with recorders.beside_cat(command, folder / "log") as recorder:
        time.sleep(recorders.SETTLED_SECONDS)
        before = procfs.cpu_seconds(recorder)
        time.sleep(3)
        own_share = (procfs.cpu_seconds(recorder) - before) / 3

        def trial(side: str) -> float:
            with paused(recorder if side == "without" else 0):
                return pace(pid)

        return slowdown(interleave(name, ["with", "without"], ROUNDS, trial)), own_share


def under_py_spy(pid: int, folder: Path) -> Estimate:
    spy: Command = [*ON_OTHER_CPU, installed("py-spy", "py-spy"), "record", "-r", 997, "-p", pid]

    def trial(side: str) -> float:
        if side == "without":
            return pace(pid, 0.5)
        with in_background([*spy, "-o", folder / "spy.svg"], folder):
            time.sleep(0.3)
            return pace(pid, 0.5)

    return slowdown(interleave("py-spy", ["with", "without"], PEER_ROUNDS, trial))


def first_name(name: str, pid: int, folder: Path) -> Figure:
    """An upper bound: a whole recording of 50 ms, which must name the program's function."""
    workdir = folder / f"first-{pid}"
    cost = common.measure([LATMAP, "record", "-o", workdir, "-d", "50ms", "-p", pid])
    is_named = any("descend" in frame for s in common.stacks_of(workdir) for frame in s["frames"])
    title = f"{name}: from attach to a named sample"
    return Figure(title, f"{cost.seconds:.2f} s", "", "", "1 s", is_named and cost.seconds < 1)


def main() -> None:
    common.prepare()
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory() as name:
        folder, native = Path(name), 0.0
        for runtime, command in commands(folder).items():
            with in_background([*ON_TARGETS_CPU, *command], folder) as pid:
                time.sleep(2)
                figures.append(first_name(runtime, pid, folder))
                lost, own_share = under_latmap(runtime, pid, folder)
                peer = under_py_spy(pid, folder) if runtime == "Python" else None
            native = lost.median if runtime == "C" else native
            more = lost.median - native
            is_met = more <= 1 and (not peer or lost.median < peer.median)
            result = f"{more:+.1f} points; the recorder {own_share:.1%} of a CPU"
            figures.append(
                Figure(runtime, str(lost), str(peer or ""), result, "at most +1", is_met)
            )
    print(common.describe_machine())
    common.print_table(figures, "py-spy")


if __name__ == "__main__":
    main()
