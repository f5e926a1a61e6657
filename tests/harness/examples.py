"""Made-up recordings with known figures, and the scripts that open their pages in Chromium."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from harness.paths import LATMAP, ROOT, SANITIZED_BUILD, sanitized


@cache
def _generated(kind: str) -> bytes:
    name, *arguments = ("busy", "6", "4") if kind == "busy" else ("example", *kind.split("-"))
    if arguments[0] == "history":
        name, *arguments = arguments
    if not SANITIZED_BUILD.exists():
        pytest.skip("the unit tests are not built: run tests/run.sh")
    return subprocess.check_output([sanitized(f"tests/unit/{name}_recording"), *arguments])


def write_example(folder: Path, kind: str) -> Path:
    """`kind` is busy, history, or one that example_recording.c names; dashes add arguments."""
    (folder / kind).write_bytes(_generated(kind))
    return folder / kind


def browser_environment() -> dict[str, str]:
    chromium = shutil.which("chromium")
    if not chromium or not (ROOT / "node_modules/playwright-core").exists():
        pytest.skip("needs chromium and the npm packages: run tests/run.sh")
    return os.environ | {"CHROMIUM": chromium, "LATMAP": str(LATMAP)}


def cases_in(script: Path) -> list[str]:
    return re.findall(r'^test\("(.*?)"', script.read_text(), re.MULTILINE)


def drive(script: Path, **settings: str) -> str:
    """Runs all of a script's cases, and returns their results."""
    return subprocess.run(
        ["node", "--test-reporter=tap", script],
        env=browser_environment() | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    ).stdout


def assert_passed(case: str, results: str) -> None:
    assert re.search(rf"^ok \d+ - {re.escape(case)}$", results, re.MULTILINE), results
