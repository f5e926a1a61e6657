"""Maps and jitdumps: those of Node and Python, and of a toy that writes them awkwardly."""

import json
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.processes import Argument, latmap, run
from harness.recording import Recording
from harness.runtimes import SOURCES, check_named, check_runtime, installed

pytestmark = pytest.mark.root

NODE_MAP = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
TOY: list[Argument] = ["/usr/bin/python3", "-SI", SOURCES / "toy_jit.py"]
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the toy emits x86-64 code")


@dataclass
class Run:
    recording: Recording
    own: dict[str, float]
    messages: str

    def check(self, hot: str, wait: str) -> None:
        check_runtime(self.recording, {hot: self.own["hot"], wait: self.own["wait"]})
        assert "[lost]" not in self.recording.frames
        assert "were lost" not in self.messages and "JIT code" not in self.messages


def record(folder: Path, *command: Argument, back_end: str = "bpf") -> Run:
    if not shutil.which(str(command[0])):
        pytest.skip(f"{command[0]} is not installed: run scripts/setup.sh test")
    result = latmap("record", "--sched", back_end, "--", *command, cwd=folder)
    recording = Recording(folder / "latmap.data")
    for pid in recording.pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return Run(recording, json.loads(result.stdout), result.stderr)


@pytest.mark.parametrize(
    ("flag", "sched"), [("--perf-basic-prof", "tracepoints"), ("--perf-prof", "bpf")]
)
def test_node(tmp_path: Path, flag: str, sched: str) -> None:
    node = record(tmp_path, "node", flag, NODE_MAP[1], SOURCES / "service.js", back_end=sched)
    node.check(r"\w+:.?hotLoop .*", r"\w+:.?knownWait .*")


def test_node_without_bpf_or_a_map_is_told_the_flag(tmp_path: Path) -> None:
    script = "for (let i = 0; i < 4e8; i++); console.log('{}')"
    node = record(tmp_path, "node", "-e", script, back_end="tracepoints")
    assert " ".join(NODE_MAP) in " ".join(node.messages.split())
    assert any(NODE_MAP[0] in warning for warning in node.recording.report["warnings"])


def test_python_with_trampolines(tmp_path: Path, back_end: str) -> None:
    """Debian 12's Python is too old for -X perf."""
    command: list[Argument] = [installed("python=3.13", "python3"), "-SI", "-X", "perf"]
    python = record(tmp_path, *command, SOURCES / "service.py", back_end=back_end)
    python.check("py::hot_loop:.*", "py::known_wait:.*")
    assert python.recording.through("_start", "py::<module>:.*", "py::known_wait:.*")


def test_python_without_bpf_has_native_stacks(tmp_path: Path) -> None:
    python = record(
        tmp_path, "/usr/bin/python3", "-SI", SOURCES / "service.py", back_end="tracepoints"
    )
    check_named(python.recording.stacks)
    waiting = python.recording.ms(".*clock_nanosleep.*")
    assert waiting == pytest.approx(python.own["wait"], rel=0.1)
    evaluating = python.recording.ms("_PyEval_EvalFrameDefault")
    assert evaluating - waiting == pytest.approx(python.own["hot"], rel=0.1)


def check_toy(recording: Recording, own: dict[str, float]) -> None:
    for name in own.keys() - {"pid"}:
        assert recording.ms(name) == pytest.approx(own[name], rel=0.25), name


@needs_x86
@pytest.mark.parametrize(
    "steps",
    [
        "dump load:a flush run:a load:b flush move flush run:b",
        "dump load:a dribble run:a load:b move run:b flush",
        "map load:a flush run:a pause pause pause empty load:b flush run:b",
        "dump load:a run:a pause pause flush",
        "map run:a load:a flush",
        "map load:a flush fork run:a",
    ],
)
def test_each_sample_has_the_name_of_its_time(tmp_path: Path, steps: str) -> None:
    toy = record(tmp_path, *TOY, *steps.split())
    check_toy(toy.recording, toy.own)


@needs_x86
@pytest.mark.parametrize("steps", [[], ["frameless"]])
def test_callers_that_may_be_skipped_are_marked(tmp_path: Path, steps: list[str]) -> None:
    toy = record(tmp_path, *TOY, "map", *steps, "load:a", "flush", "run:a").recording
    marked = toy.ms(r"\[unknown\]", "a") / toy.ms("a")
    assert marked == pytest.approx(len(steps), abs=0.02)


@needs_x86
@pytest.mark.parametrize("flaw", ["age", "give"])
def test_a_stale_or_foreign_map_is_ignored(tmp_path: Path, flaw: str) -> None:
    toy = record(tmp_path, *TOY, "map", "load:a", "flush", flaw, "run:a")
    assert "a" not in toy.recording.frames
    assert toy.recording.ms(r"\[unknown\]") >= 0.75 * toy.own["a"]
    assert ("belongs to user 12345" in toy.messages) == (flaw == "give")


@needs_x86
def test_a_containers_late_map_is_found_under_its_own_pid(tmp_path: Path) -> None:
    """The map is in a /tmp that vanishes with the process, and the recording outlasts both."""
    script = 'exec <"$0" && mount -t tmpfs none /tmp && exec /usr/bin/python3 -SI - "$@"'
    steps = ["map", "pause", "pause", "run:a", "pause", "load:a", "flush"]
    toy = record(tmp_path, "unshare", "-mpf", "sh", "-c", script, TOY[-1], *steps)
    assert toy.own["pid"] == 1
    check_toy(toy.recording, toy.own)
    check_toy(toy.recording.select("--filter", "^a$"), toy.own)


@needs_x86
def test_perf_data_takes_a_jitdump_from_symfs(tmp_path: Path) -> None:
    perf = ["perf", "record", "-qNg", "-k", "mono", "-e", "cpu-clock", "--no-bpf-event"]
    run(
        [*perf, "-o", "perf.data", *TOY, "dump", "load:a", "run:a", "load:b", "run:b", "flush"],
        cwd=tmp_path,
    )
    recording = Recording(tmp_path / "perf.data")
    assert not {"a", "b"} & recording.frames
    named = recording.select("--symfs", tmp_path)
    assert named.ms("a") > 0 and named.ms("b") > 0
    in_jit = sum(stack.ms for stack in recording.stacks if "[unknown]" in stack.frames[1:])
    assert named.ms("a") + named.ms("b") >= 0.9 * in_jit > 0
