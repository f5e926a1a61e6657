"""Checks of wakers. Each reads only a recording, so it serves the host and the guests alike."""

import re
from collections.abc import Callable
from typing import Any

from harness.recording import Recording, Stack, Waker, describe, passes_through, total_ms

# The name of pipe_pair's writer, as every output spells it.
HOSTILE_NAME = '<b>]]>&";\\x0a\\x1b\\xff'


def check_woken(waits: list[Stack], is_right: Callable[[Waker], object]) -> None:
    """At least 90% of the waiting has a waker that passes the test."""
    wrong = [wait for wait in waits if not (wait.waker and is_right(wait.waker))]
    assert total_ms(waits) > 0
    assert total_ms(wrong) <= 0.1 * total_ms(waits), f"of {total_ms(waits)} ms: {describe(wrong)}"


def listed_waits(recording: Recording, function: str) -> list[dict[str, Any]]:
    return [wait for wait in recording.report["wakers"]["waits"] if function in wait["frames"]]


def meanwhile_ms(waits: list[dict[str, Any]], *path: str) -> float:
    stacks = [stack for wait in waits if wait["meanwhile"] for stack in wait["meanwhile"]["stacks"]]
    return float(sum(stack["ms"] for stack in stacks if passes_through(stack["frames"], *path)))


def check_mutex_is_charged_to_its_release(mutex: Recording) -> None:
    check_woken(
        mutex.through("take_lock", state="sleeping"),
        lambda waker: passes_through(waker.frames, "hold_lock", ".*mutex_unlock.*"),
    )


def check_holder_has_its_last_name(handoff: Recording) -> None:
    check_woken(
        handoff.through("take_lock", state="sleeping"),
        lambda waker: waker.comm == "holder" and "release_lock" in waker.frames,
    )


def check_holder_was_in_its_critical_section(handoff: Recording) -> None:
    """The holder spends as long without the lock, so its overall profile would give half."""
    waits = listed_waits(handoff, "take_lock")
    waited = sum(wait["ms"] for wait in waits)
    # Running time is placed to 10 ms, which blurs up to a quarter of that at each end of 45 ms.
    assert meanwhile_ms(waits, "critical_section") >= 0.75 * waited > 0, waits
    section = handoff.select("--filter", "take_lock").output("report").partition("Who is woken")[2]
    assert re.search(r"holder: .*release_lock.*\n +meanwhile: .*critical_sec", section)


def check_nap_is_woken_by_a_timer(work_nap: Recording) -> None:
    check_woken(work_nap.through("nap", state="sleeping"), lambda waker: waker.comm == "[timer]")
    assert all(wait["meanwhile"] is None for wait in listed_waits(work_nap, "nap"))


def check_disk_is_woken_by_the_kernel(fsync: Recording) -> None:
    check_woken(
        fsync.through("commit", state="io"),
        lambda waker: (
            waker.comm == "[interrupt]"
            or passes_through(waker.frames, "ret_from_fork.*", "kthread")
        ),
    )


def check_reader_is_woken_by_its_writer(pipe_pair: Recording) -> None:
    check_woken(
        pipe_pair.through("receive_byte", state="sleeping"),
        lambda waker: (
            waker.comm == HOSTILE_NAME and passes_through(waker.frames, "send_byte", ".*pipe_write")
        ),
    )
    waits = listed_waits(pipe_pair, "receive_byte")
    assert meanwhile_ms(waits, "sleep_for") >= 0.8 * sum(wait["ms"] for wait in waits), waits


def check_reader_is_woken_by_an_unrecorded_writer(pipe_pair: Recording) -> None:
    check_woken(
        pipe_pair.through("receive_byte", state="sleeping"),
        lambda waker: (
            waker.comm in (HOSTILE_NAME, "[another process]")
            and passes_through(waker.frames, ".*pipe_write")
            and "send_byte" not in waker.frames
        ),
    )
    assert all(wait["meanwhile"] is None for wait in listed_waits(pipe_pair, "receive_byte"))


def check_wakers_add_up(recording: Recording) -> None:
    wakers, states = recording.report["wakers"], recording.report["ms"]
    waiting = sum(ms for state, ms in states.items() if state not in ("running", "runnable"))
    listed = sum(wait["ms"] for wait in wakers["waits"])
    assert abs(wakers["waiting_ms"] - waiting) < 1e-3
    assert abs(listed + wakers["unlisted_ms"] + wakers["no_waker_ms"] - waiting) < 1e-3
    for wait in wakers["waits"]:
        if wait["meanwhile"]:
            assert abs(sum(wait["meanwhile"]["ms"].values()) - wait["ms"]) < 1e-3
