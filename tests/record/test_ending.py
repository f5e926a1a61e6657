"""However a recording ends, the workdir is complete and the status is the contract's."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import laws
from harness.messages import lines_about
from harness.paths import LATMAP, program
from harness.processes import (
    UNTIL_KILLED_MS,
    children,
    finish,
    latmap,
    recorder,
    started,
    target,
    wait_until,
)
from harness.recording import Recording, record

pytestmark = pytest.mark.records

ENDING_SIGNALS = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGPIPE", "SIGHUP"]
UNFINISHED = "incomplete|damaged"


def check_complete(workdir: Path) -> Recording:
    recording = Recording(workdir)
    laws.check_times_add_up(recording)
    assert not lines_about(UNFINISHED, "\n".join(recording.report["warnings"]))
    assert recording.ms("main", "work") > 0
    return recording


@pytest.mark.parametrize("name", ENDING_SIGNALS)
def test_a_signal_ends_it_and_spares_the_target(tmp_path: Path, name: str) -> None:
    with target(program("work_nap")) as process, recorder(tmp_path, "-p", process.pid) as running:
        running.send_signal(signal.Signals[name])
        assert finish(running).returncode == 0
        assert process.poll() is None
    assert check_complete(tmp_path).window_ms >= 250


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_sends_term_to_a_launched_command(tmp_path: Path, name: str) -> None:
    with recorder(tmp_path, "--", program("work_nap"), UNTIL_KILLED_MS) as running:
        # A worker that reads the target's files may be a child too.
        (command,) = (pid for pid in children(running.pid) if name_of(pid) == "work_nap")
        running.send_signal(signal.Signals[name])
        assert finish(running).returncode == 128 + signal.SIGTERM
        assert not Path(f"/proc/{command}").exists()
    check_complete(tmp_path)


def test_stray_user_signals_do_not_end_it(tmp_path: Path) -> None:
    with (
        target(program("work_nap")) as process,
        recorder(tmp_path, "-d", "2.5", "-p", process.pid) as running,
    ):
        running.send_signal(signal.SIGUSR1)
        running.send_signal(signal.SIGUSR2)
        assert finish(running).returncode == 0
    assert check_complete(tmp_path).window_ms >= 2490


def name_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def stolen_ms() -> float:
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def test_the_duration_sends_term_and_returns_the_commands_status(tmp_path: Path) -> None:
    script = "trap 'exit 7' TERM; while :; do sleep 0.05; done"
    stolen_before = stolen_ms()
    with started([LATMAP, "record", "-o", tmp_path, "-d", "300ms", "sh", "-c", script]) as running:
        # Until it is reaped, the kernel still tells how long the recorder waited for a CPU.
        flags = os.WEXITED | os.WNOWAIT | os.WNOHANG
        wait_until(lambda: os.waitid(os.P_PID, running.pid, flags), "the end")
        queued_ms = int(Path(f"/proc/{running.pid}/schedstat").read_text().split()[1]) / 1e6
        held_up_ms = queued_ms + stolen_ms() - stolen_before
        assert finish(running).returncode == 7
    recording = Recording(tmp_path)
    assert 299 <= recording.window_ms <= 350 + held_up_ms
    if recording.window_ms > 401:
        assert lines_about("longer than asked", "\n".join(recording.report["warnings"]))


def test_it_ends_when_an_attached_target_exits(tmp_path: Path) -> None:
    """The target stays a zombie, as under a parent that is slow to reap it."""
    with started([program("work_nap"), 1000]) as process:
        recording = record(tmp_path, "-p", process.pid)
    check_complete(recording.path)


def test_it_goes_on_until_the_last_target_exits(tmp_path: Path) -> None:
    with (
        target(program("work_nap")) as first,
        target(program("work_nap")) as last,
        recorder(tmp_path, "-p", f"{first.pid},{last.pid}") as running,
    ):
        first.kill()
        time.sleep(0.4)
        last.kill()
        assert finish(running).returncode == 0
    threads = check_complete(tmp_path).threads
    assert threads[last.pid].observed_ms > threads[first.pid].observed_ms + 300


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 0", 0), ("exit 1", 1), ("exit 42", 42), ("kill -KILL $$", 137), ("kill $$", 143)],
)
def test_the_commands_status_is_returned(tmp_path: Path, script: str, status: int) -> None:
    result = latmap("record", "-o", tmp_path, "--", "sh", "-c", script, status=None)
    assert result.returncode == status
    assert Recording(tmp_path).named("sh")
