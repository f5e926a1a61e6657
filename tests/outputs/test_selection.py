"""Selection and units, on real recordings."""

import re
from pathlib import Path

import pytest

from harness.messages import lines_about
from harness.processes import latmap
from harness.recording import Recording, total_ms
from harness.scenario import WORK_NAP, Host, Scenario
from harness.svg import Graph

pytestmark = pytest.mark.root


@pytest.fixture
def recording(host: Host) -> Recording:
    return host.outcome(WORK_NAP).recording


@pytest.mark.parametrize(("options", "per_ms"), [([], 1e3), (["--unit", "ns"], 1e6)])
def test_folded_weights_are_the_json_times(
    recording: Recording, options: list[str], per_ms: float
) -> None:
    lines = recording.output("export", "-f", "folded", *options).splitlines()
    assert all(line.startswith("work_nap;") for line in lines)
    weight = sum(int(line.split()[-1]) for line in lines)
    assert weight / per_ms == pytest.approx(total_ms(recording.stacks), rel=0.001)


def test_the_graph_shows_the_json_times(recording: Recording) -> None:
    shown = re.search(r"([\d,.]+) ms", Graph(recording).box("nap").tooltip)
    assert shown
    assert float(shown[1].replace(",", "")) == pytest.approx(recording.ms("nap"), rel=0.01)


def test_a_filter_says_how_much_it_left_out(recording: Recording) -> None:
    filtered = recording.select("--filter", "^nap$")
    assert total_ms(filtered.stacks) == pytest.approx(recording.ms("nap"), rel=0.001)
    assert lines_about("left out", Graph(filtered).text)
    assert lines_about("left out", filtered.output("report"))


def test_two_halves_of_the_window_add_up(recording: Recording) -> None:
    first, second = (
        total_ms(recording.select(flag, "750ms").stacks) for flag in ("--to", "--from")
    )
    assert first == pytest.approx(750, abs=30)
    assert first + second == pytest.approx(total_ms(recording.stacks), rel=0.001)


def test_an_empty_selection_says_why(recording: Recording) -> None:
    result = latmap("render", recording.path, "--filter", "nonesuch", status=22)
    assert lines_about("filter|select", result.stderr)


def test_hiding_idle_time_needs_a_reason_to_call_it_so(host: Host, tmp_path: Path) -> None:
    recording = host.outcome(Scenario("idle_pool", arguments="700")).recording
    assert len(recording.named("idle")) == 100
    (tmp_path / "rules").write_text("timer idle: idle\n")
    for flags, is_kept in ([], True), (["--rules", tmp_path / "rules"], False):
        stacks = recording.select("--hide-idle", "--comm", "^idle$", *flags).stacks
        assert any(stack.ms > 300 for stack in stacks) == is_kept


def test_a_stalled_event_loop_is_found_by_its_busy_stretch(host: Host) -> None:
    outcome = host.outcome(Scenario("event_loop"))
    stalls = outcome.recording.select("--min-busy", "60ms")
    everywhere = outcome.recording.ms("slow_request", state="running")
    assert stalls.ms("slow_request", state="running") >= 0.95 * everywhere > 0
    assert stalls.ms("quick_request", state="running") < 0.1 * everywhere
