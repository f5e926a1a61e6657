"""The SVG and the page as they open by default, in Chromium and in Firefox."""

import shutil
from pathlib import Path

import pytest

from harness.examples import assert_passed, cases_in, drive, write_example
from harness.paths import ROOT
from harness.processes import latmap

SCRIPT = ROOT / "tests/browser/first_look.test.js"


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("first-look")
    levels = [f"level_{number}" for number in range(1, 61)]
    tower = ";".join(levels + [f"narrow_{number}" for number in range(60)])
    (folder / "tall").write_text(f"{';'.join(levels)} 950\n{tower} 50\n")
    for kind in ("shop", "busy", "large"):
        write_example(folder, kind)
    # Its rows all lie at one time, as no recording's do.
    latmap("export", "large", "-f", "folded", "--unit", "ms", "-o", "stacks", cwd=folder)
    (folder / "stacks").replace(folder / "large")
    for name in ("shop", "busy", "large", "tall"):
        for extension in ("svg", "html"):
            latmap("render", name, "-o", f"{name}.{extension}", cwd=folder)
    return folder


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.full)]
)
def results(request: pytest.FixtureRequest, folder: Path) -> str:
    if request.param == "chromium":
        return drive(SCRIPT, PAGES=str(folder))
    firefox = shutil.which("firefox-esr") or pytest.skip("needs firefox-esr: run tests/run.sh")
    return drive(SCRIPT, PAGES=str(folder), FIREFOX=firefox)


@pytest.mark.parametrize("case", cases_in(SCRIPT))
def test_first_look(results: str, case: str) -> None:
    assert_passed(case, results)
