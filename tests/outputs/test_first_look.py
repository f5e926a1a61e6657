"""What a picture shows by default: no idle time, no boilerplate, and its finding."""

import json
import os
from pathlib import Path

import pytest

from harness.examples import write_example
from harness.paths import LATMAP, program
from harness.processes import latmap, run
from harness.recording import Recording, record
from harness.runtimes import SOURCES, line_with
from harness.svg import Graph


@pytest.fixture
def shop(tmp_path: Path) -> Recording:
    return Recording(write_example(tmp_path, "shop"))


def test_idle_time_is_only_in_the_header_until_it_is_asked_for(shop: Recording) -> None:
    graph = Graph(shop)
    assert "idle, waiting for work 1,000,000 ms (98.0%)" in graph.text
    assert "pool" not in graph.names and graph.box("all").tooltip.startswith("all (20,000 ms, 100")
    assert Graph(shop, "--hide-idle").names == graph.names
    assert Graph(shop, "--show-idle").box("accept [network]").fills == ["#cfd3da"]
    assert "pool" in Graph(shop, "--comm", "pool").names
    latmap("render", shop.path, "--show-idle", "--hide-idle", status=2)


def test_exports_keep_idle_time_unless_it_is_hidden(shop: Recording) -> None:
    assert shop.ms("accept") == 1_000_000 and shop.ms("_start", "main") == 10_000
    without = shop.select("--hide-idle")
    assert without.stacks == [stack for stack in shop.stacks if stack.comm != "pool"]
    assert (without.report["left_out_ms"], without.report["idle_ms"]) == (1_000_000, 0)


def test_boilerplate_is_folded(shop: Recording) -> None:
    folded, whole = Graph(shop).names, Graph(shop, "--all-frames").names
    assert {"main", "fsync [disk]", "[kernel]", "[run queue]"} <= folded
    boilerplate = {"_start", "clone3", "start_thread", "entry_SYSCALL_64", "tcp_sendmsg", "[io]"}
    assert boilerplate <= whole - folded
    assert Graph(shop).box("fsync [disk]").tooltip.startswith("fsync [disk] (3,000 ms")
    assert not boilerplate & Graph(shop, "--reverse", "--wakers").names


def test_stacks_that_differ_only_in_their_start_merge(tmp_path: Path) -> None:
    (tmp_path / "stacks").write_text("_start;main;f 1\nmain;f 2\nclone;start_thread;main;f 4\n")
    assert Graph(Recording(tmp_path / "stacks")).box("f").tooltip.startswith("f (7 samples")


@pytest.mark.parametrize("kind", ["shop", "requests", "job", "untimed", "runtimes"])
def test_the_finding_is_the_reports_first(tmp_path: Path, kind: str) -> None:
    recording = Recording(write_example(tmp_path, kind))
    graph = Graph(recording)
    assert graph.finding == recording.report["findings"][0]
    assert bool(graph.marked_frames) == (kind != "runtimes")
    assert kind != "runtimes" or "3.00 goroutines wait for a contended sync.Mutex" in graph.finding
    piped = run(["sh", "-c", 'cat "$1" | "$0" render -', LATMAP, recording.path])
    assert piped.stdout == recording.output("render")


def test_the_lack_of_cpi_is_only_a_note_in_the_legend(shop: Recording) -> None:
    assert "No CPI: this machine has no counters" in Graph(shop).text
    assert shop.report["warnings"] == []
    assert not latmap("export", "-f", "folded", shop.path).stderr


@pytest.mark.root
def test_python_bound_by_the_gil(tmp_path: Path) -> None:
    recording = record(tmp_path, "--", "/usr/bin/python3", "-SI", SOURCES / "till.py", "crowd")
    graph = Graph(recording, "--comm", "a-thread")
    # A whole command would be a job, and this is its threads' time.
    report = recording.select("--comm", "a-thread", "--ops", "1").report
    assert "waiting for a lock (GIL), in spin" in report["findings"][0]
    assert "[GIL]" in graph.names and "Thread._bootstrap" not in graph.names
    _, line = line_with("till.py", "thread.join()")
    assert f" {line} (" in Graph(recording).box("contend").tooltip.partition("hottest lines")[2]


@pytest.mark.root
def test_next_fits_the_recording(tmp_path: Path) -> None:
    said = latmap("record", "-e", "page-faults", "--", program("work_nap"), 50, cwd=tmp_path).stderr
    assert "--critical-path" in said and "--event page-faults" in said
    assert "--slower-than" not in said and "--tasks" not in said and "CPI is" not in said


# The examples begin at 22:13:20 UTC, and last 10 s.
@pytest.mark.parametrize(
    ("zone", "flags", "ms"),
    [
        ("UTC", ["--from", "-3s"], 3000),
        ("UTC", ["--from", "-5m", "--to", "-2s"], 8000),
        ("UTC", ["--from", "22:13:24"], 6000),
        ("UTC", ["--from", "22:00", "--to", "22:13:21.5"], 1500),
        ("CET-1", ["--from", "23:13:24"], 6000),
        ("CET-1", ["--from", "22:13:24 UTC"], 6000),
        ("JST-9", ["--from", "7:13:24", "--to", "17:13:25-05:00"], 1000),
        ("JST-9", ["--from", "2023-11-15 07:13:24"], 6000),
        ("JST-9", ["--from", "2023-11-14 23:13:24 +01:00"], 6000),
    ],
)
def test_times_as_people_type_them(tmp_path: Path, zone: str, flags: list[str], ms: int) -> None:
    job = write_example(tmp_path, "job")
    result = latmap("report", "-f", "json", job, *flags, env=os.environ | {"TZ": zone})
    assert json.loads(result.stdout)["window_ms"] == ms


def test_an_ambiguous_time_is_refused_with_both_readings(shop: Recording) -> None:
    berlin = os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    said = latmap("report", shop.path, "--from", "2026-10-25 02:30", status=2, env=berlin).stderr
    assert "2026-10-25T02:30:00+0200 or 2026-10-25T02:30:00+0100" in said
    assert "earlier" in latmap("report", shop.path, "--from=-1s", "--to=-2s", status=2).stderr
    assert "pipe" in latmap("report", "-", "--from", "-1s", status=2).stderr
