"""The kernels that servers have. The BPF program takes another path on each of them."""

import re
from collections.abc import Callable

import pytest

from guests import runtimes
from guests.attempt import Attempt
from guests.debian import KERNELS
from guests.x86 import X86Guest, guest_scenario, scenario_job
from harness import laws, wakers
from harness.messages import lines_about
from harness.recording import describe
from harness.scenario import BACK_ENDS, Outcome, Scenario

OutcomeOf = Callable[[str], Outcome]

pytestmark = [pytest.mark.full, pytest.mark.guest]

PROGRAMS = {"work_nap": 2000, "mutex": 1500, "fork_exec": 1000}
WITH_BPF_ONLY = "as_plain --inh-caps=+perfmon,+bpf --ambient-caps=+perfmon,+bpf"

JOBS = {
    **{
        f"{name}-{back_end}": scenario_job(guest_scenario(name, back_end, milliseconds))
        for name, milliseconds in PROGRAMS.items()
        for back_end in BACK_ENDS
    },
    **runtimes.JOBS,
    "recursion": Scenario("recursion", record_options="--sched bpf").command,
    "service": "/shop.sh --sched bpf $SAMPLING --service shop",
    "no-types": """
        mount -t tmpfs none /sys/kernel/btf
        attempt only
        umount /sys/kernel/btf
    """,
    "little-locked-memory": f"""
        sysctl -w kernel.perf_event_paranoid=1
        mount -o remount,mode=750,gid=$NOBODY $TRACING
        ulimit -l 8192
        attempt before {WITH_BPF_ONLY}
        grep -q '^bpf  *ok' before.doctor.out || apply_fix before bpf
        attempt after {WITH_BPF_ONLY}
    """,
    "afterwards": "cat /proc/sys/kernel/tainted >tainted; dmesg >log; uname -r >release",
}


@pytest.fixture(scope="module", params=KERNELS)
def guest(request: pytest.FixtureRequest, x86_guest: X86Guest) -> X86Guest:
    folder = x86_guest.folder / request.param
    folder.mkdir()
    return X86Guest(folder, request.param)


@pytest.fixture
def outcome_of(guest: X86Guest, back_end: str) -> OutcomeOf:
    return lambda program: guest.outcome(JOBS, f"{program}-{back_end}")


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_three_laws(outcome_of: OutcomeOf, back_end: str, program: str) -> None:
    outcome = outcome_of(program)
    assert outcome.recording.report["sched"] == back_end
    laws.check_conservation(outcome.recording, outcome.truth)
    laws.check_agreement(outcome.recording, outcome.truth)
    laws.check_no_invention(outcome.recording, outcome.truth)
    laws.check_function_times(outcome.recording, outcome.truth)
    laws.check_stacks_are_whole(outcome.recording)


def test_waits_have_their_wakers(outcome_of: OutcomeOf) -> None:
    wakers.check_mutex_is_charged_to_its_release(outcome_of("mutex").recording)
    wakers.check_nap_is_woken_by_a_timer(outcome_of("work_nap").recording)


def test_a_stack_of_two_megabytes_is_whole(guest: X86Guest) -> None:
    recording = guest.outcome(JOBS, "recursion").recording
    for state in ("running", "sleeping"):
        whole = recording.ms("_start", "main", "at_the_bottom", state=state)
        assert whole == recording.ms("at_the_bottom", state=state) > 0, describe(recording.stacks)
    # It spins for 300 ms, on a CPU that it shares with the recorder, and sleeps for 200.
    assert recording.ms("_start", "main", "at_the_bottom") == pytest.approx(500, rel=0.2)


@pytest.mark.parametrize("scene", runtimes.JOBS)
def test_runtimes_have_their_own_names(guest: X86Guest, scene: str) -> None:
    runtimes.CHECKS[scene](guest.folder_of(JOBS, scene))


def test_a_service_has_its_old_and_new_processes_and_no_others(guest: X86Guest) -> None:
    outcome = guest.outcome(JOBS, "service")
    (visitor,) = outcome.truth.threads
    laws.check_times_add_up(outcome.recording)
    laws.check_conservation(outcome.recording.select("--pid", visitor), outcome.truth)
    laws.check_agreement(outcome.recording.select("--pid", visitor), outcome.truth)
    resident, outsider = (int((outcome.folder / n).read_text()) for n in ("resident", "outsider"))
    assert outcome.recording.pids & {resident, outsider} == {resident}


def check_fell_back(attempt: Attempt) -> None:
    """It says once what is lost, with the fix that doctor gives."""
    attempt.check_recorded()
    assert attempt.recording.report["sched"] == "tracepoints"
    said = lines_about(re.escape(attempt.fix("bpf")), attempt.record.stderr)
    assert len(said) == 1, attempt.record.stderr
    assert "deep stacks" in said[0]


def test_without_the_kernels_types_tracepoints_take_over(guest: X86Guest) -> None:
    attempt = Attempt(guest.folder_of(JOBS, "no-types"), "only")
    check_fell_back(attempt)
    assert "CONFIG_DEBUG_INFO_BTF" in attempt.fix("bpf")


def test_two_capabilities_and_enough_locked_memory_give_bpf(guest: X86Guest) -> None:
    folder = guest.folder_of(JOBS, "little-locked-memory")
    before, after = Attempt(folder, "before"), Attempt(folder, "after")
    if guest.kernel == "5.10":  # later ones charge maps to the cgroup
        check_fell_back(before)
    else:
        assert before.recording.report["sched"] == "bpf"
    after.check_recorded()
    assert after.recording.report["sched"] == "bpf"


def test_the_kernel_has_no_complaint(guest: X86Guest) -> None:
    folder = guest.folder_of(JOBS, "afterwards")
    assert (folder / "release").read_text().startswith(f"{guest.kernel}.")
    assert int((folder / "tainted").read_text()) == 0, (folder / "log").read_text()
