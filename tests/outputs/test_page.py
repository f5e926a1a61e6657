"""render -f html in Chromium: made-up recordings with known figures, and a real one."""

import json
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.examples import assert_passed, cases_in, drive, write_example
from harness.paths import LATMAP, ROOT, program
from harness.processes import Argument, Process, finish, latmap, started
from harness.truth import Truth

MADE_UP = ROOT / "tests/browser/page.test.js"
REAL = ROOT / "tests/browser/page_real.test.js"
# So that they compare with the exports.
WHOLE = ["--show-idle", "--all-frames"]
INPUTS = ["busy", "cpi", "classic", "vast", "untimed", "requests"]
PAGES = {name: [name] for name in INPUTS} | {
    "wakers": ["cpi", "--wakers", "--reverse"],
    "cycles": ["busy", "--event", "cycles"],
    "selected": [
        *("busy", "--from", "1.5s", "--comm", "worker", "--exclude", "recv"),
        *("--by", "thread", "--title", "</title><b>mine</b>"),
    ],
}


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
    for kind in INPUTS:
        write_example(folder, kind)
    for name, arguments in PAGES.items():
        latmap("render", *arguments, *WHOLE, "-o", f"{name}.html", cwd=folder)
    return drive(MADE_UP, PAGES=str(folder))


@pytest.fixture(scope="module")
def real_results(folder: Path, recorder: Process) -> str:
    result = finish(recorder)
    assert result.returncode == 0, result.stderr
    truth = Truth(result.stdout)
    times = {name: truth.wall_ms(name) for name in ("ask_slow_backend", "rebuild_index")}
    latmap("render", "hiccups", *WHOLE, "-f", "html", "-o", "hiccups.html", cwd=folder)
    return drive(REAL, PAGES=str(folder), TIMES=json.dumps(times))


@pytest.mark.parametrize("case", cases_in(MADE_UP))
def test_made_up(made_up_results: str, case: str) -> None:
    assert_passed(case, made_up_results)


@pytest.mark.records
@pytest.mark.parametrize("case", cases_in(REAL))
def test_real(real_results: str, case: str) -> None:
    assert_passed(case, real_results)
