"""Runtimes of chosen versions, and what must hold for a program in any language."""

import json
import re
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import pytest

from harness.paths import CACHE, LATMAP, ROOT
from harness.processes import PATIENCE_SECONDS, Argument, finish, latmap, run, started, wait_until
from harness.recording import Recording, Stack, describe, total_ms

SOURCES = ROOT / "tests/programs/runtimes"

NAMELESS = ("[unknown]", "[truncated]", "[no stack]", "[lost]")


def is_named(stack: Stack) -> bool:
    return not any(frame in NAMELESS for frame in stack.frames)


def check_named(stacks: list[Stack], least_share: float = 0.95) -> None:
    """So much of the time has a whole stack, with no unknown frame."""
    nameless = [stack for stack in stacks if not is_named(stack)]
    assert total_ms(nameless) <= (1 - least_share) * total_ms(stacks), describe(nameless)


def check_runtime(recording: Recording, own_ms: dict[str, float]) -> None:
    """`own_ms` is the program's own timing of each function, by a pattern for its frame."""
    check_named(recording.stacks)
    for pattern, expected in own_ms.items():
        found = recording.ms(pattern)
        assert abs(found - expected) <= 0.1 * expected, (
            f"{pattern}: {found:.0f} ms, not {expected:.0f}{describe(recording.stacks)}"
        )


def installed(package: str, program: str) -> Path:
    """A program of a conda-forge package such as "python=3.13", or with "" the machine's own."""
    if not package:
        found = shutil.which(program) or pytest.skip(f"needs {program}: run scripts/setup.sh test")
        return Path(found)
    prefix = CACHE / package.replace("=", "-")
    if not (prefix / "bin" / program).exists() and shutil.which("micromamba"):
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels"]
        subprocess.run(
            [*create, "--channel", "conda-forge", "--prefix", prefix, package], timeout=600
        )
    if not (prefix / "bin" / program).exists():
        pytest.skip(f"needs {package}, which micromamba would install from conda-forge")
    return prefix / "bin" / program


def versions(package: str, *numbers: str) -> list[Any]:
    """The machine's own by default, and these too under --full."""
    others = [pytest.param(f"{package}={number}", marks=pytest.mark.full) for number in numbers]
    return [pytest.param("", id="own"), *others]


def play(
    folder: Path, *command: Argument, options: tuple[str, ...] = ("--sched", "bpf")
) -> tuple[Recording, dict[str, float]]:
    """Records a scene, which must need no advice. Also returns what it has measured itself.

    On a busy machine the recorder can be seconds behind, and cannot read a process that has gone.
    So a scene may stay in `awaitRecorder` while a file is there. That time is left out.
    """
    workdir, sign = folder / "latmap.data", folder / "recorder-is-behind"
    sign.touch()
    with started([LATMAP, "record", *options, "--", *command], cwd=folder) as process:
        assert process.stdout
        select.select([process.stdout], [], [], PATIENCE_SECONDS)

        def has_caught_up() -> bool:
            time.sleep(0.1)
            return "awaitRecorder" in latmap("export", workdir, "-f", "folded", status=None).stdout

        wait_until(lambda: process.poll() is not None or has_caught_up(), "the recorder")
        sign.unlink()
        result = finish(process)
    assert result.returncode == 0, result.stderr
    assert not re.search("JIT code|cannot read this", result.stderr), result.stderr
    return Recording(workdir, "--exclude", "awaitRecorder$"), json.loads(result.stdout)


def lines_of(recording: Recording, function: str) -> set[tuple[str, int]]:
    """The files and lines that the pprof export has for a function."""
    with tempfile.NamedTemporaryFile(suffix=".pb.gz") as export:
        recording.output("export", "-f", "pprof", "-o", export.name)
        listing = run(["go", "tool", "pprof", "-raw", "-symbolize=none", export.name]).stdout
    found = re.findall(rf" {re.escape(function)} (\S+?):(\d+)", listing)
    return {(Path(file).name, int(line)) for file, line in found}


def line_with(source: str, text: str) -> tuple[str, int]:
    lines = (SOURCES / source).read_text().splitlines()
    return source, next(number for number, line in enumerate(lines, 1) if text in line)


def check_pairs(recording: Recording) -> None:
    """Only outer_N calls inner_N, so a wrong name shows as a pair that does not match."""
    numbers = set()
    for stack in recording.stacks:
        found = [re.search(r"(?:outer|inner)_(\d+)", frame) for frame in stack.frames]
        own = {match[1] for match in found if match}
        assert len(own) <= 1, describe([stack])
        numbers |= own
    assert len(numbers) > 100
