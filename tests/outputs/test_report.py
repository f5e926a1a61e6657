"""What `latmap report` says, as text, JSON and CSV."""

import csv
import io
import re
from pathlib import Path

import pytest

from harness.messages import check_one_message
from harness.processes import latmap
from harness.recording import Recording
from harness.scenario import WORK_NAP, Host, Scenario

CAUSES = {"lock", "network", "disk", "timer", "pipe", "poll", "child", "page fault", "run queue"}
CAUSES |= {"safepoint", "garbage collection"}
MUTEX = Scenario("mutex", record_options="--sched bpf")
SCHED_OFF = Scenario("work_nap", record_options="--sched off", arguments="300")
FORMULAS = ["=SUM(A1:A9)", "+1", "-[View draw]", "@cmd", '="a,b"']

Table = list[dict[str, str | float]]


def tables(recording: Recording, *options: str | Path) -> dict[str, Table]:
    """The CSV report, with each section's rows put together again."""
    found: dict[str, dict[str, dict[str, str | float]]] = {}
    text = recording.output("report", "-f", "csv", *options)
    for line in csv.DictReader(io.StringIO(text), strict=True):
        rows = found.setdefault(line["section"], {})
        if line["row"] != "0":
            value = float(line["number"]) if line["number"] else line["text"]
            rows.setdefault(line["row"], {"": line["name"]})[line["field"]] = value
    return {section: list(rows.values()) for section, rows in found.items()}


def folded(folder: Path, text: str, *selection: str) -> Recording:
    (folder / "stacks.folded").write_text(text)
    return Recording(folder / "stacks.folded", *selection)


def check_reads_well(recording: Recording) -> None:
    text = recording.output("report")
    assert not re.search(r"\b(nan|inf|null)\b", text, re.IGNORECASE), text
    assert all(len(line) <= 100 or line.startswith("Warning") for line in text.splitlines()), text
    sections = tables(recording)
    assert [row["finding"] for row in sections["findings"]] == recording.report["findings"]
    assert all(sections[str(row[""])] for row in sections["findings"])
    assert all(rows for key, rows in sections.items() if key != "document")


@pytest.mark.root
@pytest.mark.parametrize("scenario", [WORK_NAP, MUTEX, SCHED_OFF], ids=["nap", "mutex", "off"])
@pytest.mark.parametrize("selection", [[], ["--state", "running"], ["--to", "250ms"]], ids=str)
def test_findings_are_backed_and_causes_add_up(
    host: Host, scenario: Scenario, selection: list[str]
) -> None:
    recording = host.outcome(scenario).recording.select(*selection)
    check_reads_well(recording)
    report = recording.report
    off_cpu = sum(report["ms"].values()) - report["ms"]["running"]
    assert set(report["causes"]) == CAUSES | {"other"}
    assert sum(report["causes"].values()) == pytest.approx(off_cpu, abs=1e-4)
    assert sum(wait["ms"] for wait in report["waits"]) == pytest.approx(off_cpu, abs=1e-4)


@pytest.mark.root
def test_a_contended_lock_is_the_first_finding(host: Host) -> None:
    outcome = host.outcome(MUTEX)
    recording, report = outcome.recording, outcome.recording.report
    (wait,) = (row for row in tables(recording)["waits"] if row.get("function") == "take_lock")
    waited = recording.ms("take_lock", state="sleeping")
    assert wait["ms"] == pytest.approx(waited, rel=0.01)
    in_take_lock = waited + recording.ms("take_lock", state="runnable")
    assert in_take_lock == pytest.approx(outcome.truth.wall_ms("take_lock"), rel=0.05)
    assert wait["waiters"] == pytest.approx(waited / recording.window_ms, rel=0.01)
    # Without --ops, a command that ran to its end is reported as a job.
    as_service = recording.select("--ops", "1000")
    capacity, first = report["capacity"], as_service.report["findings"][1]
    if capacity["headroom"] is None:
        # The threads stood in the run queue instead, wherever they were. Of two waiters at most,
        # a mean of 1.25 asleep would be a queue at the lock for half of the time.
        assert wait["waiters"] < 1.25
        cpu_ms = sum(thread.cpu_ms for thread in outcome.truth.threads.values())
        assert recording.ms("contend", state="runnable") > cpu_ms
        assert capacity["cores_others"] > 0.1 * capacity["cpus"] >= capacity["cores_idle"]
        assert "Other processes fill the CPUs" in first
    else:
        assert re.search("no room.*lock", first)
        assert (capacity["headroom"], capacity["bottleneck_kind"]) == (1, "lock")
    assert "per wait, not per request" in as_service.output("report")
    assert [pool["threads"] for pool in report["pools"] if pool["name"] == "contender"] == [3]


