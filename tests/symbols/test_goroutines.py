"""Goroutines, in a stripped program."""

import os
from pathlib import Path

import pytest

from harness.paths import ROOT, program
from harness.processes import latmap, run, started
from harness.recording import Recording, describe, record, total_ms
from harness.runtimes import installed, versions

pytestmark = pytest.mark.root

# How many wait in each function, and for what.
WAITS = {
    "lock": (2, "sync.Mutex"),
    "receive": (3, "channel"),
    "choose": (1, "select"),
    "read": (1, "network"),
    "nap": (1, "sleep"),
}


@pytest.fixture(scope="module", params=versions("go-nocgo", "1.26"))
def tasks(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    built = tmp_path_factory.mktemp("go") / "tasks"
    source = ROOT / "tests/programs/compiled/tasks.go"
    build = [installed(request.param, "go"), "build", "-ldflags=-s -w", "-o", built, source]
    run(build, env=os.environ | {"CGO_ENABLED": "0"})
    return built


def attached(folder: Path, tasks: Path, receivers: int, *flags: str) -> Recording:
    with started([tasks, receivers, 60000]) as target:
        assert target.stdout and target.stdout.readline() == "ready\n"
        return record(folder, "-d", "1.5s", "-p", target.pid, *flags)


def test_each_wait_has_its_stack_and_its_cause(tmp_path: Path, tasks: Path, back_end: str) -> None:
    recording = attached(tmp_path, tasks, 3, "--sched", back_end)
    view, window = recording.select("--tasks"), recording.window_ms
    labels = {site["site"]: site["label"] for site in view.report["waits"]}
    for function, (count, label) in WAITS.items():
        waited = view.ms("runtime.goexit.*", f"main.{function}", "runtime.gopark", state="sleeping")
        assert waited == pytest.approx(count * window, rel=0.1), describe(view.stacks)
        assert labels[f"main.{function}"] == label
    assert view.ms("main.spin") == pytest.approx(3 * window, rel=0.1)
    assert view.ms("main.spin", state="running") == pytest.approx(
        recording.ms("main.spin", state="running"), rel=0.01
    )
    assert "sampled" in view.output("report") and "sampled" in view.output("render")
    # The threads' time and the report's events know nothing of them.
    assert "main.nap" not in recording.frames and not recording.report["events"]
    assert total_ms(recording.stacks) <= len(recording.threads) * window * 1.001
    assert any("sync.Mutex in main.lock" in finding for finding in recording.report["findings"])


def test_100000_are_sampled(tmp_path: Path, tasks: Path) -> None:
    view = attached(tmp_path, tasks, 100_000).select("--tasks")
    assert view.ms("main.receive") == pytest.approx(100_000 * view.window_ms, rel=0.2)
    assert sum(stack.samples for stack in view.through("main.receive")) < 5000


def test_they_are_in_ranges_snapshots_and_diffs(tmp_path: Path, tasks: Path) -> None:
    whole = attached(tmp_path, tasks, 3)
    part = whole.select("--tasks", "--from", "300ms", "--to", "1300ms")
    assert part.ms("main.lock") == pytest.approx(2000, rel=0.15)
    (tmp_path / "more").mkdir()
    attached(tmp_path / "more", tasks, 30, "--snapshot=10s")
    (snapshot,) = (tmp_path / "more").glob("*/snapshot-*")
    assert Recording(snapshot, "--tasks").ms("main.receive") == pytest.approx(45000, rel=0.1)
    assert "main.receive" in latmap("diff", "--tasks", "-f", "text", whole.path, snapshot).stdout
    refusal = latmap("export", "--tasks", "-f", "trace", whole.path, status=2).stderr
    assert "no timeline" in refusal


def test_another_program_has_none(tmp_path: Path) -> None:
    recording = record(tmp_path, "--", program("work_nap"), 100)
    assert recording.report["runtime"] is None
    assert "no goroutines" in latmap("render", "--tasks", recording.path, status=1).stderr
