"""What is promised for ever: contract.txt may only grow, and latmap must keep all that is in it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness.examples import write_example
from harness.paths import ROOT
from harness.processes import latmap

PROMISED = {
    (subject, name)
    for line in (ROOT / "tests/contract.txt").read_text().splitlines()
    if not line.startswith("#")
    for subjects, names in [line.split(": ")]
    for subject in subjects.split(", ")
    for name in names.split(", ")
}
COMMANDS = ["record", "top", "render", "report", "export", "diff", "import", "push", "doctor"]
FOLDED = "main;JS:~f;add_[i];Builtins_AddHandler;sum_[i] {}\nmain;read;[sleeping] 500\n"
# Between them, these have every key that only some inputs or flags bring.
READINGS = [
    ["cpi", "--event", "cycles"],
    ["busy"],
    ["untimed"],
    ["before", "--classify", "v8"],
    ["job"],
    ["history-7-flat"],
    ["runtimes"],
    ["requests"],
    ["requests", "--slower-than", "p99"],
    ["cpi", "--classify", "v8", "--event", "cycles"],
]
DIFFS = [
    ["cpi", "cpi", "--event", "cycles"],
    ["ratio", "ratio"],
    ["requests", "requests", "--slower-than", "p99"],
    ["before", "after", "--ops", "1,1", "--fail-over", "10"],
]


def flags_of(command: str) -> Iterator[str]:
    """Each with = if it takes a value, and [= if it may."""
    option = r"^  (?:(-\S), |    )(--[\w-]+)(\[?=)?"
    for short, long, value in re.findall(option, latmap(command, "--help").stdout, re.MULTILINE):
        yield from (flag + value for flag in (short, long) if flag)


def keys_of(value: Any, path: str) -> Iterator[tuple[str, str]]:
    for item in value if isinstance(value, list) else []:
        yield from keys_of(item, f"{path}[]")
    for key in value if isinstance(value, dict) else []:
        yield path, key
        yield from keys_of(value[key], f"{path}.{key}")


def offered(folder: Path) -> Iterator[tuple[str, str]]:
    for command in COMMANDS:
        yield from ((f"{command} flags", flag) for flag in flags_of(command))
    for command in ("render", "report", "export", "diff"):
        formats = latmap(command, "-f", "?", status=2).stderr.partition("-f takes ")[2]
        yield from ((f"{command} formats", name) for name in formats.strip().split(" or "))

    for kind in (
        "cpi",
        "ratio",
        "busy",
        "untimed",
        "requests",
        "job",
        "runtimes",
        "history-7-flat",
    ):
        write_example(folder, kind)
    (folder / "before").write_text(FOLDED.format(500))
    (folder / "after").write_text(FOLDED.format(5000))
    runs = [["report", *words, "--ops", "9"] for words in READINGS]
    runs += [["export", *words] for words in READINGS if words != ["busy"]]
    for words in runs + [["diff", *words] for words in DIFFS]:
        result = latmap(*words, "-f", "json", cwd=folder, status=3 if "after" in words else 0)
        yield from keys_of(json.loads(result.stdout), words[0])


def test_every_promised_flag_format_and_key_is_there(tmp_path: Path) -> None:
    assert {f"{command} flags" for command in COMMANDS} <= {subject for subject, _ in PROMISED}
    assert not PROMISED - set(offered(tmp_path))


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (0, ["help", "export"]),
        (1, ["report", "missing"]),
        (2, ["report", "stacks", "--nonesuch"]),
        (2, ["nonesuch"]),
        (22, ["report", "stacks", "--filter", "nonesuch"]),
    ],
)
def test_exit_statuses(tmp_path: Path, status: int, words: list[str]) -> None:
    (tmp_path / "stacks").write_text(FOLDED.format(1))
    result = latmap(*words, cwd=tmp_path, status=status)
    assert bool(result.stderr) == bool(status) != bool(result.stdout)
