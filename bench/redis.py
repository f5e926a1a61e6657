#!/usr/bin/python3
"""Records a loaded Redis with latmap, then with perf, and compares size, speed and memory.

Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import common
from common import ENTRY_POINT, LATMAP, LOOPBACK, Command, Figure, size

COUNT_PERIOD = 3_062_779


@dataclass(frozen=True)
class Run:
    stored_bytes: int
    peak_bytes: int
    whole_share: float
    reading_seconds: float


@contextlib.contextmanager
def loaded_redis(folder: Path) -> Iterator[int]:
    with common.redis_server(folder) as (pid, port):
        load: Command = ["redis-benchmark", "-h", LOOPBACK, "-p", port, "-t", "set,get", "-l", "-q"]
        with common.in_background(load, folder):
            time.sleep(0.5)
            yield pid


def whole_share_of_samples(script: Path) -> float:
    """`perf script` prints a sample as a paragraph, with its root frame last."""
    samples = script.read_text(errors="replace").split("\n\n")
    roots = [sample.splitlines()[-1] for sample in samples if sample.strip()]
    return sum(bool(re.search(rf" ({ENTRY_POINT.pattern})\b", root)) for root in roots) / len(roots)


def perf_events(has_counters: bool) -> list[str]:
    """The events whose stacks latmap takes."""
    events = ["cpu-clock/freq=997/", "sched:sched_switch"]
    if has_counters:
        events += [f"{name}/period={COUNT_PERIOD}/" for name in ("cycles", "instructions")]
    return events


def compare(ours: Run, perf: Run, closing_seconds: float, main_share: float) -> list[Figure]:
    def speed(name: str, seconds: float, least: int) -> Figure:
        factor = perf.reading_seconds / seconds
        peer = f"{perf.reading_seconds:.2f} s"
        result = f"{factor:,.0f}x faster"
        return Figure(name, f"{seconds:.3f} s", peer, result, f"{least}x", factor >= least)

    def whole(name: str, share: float, peer: str) -> Figure:
        return Figure(name, f"{share:.2%}", peer, "", "99%", share >= 0.99)

    smaller = perf.stored_bytes / ours.stored_bytes
    stored = size(ours.stored_bytes), size(perf.stored_bytes)
    memory = size(ours.peak_bytes), size(perf.peak_bytes)
    return [
        whole("Time with a whole stack", ours.whole_share, f"{perf.whole_share:.2%} of samples"),
        whole("The same, main thread only", main_share, ""),
        Figure("Recording's size", *stored, "", "under 500 KB", ours.stored_bytes < 500e3),
        Figure("Size against perf", *stored, f"{smaller:,.0f}x smaller", "1,000x", smaller >= 1000),
        speed("End of recording to SVG", closing_seconds + ours.reading_seconds, 10),
        speed("render alone", ours.reading_seconds, 20),
        Figure("Recorder's peak memory", *memory, "", "under 100 MB", ours.peak_bytes < 100e6),
    ]


def benchmark(folder: Path, seconds: float, rounds: int) -> list[Figure]:
    workdir, perf_data, script = folder / "latmap.data", folder / "perf.data", folder / "script"
    with loaded_redis(folder) as pid:
        recorder = common.measure([LATMAP, "record", "-o", workdir, "-d", seconds, "-p", pid])
        report = json.loads(common.output_of([LATMAP, "report", workdir, "-f", "json"]))
        events = ",".join(perf_events(report["cpi"] is not None))
        perf_record: Command = ["perf", "record", "--no-buildid-cache", "--call-graph=dwarf", "-c1"]
        perf_record = [*perf_record, "-e", events, "-o", perf_data, "-p", pid, "sleep", seconds]
        perf_recorder = common.measure(common.with_tracefs(perf_record))
    print(f"perf's events: {events}\n{perf_recorder.messages}", file=sys.stderr)

    # Without --no-inline, perf would spend most of its time in addr2line.
    perf_script: Command = ["perf", "script", "--no-inline", "-i", perf_data]
    script_seconds = common.median_seconds(perf_script, rounds, script)
    render_seconds = common.median_seconds([LATMAP, "render", workdir], rounds, folder / "svg")
    return compare(
        Run(
            common.bytes_in(workdir),
            recorder.peak_bytes,
            common.whole_share(common.stacks_of(workdir)),
            render_seconds,
        ),
        Run(
            common.bytes_in(perf_data),
            perf_recorder.peak_bytes,
            whole_share_of_samples(script),
            script_seconds,
        ),
        # All of the recorder's life outside the window, so its start-up counts against it too.
        closing_seconds=recorder.seconds - report["window_ms"] / 1000,
        main_share=common.whole_share(common.stacks_of(workdir, "--tid", pid)),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="length of each recording")
    parser.add_argument("--rounds", type=int, default=3, help="timings of each reader")
    options = parser.parse_args()
    common.prepare()
    with tempfile.TemporaryDirectory(prefix="latmap-bench-", dir="/var/tmp") as folder:
        figures = benchmark(Path(folder), options.seconds, options.rounds)
    print(f"Redis under redis-benchmark for {options.seconds:g} s; {common.describe_machine()}\n")
    common.print_table(figures, "perf")
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
