"""Following a cgroup that is removed and made again, and a workdir across a reboot."""

import json
import re
from pathlib import Path

import pytest

from guests import x86
from guests.machine import X86_64, Machine
from guests.x86 import X86Guest
from harness import laws
from harness.messages import lines_about
from harness.recording import Recording
from harness.scenario import BACK_ENDS
from harness.truth import Truth

pytestmark = [pytest.mark.slow, pytest.mark.guest]

DAY_MS = 86_400_000
RECORD = 'latmap record $SAMPLING --program "$PROGRAMS"/work_nap -o latmap.data -d 1s'
RUN_AND_RECORD = f'"$PROGRAMS"/work_nap 60000 >/dev/null & {RECORD}; kill $!'


def remade_job(back_end: str, is_there_at_first: bool) -> str:
    """As systemd does, it leaves a moment between making the cgroup and running the program."""
    return f"""
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        unit=/sys/fs/cgroup/system.slice/app.service
        mkdir -p {"$unit" if is_there_at_first else "${unit%/*}"}
        latmap record --sched {back_end} $SAMPLING --service app -o latmap.data 2>messages.txt &
        until [ -e latmap.data/segment-* ]; do sleep 1; done
        for generation in 1 2 3 4; do
            mkdir -p $unit
            sleep 0.2
            sh -c "echo 0 >$unit/cgroup.procs; exec $PROGRAMS/work_nap 1500" >>truth.jsonl
            rmdir $unit
            "$PROGRAMS"/work_nap 100 >/dev/null
        done
        kill $!
        wait $!
    """


REMADE = {
    f"{back_end}-{name}": remade_job(back_end, name == "empty")
    for back_end in BACK_ENDS
    for name in ("absent", "empty")
}
JOBS = {
    **REMADE,
    "clock": f"""
        "$PROGRAMS"/work_nap 60000 >/dev/null &
        for day in 2030-01-10 2030-01-12 2030-01-11; do
            date -s $day
            {RECORD}
        done
        kill $!
    """,
    # As on a machine that has no clock of its own until the network is up.
    "epoch": f"for year in 1970 2020 2030; do date -s $year-01-02; {RUN_AND_RECORD}; done",
    "first-boot": f"date -s 2030-02-01; {RUN_AND_RECORD}",
}


def recorded_ms(folder: Path, recorders: int) -> float:
    """By their closing summaries. An emulated recorder is often late to end."""
    lengths = re.findall(r"work_nap: ([\d.]+) s", (folder / "job.log").read_text())
    assert len(lengths) == recorders
    return 1000 * sum(map(float, lengths))


@pytest.mark.parametrize("job", REMADE)
def test_a_cgroup_that_is_made_again_is_followed(x86_guest: X86Guest, job: str) -> None:
    folder = x86_guest.folder_of(JOBS, job)
    recording = Recording(folder / "latmap.data")
    truth = Truth((folder / "truth.jsonl").read_text())
    assert lines_about("waiting for service app", (folder / "messages.txt").read_text())
    assert recording.pids == truth.threads.keys()
    assert [row["kind"] for row in recording.report["annotations"]] == ["restart"] * 3
    laws.check_times_add_up(recording)
    laws.check_agreement(recording, truth)
    laws.check_function_times(recording, truth)


def test_steps_of_the_clock_between_recorders_change_no_total(x86_guest: X86Guest) -> None:
    recording = Recording(x86_guest.folder_of(JOBS, "clock") / "latmap.data")
    forward, back = recording.report["annotations"]
    assert forward["ms"] == pytest.approx(2 * DAY_MS, abs=30_000)
    assert (back["kind"], back["ms"]) == ("gap", 1)
    assert lines_about("clock was set back", "\n".join(recording.report["warnings"]))
    (thread,) = recording.report["threads"]
    assert thread["observed_ms"] == pytest.approx(recorded_ms(recording.path.parent, 3), rel=0.01)
    laws.check_times_add_up(recording)


def test_a_gap_of_years_can_be_read_and_1970_is_set_aside(x86_guest: X86Guest) -> None:
    folder = x86_guest.folder_of(JOBS, "epoch")
    recording, first = Recording(folder / "latmap.data"), Recording(folder / "latmap.data.1")
    assert [row["kind"] for row in recording.report["annotations"]] == ["gap", "restart"]
    observed = sum(sum(part.report["ms"].values()) for part in (first, recording))
    assert observed == pytest.approx(recorded_ms(folder, 3), rel=0.01)
    assert "sleep_for" in recording.output("render", "-f", "svg")
    assert len(recording.output("render", "-f", "html")) < 1 << 20
    assert json.loads(recording.output("export", "-f", "trace"))


def test_a_workdir_is_continued_after_a_reboot(x86_guest: X86Guest, tmp_path: Path) -> None:
    earlier = x86_guest.folder_of(JOBS, "first-boot") / "latmap.data"
    jobs = {"second-boot": f"cp -r /latmap.data .; date -s 2030-02-02; {RUN_AND_RECORD}"}
    machine = Machine(
        X86_64,
        x86.files_for(jobs) | {f"/latmap.data/{path.name}": path for path in earlier.iterdir()},
        environment={"PROGRAMS": "/programs", "SAMPLING": x86.LIGHT_SAMPLING},
        qemu_options=x86.clock_options(jobs),
        kernel_options=x86.KERNEL_OPTIONS,
    )
    recording = Recording(machine.run(jobs, tmp_path).folder("second-boot") / "latmap.data")
    gap, restart = recording.report["annotations"]
    assert (gap["kind"], restart["kind"]) == ("gap", "restart")
    assert gap["ms"] == pytest.approx(DAY_MS, abs=30_000)
    observed = [thread["observed_ms"] for thread in recording.report["threads"]]
    expected = [recorded_ms(workdir.parent, 1) for workdir in (earlier, recording.path)]
    assert sorted(observed) == pytest.approx(sorted(expected), rel=0.01)
