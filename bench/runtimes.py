#!/usr/bin/env python3
"""The recorder's memory, and whether it loses records, on a small program of each runtime."""

import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import (
    LATMAP,
    ROOT,
    Command,
    Figure,
    describe_machine,
    measure,
    output_of,
    prepare,
    print_table,
    size,
    stacks_of,
)

sys.path.append(str(ROOT / "tests"))

from harness.paths import NEW_PYTHON

SOURCES = ROOT / "tests/programs/runtimes"
COMPILED = ROOT / "tests/programs/compiled"
MOST_BYTES = 300e6


def node(_: Path) -> Command:
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-logfile-per-isolate"]
    return ["node", *flags, "--logfile=/dev/null", SOURCES / "service.js"]


def java(folder: Path) -> Command:
    output_of(["javac", "-d", folder, SOURCES / "Service.java"])
    flags = ["+PreserveFramePointer", "+UnlockDiagnosticVMOptions", "+DumpPerfMapAtExit"]
    return ["java", *(f"-XX:{flag}" for flag in flags), "-cp", folder, "Service"]


def python(_: Path) -> Command:
    interpreter = NEW_PYTHON if NEW_PYTHON.exists() else Path("/usr/bin/python3")
    return [interpreter, "-X", "perf", SOURCES / "service.py"]


def compiled(source: str, *compiler: str) -> Callable[[Path], Command]:
    def build(folder: Path) -> Command:
        output_of([*compiler, "-o", folder / "service", COMPILED / source])
        return [folder / "service"]

    return build


# Each builds its program in a folder, and gives the command that runs it.
RUNTIMES: dict[str, Callable[[Path], Command]] = {
    "Node": node,
    "Java": java,
    "Python": python,
    "Go": compiled("service.go", "go", "build"),
    "Rust": compiled("service.rs", "rustc", "--edition=2021", "-O"),
    "C++": compiled("service.cpp", "g++", "-O2", "-pthread"),
}


def figures_of(name: str, folder: Path) -> list[Figure]:
    workdir = folder / "latmap.data"
    # GNU time gives the larger peak of the recorder and its target, so this is an upper bound.
    cost = measure([LATMAP, "record", "-o", workdir, "--", *RUNTIMES[name](folder)])
    stacks = stacks_of(workdir)
    for pid in {stack["pid"] for stack in stacks}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    lost = sum(stack["ms"] for stack in stacks if stack["frames"][0] == "[lost]")
    is_whole = not lost and not re.search("were lost", cost.messages)
    peak = cost.peak_bytes
    return [
        Figure(f"{name}: peak memory", size(peak), "", "", "under 300 MB", peak < MOST_BYTES),
        Figure(f"{name}: lost time", f"{lost:.1f} ms", "", "", "none", is_whole),
    ]


def main() -> None:
    prepare()
    figures = []
    for name in RUNTIMES:
        with tempfile.TemporaryDirectory() as folder:
            figures += figures_of(name, Path(folder))
    print(describe_machine())
    print_table(figures, "")


if __name__ == "__main__":
    main()
