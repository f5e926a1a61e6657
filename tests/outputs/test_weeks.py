"""Weeks of a made-up service with known answers: see tests/browser/history_recording.c."""

import json
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pytest

from harness.examples import assert_passed, cases_in, drive, write_example
from harness.paths import ROOT
from harness.processes import latmap, run

SCRIPT = ROOT / "tests/browser/weeks.test.js"
MONDAY = date(2026, 3, 2)
HOUR_MS = 3600e3


def history(folder: Path, days: int, shape: str, name: str = "w") -> Path:
    (folder / name).mkdir()
    stream = write_example(folder, f"history-{days}-{shape}")
    stream.rename(folder / name / "segment-000001.latmap")
    return folder / name


def json_of(*arguments: Any) -> Any:
    return json.loads(latmap(*arguments, "-f", "json").stdout)


def test_a_gap_lowers_no_rate_and_a_restart_adds_no_thread(tmp_path: Path) -> None:
    workdir = history(tmp_path, 7, "flat")
    around_the_gap = json_of("report", workdir, "--from", "49h", "--to", "57h")
    capacity = around_the_gap["capacity"]
    assert around_the_gap["window_ms"] == 2 * HOUR_MS
    assert around_the_gap["requests"]["per_second"] == pytest.approx(200)
    for key in ("cores_mean", "cores_p95", "cores_peak"):
        assert capacity[key] == pytest.approx(0.2)
    assert capacity["cores"] == [0.2] * 6 + [None] * 36 + [0.2] * 6
    seen = [
        point["per_second"] for point in capacity["latency_curve"] if point["kind"] != "predicted"
    ]
    assert seen and seen == pytest.approx([200] * len(seen))

    inside = latmap("report", workdir, "--from", "51h", "--to", "52h", status=22)
    assert "no recorder ran in this range" in inside.stderr

    whole = json_of("report", workdir)
    assert [(each["kind"], each["ms"], each["build_id"]) for each in whole["annotations"]] == [
        ("gap", 6 * HOUR_MS, None),
        ("restart", 0, None),
        ("deploy", 0, "5ca1ab1e"),
    ]
    assert [(pool["threads"], pool["mean_threads"]) for pool in whole["pools"]] == [(1, 1)]
    assert whole["capacity"]["bottleneck"] == "thread shop"
    assert whole["capacity"]["peak_ms"] == 600e3
    assert "0.40 in its busiest 10 minutes" in " ".join(whole["findings"])
    assert "peak second" not in latmap("report", workdir).stdout


def test_a_copy_keeps_the_marks_and_the_resolution(tmp_path: Path) -> None:
    workdir = history(tmp_path, 7, "flat")
    latmap("import", workdir, "-o", tmp_path / "copy")
    original, copy = (json_of("report", path) for path in (workdir, tmp_path / "copy"))
    for key in ("annotations", "window_ms", "capacity"):
        assert copy[key] == original[key]


def test_each_day_has_its_peak_and_its_cost(tmp_path: Path) -> None:
    report = json_of("report", history(tmp_path, 28, "step"))
    days = report["capacity"]["history"]["days"]
    assert len(days) == 28
    for number, day in enumerate(days):
        cost = 2 if number >= 17 else 1
        assert day["date"] == str(MONDAY + timedelta(number))
        assert day["peak_utc"] == f"{day['date']}T14:00:00Z"
        assert day["cores_peak"] == pytest.approx(0.4 * cost)
        assert day["cpu_ms"] == pytest.approx(cost, rel=1e-3)
        assert (day["whole"], day["recorded_ms"] / HOUR_MS) == (
            (False, 18) if number == 2 else (True, 24)
        )
    assert "cost 1.00 ms of CPU time on 2026-03-02, and 2.00 ms on" in " ".join(report["findings"])


