"""Who ended each wait, in programs where that is known."""

from collections import Counter
from collections.abc import Callable

import pytest

from harness import wakers
from harness.recording import Recording
from harness.scenario import Host, Outcome, Scenario
from harness.svg import SVG, Graph

ARGUMENTS = {"handoff": "3000"}
OutcomeOf = Callable[..., Outcome]

pytestmark = pytest.mark.root


@pytest.fixture
def outcome_of(back_end: str, host: Host) -> OutcomeOf:
    return lambda program, *options: host.outcome(
        Scenario(
            program, "nofp", " ".join(["--sched", back_end, *options]), ARGUMENTS.get(program, "")
        )
    )


def folded(recording: Recording, *options: str) -> Counter[str]:
    weights: Counter[str] = Counter()
    for line in recording.output("export", "-f", "folded", "--unit", "ns", *options).splitlines():
        frames, _, weight = line.rpartition(" ")
        weights[frames] += int(weight)
    return weights


def test_a_renamed_waker_has_its_last_name(outcome_of: OutcomeOf) -> None:
    wakers.check_holder_has_its_last_name(outcome_of("handoff").recording)


def test_the_report_finds_the_critical_section(outcome_of: OutcomeOf) -> None:
    wakers.check_holder_was_in_its_critical_section(outcome_of("handoff").recording)


def test_fsync_is_woken_by_the_kernel(outcome_of: OutcomeOf) -> None:
    outcome = outcome_of("fsync")
    if max(thread.sleeps for thread in outcome.truth.threads.values()) < 10:
        pytest.skip("fsync does not wait on this file system: set TMPDIR to a folder on a disk")
    wakers.check_disk_is_woken_by_the_kernel(outcome.recording)


def test_a_reader_is_woken_by_its_writer(outcome_of: OutcomeOf) -> None:
    wakers.check_reader_is_woken_by_its_writer(outcome_of("pipe_pair").recording)


def test_a_writer_that_is_not_recorded_has_only_kernel_frames(outcome_of: OutcomeOf) -> None:
    recording = outcome_of("pipe_pair", "--no-children").recording
    wakers.check_reader_is_woken_by_an_unrecorded_writer(recording)


@pytest.mark.parametrize("program", ["mutex", "fsync", "pipe_pair"])
def test_the_reports_wakers_add_up(outcome_of: OutcomeOf, program: str) -> None:
    wakers.check_wakers_add_up(outcome_of(program).recording)


def test_folded_wakers_only_lengthen_lines(outcome_of: OutcomeOf) -> None:
    recording = outcome_of("handoff").recording
    lines = folded(recording, "--wakers")
    shortened: Counter[str] = Counter()
    for frames, weight in lines.items():
        shortened[frames.partition(";woken by ")[0]] += weight
    assert shortened == folded(recording)
    assert any(
        ";[sleeping];woken by holder;" in line and ";release_lock;hold;" in line for line in lines
    )


def test_a_hostile_waker_name_stays_text(outcome_of: OutcomeOf) -> None:
    recording = outcome_of("pipe_pair").recording
    separator = f"woken by {wakers.HOSTILE_NAME}"
    graph = Graph(recording, "--wakers", "--all-frames")
    assert graph.box(separator).fills != graph.box("[sleeping]").fills
    assert not list(graph.root.iter(f"{SVG}b"))
    assert any(separator.replace(";", ":") in line for line in folded(recording, "--wakers"))
    assert f"{wakers.HOSTILE_NAME}: " in recording.output("report").partition("woken by")[2]
