"""What counts as time when perf recorded it twice, in part, or as sums."""

import struct
from pathlib import Path

import pytest

from harness.paths import program
from harness.perf_file import (
    BLOCKED,
    EXCLUDE_KERNEL,
    EXCLUDE_USER,
    IN_USER,
    PID,
    SLEEP,
    SOFTWARE,
    SWITCH,
    Event,
    PerfFile,
    in_app,
    words,
)
from harness.processes import latmap, run
from harness.recording import Recording

MS = 1_000_000
START = 5000 * MS
CLOCK = Event(SOFTWARE, 0)
USER_CLOCK = Event(SOFTWARE, 0, EXCLUDE_KERNEL, "cpu-clock:u")
KERNEL_CLOCK = Event(SOFTWARE, 0, EXCLUDE_USER, "cpu-clock:k")
AT_THE_END = 2**64 - 2**32
WORK, NAP, READ = "[app+0x10]", "[app+0x20]", "[app+0x30]"


def times(recording: Recording) -> dict[tuple[str, str], float]:
    return {(s.state, ";".join(s.frames)): round(s.ms, 3) for s in recording.stacks if s.ms}


def direct_and_imported(path: Path) -> list[Recording]:
    latmap("import", path, "-o", path.with_name("workdir"))
    return [Recording(path), Recording(path.with_name("workdir"))]


@pytest.mark.parametrize(
    ("delay", "bits", "state"), [(SLEEP, 1, "sleeping"), (BLOCKED, 2, "blocked")]
)
def test_delays_beside_switches_lose_no_time(
    tmp_path: Path, delay: Event, bits: int, state: str
) -> None:
    """As `perf sched record` writes them when schedstats are on."""
    file = PerfFile([SWITCH, SLEEP, BLOCKED])
    for at in range(START, START + 1000 * MS, 100 * MS):
        file.switch(at, in_app(0x20), bits)
        file.delay(delay, at + 10 * MS, 10 * MS)
        file.switch(at + 15 * MS, in_app(0x30), 0, tid=0, to=PID)
    file.switch(START + 1000 * MS, in_app(0x20), bits)
    for recording in direct_and_imported(file.write(tmp_path / "perf.data")):
        assert times(recording.select("--tid", PID)) == {
            (state, NAP): 100,
            ("runnable", NAP): 50,
            ("running", "[no stack]"): 850,
        }


def test_delays_beside_switches_in_text(tmp_path: Path) -> None:
    switch = "sched:sched_switch: prev_comm=a prev_pid={} prev_prio=120 prev_state={} ==> "
    switch += "next_comm=a next_pid={} next_prio=120"
    lines = [
        f"a 7 [000] 1.000000: {switch.format(7, 'S', 0)}",
        "swapper 0 [000] 1.100000: sched:sched_stat_sleep: comm=a pid=7 delay=99990000 [ns]",
        f"swapper 0 [000] 1.150000: {switch.format(0, 'R', 7)}",
        f"a 7 [000] 2.000000: {switch.format(7, 'S', 0)}\n",
    ]
    (tmp_path / "text").write_text("\n".join(lines))
    ms = Recording(tmp_path / "text").threads[7].ms
    assert (ms["sleeping"], ms["runnable"], ms["running"]) == (100, 50, 850)


@pytest.mark.parametrize("has_charges", [True, False])
def test_a_preemption_without_its_switch_in_is_no_wait(tmp_path: Path, has_charges: bool) -> None:
    switch = "sched:sched_switch: prev_comm=a prev_pid=7 prev_prio=120 prev_state=R+ ==> "
    switch += "next_comm=b next_pid=8 next_prio=120\n\t401100 spin (/a)\n"
    charge = "a 7 [000] 1.100000: sched:sched_stat_runtime: comm=a pid=7 runtime=30000000 [ns]\n"
    lines = [f"a 7 [000] 1.000000: {switch}", charge * has_charges, f"a 7 [000] 1.100000: {switch}"]
    start = "b 0 [000] 0.990000: sched:sched_switch: b:0 [120] R ==> a:7 [120]\n"
    (tmp_path / "text").write_text("\n".join([f"a 7 [000] 0.980000: {switch}", start, *lines, ""]))
    assert times(Recording(tmp_path / "text")) == (
        {("runnable", "spin"): 80, ("running", "[no stack]"): 40}
        if has_charges
        else {
            ("runnable", "spin"): 10,
            ("unknown", "[no stack]"): 100,
            ("running", "[no stack]"): 10,
        }
    )


@pytest.mark.root
def test_charges_tell_run_queue_time_from_running_in_a_perf_data(tmp_path: Path) -> None:
    events = "sched:sched_switch,sched:sched_stat_runtime"
    rivals = ["taskset", "-c", "0", "sh", "-c", '"$0" 100 & "$0" 100; wait', program("fixed_work")]
    run(
        ["perf", "record", "-N", "-R", "-c1", "-o", "perf.data", "-e", events, "--", *rivals],
        cwd=tmp_path,
    )
    # Not by tid, under which a worker's time before its exec can stand too.
    threads = Recording(tmp_path / "perf.data").report["threads"]
    workers = [thread["ms"] for thread in threads if thread["comm"] == "fixed_work"]
    assert len(workers) == 2
    for ms in workers:
        assert ms["running"] > 90
        assert ms["runnable"] > 20
        assert ms["unknown"] < 5


