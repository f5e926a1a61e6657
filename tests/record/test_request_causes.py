"""Real servers with a few slow requests, whose time lies in or behind the planted cause."""

import contextlib
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from harness import services
from harness.paths import LATMAP
from harness.processes import finish, latmap, recorder, started, wait_until
from harness.recording import Recording, Stack, describe, total_ms
from harness.servers import LOOPBACK
from harness.services import SERVICES, Answers, Load

pytestmark = pytest.mark.root

PYTHON = {
    "sleep": "application;.*clock_nanosleep",
    "cpu": "application;compute",
    "lock": "application;hold_lock",
}
# A frame that shows the cause. Timers of Node and Go occupy no thread, so none shows those.
CAUSES = {
    "redis": {"sleep": "debugCommand", "cpu": "evalGenericCommand"},
    "postgres": {"sleep": "pg_sleep", "cpu": "ExecutorRun", "lock": "pg_sleep|ProcSleep"},
    "nginx": {"cpu": "deflate"},
    "gunicorn-forked": PYTHON,
    "gunicorn-threads": PYTHON,
    "java": {"sleep": "Shop.serve;.*parkNanos", "lock": "Shop.holdLock|Shop.serve;.*ObjectMonitor"},
    "node": {"cpu": "(?i)pbkdf2"},
    "go": {"cpu": "main.compute"},
}
BY_DEFAULT = {("redis", "sleep"), ("gunicorn-threads", "lock")}


def own(stacks: list[Stack]) -> list[Stack]:
    return [stack for stack in stacks if not {"[queued]", "[in process]"} & set(stack.frames)]


def matching(stacks: list[Stack], pattern: str) -> list[Stack]:
    """Also by their waker: under Python's lock, threads wait for the one that computes."""
    names = [[*stack.frames, *(stack.waker.frames if stack.waker else [])] for stack in stacks]
    return [
        s for s, frames in zip(stacks, names, strict=True) if re.search(pattern, ";".join(frames))
    ]


def slow_stacks(workdir: Path, answers: Answers) -> list[Stack]:
    """Without waits for a CPU, which on a busy machine can be the larger cause."""
    stacks = Recording(workdir, "--slower-than", f"{answers.rare[0] / 2:.0f}ms").stacks
    return [stack for stack in stacks if stack.state != "runnable"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        pytest.param(name, cause, marks=() if (name, cause) in BY_DEFAULT else pytest.mark.full)
        for name, causes in CAUSES.items()
        for cause in causes
    ],
)
def test_slow_requests_lie_in_or_behind_their_cause(tmp_path: Path, name: str, cause: str) -> None:
    with SERVICES[name](tmp_path) as service:
        # Longer than a busy machine's hiccups, and at a rate that it can bear.
        rare = service.causes[cause].replace("20000", "100000").replace("0.02", "0.1")
        load = Load(rate=100, connections=6, rare=rare, rare_share=0.03)
        answers = services.record(service, load, tmp_path / "data")
    stacks = slow_stacks(tmp_path / "data", answers)
    share = total_ms(matching(stacks, CAUSES[name][cause])) / total_ms(stacks)
    assert share > 0.7, describe(stacks)


def test_a_loop_does_not_pass_off_others_work_as_a_requests_own(tmp_path: Path) -> None:
    """Redis reads all the commands that have piled up, and only then answers them."""
    with SERVICES["redis"](tmp_path) as service, contextlib.ExitStack() as stack:
        address = (LOOPBACK, service.port)
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(5)]
        with recorder(tmp_path / "data", "-p", service.pid) as process:
            clients[0].sendall(b"PING\r\n")
            clients[0].recv(100)
            commands = [b"DEBUG SLEEP 0.2", b"PING", b"PING", b"DEBUG SLEEP 0.3", b"PING"]
            for client, command in zip(clients, commands, strict=True):
                client.sendall(command + b"\r\n")
            for client in clients:
                client.recv(100)
            process.send_signal(signal.SIGINT)
            assert finish(process).returncode == 0
    stacks = Recording(tmp_path / "data", "--requests").through("debugCommand", state="sleeping")
    assert 499 < total_ms(own(stacks)) < 550, describe(stacks)
    assert total_ms(stacks) >= 4 * 300, describe(stacks)


@pytest.mark.full
def test_a_request_that_awaits_a_timer_is_not_given_others_work(tmp_path: Path) -> None:
    with SERVICES["node"](tmp_path) as service:
        load = Load(rate=300, usual="/cpu/1000", rare="/sleep/200000", rare_share=0.02)
        services.record(service, load, tmp_path / "data")
    stacks = Recording(tmp_path / "data", "--slower-than", "190ms").stacks
    assert total_ms(matching(own(stacks), "compute")) < 0.02 * total_ms(stacks), describe(stacks)


@pytest.mark.full
def test_a_slow_wait_has_its_stack_and_waker_amid_many_idle_ones(tmp_path: Path) -> None:
    """So many waits raise the interval between stacks well above the length of the slow ones."""
    with SERVICES["postgres"](tmp_path) as service:
        load = Load(rate=4000, connections=90, rare=service.causes["sleep"], rare_share=0.005)
        answers = services.record(service, load, tmp_path / "data")
    asleep = [s for s in own(slow_stacks(tmp_path / "data", answers)) if s.state == "sleeping"]
    whole = [stack for stack in matching(asleep, "pg_sleep") if stack.waker]
    assert total_ms(whole) > 0.95 * 20 * len(answers.rare), describe(asleep)


def test_a_slow_request_triggers_a_snapshot_that_holds_it_whole(tmp_path: Path) -> None:
    data = tmp_path / "data"
    flags = ["--snapshot=100ms", "--trigger-request", "1s"]
    with (
        SERVICES["redis"](tmp_path) as service,
        started([LATMAP, "record", "-o", data, "-p", str(service.pid), *flags]) as process,
        socket.create_connection((LOOPBACK, service.port)) as client,
    ):
        wait_until(data.exists, "the recorder")
        time.sleep(1)
        began = time.monotonic()
        client.sendall(b"DEBUG SLEEP 1.5\r\n")
        assert client.recv(100) == b"+OK\r\n"
        took_ms = 1000 * (time.monotonic() - began)
        wait_until((data / "snapshot-1").exists, "the snapshot")
        process.send_signal(signal.SIGINT)
        assert finish(process).returncode == 0
    snapshot = Recording(data / "snapshot-1")
    assert re.match(
        rf"a request of [\d,.]+ ms on {LOOPBACK}:{service.port} at ", snapshot.report["trigger"]
    )
    for view in snapshot, snapshot.select("--requests"):
        # The timer is set while the thread still runs, and so brief a run has no sample.
        least = 1500 - min(view.report["ms"]["running"], 5)
        assert least <= view.ms("debugCommand") <= took_ms + 5, describe(view.stacks)


@pytest.mark.parametrize(
    ("flag", "fix"),
    [("--no-requests", "without --no-requests"), ("--sched=off", "without --sched")],
)
def test_the_trigger_is_refused_where_requests_cannot_be_timed(
    tmp_path: Path, flag: str, fix: str
) -> None:
    flags = ["--trigger-request", "1s", flag]
    result = latmap("record", "-o", tmp_path / "data", *flags, "--", "true", status=125)
    assert "--trigger-request cannot time requests" in result.stderr
    assert fix in result.stderr
    assert not (tmp_path / "data").exists()
