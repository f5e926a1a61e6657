"""Targets that give the recorder much work: it keeps up, or says what it skipped, and ends."""

import contextlib
import ctypes
import os
import shutil
import signal
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import pytest

from harness import laws
from harness.paths import LATMAP, program
from harness.processes import finish, latmap, run, segments, started, wait_until
from harness.recording import Recording

pytestmark = pytest.mark.root

LARGE_LIBRARY = r"""
__asm__(".text; .macro one; .type f\\@, %function; f\\@: nop; .size f\\@, 1; .endm\n"
        ".rept 200000; one; .endr");
void spin(void) { for (volatile int i = 0; i < 500000; i++); }
"""
# Each copy is new to the recorder, and its packed symbols take far longer to read than it runs.
RELOADER = """
import ctypes, shutil, sys, time
for number in range(int(sys.argv[2])):
    library = ctypes.CDLL(shutil.copy(sys.argv[1], f"{sys.argv[1]}.{number}"))
    end = time.monotonic() + float(sys.argv[4])
    while time.monotonic() < end:
        library.spin()
time.sleep(int(sys.argv[3]))
"""


@pytest.mark.parametrize("file", [[], ["/bin/true"]], ids=["anonymous", "file"])
def test_code_that_is_mapped_without_end_costs_nothing(tmp_path: Path, file: list[str]) -> None:
    result = latmap("record", "--", program("code_churn"), 2, *file, cwd=tmp_path)
    recording = Recording(tmp_path / "latmap.data")
    assert int(result.stdout) > 0
    assert "[lost]" not in recording.frames
    assert recording.ms("_start", "main", "compute") == recording.ms("compute") > 0


def has_exited(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | os.WNOHANG) is not None


def queued_seconds(pid: int, seen: dict[str, int]) -> float:
    """Of the main thread, and of those that it waits for while they load a binary.

    `seen` keeps what a thread had queued once it has ended, so that the sum never falls.
    """
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if thread.name == str(pid) or (thread / "comm").read_text() == "latmap-worker\n":
                seen[thread.name] = int((thread / "schedstat").read_text().split()[1])
    return sum(seen.values()) / 1e9


@pytest.fixture(scope="module")
def large_library(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("library")
    (folder / "large.c").write_text(LARGE_LIBRARY)
    run(["gcc", "-shared", "-fPIC", "-Wl,--build-id=none", "-o", "large.so", "large.c"], cwd=folder)
    run(["objcopy", "--only-keep-debug", "large.so", "symbols"], cwd=folder)
    run(["xz", "-0", "symbols"], cwd=folder)
    run(["objcopy", "-S", "--add-section", ".gnu_debugdata=symbols.xz", "large.so"], cwd=folder)
    return folder / "large.so"


def test_an_overworked_recorder_flushes_and_ends_in_time(
    tmp_path: Path, large_library: Path, back_end: str
) -> None:
    workdir = tmp_path / "latmap.data"
    library = shutil.copy(large_library, tmp_path)
    with (
        started(["/usr/bin/python3", "-SIc", RELOADER, library, 1000, 60, 0.004]) as target,
        started(
            [LATMAP, "record", "--sched", back_end, "-p", target.pid], cwd=tmp_path
        ) as recorder,
    ):
        queued: dict[str, int] = {}

        def clock() -> float:
            """Leaves out what a busy machine keeps the recorder waiting."""
            return time.monotonic() - queued_seconds(recorder.pid, queued)

        wait_until(lambda: bool(segments(workdir)), "a segment")
        flushes: dict[int, float] = {}
        end = time.monotonic() + 3
        while time.monotonic() < end:
            flushes.setdefault(sum(s.stat().st_size for s in segments(workdir)), clock())
            time.sleep(0.02)
        interrupted = clock()
        recorder.send_signal(signal.SIGINT)
        wait_until(lambda: has_exited(recorder.pid) or clock() > interrupted + 2, "the end")
        assert has_exited(recorder.pid)
        assert max(b - a for a, b in pairwise([*flushes.values(), interrupted])) < 1.1
        assert "[lost]" in finish(recorder).stderr
    recording = Recording(workdir)
    laws.check_times_add_up(recording)
    assert recording.threads[target.pid].observed_ms >= 2900
    assert recording.ms(r"\[lost\]") > 0 and recording.ms("spin") > 0


def test_slow_symbols_cost_no_stacks(tmp_path: Path, large_library: Path, back_end: str) -> None:
    library = shutil.copy(large_library, tmp_path)
    command = ["/usr/bin/python3", "-SIc", RELOADER, library, 16, 1, 0.015]
    # Small samples, which keep the backlog within its bytes however long a busy machine takes.
    options = ["--sched", back_end, "--call-graph", "fp"]
    result = latmap("record", *options, "--", *command, cwd=tmp_path)
    recording = Recording(tmp_path / "latmap.data")
    laws.check_times_add_up(recording)
    assert "[lost]" not in result.stderr and "[lost]" not in recording.frames
    assert recording.ms("spin") > 0
    assert recording.ms(".*nanosleep.*|.*select.*", state="sleeping") >= 999


PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


@contextlib.contextmanager
def main_thread_held(pid: int) -> Iterator[None]:
    """As while it loads a binary. It is caught at rest, so that it holds no lock."""
    ptrace = ctypes.CDLL(None).ptrace

    def sleeps() -> int:
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    def catch() -> bool:
        before = sleeps()
        if "poll" not in Path(f"/proc/{pid}/wchan").read_text():
            return False
        call = Path(f"/proc/{pid}/syscall").read_text()
        assert ptrace(PTRACE_SEIZE, pid, None, None) == 0
        assert ptrace(PTRACE_INTERRUPT, pid, None, None) == 0
        os.waitpid(pid, 0)
        if sleeps() <= before + 1 and Path(f"/proc/{pid}/syscall").read_text() == call:
            return True
        ptrace(PTRACE_DETACH, pid, None, None)
        return False

    wait_until(catch, "the recorder's rest")
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, pid, None, None)


def test_a_neighbours_stacks_do_not_fill_the_backlog(tmp_path: Path) -> None:
    workdir = tmp_path / "latmap.data"
    cpu = max(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(cpu), str(program("rare_stall")), "60000", "sleep"]
    with (
        started(command) as target,
        started(
            [LATMAP, "record", "--sched", "tracepoints", "-o", workdir, "-p", target.pid]
        ) as recorder,
    ):
        wait_until(lambda: bool(segments(workdir)), "a segment")
        with main_thread_held(recorder.pid):
            # Each spins for 300 ms on a stack that fills the largest copy.
            run(
                [
                    "sh",
                    "-c",
                    'for i in 1 2 3 4 5; do taskset -c "$0" "$1"; done',
                    cpu,
                    program("recursion"),
                ]
            )
        recorder.send_signal(signal.SIGINT)
        assert finish(recorder).returncode == 0
    recording = Recording(workdir)
    assert "[lost]" not in recording.frames
    assert (
        recording.ms("_start", "serve_until", state="running")
        == recording.ms("serve_until", state="running")
        > 0
    )
