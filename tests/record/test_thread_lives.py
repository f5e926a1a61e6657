"""Threads that the kernel makes, that change their names, or that are gone in microseconds."""

import os
import re
import signal
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator

import pytest

from harness import laws
from harness.nobody import PlainUser, plain_user
from harness.paths import program
from harness.processes import Argument, finish, latmap, run, segments, started, wait_until
from harness.recording import Recording, describe, total_ms
from harness.scenario import BACK_ENDS

Recorder = Callable[..., tuple[Recording, str]]

# A program cannot time its own start and exit.
UNTIMED_MS = 10
IO_URING_IS_UNAVAILABLE = 77


@pytest.fixture(scope="module")
def user() -> Iterator[PlainUser]:
    with plain_user() as user:
        yield user


@pytest.fixture(
    params=[
        *(pytest.param(back_end, marks=pytest.mark.root) for back_end in BACK_ENDS),
        pytest.param("unprivileged", marks=pytest.mark.paranoid_2),
    ]
)
def record(request: pytest.FixtureRequest, user: PlainUser) -> Recorder:
    """Records a command, and also returns what it printed."""

    def record_command(*command: Argument) -> tuple[Recording, str]:
        workdir = user.new_folder() / "data"
        if request.param == "unprivileged":
            result = user.latmap("record", "-o", workdir, "--", *command)
        else:
            result = latmap("record", "-o", workdir, "--sched", request.param, "--", *command)
        recording = Recording(workdir)
        laws.check_times_add_up(recording)
        return recording, result.stdout

    return record_command


def running_ms(recording: Recording, comm: str) -> float:
    return total_ms(s for s in recording.stacks if s.comm == comm and s.state == "running")


def test_io_urings_threads_are_recorded(record: Recorder, user: PlainUser) -> None:
    ring_workers = user.copy(program("ring_workers"))
    if run([*user.prefix, ring_workers, "1"], None).returncode == IO_URING_IS_UNAVAILABLE:
        pytest.skip("this kernel does not let a plain user have io_uring with a poller")
    recording, printed = record(ring_workers, "400")
    kernel_ms: dict[str, float] = Counter()
    for comm, nanoseconds, *_ in map(str.split, printed.splitlines()):
        kernel_ms[comm] += int(nanoseconds) / 1e6
    del kernel_ms["ring_workers"]
    assert {comm[:7] for comm in kernel_ms} == {"iou-sqp", "iou-wrk"}
    for comm, expected in kernel_ms.items():
        assert running_ms(recording, comm) == pytest.approx(expected, rel=0.02, abs=5), comm


def test_time_stays_under_the_name_that_spent_it(record: Recorder, user: PlainUser) -> None:
    first = user.copy(program("many_names"))
    second = user.home / "successor"
    if not second.exists():
        os.link(first, second)
    recording, printed = record("sh", "-c", '"$@"; true', "sh", first, second)
    own_ms: dict[str, float] = Counter()
    for comm, milliseconds in map(str.split, printed.splitlines()):
        own_ms[comm] += float(milliseconds)
    assert own_ms.keys() == {"many_names", "parsing", "sending", "successor"}
    for comm, expected in own_ms.items():
        assert running_ms(recording, comm) == pytest.approx(expected, abs=UNTIMED_MS), comm
    assert {s.comm for s in recording.through("before_exec")} == own_ms.keys() - {"successor"}
    assert {s.comm for s in recording.through("after_exec")} == {"successor"}
    assert recording.ms("after_exec", state="running") > 0.7 * own_ms["successor"]

    by_process = recording.output("export", "-f", "folded", "--by", "process").splitlines()
    for function, title in ("before_exec", "many_names"), ("after_exec", "successor"):
        roots = {line.split(";")[0] for line in by_process if f";{function};" in line}
        assert roots
        assert all(title in root for root in roots), roots
    # The shell and its child, which was a shell too at first.
    assert sorted(row["comm"] for row in recording.report["threads"]) == ["sh", "successor"]
    assert len({s.tid for s in recording.stacks if s.comm == "sh"}) == 2


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_the_sum_over_brief_tasks_agrees_with_the_kernel(
    record: Recorder, user: PlainUser, kind: str
) -> None:
    recording, printed = record(user.copy(program("churn")), "700", kind)
    kernel_ms, running = float(printed), recording.report["ms"]["running"]
    # The kernel adds a thread's time to its process's shortly before the thread's last switch.
    uncounted_ms = 0.01 * len(recording.threads) if kind == "threads" else 0
    nearest = min(max(running, kernel_ms), kernel_ms + uncounted_ms)
    assert running == pytest.approx(nearest, rel=0.02, abs=5), describe(recording.stacks)
    # A busy machine may start too few for their exits, at 20 us each, to matter.
    if recording.report["sched"] != "switches":
        assert not recording.report["approximate"]
    elif 0.02 * len(recording.threads) > running / 50 + 6:
        assert recording.report["approximate"]


