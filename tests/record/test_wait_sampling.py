"""Which waits get a stack: all the long ones, and never too many."""

import os
import time
from pathlib import Path

import pytest

from harness import laws
from harness.processes import latmap, recorder, started, wait_until
from harness.recording import Recording, describe, total_ms
from harness.scenario import Host, Scenario

STACKS_PER_CPU_SECOND = 1000
MOST_STACKS_PER_SECOND = 8000
# What a CPU may save up, and then spend while it finds its sampling interval.
EXTRA_STACKS_PER_CPU = 500
ENOUGH_BRIEF_STACKS = 1000
BRIEF_WAIT = "125us"
TAIL = "latest-batches.tmp"

# They wake four times a second, and all end together.
LARGE_CROWD = """
import os, threading, time
def keep_waking():
    while True:
        time.sleep(0.25)
for _ in range(800):
    threading.Thread(target=keep_waking).start()
time.sleep(2)
os._exit(0)
"""

pytestmark = pytest.mark.root


def wait_stacks(recording: Recording) -> int:
    """A stack serves a sleep and the wait for a CPU after it, so the two are not added."""
    return max(
        sum(stack.samples for stack in recording.stacks if stack.state == state)
        for state in ("sleeping", "runnable")
    )


def test_every_wait_of_a_millisecond_has_its_own_stack(host: Host) -> None:
    recording = host.outcome(Scenario("distinct_waits", record_options="--sched bpf")).recording
    waits = [
        stack
        for stack in recording.through("main", "descend", ".*nanosleep.*")
        if stack.state != "running" and stack.samples
    ]
    assert {stack.frames.count("descend") for stack in waits} == set(range(1, 101))
    assert all(stack.is_whole for stack in waits)


def test_a_wait_that_ends_with_a_batch_keeps_its_stack(host: Host, back_end: str) -> None:
    outcome = host.outcome(Scenario("on_the_beat", record_options=f"--sched {back_end}"))
    measured = outcome.truth.wall_ms_by_function_and_tid["await_beat"]
    for tid, wall_ms in measured.items():
        waits = [stack for stack in outcome.recording.through("await_beat") if stack.tid == tid]
        assert total_ms(waits) == pytest.approx(wall_ms, rel=0.05), describe(waits)
    assert len(measured) == 40


def test_a_long_wait_keeps_its_start_while_a_crowd_uses_up_the_budget(host: Host) -> None:
    outcome = host.outcome(Scenario("many_threads", record_options="--sched bpf"))
    waits = outcome.recording.through("await_first")
    assert total_ms(waits) == pytest.approx(outcome.truth.wall_ms("await_first"), rel=0.05)


def test_a_large_crowd_is_written_in_joined_batches(tmp_path: Path) -> None:
    command = ["/usr/bin/python3", "-SIc", LARGE_CROWD]
    assert "were summed over" in latmap("record", "--", *command, cwd=tmp_path).stderr
    recording = Recording(tmp_path / "latmap.data")
    laws.check_times_add_up(recording)
    assert len(recording.threads) == 801
    assert min(thread.observed_ms for thread in recording.threads.values()) > 1900
    assert not (tmp_path / "latmap.data" / TAIL).exists()


def test_batches_that_wait_to_be_joined_outlive_a_killed_recorder(tmp_path: Path) -> None:
    workdir = tmp_path / "latmap.data"
    script = LARGE_CROWD.replace("time.sleep(2)", "print(flush=True); time.sleep(100)")
    with started(["/usr/bin/python3", "-SIc", script]) as crowd:
        assert crowd.stdout and crowd.stdout.readline()
        with recorder(workdir, "-p", crowd.pid) as process:
            wait_until((workdir / TAIL).exists, "the tail")
            time.sleep(2)
            live = Recording(workdir).window_ms
            wait_until((workdir / TAIL).exists, "the tail")
            process.kill()
            process.wait()
    recording = Recording(workdir)
    laws.check_times_add_up(recording)
    assert recording.window_ms >= live > 1500
    assert len(recording.threads) == 801
    for thread in recording.threads.values():
        assert thread.observed_ms == pytest.approx(recording.window_ms, rel=0.05)


@pytest.mark.parametrize("program", ["storm", "restless_threads"])
def test_bpf_keeps_to_its_budget_of_stacks(host: Host, program: str) -> None:
    outcome = host.outcome(Scenario(program, record_options="--sched bpf"))
    cpus = os.cpu_count() or 1
    rate = min(cpus * STACKS_PER_CPU_SECOND, MOST_STACKS_PER_SECOND)
    budget = rate * outcome.recording.window_ms / 1000 + cpus * EXTRA_STACKS_PER_CPU
    assert 0 < wait_stacks(outcome.recording) <= budget
    laws.check_conservation(outcome.recording, outcome.truth)
    laws.check_function_times(outcome.recording, outcome.truth)


@pytest.mark.full
def test_brief_waits_keep_their_share_with_fewer_stacks(host: Host) -> None:
    outcome = host.outcome(Scenario("lockstep", record_options="--sched bpf", arguments="10000"))
    recording, sites = outcome.recording, ("short_wait", "long_wait")
    true_share = outcome.truth.wall_ms("short_wait") / sum(map(outcome.truth.wall_ms, sites))
    share = recording.ms("short_wait") / sum(map(recording.ms, sites))
    assert share == pytest.approx(true_share, abs=0.05), describe(recording.stacks)
    # A busy machine stretches some of them, which are then sampled as longer waits are.
    brief = recording.select("--max-wait", BRIEF_WAIT, "--state", "sleeping").through("short_wait")
    assert 0 < sum(stack.samples for stack in brief) < ENOUGH_BRIEF_STACKS + total_ms(brief) / 3


def test_tracepoints_keep_to_the_total_budget_in_a_storm(host: Host) -> None:
    recording = host.outcome(Scenario("storm", record_options="--sched tracepoints")).recording
    assert 0 < wait_stacks(recording) <= MOST_STACKS_PER_SECOND * recording.window_ms / 1000
