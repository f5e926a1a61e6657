#!/usr/bin/python3
"""How soon the SVG, the page and `latmap top` show something, and what `top` costs."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import format_inputs
import procfs
from common import LATMAP, ROOT, Command, Figure, in_background, output_of

STACKS = 200_000
BROWSERS: dict[str, Command] = {"Chromium": [], "Firefox": ["env", "FIREFOX=/usr/bin/firefox-esr"]}
SECONDS = 8


def pictures(folder: Path) -> list[Figure]:
    output_of([ROOT / "scripts/node-modules.sh"])
    format_inputs.write_folded(folder / "stacks", STACKS)
    figures = []
    for kind in "svg", "html":
        output_of([LATMAP, "render", folder / "stacks", "-o", folder / f"picture.{kind}"])
        for browser, prefix in BROWSERS.items():
            script = ROOT / "bench/zoom_timing.js"
            timing = json.loads(output_of([*prefix, "node", script, folder / f"picture.{kind}"]))
            opening, zoom = timing["open"], statistics.median(timing["zooms"])
            zooms = f"{zoom:.0f} ms, at most {max(timing['zooms']):.0f}"
            name = f"{kind} in {browser}"
            figures += [
                Figure(f"{name}: first paint", f"{opening:.0f} ms", "", "", "1 s", opening < 1000),
                Figure(f"{name}: a zoom", zooms, "", "", "100 ms", zoom < 100),
            ]
    return figures


def top(folder: Path) -> list[Figure]:
    """Both watch one Redis at once."""
    with common.redis_server(folder) as (pid, port):
        load: Command = ["redis-benchmark", "-p", port, "-c", 4, "-t", "get", "-l", "-q"]
        command = [str(word) for word in (LATMAP, "top", "-p", pid, "-d", SECONDS + 4)]
        with in_background(load, folder):
            start = time.monotonic()
            with subprocess.Popen(command, stdout=subprocess.PIPE) as view:
                assert view.stdout and view.stdout.readline()
                first = time.monotonic() - start
                with in_background([LATMAP, "record", "-p", pid], folder) as recorder:
                    time.sleep(2)
                    before = [procfs.cpu_seconds(each) for each in (view.pid, recorder)]
                    time.sleep(SECONDS)
                    ours = (procfs.cpu_seconds(view.pid) - before[0]) / SECONDS
                    peer = (procfs.cpu_seconds(recorder) - before[1]) / SECONDS
                view.communicate()
    shares = f"{ours:.2%}", f"{peer:.2%}"
    return [
        Figure("top: first screen", f"{first:.2f} s", "", "", "1.5 s", first < 1.5),
        Figure("top: share of a CPU", *shares, f"{ours / peer:.2f}", "1", ours <= peer),
    ]


def main() -> None:
    common.prepare()
    parts = {"pictures": pictures, "top": top}
    with tempfile.TemporaryDirectory() as folder:
        figures = [each for name in sys.argv[1:] or parts for each in parts[name](Path(folder))]
    print(common.describe_machine())
    common.print_table(figures, "record")


if __name__ == "__main__":
    main()
