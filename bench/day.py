#!/usr/bin/python3
"""Reading a day of 32 busy threads, and a recording of 200,000 short-lived ones."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import (
    LATMAP,
    ROOT,
    Command,
    Figure,
    bytes_in,
    describe_machine,
    measure,
    print_table,
    size,
)

GENERATOR = LATMAP.parent / "tests/unit/busy_recording"
BRIEF_THREADS = 200_000
OTHER_OUTPUTS: list[Command] = [["export", "-f", "folded"], ["report"], ["render", "-f", "html"]]


def generated(workdir: Path, *arguments: str | int) -> Path:
    """An interrupted run leaves nothing under the final name."""
    if not workdir.exists():
        print(f"Generating {workdir}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=workdir.parent) as folder:
            measure([GENERATOR, "-o", Path(folder, "workdir"), *arguments])
            Path(folder, "workdir").rename(workdir)
    return workdir


def figure(
    name: str, command: Command, rounds: int, seconds: float = 0, megabytes: int = 0
) -> Figure:
    costs = sorted((measure([LATMAP, *command]) for _ in range(rounds)), key=lambda c: c.seconds)
    cost = costs[rounds // 2]
    found = f"{cost.seconds:.2f} s, {size(cost.peak_bytes)}"
    print(f"{name}: {found}", file=sys.stderr)
    if not seconds:
        return Figure(name, found, "", "", "", None)
    target = f"under {seconds:g} s" + (f" and {megabytes} MB" if megabytes else "")
    fits = not megabytes or cost.peak_bytes < megabytes * 1e6
    return Figure(name, found, "", "", target, cost.seconds < seconds and fits)


def other_outputs(title: str, workdir: Path) -> list[Figure]:
    return [
        figure(f"{title}, {' '.join(map(str, command))}", [*command, workdir], 1)
        for command in OTHER_OUTPUTS
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keep the workdirs here; a day takes 10 GB")
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--stacks", type=int, default=65536, help="distinct ones on the CPU")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--all", action="store_true", help="also what has no target, which is slow")
    parser.add_argument("--prepare", action="store_true", help="fill --cache, and measure nothing")
    options = parser.parse_args()
    if options.prepare and not options.cache:
        parser.error("--prepare needs --cache")
    if "LATMAP" not in os.environ:
        subprocess.run([ROOT / "scripts/setup.sh", "build", "test"], check=True)
        subprocess.run([ROOT / "scripts/build.sh", "build", "-Dunit_tests=true"], check=True)
    seconds = round(options.hours * 3600)
    minute: Command = ["--from", seconds // 2, "--to", seconds // 2 + 60]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        name = f"busy-{seconds}s-{options.stacks}-stacks"
        day = generated(folder / name, "-s", options.stacks, seconds, 32)
        if options.prepare:
            return 0
        figures = [
            figure("All of it, render", ["render", day], options.rounds, 10, 500),
            figure("One minute, render", ["render", day, *minute], options.rounds, 0.5),
            figure("One minute, report", ["report", day, *minute], options.rounds),
        ]
        if options.all:
            brief = generated(folder / "brief", "-b", BRIEF_THREADS, 200, 1)
            title = f"{BRIEF_THREADS:,} threads"
            figures += other_outputs("All of it", day)
            figures += [figure(f"{title}, render", ["render", brief], 1)]
            figures += other_outputs(title, brief)
        print(f"{options.hours:g} h of 32 threads and {options.stacks:,} stacks", end=", ")
        print(f"{size(bytes_in(day))}, on {describe_machine()}", end="\n\n")
    print_table(figures, "")
    return int(any(each.met is False for each in figures))


if __name__ == "__main__":
    sys.exit(main())