@pytest.mark.root
def test_a_sleep_that_no_rule_settles_gives_only_a_ceiling(host: Host) -> None:
    recording = host.outcome(WORK_NAP).recording.select("--ops", "15")
    check_reads_well(recording)
    capacity, costs = recording.report["capacity"], recording.report["operations"]
    low, high = capacity["headroom_range"]
    assert capacity["headroom"] is low is costs["highest_rate"] is None
    assert "--rules" in capacity["why_unknown"]
    assert high == pytest.approx(1.1 / capacity["cores_mean"], rel=0.1)
    assert costs["highest_rate_range"] == [None, pytest.approx(high * costs["rate"])]
    assert "at most" in recording.report["findings"][2]
    assert tables(recording)["headroom"][0]["times the load"] == pytest.approx(high)


@pytest.mark.root
def test_operations_divide_the_recording(host: Host) -> None:
    recording = host.outcome(WORK_NAP).recording
    assert recording.report["operations"] is None
    report = recording.select("--ops", "15").report
    costs, running = report["operations"], report["ms"]["running"]
    assert report["capacity"]["cores_mean"] == pytest.approx(running / report["window_ms"])
    assert costs["rate"] == pytest.approx(15_000 / report["window_ms"])
    assert costs["cpu_ms"] == costs["cores_per_1000"] == pytest.approx(running / 15)
    rows = {row["figure"]: row["value"] for row in tables(recording, "--ops", "15")["operations"]}
    assert rows["CPU time"] == pytest.approx(costs["cpu_ms"])


@pytest.mark.root
def test_the_longest_stretch_has_its_stack(host: Host) -> None:
    recording = host.outcome(WORK_NAP).recording.select("--filter", "^work$")
    stretch = recording.report["stretches"][0]
    assert stretch["ms"] >= 29 and "work" in stretch["stacks"][0]["frames"]
    row = tables(recording)["stretches"][0]
    assert row["at second"] == pytest.approx(stretch["start_ms"] / 1000)


@pytest.mark.root
def test_each_input_has_a_row(host: Host) -> None:
    inputs = [host.outcome(scenario).recording for scenario in (WORK_NAP, MUTEX, SCHED_OFF)]
    merged = Recording(*(recording.path for recording in inputs))
    check_reads_well(merged)
    for row, alone in zip(tables(merged)["inputs"], inputs, strict=True):
        assert row["mean cores"] == pytest.approx(alone.report["capacity"]["cores_mean"])
        assert row.get("limit") == alone.report["capacity"]["bottleneck"]


@pytest.mark.root
def test_the_length_of_merged_inputs_is_that_of_the_chart(host: Host) -> None:
    inputs = [host.outcome(scenario).recording for scenario in (WORK_NAP, MUTEX)]
    text = Recording(*(recording.path for recording in inputs)).output("report")
    assert f"2 inputs over {sum(each.window_ms for each in inputs) / 1000:.2f} s" in text


@pytest.mark.root
def test_without_waits_no_headroom_is_promised(host: Host) -> None:
    capacity = host.outcome(SCHED_OFF).recording.report["capacity"]
    assert capacity["headroom"] == 1 or "--sched auto" in capacity["why_unknown"]


@pytest.mark.root
def test_capacity_survives_summaries_and_import(host: Host, tmp_path: Path) -> None:
    """A whole recording is read from its summaries, and a range from its rows."""
    recording = host.outcome(WORK_NAP).recording
    latmap("import", recording.path, "-o", tmp_path / "copy")
    keys = ("cpus", "quota", "cores_mean", "cores_idle", "cores_others", "steal_ms", "periods")
    expected = {key: recording.report["capacity"][key] for key in keys}
    assert expected["cpus"] >= 1
    for same in (recording.select("--from", "1ns"), Recording(tmp_path / "copy")):
        found = {key: same.report["capacity"][key] for key in keys}
        assert found == pytest.approx(expected, abs=1e-3)


