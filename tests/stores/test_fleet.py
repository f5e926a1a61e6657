"""What is read from ClickHouse is what the workdirs say."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.clickhouse import ClickHouse
from harness.examples import write_example
from harness.messages import check_one_message
from harness.paths import ROOT
from harness.processes import latmap, segments
from harness.stores import (
    BEFORE_MIDNIGHT,
    check_totals_are_equal,
    difference,
    folded,
    repeated,
    report,
)

pytestmark = pytest.mark.root

UTC = os.environ | {"TZ": "UTC"}
HOSTILE = "o'\\\"; DROP TABLE minutes; -- <b>&%00 é"


@pytest.fixture(scope="module")
def workdir(redis_seconds: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return repeated(redis_seconds, tmp_path_factory.mktemp("host") / "workdir", 60, gap=20)


@pytest.fixture(scope="module")
def pushed(clickhouse: ClickHouse, workdir: Path) -> str:
    latmap("push", workdir, clickhouse.url("one_host"))
    return clickhouse.url("one_host")


def test_totals_and_rates_are_equal(pushed: str, workdir: Path) -> None:
    stored, own = report(pushed), report(workdir)
    check_totals_are_equal(stored, own)
    assert stored["window_ms"] == pytest.approx(own["window_ms"])
    for key in ("per_second", "p50_ms", "p99_ms", "max_ms"):
        assert stored["requests"][key] == pytest.approx(own["requests"][key]), key
    assert stored["requests"]["listeners"] == own["requests"]["listeners"]
    slowest = [[r["ms"] for r in one["requests"]["slowest"]] for one in (stored, own)]
    assert slowest[0] == slowest[1]


def test_causes_and_the_ratio_survive(pushed: str, workdir: Path) -> None:
    stored, own = report(pushed), report(workdir)
    assert stored["ratio"] == pytest.approx(own["ratio"], rel=1e-4)
    assert stored["events"].keys() == own["events"].keys()
    for name, event in own["events"].items():
        assert stored["events"][name]["count"] == event["count"]
        assert stored["events"][name]["samples"] == pytest.approx(event["samples"], rel=0.02)
    for cause, figures in own["causes"].items():
        assert stored["causes"][cause] == pytest.approx(figures, rel=0.01, abs=0.1), cause


@pytest.mark.parametrize(
    "view", [[], ["--wakers"], ["--hide-idle"], ["--requests"], ["--min-wait", "15ms"]], ids=str
)
def test_stacks_survive(pushed: str, workdir: Path, view: list[str]) -> None:
    stored, own = folded(pushed, *view), folded(workdir, *view)
    assert stored.total() == pytest.approx(own.total(), rel=0.002)
    assert difference(stored, own) < 0.002


def test_the_tail_is_explained(pushed: str, workdir: Path) -> None:
    band_edge = f"{2**24}ns"
    stored, own = (folded(source, "--slower-than", band_edge) for source in (pushed, workdir))
    assert difference(stored, own) < 0.005
    sleeps = [
        sum(ns for stack, ns in one.items() if "debugCommand" in stack) for one in (stored, own)
    ]
    assert sleeps[0] == pytest.approx(sleeps[1], rel=0.05) and sleeps[1] > 1e9


def test_cpi_survives(url: str, tmp_path: Path) -> None:
    latmap("import", write_example(tmp_path, "cpi"), "-o", tmp_path / "example")
    example = repeated(tmp_path / "example", tmp_path / "workdir", 1)
    latmap("push", example, url)
    assert report(url)["cpi"] == pytest.approx(report(example)["cpi"])


def test_a_range_of_whole_minutes_is_that_of_the_workdir(pushed: str, workdir: Path) -> None:
    minute = ["--from", "2026-03-01 23:59", "--to", "2026-03-02 00:00"]
    stored, own = report(pushed, *minute, env=UTC), report(workdir, *minute, env=UTC)
    assert stored["ms"]["running"] == pytest.approx(own["ms"]["running"])
    assert stored["ms"]["sleeping"] == pytest.approx(own["ms"]["sleeping"])
    assert not [warning for warning in stored["warnings"] if "whole minutes" in warning]


def test_another_range_is_widened_and_says_so(pushed: str) -> None:
    stored = report(pushed, "--from", "2026-03-01 23:58:30", "--to", "23:58:40", env=UTC)
    assert stored["window_ms"] == 40_000
    assert any(
        "from 2026-03-01 23:58:20 UTC to 2026-03-01 23:59:00" in w for w in stored["warnings"]
    )


@pytest.mark.parametrize(
    "command",
    [
        "render",
        "render -f html",
        "render -f png",
        "report -f html",
        "report -f csv",
        "export",
        "export -f pprof",
        "export -f speedscope",
    ],
)
def test_every_output_takes_a_url(pushed: str, command: str, tmp_path: Path) -> None:
    latmap(*command.split(), pushed, "--from", "-2m", "-o", tmp_path / "out")
    assert (tmp_path / "out").stat().st_size > 1000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["--label", "host=nowhere"],
            "no recording .* has all of these labels.* service=redis-server",
        ),
        (["--from", "2030-01-01"], "select nothing .* has minutes from 2026-03-0"),
        (["--tid", "1"], "no pids or tids"),
        (["--critical-path"], "read that host's workdir"),
        (["-f", "trace"], "read that host's workdir"),
    ],
)
def test_what_cannot_be_read_is_explained(pushed: str, arguments: list[str], cause: str) -> None:
    result = latmap("export", pushed, *arguments, status=None)
    assert result.returncode != 0
    check_one_message(result, cause)


def test_an_empty_database_is_explained(url: str) -> None:
    check_one_message(latmap("report", url, status=None), "nothing has been pushed")


def test_hosts_add_up_and_the_odd_one_is_named(
    url: str, redis_seconds: Path, tmp_path: Path
) -> None:
    workdirs = [
        repeated(redis_seconds, tmp_path / f"{n}", 20, BEFORE_MIDNIGHT + n) for n in range(4)
    ]
    for number, workdir in enumerate(workdirs):
        latmap(
            "push", workdir, url, "--label", f"host=web-{number}", "--label", f"half={number // 2}"
        )
    alike = report(url)
    check_totals_are_equal(alike, report(*workdirs))
    check_totals_are_equal(report(url, "--label", "half=1"), report(*workdirs[2:]))
    assert [host["host"] for host in alike["hosts"]] == [f"web-{number}" for number in range(4)]
    assert alike["hosts"][0]["running_ms"] == pytest.approx(report(workdirs[0])["ms"]["running"])
    assert alike["hosts"][0]["p99_ms"] == pytest.approx(
        report(workdirs[0])["requests"]["p99_ms"], rel=0.07
    )
    assert not alike["odd_hosts"]

    latmap(
        "record",
        "-o",
        tmp_path / "spin",
        "-d",
        "1s",
        "--",
        "sh",
        "-c",
        "while :; do :; done",
        status=None,
    )
    spinning = repeated(tmp_path / "spin", tmp_path / "spinning", 20)
    latmap("push", spinning, url, "--label", f"host={HOSTILE}", "--label", "service=redis-server")
    assert [host["host"] for host in report(url)["odd_hosts"]] == [HOSTILE]
    assert f"The odd one out is '{HOSTILE}'" in " ".join(latmap("report", url).stdout.split())
    check_totals_are_equal(report(url, "--label", f"host={HOSTILE}"), report(spinning))


def test_diff_finds_no_change_between_equals(pushed: str, workdir: Path) -> None:
    for sides in ([pushed, workdir], [pushed, "--at", "2026-03-01 23:59"]):
        compared = json.loads(latmap("diff", "-f", "json", *sides, env=UTC).stdout)
        assert compared["total"]["on_cpu"]["change"] == pytest.approx(0, abs=0.05)
    both = compared["before"]["requests"] + compared["after"]["requests"]
    assert both == report(workdir)["requests"]["count"]


def test_labels_select_workdirs_too(workdir: Path, tmp_path: Path) -> None:
    latmap("record", "-o", tmp_path / "other", "--label", "zone=b", "--", "sleep", "0.1")
    check_totals_are_equal(
        report(workdir, tmp_path / "other", "--label", "zone=b"), report(tmp_path / "other")
    )
    check_totals_are_equal(
        report(workdir, tmp_path / "other", "--label", "service=redis-server"), report(workdir)
    )
    check_one_message(latmap("report", workdir, "--label", "zone=b", status=None), "no input has")


def test_a_stream_is_pushed_like_its_workdir(url: str, tmp_path: Path) -> None:
    with (tmp_path / "stream").open("w") as stream:
        latmap("record", "-o", "-", "--", "sleep", "0.1", stdout=stream)
    for _ in range(2):
        with (tmp_path / "stream").open() as stream:
            latmap("push", "-", url, stdin=stream, env=os.environ | {"TMPDIR": str(tmp_path)})
    check_totals_are_equal(report(url), report(tmp_path / "stream"))
    assert [path.name for path in tmp_path.iterdir()] == ["stream"]


def test_stacks_without_a_time_are_refused(url: str, tmp_path: Path) -> None:
    (tmp_path / "stacks").write_text("main;work 10\n")
    check_one_message(latmap("push", tmp_path / "stacks", url, status=1), "does not say when")


def rewrite(
    clickhouse: ClickHouse, database: str, copies: int = 1, source: str = "minutes", **changed: str
) -> None:
    """Inserts changed copies of the rows. Thousands of them come without most of their sums."""
    names = [
        line.split()[0] for line in clickhouse.query(f"DESCRIBE {database}.minutes").splitlines()
    ]
    changed["version"] = "version + 1"
    for name in names:
        if source != "minutes" and re.match(r"\w*(stacks|parts|slowest|lengths)\.", name):
            changed[name] = f"arrayResize(`{name}`, 0)"
    rows = ", ".join(changed.get(name, f"`{name}`") for name in names)
    clickhouse.query(
        f"INSERT INTO {database}.minutes SELECT {rows} FROM {database}.{source}"
        f" ARRAY JOIN range({copies}) AS copy"
    )


def test_very_many_minutes_keep_totals_exact_and_stacks_unbiased(
    clickhouse: ClickHouse, database: str, url: str, workdir: Path
) -> None:
    latmap("push", workdir, url)
    rewrite(clickhouse, database, stack_count="toUInt32(1e9)", part_count="toUInt32(1e9)")
    stored = report(url)
    assert any("sample of each one's stacks" in warning for warning in stored["warnings"])
    check_totals_are_equal(stored, report(workdir))
    writing = ["--state", "running", "--filter", "^write$"]
    assert folded(url, *writing).total() == pytest.approx(
        folded(workdir, *writing).total(), rel=0.05
    )
    assert folded(url, "--requests").total() == pytest.approx(folded(workdir, "--requests").total())


def test_dropped_names_are_shown_as_lost(
    clickhouse: ClickHouse, database: str, url: str, workdir: Path
) -> None:
    latmap("push", workdir, url)
    clickhouse.query(f"TRUNCATE TABLE {database}.frames")
    stored = report(url)
    check_totals_are_equal(stored, report(workdir))
    assert any("lacks the names" in warning for warning in stored["warnings"])


@pytest.mark.full
def test_the_sharded_layout_of_the_manual(redis_seconds: Path, tmp_path: Path) -> None:
    first, second = servers = [ClickHouse(tmp_path / name) for name in "ab"]
    shard = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
    shards = "".join(shard.format(server.native_port) for server in servers)
    workdirs = [
        repeated(redis_seconds, tmp_path / f"{n}", 20, BEFORE_MIDNIGHT + n) for n in range(12)
    ]
    with first.running, second.running:
        for server in servers:
            server.start(f"<remote_servers><fleet>{shards}</fleet></remote_servers>")
            latmap("push", redis_seconds, server.url("latmap_local"))
            for table in ("minutes", "sites", "frames"):
                server.query(f"TRUNCATE TABLE latmap_local.{table}")
        first.query("CREATE DATABASE latmap")
        for statement in re.findall(
            "^(CREATE TABLE .*);", (ROOT / "docs/fleet.md").read_text(), re.M
        ):
            first.query(statement)
        for zone in "ab":
            for number, workdir in enumerate(workdirs):
                labels = ["--label", f"host={number}", "--label", f"zone={zone}"]
                latmap("push", workdir, first.url("latmap"), *labels)
        assert all(
            int(server.query("SELECT count() FROM latmap_local.minutes")) for server in servers
        )
        stored = report(first.url("latmap"), "--label", "zone=b")
        check_totals_are_equal(stored, report(*workdirs))
        assert len(stored["hosts"]) == len(workdirs)
        assert difference(folded(first.url("latmap")), folded(*workdirs)) < 0.002


def test_a_recording_that_was_cut_off_is_no_basis_for_a_gate(
    url: str, workdir: Path, tmp_path: Path
) -> None:
    (segment, *_) = segments(cut := shutil.copytree(workdir, tmp_path / "cut"))
    os.truncate(segment, segment.stat().st_size * 9 // 10)
    latmap("push", cut, url)
    assert any("lost or cut off" in warning for warning in report(url)["warnings"])
    check_one_message(
        latmap("diff", url, workdir, "--fail-over", "5", "-f", "text", status=1), "lost or cut off"
    )


def test_sums_that_would_overflow_are_refused(
    clickhouse: ClickHouse, database: str, url: str, workdir: Path
) -> None:
    latmap("push", workdir, url)
    rewrite(clickhouse, database, weight="weight * 30000000")
    check_one_message(latmap("report", url, status=1), "times the limit.*shorter range")


def test_more_sums_than_come_back_are_a_fair_sample(
    clickhouse: ClickHouse, database: str, url: str, tmp_path: Path
) -> None:
    """Bits of a sum's detail that mean nothing make each copy's sums distinct."""
    copies = 100
    latmap("import", write_example(tmp_path, "busy"), "-o", tmp_path / "all")
    latmap("push", repeated(tmp_path / "all", tmp_path / "w", 1), url)
    one = folded(url, "--min-wait", "1ns")
    distinct = "arrayMap(bits -> toUInt32(bits + copy * 128), `stacks.detail`)"
    rewrite(
        clickhouse, database, copies, recording="recording + copy", **{"stacks.detail": distinct}
    )
    assert int(clickhouse.query(f"SELECT sum(stack_count) FROM {database}.minutes")) > 160_000
    stored = folded(url, "--min-wait", "1ns")
    assert stored.total() == one.total() * copies
    own = Counter({key: ns * copies for key, ns in one.items()})
    assert 0 < difference(stored, own) < copies**-0.5
    light = [key for key, _ in own.most_common()[len(own) // 2 :]]
    assert sum(stored[key] for key in light) == pytest.approx(
        sum(own[key] for key in light), rel=0.02
    )


def test_days_have_their_peaks_and_costs(
    clickhouse: ClickHouse, database: str, url: str, redis_seconds: Path, tmp_path: Path
) -> None:
    """One minute stands for each of three days', and a second host joins for one hour."""
    latmap("push", repeated(redis_seconds, tmp_path / "w", 40, BEFORE_MIDNIGHT + 100), url)
    first_row = f"SELECT * FROM {database}.minutes ORDER BY minute LIMIT 1"
    clickhouse.query(f"CREATE TABLE {database}.one ENGINE = Memory AS {first_row}")
    minute = report(url, "--to", "60s")["hosts"][0]
    clickhouse.query(f"TRUNCATE TABLE {database}.minutes")
    for copies, first, host in ((3 * 1440, 0, 0), (60, 1440 + 600, 1)):
        times = {
            name: f"{name} + (copy + {first}) * 60000000000" for name in ("begin_ns", "until_ns")
        }
        rewrite(
            clickhouse,
            database,
            copies,
            "one",
            **times,
            minute=f"minute + (copy + {first}) * 60",
            recording=f"toUInt64({host})",
        )
    days = report(url)["capacity"]["history"]["days"]
    assert [day["cores_peak"] / minute["cores"] for day in days] == pytest.approx([1, 2, 1])
    assert [day["cpu_ms"] for day in days] == pytest.approx([minute["cpu_ms_per_request"]] * 3)
    assert "busiest hour began on 2026-03-03 at 10:00" in " ".join(
        latmap("report", url).stdout.split()
    )
