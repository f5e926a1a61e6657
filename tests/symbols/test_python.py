"""CPython by its own names, with no flags. The machine's own is Debian's, which is stripped."""

import shutil
from itertools import groupby
from pathlib import Path

import pytest

from harness.processes import finish, latmap, recorder, started
from harness.recording import Recording, describe, total_ms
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

TILL = SOURCES / "till.py"
# Before 3.11 a code object does not know its class.
DESCEND = r"(Till\.)?descend"
OTHERS = ("3.9", "3.10", "3.11", "3.12", "3.14")


@pytest.fixture(params=[*versions("python", *OTHERS), "python=3.13"])
def python(request: pytest.FixtureRequest) -> Path:
    return installed(request.param, "python3") if request.param else Path("/usr/bin/python3")


def test_functions_stand_among_native_frames(tmp_path: Path, python: Path) -> None:
    recording, own = play(tmp_path, python, "-SI", TILL, "basics")
    check_runtime(recording, own)
    callers = ("_start", "<module>", "basics", "timed", DESCEND, DESCEND, DESCEND)
    assert recording.ms(*callers, "größe", "spin") >= 0.95 * recording.ms("größe")
    assert recording.ms(*callers, "squeeze", "deflate") >= 0.8 * own["squeeze"]
    assert recording.ms(*callers, "nap", ".*nanosleep|.*select", "do_syscall_64|el0_svc") >= 299
    folded = [s for s in recording.through("basics") if s.passes_through("_?Py(Eval|Object)_.*")]
    assert not folded, describe(folded)
    assert lines_of(recording, "nap") == {line_with("till.py", "# napping")}


def test_a_stack_of_1000_frames_is_whole(tmp_path: Path, python: Path) -> None:
    recording, own = play(tmp_path, python, "-SI", TILL, "deep")
    for function, ms in own.items():
        stacks = recording.through("_start", "<module>", "deep", function)
        assert total_ms(stacks) == pytest.approx(ms, rel=0.15), describe(recording.stacks)
        for stack in stacks:
            runs = [len(list(run)) for name, run in groupby(stack.frames) if "descend" in name]
            assert runs == [1001, 3]


def test_the_gil_is_a_lock_with_its_holder_as_the_waker(tmp_path: Path, python: Path) -> None:
    recording, own = play(tmp_path, python, "-SI", TILL, "contend")
    names = {f"a-thread-with-a-long-name-{n}" for n in (1, 2)}
    assert names < {thread.comm for thread in recording.threads.values()}
    waits = recording.through("hog", r"\[GIL\]", state="sleeping")
    assert total_ms(waits) >= 0.7 * own["held"] - recording.ms("hog", state="runnable")
    by_holder = [
        s for s in waits if s.waker and s.waker.comm in names - {s.comm} and "hog" in s.waker.frames
    ]
    assert total_ms(by_holder) >= 0.8 * total_ms(waits), describe(waits)
    report = recording.report
    sites = [site for site in report["waits"] if site["label"] == "GIL"]
    assert {(site["cause"], site["site"]) for site in sites} >= {("lock", "spin")}
    # Neither sleeping nor compressing holds it, but starting does.
    (gil,) = report["runtime"]["gil"]
    most = recording.window_ms - own["nap"] - 0.8 * recording.ms("deflate")
    assert 0.9 * recording.ms("hog", state="running") <= gil["held_ms"] <= 1.1 * most
    assert any("GIL was held" in finding for finding in report["findings"])
    assert "GIL" in [limit["name"] for limit in report["capacity"]["limits"]]


def test_freed_code_keeps_its_own_name(tmp_path: Path, python: Path) -> None:
    recording, _ = play(tmp_path, python, "-SI", TILL, "churn")
    check_pairs(recording)
    check_named(recording.through("churn"), 0.99)


def test_sleepers_and_forks_in_a_container(tmp_path: Path, python: Path) -> None:
    container = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    with started([*container, python, "-SI", TILL, "attach"], stdin=-1) as target:
        assert target.stdin and target.stdout and target.stdout.readline() == "ready\n"
        with recorder(tmp_path / "data", "--sched", "bpf", "-p", target.pid) as process:
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "done\n"
            process.terminate()
            finish(process)
    recording = Recording(tmp_path / "data")
    for depth in range(3):
        (stack,) = (s for s in recording.stacks if s.comm == f"sleeper-at-depth-{depth}")
        assert stack.is_whole and stack.passes_through(".*_bootstrap", "wait_for_event")
        assert sum("descend" in frame for frame in stack.frames) == depth + 1
    assert recording.ms("attach", "forked_work", "spin") == pytest.approx(300, rel=0.15)


def test_an_unknown_version_gets_native_frames_and_one_warning(tmp_path: Path) -> None:
    original = installed("python=3.13", "python3")
    altered = Path(shutil.copy(original, tmp_path / "python3"))
    altered.write_bytes(altered.read_bytes().replace(b"xdebugpy", b"xfuture!"))
    command = ["env", f"PYTHONHOME={original.parents[1]}", altered, "-S", TILL, "churn"]
    result = latmap("record", "--sched", "bpf", "--", *command, cwd=tmp_path)
    assert " ".join(result.stderr.split()).count("cannot read this Python 3.13") == 1
    recording = Recording(tmp_path / "latmap.data")
    assert "spin" not in recording.frames and recording.ms("_PyEval_EvalFrameDefault.*") > 300