def work(file: PerfFile, clock: Event, from_ms: int, to_ms: int) -> None:
    for ms in range(from_ms, to_ms, 10):
        file.sample(clock, START + ms * MS, in_app(0x10), 10 * MS)


def test_off_cpu_sums_are_waits(tmp_path: Path) -> None:
    off_cpu = Event(SOFTWARE, 10, name="offcpu-time", has_payload=False)
    file = PerfFile([CLOCK, off_cpu])
    work(file, CLOCK, 0, 150)
    work(file, CLOCK, 850, 1000)
    file.sample(off_cpu, AT_THE_END, in_app(0x20), 500 * MS)
    file.sample(off_cpu, AT_THE_END + 1, in_app(0x30), 200 * MS)
    for recording in direct_and_imported(file.write(tmp_path / "perf.data")):
        expected = {("running", WORK): 300, ("unknown", NAP): 500, ("unknown", READ): 200}
        assert times(recording) == expected
        assert recording.window_ms == 1000
        latmap("report", recording.path, "--from", "0.5s", status=2)


@pytest.mark.parametrize("ids", [(PID, PID + 1), (PID + 1, PID)], ids=["in order", "swapped"])
def test_raw_off_cpu_samples_are_read_from_their_payload(
    tmp_path: Path, ids: tuple[int, int]
) -> None:
    off_cpu = Event(SOFTWARE, 10, name="offcpu-time")
    file = PerfFile([CLOCK, off_cpu])
    file.sideband(7, struct.pack("<IIIIQ", PID, PID, PID + 1, PID, 1), time=1)

    def wait(time: int, pair: tuple[int, int], ms: int, chain: list[int]) -> None:
        payload = struct.pack("<II", *pair) + words(ms * MS, len(chain), *chain, 1)
        file.sample(off_cpu, time, [IN_USER, 0], payload=payload, tid=0)

    work(file, CLOCK, 0, 700)
    wait(START + 700 * MS, ids, 600, in_app(0x10, 0x20))
    work(file, CLOCK, 700, 1000)
    wait(AT_THE_END, (PID, PID + 1), 250, in_app(0x30))
    recording = Recording(file.write(tmp_path / "perf.data"))
    assert {(s.pid, s.tid, s.state, *s.frames): s.ms for s in recording.stacks} == {
        (PID, PID, "running", WORK): 1000,
        (PID, PID + 1, "unknown", WORK, NAP): 600,
        (PID, PID + 1, "unknown", READ): 250,
    }


def test_off_cpu_sums_in_text(tmp_path: Path) -> None:
    (tmp_path / "text").write_text(
        "app 7 1.000000: 10000000 cpu-clock:\n\t 401 work (/app)\n\n"
        "app 7 1.990000: 10000000 cpu-clock:\n\t 401 work (/app)\n\n"
        "app 7 18446744069.414584: 980000000 offcpu-time:\n\t 402 nap (/app)\n\n"
    )
    assert times(Recording(tmp_path / "text")) == {("running", "work"): 20, ("unknown", "nap"): 980}


@pytest.mark.parametrize("clock", [USER_CLOCK, KERNEL_CLOCK], ids=["user", "kernel"])
def test_a_clock_of_one_mode_gives_no_capacity(tmp_path: Path, clock: Event) -> None:
    file = PerfFile([clock])
    work(file, clock, 0, 1000)
    for recording in direct_and_imported(file.write(tmp_path / "perf.data")):
        capacity = recording.report["capacity"]
        assert (capacity["cores_mean"], capacity["headroom"]) == (None, None)
        assert any("running time is too low" in text for text in recording.report["warnings"])


@pytest.mark.parametrize(("event", "is_whole"), [("cpu-clock:uH", False), ("task-clock:ku", True)])
def test_modes_of_a_clock_in_text(tmp_path: Path, event: str, is_whole: bool) -> None:
    text = "".join(f"app 7 1.{n:02}: 10000000 {event}:\n\t 401 f (/app)\n\n" for n in range(100))
    (tmp_path / "text").write_text(text)
    cores = Recording(tmp_path / "text").report["capacity"]["cores_mean"]
    assert cores == (pytest.approx(1) if is_whole else None)


@pytest.mark.parametrize("clocks", [[USER_CLOCK, KERNEL_CLOCK], [USER_CLOCK, CLOCK]])
def test_two_clocks_count_each_mode_once(tmp_path: Path, clocks: list[Event]) -> None:
    file = PerfFile(clocks)
    for clock in clocks:
        work(file, clock, 300 * (clock == KERNEL_CLOCK), 300 if clock == USER_CLOCK else 1000)
    report = Recording(file.write(tmp_path / "perf.data")).report
    assert report["ms"]["running"] == 1000
    assert report["capacity"]["cores_mean"] == pytest.approx(1)


def test_switches_supply_the_time_that_a_user_clock_misses(tmp_path: Path) -> None:
    file = PerfFile([USER_CLOCK, SWITCH])
    file.switch(START, in_app(0x20), 1)
    file.switch(START + 100 * MS, in_app(0x30), 0, tid=0, to=PID)
    work(file, USER_CLOCK, 110, 310)
    file.switch(START + 900 * MS, in_app(0x20), 1)
    assert times(Recording(file.write(tmp_path / "perf.data"))) == {
        ("sleeping", NAP): 100,
        ("running", WORK): 200,
        ("running", "[no stack]"): 600,
    }
