"""Pushing to a stand-in for Pyroscope."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.messages import check_one_message
from harness.paths import sanitized
from harness.processes import latmap, run
from harness.pyroscope import Pyroscope
from harness.stores import repeated, report, serving

pytestmark = pytest.mark.root


@pytest.fixture
def pyroscope() -> Iterator[Pyroscope]:
    with serving(server := Pyroscope()):
        yield server


def minutes_ago(count: int) -> int:
    return int(time.time() // 60 - count) * 60


def check_has(pyroscope: Pyroscope, workdir: Path) -> None:
    own = report(workdir)
    assert pyroscope.ms("cpu") == pytest.approx(own["ms"]["running"], abs=0.01)
    for state in own["ms"]:
        assert pyroscope.ms("wall", state=state) == pytest.approx(own["ms"][state], abs=0.01)


def test_each_minute_is_sent_once(
    pyroscope: Pyroscope, redis_seconds: Path, tmp_path: Path
) -> None:
    workdir = repeated(redis_seconds, tmp_path / "w", 60, minutes_ago(10) + 20)
    latmap("push", workdir, pyroscope.url, env=(tenant := os.environ | {"LATMAP_TENANT": "shop"}))
    sent = len(pyroscope.headers)
    check_one_message(latmap("push", workdir, pyroscope.url, env=tenant), "sent 0 minutes")
    assert len(pyroscope.headers) == sent >= 3
    assert pyroscope.headers[0]["X-Scope-OrgID"] == "shop"
    check_has(pyroscope, workdir)
    assert pyroscope.ms(
        "wall", service_name="redis-server", host=os.uname().nodename
    ) == pyroscope.ms("wall")


def test_record_pushes(pyroscope: Pyroscope, tmp_path: Path) -> None:
    labels = ["--label", "service=my shop/{x}", "--label", "zone=a,b=c}", "--label", "state=blue"]
    latmap("record", "-o", tmp_path / "w", "--push", pyroscope.url, *labels, "--", "sleep", "0.3")
    check_has(pyroscope, tmp_path / "w")
    assert pyroscope.ms("wall", service_name="my_shop__x_", zone="a_b_c_", label_state="blue") > 290


@pytest.mark.parametrize("fault", ["unanswered", "refused"])
def test_a_failure_loses_and_repeats_nothing(
    pyroscope: Pyroscope, redis_seconds: Path, tmp_path: Path, fault: str
) -> None:
    """The recording goes on after a part of a minute has failed."""
    start = minutes_ago(10)
    setattr(pyroscope, fault, {0, 2})
    early = repeated(redis_seconds, tmp_path / "early", 5, start)
    latmap("push", early, pyroscope.url, status=1)
    whole = repeated(redis_seconds, tmp_path / "whole", 60, start)
    for path in set(early.iterdir()) - set(early.glob("segment-*")):
        path.rename(whole / path.name)
    latmap("push", whole, pyroscope.url, status=1)
    latmap("push", whole, pyroscope.url)
    check_has(pyroscope, whole)


def test_a_large_minute_is_split(pyroscope: Pyroscope, tmp_path: Path) -> None:
    run([sanitized("tests/unit/busy_recording"), "-o", tmp_path / "busy", 40, 32])
    workdir = repeated(tmp_path / "busy", tmp_path / "w", 1, minutes_ago(10))
    pyroscope.unanswered = {1}
    latmap("push", workdir, pyroscope.url, status=1)
    latmap("push", workdir, pyroscope.url)
    check_has(pyroscope, workdir)


def test_old_minutes_are_refused_and_can_be_sent_later(
    pyroscope: Pyroscope, redis_seconds: Path, tmp_path: Path
) -> None:
    workdir = repeated(redis_seconds, tmp_path / "w", 30, minutes_ago(100))
    check_one_message(latmap("push", workdir, pyroscope.url, status=1), "minutes as too old")
    pyroscope.oldest_seconds *= 2
    latmap("push", workdir, pyroscope.url)
    check_has(pyroscope, workdir)


def test_a_wrong_path_is_named(pyroscope: Pyroscope, redis_seconds: Path) -> None:
    check_one_message(latmap("push", redis_seconds, f"{pyroscope.url}/x", status=1), "404.*path")


def test_it_cannot_be_read_from(pyroscope: Pyroscope) -> None:
    check_one_message(latmap("report", pyroscope.url, status=2), "Grafana")
