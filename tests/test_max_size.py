"""A workdir stays under --max-size, keeps its totals, and can be read while it is recorded."""

import contextlib
import signal
import time
from pathlib import Path

import pytest

from harness import laws
from harness.messages import lines_about
from harness.paths import LATMAP, program
from harness.processes import finish, latmap, segments, started, wait_until
from harness.recording import Recording
from harness.scenario import BACK_ENDS

LIMIT = 96 << 10
NOBODY = 65534


def size_of(workdir: Path) -> int:
    size = 0
    for file in workdir.iterdir():
        with contextlib.suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


def warnings_of(recording: Recording) -> str:
    return "\n".join(recording.report["warnings"])


def is_merged_and_live(workdir: Path) -> bool:
    assert size_of(workdir) < LIMIT
    result = latmap("export", "-f", "folded", workdir, status=None)
    if result.returncode:
        assert "no data yet" in result.stderr
        return False
    assert "still being recorded" in result.stderr
    assert not lines_about("damaged|incomplete", result.stderr)
    time.sleep(0.1)
    return "resolution" in result.stderr


@pytest.mark.root
def test_a_live_workdir_is_merged_and_stays_readable(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("SUDO_UID", str(NOBODY))
    monkeypatch.setenv("SUDO_GID", str(NOBODY))
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(started([program("work_nap"), 600_000]))
        assert target.stdout and "ready" in target.stdout.readline()
        recorders = {}
        for back_end in BACK_ENDS:
            options = ["--sched", back_end, "--max-size", LIMIT, "-p", target.pid]
            command = [LATMAP, "record", *options, "-o", tmp_path / back_end]
            recorders[tmp_path / back_end] = stack.enter_context(started(command))
        for workdir, recorder in recorders.items():
            wait_until(lambda w=workdir: segments(w), "the first segment")
            wait_until(lambda w=workdir: is_merged_and_live(w), "a merge")
            recorder.send_signal(signal.SIGINT)
            assert finish(recorder).returncode == 0

    for workdir in recorders:
        recording = Recording(workdir)
        assert size_of(workdir) < LIMIT
        assert sorted(workdir.iterdir()) == segments(workdir)
        assert {(s.stat().st_uid, s.stat().st_mode & 0o777) for s in segments(workdir)} == {
            (NOBODY, 0o600)
        }
        assert not lines_about("damaged|incomplete|still being|dropped", warnings_of(recording))
        laws.check_books_balance(recording)
        (thread,) = recording.threads.values()
        assert thread.observed_ms == pytest.approx(recording.window_ms, rel=0.01)
        early = recording.select("--from", "0.25s", "--to", "0.5s")
        assert "--from cuts the slice from 0.0 s" in warnings_of(early)
        assert early.ms("main", "work", state="running") > 0.9 * early.report["ms"]["running"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-size", "10K"], "at least 64K"),
        (["--max-size", "big"], "such as 500K"),
        (["--max-size", "1M", "-o", "-"], "needs a workdir"),
    ],
)
def test_a_limit_that_cannot_work_is_refused(
    tmp_path: Path, options: list[str], message: str
) -> None:
    assert message in latmap("record", *options, "--", "true", status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
