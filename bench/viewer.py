#!/usr/bin/python3
"""The size and speed of `render -f html` on a long, busy recording."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import LATMAP, ROOT, Figure, describe_machine, measure, output_of, print_table, size

GENERATOR = "tests/unit/busy_recording"


def build() -> Path:
    """Gives the generator. With LATMAP set, it must have been built beside that."""
    if "LATMAP" not in os.environ:
        subprocess.run([ROOT / "scripts/setup.sh", "build", "test"], check=True)
        subprocess.run([ROOT / "scripts/node-modules.sh"], check=True)
        subprocess.run([ROOT / "scripts/build.sh", "build", "-Dunit_tests=true"], check=True)
    return LATMAP.parent / GENERATOR


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--threads", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    generator = build()
    with tempfile.TemporaryDirectory() as folder:
        recording, page = Path(folder, "recording"), Path(folder, "page.html")
        measure([generator, options.seconds, options.threads], recording)
        cost = measure([LATMAP, "render", recording, "-f", "html"], page)
        page_bytes = page.stat().st_size
        timing = ["node", ROOT / "bench/page_timing.js", page, options.seconds]
        rounds = [json.loads(output_of(timing)) for _ in range(options.rounds)]

    opening = statistics.median(each["open"] for each in rounds)
    redraw, view = max(
        (statistics.median(each["redraws"][view] for each in rounds), view)
        for view in rounds[0]["redraws"]
    )
    is_exact = rounds[0]["stall"].endswith(": 300.0 ms") and "planted_wait" in rounds[0]["stack"]
    figures = [
        Figure("Page", size(page_bytes), "", "", "under 20 MB", page_bytes < 20e6),
        Figure("Opening", f"{opening:,.0f} ms", "", "", "under 2 s", opening < 2000),
        Figure("Slowest redraw", f"{redraw:,.0f} ms", "", view, "under 200 ms", redraw < 200),
        Figure("The 300 ms wait", rounds[0]["stall"], "", "", "exact", is_exact),
        Figure("Building", f"{cost.seconds:.1f} s, {size(cost.peak_bytes)}", "", "", "", None),
    ]
    print(f"{options.seconds} s of {options.threads} threads on {describe_machine()}")
    print(rounds[0]["resolution"], end="\n\n")
    print_table(figures, "")
    return int(any(figure.met is False for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
