"""Python and Go for a guest of either architecture, and what their recordings must show."""

import os
import sys
import sysconfig
from functools import cache
from pathlib import Path

import pytest

from guests import debian
from harness.paths import CACHE, ROOT
from harness.processes import run
from harness.recording import Recording, describe
from harness.runtimes import SOURCES, check_named

PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"

JOBS = {
    "python": "latmap record --sched bpf -F 250 -- /usr/bin/python3 -S /till.py basics",
    "python-sleepers": """
        mkfifo go lines
        /usr/bin/python3 -S /till.py attach 0<>go >lines &
        read -r line <lines
        latmap record --sched bpf -d 500ms -p $!
        kill $!
    """,
    "goroutines": """
        mkfifo lines
        /tasks 3 60000 >lines &
        read -r line <lines
        latmap record --sched bpf -F 250 -d 4s -p $!
        kill -9 $!
    """,
}


def _modules() -> dict[str, Path]:
    """Bytecode is the same on each architecture, and spares the guest from compiling."""
    listing = """import json, threading, sys
print(*(module.__dict__.get("__file__") for module in sys.modules.values()))"""
    sources = [Path(word) for word in run([sys.executable, "-SI", "-c", listing]).stdout.split()]
    library = Path(sysconfig.get_path("stdlib"))
    return {
        str(source.with_suffix(".pyc")): compiled
        for source in [*sources, library / "encodings/ascii.py"]
        for compiled in source.parent.glob(
            f"__pycache__/{source.stem}.{sys.implementation.cache_tag}.pyc"
        )
    }


@cache
def files(architecture: str) -> dict[str, Path]:
    package = [f"{PYTHON}-minimal", "libexpat1"]
    tree = debian.cached(
        architecture, f"{PYTHON}-alone", lambda to: debian.unpack(architecture, package, to)
    )
    tasks = CACHE / "guests" / architecture / "tasks"
    build = [
        "go",
        "build",
        "-ldflags=-s -w",
        "-o",
        tasks,
        ROOT / "tests/programs/compiled/tasks.go",
    ]
    run(build, env=os.environ | {"CGO_ENABLED": "0", "GOARCH": architecture})
    expat = next(tree.glob("**/libexpat.so.1"))
    own = {
        f"/lib/{expat.parent.name}/{expat.name}": expat,
        "/usr/bin/python3": tree / "usr/bin" / PYTHON,
        "/till.py": SOURCES / "till.py",
    }
    return _modules() | own | {"/tasks": tasks}


def check_python(folder: Path) -> None:
    recording = Recording(folder / "latmap.data")
    callers = ("_start", "<module>", "basics", "timed", *3 * ["Till.descend"])
    check_named(recording.through("basics"), 0.97)
    assert recording.ms(*callers, "größe", "spin") > 250, describe(recording.stacks)
    assert recording.ms(*callers, "squeeze", "deflate") > 100
    assert recording.ms(*callers, "nap", state="sleeping") == pytest.approx(300, rel=0.05)


def check_python_sleepers(folder: Path) -> None:
    recording = Recording(folder / "latmap.data")
    for depth in range(3):
        stacks = [s for s in recording.stacks if s.comm == f"sleeper-at-depth-{depth}"]
        assert [s.frames.count("Till.descend") for s in stacks] == [depth + 1], describe(
            recording.stacks
        )


def check_goroutines(folder: Path) -> None:
    view = Recording(folder / "latmap.data", "--tasks")
    for function, count in {"lock": 2, "receive": 3, "choose": 1, "read": 1, "nap": 1}.items():
        waited = view.ms("runtime.goexit.*", f"main.{function}", "runtime.gopark", state="sleeping")
        assert waited == pytest.approx(count * view.window_ms, rel=0.1), describe(view.stacks)


CHECKS = {
    "python": check_python,
    "python-sleepers": check_python_sleepers,
    "goroutines": check_goroutines,
}