def test_samples_promise_nothing_about_time(tmp_path: Path) -> None:
    recording = folded(tmp_path, "main;parse 70\nmain;hash 30\n", "--ops", "5")
    check_reads_well(recording)
    report = recording.report
    assert report["findings"][0] == "The largest share of the samples, 70%, is in parse."
    assert "not known" in report["findings"][1]
    assert "parse (70%) and hash (30%)" in report["findings"][2]
    assert report["capacity"]["headroom"] is report["capacity"]["cores_mean"] is None
    assert report["operations"]["cpu_ms"] is None
    assert not re.search(r"\b(ms|cores)\b", recording.output("report"))


def test_functions_by_own_and_total_time(tmp_path: Path) -> None:
    stacks = "_start;main;serve;parse;copy 50.5\n_start;main;serve;parse 10\n"
    stacks += "_start;main;serve;log;copy 9.5\n_start;main;serve;walk;walk 30\n"
    sections = tables(folded(tmp_path, stacks, "--input-unit", "ms"))
    own = [(r["function"], r["ms"], r["mostly under"]) for r in sections["own_functions"]]
    assert own == [("copy", 60, "parse"), ("walk", 30, "walk"), ("parse", 10, "serve")]
    total = [(row["function"], row["ms"]) for row in sections["total_functions"]]
    assert total == [("serve", 100), ("parse", 60.5), ("copy", 60), ("walk", 30), ("log", 9.5)]


def test_the_kernels_work_counts_for_its_caller(tmp_path: Path) -> None:
    stacks = "main;reply;write;vfs_write_[k];unlock_[k] 40\nmain;reply;write 5\n"
    stacks += "main;parse 35\nmain;read;copy_[k] 20\n"
    sections = tables(folded(tmp_path, stacks, "--input-unit", "ms"))
    own, kernel = (
        [(r["function"], r["ms"], r["mostly under"]) for r in sections[key]]
        for key in ("own_functions", "kernel_functions")
    )
    assert own == [("write", 45, "reply"), ("parse", 35, "main"), ("read", 20, "main")]
    assert kernel == [("unlock (kernel)", 40, "write"), ("copy (kernel)", 20, "read")]


def test_a_wait_that_no_rule_knows_is_not_called_idle(tmp_path: Path) -> None:
    stacks = "main;work 25\nmain;mystery;[sleeping] 75\n"
    recording = folded(tmp_path, stacks, "--input-unit", "ms")
    check_reads_well(recording)
    assert any("75.0 ms, almost all in mystery" in s for s in recording.report["findings"])
    assert recording.report["idle_ms"] == 0


@pytest.mark.parametrize(
    ("stacks", "said"),
    [
        (
            "[truncated];a 68\nmain;a 32",
            r"68\S* of the threads' time .*\[truncated\].*--call-graph",
        ),
        ("[truncated];a 50\nmain;a 50\nmain;[sleeping] 9000", r"50\S* of the running .*truncated"),
        ("[no stack] 40\nmain;a 60", r"40\S* of the threads' time .*no stack.*latmap record"),
        ("[lost] 40\nmain;a 60", r"40\S* of the threads' time .*no stack.*lower -F"),
        ("[truncated];a 30\n[no stack] 30\nmain;a 940", None),
    ],
)
def test_a_large_share_without_whole_stacks_is_a_finding(
    tmp_path: Path, stacks: str, said: str | None
) -> None:
    findings = folded(tmp_path, stacks + "\n", "--input-unit", "ms").report["findings"]
    about_stacks = [text for text in findings if re.search("truncated|no stack", text)]
    assert len(about_stacks) == bool(said)
    assert not said or re.search(said, about_stacks[0])


def test_csv_cells_never_become_formulas(tmp_path: Path) -> None:
    recording = folded(tmp_path, "".join(f"main;{name} 10\n" for name in FORMULAS))
    recording = recording.select("--full-signatures", "--title", "=1+1")
    text = recording.output("report", "-f", "csv")
    cells = [cell for line in csv.reader(io.StringIO(text)) for cell in line]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert {f"'{name}" for name in [*FORMULAS, "=1+1"]} <= set(cells)


@pytest.mark.parametrize("count", ["0", "-5", "many", "1.5", ""])
def test_ops_takes_a_whole_number(count: str) -> None:
    check_one_message(latmap("report", "--ops", count, status=2), "--ops takes")