def test_the_sum_over_brief_threads_that_are_reaped_late_needs_no_allowance(
    record: Recorder, user: PlainUser
) -> None:
    """The kernel's count of a zombie reaches to its last switch, as latmap's does."""
    recording, printed = record(user.copy(program("churn")), 700, "zombies")
    assert recording.report["ms"]["running"] == pytest.approx(float(printed), rel=0.02, abs=5)


def shell_cpu_ms(times: str) -> float:
    """From what bash's `times` prints. It cuts each figure to a millisecond, so half is missing."""
    return sum(
        6e4 * int(m) + 1e3 * float(s) + 0.5 for m, s in re.findall(r"(\d+)m([\d.]+)s", times)
    )


@pytest.mark.paranoid_2
@pytest.mark.parametrize(
    "script",
    [
        "for i in {1..60}; do /bin/true; done",
        "for i in {1..300}; do /bin/true; done; sleep 1.1",
        "for i in {1..30}; do sh -c '/bin/true; ls / | cat >/dev/null; /bin/true' & done; wait",
        '"$0"',
    ],
    ids=["short", "then_idle", "nested", "much_memory"],
)
def test_a_plain_users_brief_processes_keep_their_exits(user: PlainUser, script: str) -> None:
    workdir, heavy_exit = user.new_folder() / "data", user.copy(program("heavy_exit"))
    result = user.latmap(
        "record", "-o", workdir, "--", "bash", "-c", f"{script}; times", heavy_exit
    )
    recording = Recording(workdir)
    laws.check_times_add_up(recording)
    running = recording.report["ms"]["running"]
    assert running == pytest.approx(shell_cpu_ms(result.stdout), rel=0.02, abs=5)
    # The children's own code does next to nothing.
    with_stack = (
        s for s in recording.stacks if s.state == "running" and "[no stack]" not in s.frames
    )
    assert total_ms(with_stack) < running / 2


@pytest.mark.paranoid_2
def test_brief_processes_keep_their_exits_when_a_plain_user_attaches(user: PlainUser) -> None:
    workdir = user.new_folder() / "data"
    script = """
        spawn() { for ((i = 0; i < $1; i++)); do /bin/true; done; times; }
        spawn 100; read -r; spawn 2000; read -r
    """
    with started([*user.prefix, "bash", "-c", script], stdin=subprocess.PIPE) as shell:
        assert shell.stdin and shell.stdout
        before = shell_cpu_ms(shell.stdout.readline() + shell.stdout.readline())
        command: list[Argument] = [user.executable, "record", "-o", workdir, "-p", shell.pid]
        with started([*user.prefix, *command]) as recorder:
            wait_until(lambda: segments(workdir), "the first segment")
            print(file=shell.stdin, flush=True)
            after = shell_cpu_ms(shell.stdout.readline() + shell.stdout.readline())
            recorder.send_signal(signal.SIGINT)
            assert finish(recorder).returncode == 0
    # /proc gives the children's time in steps of 10 ms, for user and system time each.
    running = Recording(workdir).report["ms"]["running"]
    assert running == pytest.approx(after - before, rel=0.02, abs=20)
