"""latmap on arm64, with QEMU's PMU: an instruction takes exactly 2^shift cycles."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import pytest

from guests import runtimes
from guests.cross import cross_latmap, cross_program, libc_debug_files, sysroot
from guests.machine import ARM64, Machine, Results
from harness import laws
from harness.cpi import function_cpi
from harness.recording import Recording, describe
from harness.scenario import Outcome, Scenario
from harness.svg import Graph

pytestmark = [pytest.mark.slow, pytest.mark.guest]

HOT_FUNCTIONS = ("chase_pointers", "add_in_registers")
TRUTH_PROGRAMS = ("work_nap", "mutex", "never_wakes")
BUILDS = ("nofp", "fp", "signed")
PROGRAMS = ("stalls", "call_paths", "plugin.so", "recursion", *TRUTH_PROGRAMS)

ATTACH_TO_A_SLEEPER = """
mkfifo ready
"$PROGRAMS"/never_wakes 60000 >ready &
read -r line <ready
sleep 0.1
"$LATMAP" record -o latmap.data -d 500ms -p $! 2>messages.txt
kill $!
"""
# An exec or an exit has no user stack, and on the host's clock a starved guest can take any time.
ATTACH_TO_STALLS = """
mkfifo go lines
"$PROGRAMS"/stalls 1600 1 wait 0<>go >lines &
{
    read -r line
    "$LATMAP" record -o latmap.data -p $! -- sh -c 'trap "" TERM; echo >go; cat'
} <lines >truth.jsonl 2>messages.txt
"""


def job(command: str, build: str = "nofp") -> str:
    return f"PROGRAMS=/programs/{build}\n{command}"


def stalls_job(milliseconds: int) -> dict[str, str]:
    """Without counters of its own: beside those, the emulated PMU can stop interrupting."""
    command = Scenario("stalls", arguments=f"{milliseconds} 1").command
    return {"stalls": job(command.replace(" -- ", f" -- {ONCE_LATMAP_IS_IDLE} "))}


# Each time that latmap takes the only CPU, it may take a sample with it. So the program starts once
# the symbols are loaded, and lets latmap do the rest of its work in few pieces.
ONCE_LATMAP_IS_IDLE = """sh -c 'sleep 2; renice -n 19 -p $$; exec "$@"' sh"""
CALL_PATHS = Scenario("call_paths", arguments='"$PROGRAMS"/plugin.so').command
STACKS = {f"paths-{build}": job(CALL_PATHS, build) for build in BUILDS} | {
    f"sleeper-{build}": job(ATTACH_TO_A_SLEEPER, build) for build in BUILDS
}
# The loader then looks a function up at every call.
STACKS["binding"] = job(CALL_PATHS.replace(" -- ", " -- env LD_BIND_NOT=1 "))
STACKS["recursion"] = job(Scenario("recursion", record_options="--sched bpf").command)
TRUTH = {name: job(Scenario(name, arguments="700").command) for name in TRUTH_PROGRAMS}

# By the CPI, or None for a PMU that has no instructions event.
JOBS: Mapping[int | None, Mapping[str, str]] = {
    2: stalls_job(3500),
    4: stalls_job(7000) | STACKS | TRUTH | runtimes.JOBS,
    None: {"stalls": job(ATTACH_TO_STALLS)},
}

Boot = Callable[[int | None], Results]


def machine(cpi: int | None) -> Machine:
    files = {
        f"/programs/{build}/{name}": cross_program(name, build)
        for build in BUILDS
        for name in PROGRAMS
    }
    clock = ["-icount", f"shift={int(math.log2(cpi))},sleep=off"] if cpi else []
    return Machine(
        ARM64,
        files
        | libc_debug_files()
        | runtimes.files("arm64")
        | {"/usr/local/bin/latmap": cross_latmap()},
        sysroot(),
        environment={"LATMAP": "latmap"},
        # This processor signs return addresses, with a cipher that is quick to emulate.
        qemu_options=["-cpu", "max,pauth-impdef=on,sve=off", *clock],
    )


@pytest.fixture(scope="module")
def boot(tmp_path_factory: pytest.TempPathFactory) -> Boot:
    return cache(lambda cpi: machine(cpi).run(JOBS[cpi], tmp_path_factory.mktemp("arm64")))


@pytest.fixture(params=[4, pytest.param(2, marks=pytest.mark.full)])
def cpi(request: pytest.FixtureRequest) -> int:
    return int(request.param)


@pytest.fixture
def stalls(boot: Boot, cpi: int) -> Outcome:
    return Outcome(boot(cpi).folder("stalls"))


def folder_of(boot: Boot, job_name: str) -> Path:
    return boot(4).folder(job_name)


def test_no_flags_runs_all_three_collectors(stalls: Outcome) -> None:
    report = stalls.recording.report
    assert report["warnings"] == []
    assert report["sched"] == "bpf"
    assert "use Linux 6.5" in report["why_no_requests"]
    assert min(report["events"][name]["samples"] for name in ("cycles", "instructions")) > 100
    clock_samples = sum(stack.samples for stack in stalls.recording.through(".*", state="running"))
    # The emulated processor has one cycle a nanosecond.
    assert report["events"]["cycles"]["count"] == pytest.approx(
        1e6 * report["ms"]["running"], rel=0.05
    )
    assert clock_samples == pytest.approx(0.997 * report["ms"]["running"], rel=0.1)


def test_overall_cpi(stalls: Outcome, cpi: int) -> None:
    report = stalls.recording.report
    assert report["cpi"] == pytest.approx(cpi, rel=0.05)
    assert report["cpi_range"][0] < cpi < report["cpi_range"][1]


@pytest.mark.parametrize("function", HOT_FUNCTIONS)
def test_cpi_of_a_hot_function(stalls: Outcome, cpi: int, function: str) -> None:
    assert function_cpi(stalls.recording, function) == pytest.approx(cpi, rel=0.05)


@pytest.mark.parametrize("function", HOT_FUNCTIONS)
def test_a_frame_has_the_legends_colour_and_a_range(
    stalls: Outcome, cpi: int, function: str
) -> None:
    graph = Graph(stalls.recording)
    box = graph.box(function)
    # An error of 5% moves a channel by up to 8 of its 255 steps.
    expected = pytest.approx(list(graph.legend_colour(str(cpi))), abs=8)
    assert list(bytes.fromhex(box.fills[0].removeprefix("#"))) == expected
    stated = re.search(r"CPI: \S+ \(95% range (\S+) to (\S+)\)", box.tooltip)
    assert stated, box.tooltip
    assert float(stated[1]) < cpi < float(stated[2])


@pytest.mark.full
def test_cycles_without_instructions_give_a_whole_graph_and_no_cpi(boot: Boot) -> None:
    outcome = Outcome(boot(None).folder("stalls"))
    graph = Graph(outcome.recording)
    assert outcome.recording.report["cpi"] is None
    assert "No CPI: this machine cannot sample instructions" in graph.text
    assert "CPI" not in outcome.messages
    assert not [name for name in HOT_FUNCTIONS if "CPI" in graph.box(name).tooltip]
    laws.check_times_add_up(outcome.recording)
    laws.check_stacks_are_whole(outcome.recording.select("--exclude", "^do_exit$"))
    laws.check_function_times(outcome.recording, outcome.truth)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    "path",
    [
        ("through_libc", ".*qsort.*", "compare_slowly"),
        ("through_signal", ".*raise.*", "on_signal"),
        ("through_dlopen", "plugin_entry", "called_by_plugin"),
    ],
    ids=lambda path: str(path[0]),
)
def test_callers_are_found(boot: Boot, build: str, path: tuple[str, ...]) -> None:
    recording = Recording(folder_of(boot, f"paths-{build}") / "latmap.data")
    whole = recording.ms("_start", "main", *path, state="running")
    assert whole >= 0.95 * recording.ms(path[0], state="running") > 0, describe(recording.stacks)


@pytest.mark.parametrize("build", BUILDS)
def test_every_stack_in_the_vdso_has_all_its_callers(boot: Boot, build: str) -> None:
    recording = Recording(folder_of(boot, f"paths-{build}") / "latmap.data")
    inside = recording.through("__kernel_clock_gettime")
    path = ("_start", "main", "clock_gettime", "__kernel_clock_gettime")
    assert recording.ms("through_vdso", "now", *path[2:]) > 0
    assert not describe(stack for stack in inside if not stack.passes_through(*path))


def test_bpf_gives_a_stack_of_two_megabytes_whole(boot: Boot) -> None:
    recording = Recording(folder_of(boot, "recursion") / "latmap.data")
    assert recording.report["sched"] == "bpf"
    for state in ("running", "sleeping"):
        whole = recording.ms("_start", "main", "at_the_bottom", state=state)
        assert whole == recording.ms("at_the_bottom", state=state) > 0, describe(recording.stacks)


def test_callers_are_found_from_the_lazy_binder(boot: Boot) -> None:
    recording = Recording(folder_of(boot, "binding") / "latmap.data")
    assert recording.ms("_start", "main", "through_vdso", "now", "_dl_fixup") > 200
    assert not describe(
        s for s in recording.through("now") if not s.passes_through("_start", "main")
    )


@pytest.mark.parametrize("build", BUILDS)
def test_hard_paths_get_their_time(boot: Boot, build: str) -> None:
    outcome = Outcome(folder_of(boot, f"paths-{build}"))
    laws.check_function_times(outcome.recording, outcome.truth)
    laws.check_no_invention(outcome.recording, outcome.truth)
    laws.check_stacks_are_whole(outcome.recording, 0.99)


@pytest.mark.parametrize("build", BUILDS)
def test_a_thread_that_never_wakes_has_its_whole_stack(boot: Boot, build: str) -> None:
    recording = Recording(folder_of(boot, f"sleeper-{build}") / "latmap.data")
    for path in (("thread_main", "wait_forever", ".*pause"), ("main", "sleep_for", ".*sleep")):
        asleep = recording.ms(*path, "el0_svc", state="sleeping")
        assert asleep >= 0.99 * recording.window_ms, describe(recording.stacks)
    laws.check_stacks_are_whole(recording, 0.99)


@pytest.mark.parametrize("program", TRUTH_PROGRAMS)
def test_the_three_laws(boot: Boot, program: str) -> None:
    outcome = Outcome(folder_of(boot, program))
    laws.check_conservation(outcome.recording, outcome.truth)
    laws.check_agreement(outcome.recording, outcome.truth)
    laws.check_no_invention(outcome.recording, outcome.truth)
    laws.check_function_times(outcome.recording, outcome.truth)
    laws.check_stacks_are_whole(outcome.recording)


@pytest.mark.parametrize("scene", runtimes.JOBS)
def test_runtimes_have_their_own_names(boot: Boot, scene: str) -> None:
    runtimes.CHECKS[scene](folder_of(boot, scene))
