"""render -f html in Chromium: made-up recordings with known figures, and a real one."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.paths import LATMAP, ROOT, SANITIZED_BUILD, program
from harness.processes import Argument, Process, finish, latmap, run, started
from harness.truth import Truth

MADE_UP = ROOT / "tests/browser/page.test.js"
REAL = ROOT / "tests/browser/page_real.test.js"
INPUTS = {
    "busy": ["busy_recording", "6", "4"],
    "cpi": ["example_recording", "cpi"],
    "classic": ["example_recording", "classic"],
    "vast": ["example_recording", "vast"],
    "untimed": ["example_recording", "untimed"],
}
PAGES = {name: [name] for name in INPUTS} | {
    "wakers": ["cpi", "--wakers", "--reverse"],
    "cycles": ["busy", "--event", "cycles"],
    "selected": [
        *("busy", "--from", "1.5s", "--comm", "worker", "--exclude", "recv"),
        *("--by", "thread", "--title", "</title><b>mine</b>"),
    ],
}


def cases_in(script: Path) -> list[str]:
    return re.findall(r'^test\("(.*?)"', script.read_text(), re.MULTILINE)


def drive(script: Path, pages: Path, **settings: str) -> str:
    chromium = shutil.which("chromium")
    if not chromium or not (ROOT / "node_modules/playwright-core").exists():
        pytest.skip("needs chromium and playwright-core: run tests/run.sh")
    return subprocess.run(
        ["node", "--test-reporter=tap", script],
        env=os.environ
        | {"CHROMIUM": chromium, "PAGES": str(pages), "LATMAP": str(LATMAP)}
        | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    ).stdout


def assert_passed(case: str, results: str) -> None:
    assert re.search(rf"^ok \d+ - {re.escape(case)}$", results, re.MULTILINE), results


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module", autouse=True)
def recorder(folder: Path) -> Iterator[Process]:
    """Takes its 20 seconds while the made-up pages are tested."""
    command: list[Argument] = [
        LATMAP,
        "record",
        "-o",
        folder / "hiccups",
        "--",
        program("hiccups"),
        "20000",
    ]
    with started(command) as process:
        yield process


@pytest.fixture(scope="module")
def made_up_results(folder: Path) -> str:
    for name, (generator, *arguments) in INPUTS.items():
        path = SANITIZED_BUILD / "tests/unit" / generator
        if not path.exists():
            pytest.skip("the unit tests are not built: run tests/run.sh")
        with (folder / name).open("wb") as recording:
            run([path, *arguments], stdout=recording)
    for name, arguments in PAGES.items():
        latmap("render", *arguments, "-o", f"{name}.html", cwd=folder)
    return drive(MADE_UP, folder)


@pytest.fixture(scope="module")
def real_results(folder: Path, recorder: Process) -> str:
    result = finish(recorder)
    assert result.returncode == 0, result.stderr
    truth = Truth(result.stdout)
    times = {name: truth.wall_ms(name) for name in ("ask_slow_backend", "rebuild_index")}
    latmap("render", "hiccups", "-f", "html", "-o", "hiccups.html", cwd=folder)
    return drive(REAL, folder, TIMES=json.dumps(times))


@pytest.mark.parametrize("case", cases_in(MADE_UP))
def test_made_up(made_up_results: str, case: str) -> None:
    assert_passed(case, made_up_results)


@pytest.mark.records
@pytest.mark.parametrize("case", cases_in(REAL))
def test_real(real_results: str, case: str) -> None:
    assert_passed(case, real_results)
