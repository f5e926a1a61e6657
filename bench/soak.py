#!/usr/bin/python3
"""Records a loop of builds on both back ends at once, and watches the recorders' memory and disk.

Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import common
import procfs
from common import LATMAP, ROOT, Figure, size

BACK_ENDS = ("bpf", "tracepoints")
MOST_GROWTH = 0.10
MAX_SIZE = 50 << 20
POLL_SECONDS = 0.5
PERIODS = 6


@dataclass
class Watched:
    back_end: str
    workdir: Path
    process: subprocess.Popen[bytes]
    memory: list[tuple[float, int]] = field(default_factory=list)
    most_disk: int = 0

    def look(self, elapsed: float) -> None:
        if self.process.poll() is not None:
            sys.exit(f"The {self.back_end} recorder ended after {elapsed:.0f} s.")
        self.memory.append((elapsed, procfs.memory_bytes(self.process.pid, "VmRSS")))
        with contextlib.suppress(FileNotFoundError):  # a segment was merged meanwhile
            self.most_disk = max(self.most_disk, common.bytes_in(self.workdir))

    def periods(self, length: float) -> list[list[int]]:
        return [
            [memory for elapsed, memory in self.memory if elapsed * PERIODS // length == period]
            for period in range(PERIODS)
        ]


@contextlib.contextmanager
def build_loop(folder: Path) -> Iterator[int]:
    script = 'while :; do make --silent --always-make -C "$0" OUT="$1" all; done'
    command = ["sh", "-c", script, str(ROOT / "tests/programs"), str(folder / "built")]
    with subprocess.Popen(command, start_new_session=True) as loop:
        try:
            yield loop.pid
        finally:
            os.killpg(loop.pid, signal.SIGKILL)


@contextlib.contextmanager
def recording(back_end: str, pid: int, folder: Path) -> Iterator[Watched]:
    workdir = folder / back_end
    options = ["--sched", back_end, "--max-size", MAX_SIZE, "-p", pid, "-o", workdir]
    with subprocess.Popen([LATMAP, "record", *map(str, options)]) as process:
        try:
            yield Watched(back_end, workdir, process)
        finally:
            process.terminate()


def megabytes(sizes: Sequence[float]) -> str:
    return ", ".join(f"{each / 1e6:.1f}" for each in sizes) + " MB"


def figures(watched: Watched, length: float, cpu_seconds: float) -> list[Figure]:
    """Memory saws up and down as names are forgotten, so growth goes by each period's mean."""
    periods = watched.periods(length)
    means = [statistics.mean(period) for period in periods]
    growth = max(means[1:]) / means[0] - 1
    report = json.loads(common.output_of([LATMAP, "report", watched.workdir, "-f", "json"]))
    running = report["ms"]["running"] / 1000
    return [
        Figure(
            f"{watched.back_end}: mean memory in each {length / PERIODS / 60:g} minutes",
            megabytes(means),
            "",
            f"at most {growth:+.1%} on the first",
            f"under {MOST_GROWTH:.0%}",
            growth < MOST_GROWTH,
        ),
        Figure(
            f"{watched.back_end}: peaks",
            megabytes([max(each) for each in periods]),
            "",
            "",
            "",
            None,
        ),
        Figure(
            f"{watched.back_end}: largest size of the workdir",
            size(watched.most_disk),
            "",
            f"covers {report['window_ms'] / 1000:,.0f} s",
            f"under {size(MAX_SIZE)}",
            watched.most_disk < MAX_SIZE,
        ),
        Figure(
            f"{watched.back_end}: running time",
            f"{running:,.1f} s",
            f"{cpu_seconds:,.1f} s",
            f"{running / cpu_seconds - 1:+.2%}",
            "within 2%",
            abs(running / cpu_seconds - 1) < 0.02,
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="the first sixth is for settling")
    length = parser.parse_args().minutes * 60
    common.prepare()
    with tempfile.TemporaryDirectory(prefix="latmap-bench-", dir="/var/tmp") as name:
        folder = Path(name)
        with contextlib.ExitStack() as stack:
            pid = stack.enter_context(build_loop(folder))
            recorders = [stack.enter_context(recording(end, pid, folder)) for end in BACK_ENDS]
            start = time.monotonic()
            reaped = 0.0
            # The kernel's total is whole only at the moment when a build has just been reaped.
            while (elapsed := time.monotonic() - start) < length or (
                procfs.reaped_cpu_seconds(pid) == reaped
            ):
                reaped = procfs.reaped_cpu_seconds(pid)
                for watched in recorders:
                    watched.look(elapsed)
                time.sleep(POLL_SECONDS)
            reaped = procfs.reaped_cpu_seconds(pid)
        results = [f for watched in recorders for f in figures(watched, length, reaped)]
    print(f"{length / 60:g} minutes; {common.describe_machine()}\n")
    common.print_table(results, "The kernel")
    return 1 if any(figure.met is False for figure in results) else 0


if __name__ == "__main__":
    sys.exit(main())
