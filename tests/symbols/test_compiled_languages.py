"""Go, Rust and C++, each with a hot function and a wait that it times itself."""

import json
import platform
import re
import shutil
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from harness.paths import ROOT
from harness.processes import latmap, run, started
from harness.recording import Recording, describe, record
from harness.runtimes import check_named, check_runtime

SOURCES = ROOT / "tests/programs/compiled"
RUSTC = ["rustc", "--edition=2021", "-O"]
COMPILERS = {
    "go": (["go", "build"], ["service.go"]),
    "go-stripped": (["go", "build", "-ldflags=-s -w"], ["service.go"]),
    "cgo": (["go", "build", "-ldflags=-s -w -linkmode=external"], ["service.go", "service_cgo.go"]),
    "go-barriers": (["go", "build"], ["barriers.go"]),
    "rust": (RUSTC, ["service.rs"]),
    "rust-v0": ([*RUSTC, "-Csymbol-mangling-version=v0"], ["service.rs"]),
    "c++": (["g++", "-O2", "-pthread"], ["service.cpp"]),
}
GO_FRAMES = {
    "hot": r"main\.\(\*store\)\.hot",
    "wait": r"main\.\(\*store\)\.wait",
    "readClock": r"main\.readClock",
}
FRAMES = {
    "go": GO_FRAMES,
    "go-stripped": GO_FRAMES,
    "cgo": GO_FRAMES,
    "rust": {"hot": "service::Store<T>::hot|<service::Store<u64>>::hot", "wait": "service::wait.*"},
    "rust-v0": {
        "hot": "<service::Store<u64>>::hot",
        "wait": "service::wait::<core::time::Duration>",
    },
    "c++": {"hot": "shop::Store<long>::hot", "wait": "shop::wait", "retry": "shop::retry.*"},
}

Build = Callable[[str], Path]


@pytest.fixture(scope="module")
def build(tmp_path_factory: pytest.TempPathFactory) -> Build:
    @cache
    def compile_program(name: str) -> Path:
        command, sources = COMPILERS[name]
        if not shutil.which(command[0]):
            pytest.skip(f"needs {command[0]}: run scripts/setup.sh")
        path = tmp_path_factory.mktemp("compiled") / "service"
        run([*command, "-o", path, *sources], cwd=SOURCES)
        return path

    return compile_program


def record_and_check(folder: Path, build: Build, name: str, *options: str) -> Recording:
    own_ms = json.loads(latmap("record", "-o", folder / "data", *options, "--", build(name)).stdout)
    recording = Recording(folder / "data")
    if "tracepoints" in options:
        # This back end takes a stack when a thread leaves a CPU, so a new thread has none while it
        # waits for its first. On a busy machine, that is much of so short a life.
        recording.stacks = [
            s for s in recording.stacks if (s.state, s.frames) != ("runnable", ["[no stack]"])
        ]
    check_runtime(recording, {frame: own_ms[key] for key, frame in FRAMES[name].items()})
    return recording


def labels_at(recording: Recording, site: str) -> set[str | None]:
    waits = recording.report["waits"]
    return {wait.get("label") for wait in waits if re.fullmatch(site, wait["site"])}


@pytest.mark.parametrize("name", ["go", "go-stripped"])
def test_go(tmp_path: Path, build: Build, name: str, back_end: str) -> None:
    recording = record_and_check(tmp_path, build, name, "--sched", back_end)
    leaves = recording.through(r"main\.mix")
    assert leaves
    for stack in leaves:
        assert stack.passes_through("runtime.goexit", GO_FRAMES["hot"]), describe([stack])
    assert "runtime.futex" in recording.frames
    assert "Go scheduler" in labels_at(recording, "runtime.sysmon")
    assert "sleep" in labels_at(recording, GO_FRAMES["wait"])


@pytest.mark.root
@pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only there do frames go without a record"
)
def test_go_keeps_the_caller_of_its_write_barrier(tmp_path: Path, build: Build) -> None:
    recording = record(tmp_path, "--sched", "bpf", "--", build("go-barriers"))
    # The walker that finds it is set up within a second of the program's start.
    flushes = recording.select("--from", "1s").through(r"runtime\.wbBufFlush1", state="running")
    barriers = [s for s in flushes if s.passes_through(r"runtime\.gcWriteBarrier.*")]
    assert barriers, describe(flushes)
    check_named(barriers)
    assert any(s.passes_through("runtime.goexit", "main.main", "main.link") for s in barriers)


def test_go_calling_c(tmp_path: Path, build: Build) -> None:
    recording = record_and_check(tmp_path, build, "cgo")
    assert recording.ms(r"runtime\.asmcgocall", ".*nanosleep") >= 15, describe(recording.stacks)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="/proc hides the link register")
def test_go_threads_that_were_asleep(tmp_path: Path, build: Build) -> None:
    with started([build("go-stripped"), "block"], stdin=subprocess.PIPE) as process:
        assert process.stdout and "ready" in process.stdout.readline()
        recording = record(tmp_path, "-d", "300ms", "-p", str(process.pid))
    check_named(recording.stacks)
    blocked = recording.ms("runtime.goexit", "main.main", r"os\.\(\*File\)\.Read", "syscall.read")
    assert blocked >= 0.9 * recording.window_ms, describe(recording.stacks)


@pytest.mark.parametrize(("name", "sched"), [("rust", "bpf"), ("rust-v0", "tracepoints")])
def test_rust(tmp_path: Path, build: Build, name: str, sched: str) -> None:
    recording = record_and_check(tmp_path, build, name, "--sched", sched)
    assert not [frame for frame in recording.frames if frame.startswith(("_ZN", "_RN", "_RI"))]
    assert "channel" in labels_at(recording, FRAMES[name]["wait"])


def test_cpp(tmp_path: Path, build: Build, back_end: str) -> None:
    recording = record_and_check(tmp_path, build, "c++", "--sched", back_end)
    assert recording.ms(r".*main::\{lambda.*", "shop::retry", "shop::refuse", "__cxa_throw") > 0
    assert "condition variable" in labels_at(recording, "shop::wait")