@pytest.mark.parametrize(
    ("days", "shape", "trend", "reason"),
    [
        (28, "flat", "none", "no growth beyond"),
        (28, "noisy", "none", "no growth beyond"),
        (7, "weekly", "too short", "it takes 14 whole days"),
        (21, "weekly", "none", "no growth beyond"),
        (28, "step", "step", "rose at once, around 2026-03-19"),
    ],
)
def test_no_date_without_growth(
    tmp_path: Path, days: int, shape: str, trend: str, reason: str
) -> None:
    found = json_of("report", history(tmp_path, days, shape))["capacity"]["history"]
    assert (found["trend"], found["runs_out"]) == (trend, None)
    assert reason in found["why_no_date"]


def test_growth_gives_the_date_in_every_format(tmp_path: Path) -> None:
    workdir = history(tmp_path, 28, "growing")
    found = json_of("report", workdir)["capacity"]["history"]
    truth = MONDAY + timedelta(70)
    earliest, latest = map(date.fromisoformat, found["runs_out_range"])
    assert found["cores_per_day"] == pytest.approx(0.01, rel=0.02)
    assert found["cores_limit"] == pytest.approx(1, rel=0.01)
    assert abs(date.fromisoformat(found["runs_out"]) - truth) <= timedelta(1)
    assert earliest < truth < latest
    latmap("report", workdir, "-o", tmp_path / "report.pdf")
    texts = [latmap("report", workdir, "-f", kind).stdout for kind in ("text", "html")]
    for text in (*texts, run(["pdftotext", tmp_path / "report.pdf", "-"]).stdout):
        for words in (found["runs_out"], "Day by day", "Cost of a request, over time"):
            assert words in text


def own_on_cpu(diff: Any, name: str) -> tuple[bool, bool]:
    (times,) = (each["own"]["on_cpu"] for each in diff["functions"] if each["name"] == name)
    return times["before"] > 0, times["after"] > 0


def test_diff_cuts_one_workdir_at_its_deploy_or_restart_or_any_time(tmp_path: Path) -> None:
    workdir = history(tmp_path, 7, "flat")
    diff = json_of("diff", workdir)
    assert diff["after"]["input"].endswith("after the deploy at 2026-03-08T12:05:00Z")
    assert own_on_cpu(diff, "parse") == (True, False)
    assert own_on_cpu(diff, "parse_v2") == (False, True)
    # The slice in which it happened belongs to neither side.
    assert diff["before"]["window_ms"] == (7 * 24 - 12 - 6) * HOUR_MS
    assert diff["after"]["window_ms"] == 12 * HOUR_MS - 600e3
    assert "the selection left out" not in " ".join(diff["warnings"])

    earlier = json_of("diff", workdir, "--to", "2026-03-07T00:00Z")
    assert "the restart at 2026-03-06T03:00:00Z" in earlier["before"]["input"]
    for moment in ("2026-03-08T00:00Z", "-24h", "144h"):
        assert json_of("diff", workdir, "--at", moment)["after"]["window_ms"] == 24 * HOUR_MS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["w", "--to", "24h"], "has no deploy or restart in this range; say where"),
        (["w", "--at", "900h"], "give a time between 2026-03-02T00:00:00Z and"),
        (["w", "w", "--at", "1h"], "give only one"),
        (["w/segment-000001.latmap"], "or one with --at TIME"),
    ],
)
def test_diff_says_why_it_cannot_cut(tmp_path: Path, arguments: list[str], message: str) -> None:
    history(tmp_path, 7, "flat")
    assert message in latmap("diff", *arguments, status=2, cwd=tmp_path).stderr


@pytest.fixture(scope="module")
def page_results(tmp_path_factory: pytest.TempPathFactory) -> str:
    folder = tmp_path_factory.mktemp("weeks")
    history(folder, 7, "flat", "it's <b>")
    latmap("render", "it's <b>", "-o", "week.html", cwd=folder)
    return drive(SCRIPT, PAGES=str(folder))


@pytest.mark.parametrize("case", cases_in(SCRIPT))
def test_the_page(page_results: str, case: str) -> None:
    assert_passed(case, page_results)
