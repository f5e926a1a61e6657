"""The three laws of every recording, and the rule for a function's time."""

import math
import re
from collections import defaultdict

import pytest

from harness.recording import STATES, Recording, Stack, describe, total_ms
from harness.truth import Truth

# A program cannot time its own exec and exit, nor the wait for a CPU during them.
UNTIMED_PROCESS_EDGES_MS = 60
UNTIMED_THREAD_EXIT_MS = 5
# Each figure in the JSON is rounded to a microsecond.
ROUNDING_MS = 0.001
SMALLEST_JUDGED_FUNCTION_MS = 300
STANDARD_ERRORS = 3


def check_times_add_up(recording: Recording) -> None:
    """The part of conservation that needs no reference: states and stacks add up."""
    stacks_by_tid = defaultdict(list)
    for stack in recording.stacks:
        stacks_by_tid[stack.tid].append(stack)
    assert recording.threads
    assert stacks_by_tid.keys() <= recording.threads.keys()
    for thread in recording.threads.values():
        assert set(thread.ms) == set(STATES)
        assert sum(thread.ms.values()) == pytest.approx(thread.observed_ms, rel=0.01, abs=0.01)
        assert thread.observed_ms <= recording.window_ms * 1.01
        for state in STATES:
            stacks = [stack for stack in stacks_by_tid[thread.tid] if stack.state == state]
            rounding = ROUNDING_MS * (len(stacks) + 1)
            assert total_ms(stacks) == pytest.approx(thread.ms[state], abs=rounding), thread
    for state in STATES:
        threads_ms = sum(thread.ms[state] for thread in recording.threads.values())
        rounding = ROUNDING_MS * (len(recording.threads) + 1)
        assert recording.report["ms"][state] == pytest.approx(threads_ms, abs=rounding)


def check_conservation(recording: Recording, truth: Truth) -> None:
    """A thread's states add up to its life, within 1%."""
    check_times_add_up(recording)
    assert recording.threads.keys() == truth.threads.keys()
    leaving = recording.through("do_exit", state="runnable")
    for tid, measured in truth.threads.items():
        thread = recording.threads[tid]
        untimed: float = UNTIMED_THREAD_EXIT_MS if measured.joined else UNTIMED_PROCESS_EDGES_MS
        # Once it has woken its joiner, a thread can still be preempted on its way out.
        untimed += total_ms(stack for stack in leaving if stack.tid == tid)
        # Before main, its files may have to come from the disk.
        loading = [stack for stack in recording.stacks if (stack.tid, stack.state) == (tid, "io")]
        untimed += total_ms(s for s in loading if not s.passes_through("main|thread_main"))
        least = measured.least_lifetime_ms * 0.99
        most = measured.most_lifetime_ms * 1.01 + untimed
        assert thread.pid == measured.pid
        assert least <= sum(thread.ms.values()) <= most, (thread, measured)


def check_agreement(recording: Recording, truth: Truth) -> None:
    """`running` is within 2%, or 5 ms, of the kernel's CPU time for the thread."""
    for tid, measured in truth.threads.items():
        running = recording.threads[tid].ms["running"]
        # A thread cannot read the CPU time of its exit, which is at most what it could not time.
        unread = measured.most_lifetime_ms - measured.least_lifetime_ms if measured.joined else 0
        nearest = min(max(running, measured.cpu_ms), measured.cpu_ms + unread)
        assert running == pytest.approx(nearest, rel=0.02, abs=5), measured


def check_no_invention(recording: Recording, truth: Truth) -> None:
    """No false callers, roots or CPI, and time without a stack is declared."""
    for function, wall_ms_by_tid in truth.wall_ms_by_function_and_tid.items():
        for stack in recording.through(function):
            assert stack.tid in wall_ms_by_tid, describe([stack])
            assert stack.frames.count(function) == 1, describe([stack])
            if stack.frames[0] != "[truncated]":
                assert stack.is_whole, describe([stack])
                assert stack.passes_through("main|thread_main", function), describe([stack])
    assert not [frame for frame in recording.frames if re.fullmatch(r"(0x)?[0-9a-f]{8,}|", frame)]

    unattributed = [stack for stack in recording.stacks if stack.is_unattributed]
    rounding = ROUNDING_MS * (len(unattributed) + 1)
    declared = recording.report["unattributed_ms"]
    assert declared == pytest.approx(total_ms(unattributed), abs=rounding)
    if not {"cycles", "instructions"} <= recording.report["events"].keys():
        assert recording.report["cpi"] is None


def check_function_times(recording: Recording, truth: Truth) -> None:
    """A function of 300 ms or more is within 5% of its own timing, plus sampling error."""
    judged = [
        function
        for function in truth.wall_ms_by_function_and_tid
        if truth.wall_ms(function) >= SMALLEST_JUDGED_FUNCTION_MS
    ]
    assert judged
    for function in judged:
        measured = truth.wall_ms(function)
        error = STANDARD_ERRORS * standard_error_ms(recording, truth, function)
        assert recording.ms(function) == pytest.approx(measured, abs=0.05 * measured + error), (
            function + describe(recording.stacks)
        )


def standard_error_ms(recording: Recording, truth: Truth, function: str) -> float:
    """How far luck alone moves a function's time.

    A thread's time T in a state is exact, and is shared out by N samples of which a fraction p
    fell in the function: a binomial, with variance T² p (1 - p) / N. Waits are drawn from the W
    that the thread had, which scales that by 1 - N / W, to nothing when each has its own stack.
    """
    groups: dict[tuple[int, str], list[Stack]] = defaultdict(list)
    for stack in recording.stacks:
        if stack.tid in truth.wall_ms_by_function_and_tid[function] and stack.samples:
            groups[stack.tid, stack.state].append(stack)

    variance = 0.0
    for (tid, state), stacks in groups.items():
        samples = sum(stack.samples for stack in stacks)
        share = sum(stack.samples for stack in stacks if function in stack.frames) / samples
        thread = truth.threads[tid]
        waits = thread.sleeps + (thread.preemptions if state == "runnable" else 0)
        unsampled = 1.0 if state == "running" else 1 - samples / max(waits, samples)
        variance += total_ms(stacks) ** 2 * share * (1 - share) / samples * unsampled
    return math.sqrt(variance)


def check_stacks_are_whole(recording: Recording, least_share: float = 0.97) -> None:
    broken = [stack for stack in recording.stacks if not stack.is_whole]
    assert total_ms(broken) <= (1 - least_share) * total_ms(recording.stacks), describe(broken)
