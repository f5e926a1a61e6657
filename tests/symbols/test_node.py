"""Node by its own names, with no flags."""

from pathlib import Path

import pytest

from harness.processes import latmap, run, started
from harness.recording import Recording, describe
from harness.runtimes import (
    SOURCES,
    check_named,
    check_pairs,
    check_runtime,
    installed,
    line_with,
    lines_of,
    play,
    versions,
)

pytestmark = pytest.mark.root

TILL = SOURCES / "till.js"
CALLERS = ("_start", "basics", "timed", "descend", "descend", "descend")
INTERPRETING = ("interpreter", "entry trampoline", "misattributed")
TIERS = {
    "mixed": ([], "jit"),
    "interpreted": (["--max-lazy", "--no-opt", "--no-sparkplug", "--no-maglev"], "interpreter"),
    "baseline": (["--no-opt", "--no-maglev", "--always-sparkplug"], "jit"),
}


@pytest.fixture(params=versions("nodejs", "20", "22", "24"))
def node(request: pytest.FixtureRequest) -> Path:
    path = installed(request.param, "node")
    is_known = run([path, "--version"]).stdout.startswith(("v20.", "v22.", "v24."))
    return path if is_known else installed("nodejs=22", "node")


@pytest.mark.parametrize("tier", TIERS)
def test_functions_of_each_tier(tmp_path: Path, node: Path, tier: str) -> None:
    flags, leading_class = TIERS[tier]
    recording, own = play(tmp_path, node, *flags, TILL, "basics")
    check_runtime(recording, own)
    for function, ms in own.items():
        assert recording.ms(*CALLERS, function) == pytest.approx(ms, rel=0.05), describe(
            recording.through(function)
        )
    # It is inlined once it is optimised.
    assert recording.ms("spin", "tiny") >= 0.7 * own["spin"]
    assert lines_of(recording, "tiny") == {line_with("till.js", "function tiny")}
    classified = recording.select("--classify", "v8", "--filter", "^spin$").report
    assert classified["classes"][0]["name"] == leading_class
    # How the interpreter's time divides between handlers and calls depends on the CPU.
    own_classes = INTERPRETING if tier == "interpreted" else ("jit",)
    share = sum(each["percent"] for each in classified["classes"] if each["name"] in own_classes)
    assert share > (95 if tier == "interpreted" else 75), classified["classes"]
    assert tier != "interpreted" or len(classified["handlers"]) >= 5


@pytest.mark.parametrize("flags", [[], ["--no-turbo-inlining"]], ids=["inlined", "called"])
def test_a_built_in_without_a_frame_keeps_its_caller(
    tmp_path: Path, node: Path, flags: list[str]
) -> None:
    """V8's own profiler gives this time to the caller's caller."""
    recording, _ = play(tmp_path, node, *flags, TILL, "shapes")
    built_in = "Builtins_LoadIC_Megamorphic"
    running = recording.ms("loadAll", built_in, state="running")
    assert recording.ms("loadAll", "load", built_in, state="running") >= 0.95 * running > 0, (
        describe(recording.through(built_in))
    )


def test_collections_are_a_finding(tmp_path: Path, node: Path) -> None:
    recording, _ = play(tmp_path, node, TILL, "collect")
    collecting = recording.ms("v8::internal::Heap::CollectGarbage")
    assert recording.ms("timed", "allocate", "v8::internal::Heap::CollectGarbage") > 50
    assert recording.report["runtime"]["paused_ms"] >= 0.99 * collecting
    assert any("to collect garbage" in finding for finding in recording.report["findings"])


def test_moved_functions_keep_their_own_names(tmp_path: Path, node: Path) -> None:
    flags = ["--expose-gc", "--stress-compaction", "--max-semi-space-size=1"]
    recording, _ = play(tmp_path, node, *flags, TILL, "churn")
    check_pairs(recording)


def test_a_thread_that_slept_before_the_recording(tmp_path: Path, node: Path) -> None:
    with started([node, TILL, "attach"], stdin=-1) as target:
        assert target.stdout and target.stdout.readline() == "ready\n"
        latmap("record", "--sched", "bpf", "-d", "1s", "-p", target.pid, cwd=tmp_path)
    recording = Recording(tmp_path / "latmap.data")
    check_named(recording.stacks, 0.99)
    path = ("_start", "attach", *["descend"] * 3, "waitForInput", "readSync")
    assert recording.ms(*path) >= 990, describe(recording.stacks)
