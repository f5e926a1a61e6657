#!/usr/bin/python3
"""A day and a week of a busy service: their size on disk, and reading them.

A real recording of Redis under load is replayed through the writer and the compactor.
Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import (
    LATMAP,
    LOOPBACK,
    ROOT,
    Command,
    Figure,
    bytes_in,
    describe_machine,
    in_background,
    measure,
    output_of,
    print_table,
    redis_server,
    size,
)

REPLAYER = LATMAP.parent / "bench/days/days"
GENERATOR = LATMAP.parent / "tests/unit/busy_recording"
MEGABYTES_A_DAY = 200
BRIEF_THREADS = 200_000
COMMANDS = "set,get,lpush,lpop,hset,zadd,lrange_100"
OUTPUTS: dict[str, Command] = {
    "report": ["report"],
    "the page": ["render", "-f", "html"],
    "render": ["render"],
}


def cached(workdir: Path, make: Callable[[Path], object]) -> Path:
    """An interrupted run leaves nothing under the final name."""
    if not workdir.exists():
        print(f"Generating {workdir}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=workdir.parent) as folder:
            make(Path(folder, "workdir"))
            Path(folder, "workdir").rename(workdir)
    return workdir


def generated(workdir: Path, *arguments: str | float | Path) -> Path:
    return cached(workdir, lambda to: measure([GENERATOR, "-o", to, *arguments]))


def record_redis(workdir: Path) -> None:
    """With the flags of examples/latmap@.service."""
    with redis_server(workdir.parent) as (pid, port):
        load: Command = ["redis-benchmark", "-h", LOOPBACK, "-p", port, "-t", COMMANDS]
        with in_background([*load, "-r", 100000, "-n", 20000, "-l", "-q"], workdir.parent):
            measure([LATMAP, "record", "-p", pid, "-d", "120s", "--overhead", 1, "-o", workdir])


def replayed(source: Path, workdir: Path, days: int) -> Path:
    limits = [24 * days, MEGABYTES_A_DAY * days]
    return cached(workdir, lambda path: measure([REPLAYER, source, path, *limits]))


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


def size_figure(day: Path) -> Figure:
    report = json.loads(output_of([LATMAP, "report", day, "--no-rollups", "-f", "json"]))
    step = report["capacity"]["peak_ms"] / 1000
    is_whole = not any("dropped" in warning for warning in report["warnings"])
    found = f"{size(bytes_in(day))}, in slices of up to {step:g} s"
    met = is_whole and step <= 60 and bytes_in(day) < MEGABYTES_A_DAY * 1e6
    return Figure("A day on disk", found, "", "", f"under {MEGABYTES_A_DAY} MB, by the minute", met)


def week_figures(week: Path, days: int, rounds: int) -> list[Figure]:
    ranges: dict[str, Command] = {
        "Five old minutes": ["--from", "303m", "--to", "308m"],
        "Five minutes across midnight": ["--from", "-1443m", "--to", "-1438m"],
        "The last five minutes": ["--from", "-5m"],
    }
    figures = [
        figure(f"{days} days, {name}", [*command, week], rounds, 5, 300)
        for name, command in (OUTPUTS | {"diff at the deploy": ["diff"]}).items()
    ]
    return figures + [
        figure(f"{title}, {name}", [*command, week, *flags], rounds, 0.5)
        for title, flags in ranges.items()
        for name, command in OUTPUTS.items()
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keep the workdirs here; they take 1 GB")
    parser.add_argument("--source", type=Path, help="replay this workdir, which needs no root")
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--all", action="store_true", help=f"also {BRIEF_THREADS:,} brief threads")
    parser.add_argument("--prepare", action="store_true", help="fill --cache, and measure nothing")
    options = parser.parse_args()
    if options.prepare and not options.cache:
        parser.error("--prepare needs --cache")
    if options.days < 2:
        parser.error("--days takes 2 or more")
    if "LATMAP" not in os.environ:
        subprocess.run([ROOT / "scripts/setup.sh", "build", "test", "bench"], check=True)
        subprocess.run([ROOT / "scripts/build.sh", "build", "-Dunit_tests=true"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        source = options.source or cached(folder / "redis", record_redis)
        day = replayed(source, folder / f"{source.name}-1", 1)
        week = replayed(source, folder / f"{source.name}-{options.days}", options.days)
        if options.prepare:
            return 0
        figures = [size_figure(day), *week_figures(week, options.days, options.rounds)]
        if options.all:
            made_up: Command = ["-b", BRIEF_THREADS, 200, 1]
            brief = generated(folder / "brief", *made_up)
            figures += [
                figure(f"{BRIEF_THREADS:,} threads, {name}", [*command, brief], 1)
                for name, command in OUTPUTS.items()
            ]
        print(f"{options.days} days take {size(bytes_in(week))}, on {describe_machine()}\n")
    print_table(figures, "")
    return int(any(each.met is False for each in figures))


if __name__ == "__main__":
    sys.exit(main())
