"""`record --metrics`, beside the report of the same workdir and under Debian's Prometheus."""

import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import signal
import socket
import time
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness.paths import LATMAP, ROOT
from harness.processes import (
    Argument,
    Process,
    children,
    finish,
    latmap,
    run,
    started,
    wait_until,
)
from harness.recording import STATES, Recording
from harness.servers import LOOPBACK, free_port, is_listening

pytestmark = pytest.mark.root

REQUESTS = "latmap_request_duration_seconds"
ODD_LABEL = 'a"b\\c},x="é'
MOST_CONNECTIONS = 32
QUERIES = {"info": "latmap_recording_info", "p99": f"histogram_quantile(0.99, {REQUESTS}_bucket)"}


def fetch(
    port: int, path: str = "/metrics", method: str = "GET", host: str = LOOPBACK
) -> tuple[int, str]:
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=30)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def series_of(page: str) -> dict[str, float]:
    lines = (line.rpartition(" ") for line in page.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in lines}


def scrape(port: int) -> dict[str, float]:
    status, page = fetch(port)
    assert status == 200
    return series_of(page)


def scrapes_until(port: int, recorded: float) -> list[dict[str, float]]:
    scrapes = [scrape(port)]

    def is_there() -> bool:
        time.sleep(0.2)
        scrapes.append(scrape(port))
        return scrapes[-1]["latmap_recorded_seconds_total"] >= recorded

    wait_until(is_there, f"{recorded} s of recording")
    return scrapes


@contextlib.contextmanager
def serving(address: Argument, *arguments: Argument, **options: Any) -> Iterator[Process]:
    with started([LATMAP, "record", "--metrics", address, *arguments], **options) as recorder:
        assert recorder.stderr
        line = recorder.stderr.readline()
        assert "serving metrics at http://" in line, line
        yield recorder


def stop(recorder: Process) -> None:
    recorder.send_signal(signal.SIGINT)
    result = finish(recorder)
    assert result.returncode in (0, 128 + signal.SIGTERM), result.stderr


@contextlib.contextmanager
def prometheus(folder: Path, target: int) -> Iterator[int]:
    job = {"job_name": "latmap", "static_configs": [{"targets": [f"{LOOPBACK}:{target}"]}]}
    settings = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(ROOT / "examples/alerts.yml")],
        "scrape_configs": [job],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    port = free_port()
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    command = ["prometheus", *flags, f"--web.listen-address={LOOPBACK}:{port}"]
    with (folder / "prometheus.log").open("w") as log, started(command, cwd=folder, stderr=log):
        wait_until(lambda: is_listening(port) and fetch(port, "/-/ready")[0] == 200, "Prometheus")
        yield port


def query(port: int, expression: str) -> list[dict[str, Any]]:
    status, text = fetch(port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
    assert status == 200, text
    return list(json.loads(text)["data"]["result"])


def value(port: int, expression: str) -> float | None:
    return next((float(row["value"][1]) for row in query(port, expression)), None)


@dataclass(frozen=True)
class Served:
    """A Redis that lived and ended within one recording, so the last scrape has all of it."""

    recording: Recording
    scrapes: list[dict[str, float]]
    page: str
    listener: str
    answers: dict[str, list[dict[str, Any]]]  # from Prometheus, to QUERIES


@pytest.fixture(scope="module")
def served(tmp_path_factory: pytest.TempPathFactory) -> Served:
    folder = tmp_path_factory.mktemp("metrics")
    program = shutil.copy(shutil.which("redis-server") or "", folder / "redis-server")
    port, redis_port = free_port(), free_port()
    flags: list[Argument] = ["--program", program, "--label", f"odd={ODD_LABEL}"]
    server: list[Argument] = [program, "--bind", LOOPBACK, "--port", redis_port, "--save", ""]
    load: list[Argument] = ["redis-benchmark", "-p", redis_port, "-c", 4, "-t", "get", "-l", "-q"]
    with (
        prometheus(folder, port) as store,
        serving(port, *flags, "-o", folder / "data", "--max-size", "50M") as recorder,
        open(os.devnull, "w") as nowhere,
    ):
        with started(server, cwd=folder, stdout=nowhere):
            wait_until(lambda: is_listening(redis_port), "Redis")
            with started(load, stdout=nowhere):
                scrapes = scrapes_until(port, 10)
        scrapes += scrapes_until(port, scrapes[-1]["latmap_recorded_seconds_total"] + 4)
        recorded = scrapes[-1]["latmap_recorded_seconds_total"]
        wait_until(lambda: (value(store, "latmap_recorded_seconds_total") or 0) >= recorded, "it")
        page = fetch(port)[1]
        answers = {name: query(store, expression) for name, expression in QUERIES.items()}
        stop(recorder)
    return Served(Recording(folder / "data"), scrapes, page, f"{LOOPBACK}:{redis_port}", answers)


def check_times(series: dict[str, float], report: dict[str, Any], slack_ms: float) -> None:
    for state in STATES:
        seconds = series[f'latmap_thread_seconds_total{{state="{state}"}}']
        assert 1000 * seconds == pytest.approx(report["ms"][state], abs=1e-3), state
    for cause, ms in report["causes"].items():
        seconds = series[f'latmap_wait_seconds_total{{cause="{cause}"}}']
        assert 1000 * seconds == pytest.approx(ms, abs=slack_ms), cause


def test_counters_equal_the_report(served: Served) -> None:
    series, report = served.scrapes[-1], served.recording.report
    assert report["ms"]["running"] > 100
    check_times(series, report, slack_ms=1)
    (listener,) = report["requests"]["listeners"]
    label = f'{{listener="{served.listener}"}}'
    assert series[f"{REQUESTS}_count{label}"] == listener["count"] > 1000
    mean_ms = 1000 * series[f"{REQUESTS}_sum{label}"] / listener["count"]
    assert mean_ms == pytest.approx(listener["mean_ms"], abs=2e-6)


def test_counters_never_fall(served: Served) -> None:
    for earlier, later in itertools.pairwise(served.scrapes):
        counters = [name for name in earlier if "_total" in name or name.startswith(REQUESTS)]
        assert counters
        assert not [name for name in counters if later[name] < earlier[name]]


def test_headroom_is_that_of_a_report(served: Served) -> None:
    names = [f"latmap_headroom{part}_ratio" for part in ("", "_low", "_high")]
    assert not any(name in served.scrapes[0] for name in names)
    capacity = served.recording.select("--to", "10s").report["capacity"]
    expected = [capacity["headroom"], *capacity["headroom_range"]]
    assert any(expected)
    assert [served.scrapes[-1].get(name) for name in names] == pytest.approx(expected, rel=0.05)


def test_it_tells_its_own_cost(served: Served) -> None:
    series = served.scrapes[-1]
    on_disk = sum(path.stat().st_size for path in served.recording.path.iterdir())
    assert on_disk / 2 < series["latmap_workdir_bytes"] <= on_disk
    assert series["latmap_clock_rate_hertz"] == served.recording.report["overhead"]["clock_hz"]
    assert 0 < series["latmap_overhead_ratio"] < 1
    assert 0 < series["process_cpu_seconds_total"] < series["latmap_recorded_seconds_total"]
    assert series["process_resident_memory_bytes"] > 1e6


def test_promtool_accepts_the_page(served: Served, tmp_path: Path) -> None:
    (tmp_path / "page").write_text(served.page)
    with (tmp_path / "page").open() as page:
        result = run(["promtool", "check", "metrics"], stdin=page)
    assert not result.stdout + result.stderr


def test_prometheus_has_the_labels_and_the_tail(served: Served) -> None:
    (info,) = served.answers["info"]
    assert (info["metric"]["odd"], info["metric"]["service"]) == (ODD_LABEL, "redis-server")
    (p99,) = served.answers["p99"]
    assert p99["metric"]["listener"] == served.listener
    # Both lie in one bucket, whose end is at most 1.5 times its start.
    assert (
        1 / 1.5
        <= 1000 * float(p99["value"][1]) / served.recording.report["requests"]["p99_ms"]
        <= 1.5
    )


def test_the_manual_and_the_rules_name_what_is_served(served: Served) -> None:
    def names_in(text: str) -> set[str]:
        found = re.findall(r"\b(?:latmap|process)_[a-z_]+", text)
        return {re.sub("_(bucket|sum|count)$", "", name) for name in found}

    headroom = {f"latmap_headroom{part}_ratio" for part in ("", "_low", "_high")}
    known = names_in(served.page) | headroom
    assert names_in((ROOT / "docs/prometheus.md").read_text()) == known
    assert names_in((ROOT / "examples/alerts.yml").read_text()) <= known


def test_brief_processes_add_up(tmp_path: Path, back_end: str) -> None:
    shell, port = shutil.copy("/bin/sh", tmp_path / "shell"), free_port()
    with serving(
        port, "--program", shell, "--sched", back_end, "-o", tmp_path / "data"
    ) as recorder:
        scrapes_until(port, 0.4)
        run([shell, "-c", "sleep 0.6; for i in $(seq 100); do sleep 0.01 | cat; done"])
        series = scrapes_until(port, scrape(port)["latmap_recorded_seconds_total"] + 3.5)[-1]
        stop(recorder)
    report = Recording(tmp_path / "data").report
    assert report["causes"]["timer"] > 500
    check_times(series, report, slack_ms=sum(report["causes"].values()) / 100)
    waits = sum(seconds for name, seconds in series.items() if "wait_seconds" in name)
    assert 1000 * waits == pytest.approx(sum(report["causes"].values()), abs=1e-3)


@pytest.mark.parametrize("flags", [["--snapshot"], ["--folded"], ["-o", "-"]], ids=" ".join)
def test_with_other_outputs(tmp_path: Path, flags: list[str]) -> None:
    port = free_port()
    with (
        (tmp_path / "out").open("w") as out,
        serving(port, *flags, "--", "sleep", 60, cwd=tmp_path, stdout=out) as recorder,
    ):
        series = scrapes_until(port, 0.9)[-1]
        stop(recorder)
    assert series['latmap_thread_seconds_total{state="sleeping"}'] > 0.1
    assert "latmap_workdir_bytes" not in series
    assert (tmp_path / "out").stat().st_size or (tmp_path / "latmap.data/snapshot-1").is_dir()


def sockets_of(pid: int) -> set[str]:
    links = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(descriptor))
    return {link for link in links if link.startswith("socket:")}


def listeners(port: int) -> list[list[str]]:
    return [line.split() for line in run(["ss", "-Hltnp", f"sport = {port}"]).stdout.splitlines()]


def test_only_the_recorder_listens_and_only_on_loopback(tmp_path: Path) -> None:
    port = free_port()
    with serving(port, "-o", tmp_path / "data", "--", "sleep", 60) as recorder:
        scrapes_until(port, 0.4)
        assert children(recorder.pid)
        ((*_, address, _, holders),) = listeners(port)
        assert address == f"{LOOPBACK}:{port}"
        assert re.findall(r"pid=(\d+)", holders) == [str(recorder.pid)]
        assert fetch(port, "/")[0] == 404
        assert fetch(port, method="POST")[0] == 405
        assert fetch(port, method="HEAD") == (200, "")
        stop(recorder)
    # The port is free at once, though its connections linger.
    latmap("record", "--metrics", port, "-o", tmp_path / "again", "--", "true")


def test_ipv6(tmp_path: Path) -> None:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback address")
    port = free_port()
    with serving(f"[::1]:{port}", "-o", tmp_path / "data", "--", "sleep", 60):
        assert fetch(port, host="::1")[0] == 200
        assert not is_listening(port)


def test_a_taken_port_leaves_everything_as_it_was(tmp_path: Path) -> None:
    latmap("record", "--", "true", cwd=tmp_path)
    before = sorted(tmp_path.rglob("*"))
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        result = latmap("record", "--metrics", port, "--", "touch", "ran", cwd=tmp_path, status=125)
    assert (
        f"{LOOPBACK}:{port}: Address already in use; give --metrics another port" in result.stderr
    )
    assert sorted(tmp_path.rglob("*")) == before


def test_a_bad_address_is_a_usage_error(tmp_path: Path) -> None:
    result = latmap("record", "--metrics", ":9464", "--", "true", cwd=tmp_path, status=2)
    assert "such as 9464, 0.0.0.0:9464 or [::1]:9464" in result.stderr
    assert not list(tmp_path.iterdir())


def test_stalled_scrapers_hold_up_nothing(tmp_path: Path) -> None:
    port = free_port()
    with (
        serving(port, "-o", tmp_path / "data", "--", "sleep", 60) as recorder,
        contextlib.ExitStack() as clients,
    ):
        own = sockets_of(recorder.pid)
        for _ in range(2 * MOST_CONNECTIONS):
            client = clients.enter_context(socket.create_connection((LOOPBACK, port)))
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost")
        time.sleep(0.3)
        assert 0 < len(sockets_of(recorder.pid) - own) <= MOST_CONNECTIONS
        scrapes_until(port, 1.4)
        clients.enter_context(socket.create_connection((LOOPBACK, port)))
        stop(recorder)
    assert Recording(tmp_path / "data").window_ms >= 1400


def test_rules_name_causes(tmp_path: Path) -> None:
    (tmp_path / "rules").write_text("network work: *nanosleep*\n")
    port = free_port()
    with serving(port, "--rules", "rules", "--", "sleep", 60, cwd=tmp_path):
        assert scrapes_until(port, 2.4)[-1]['latmap_wait_seconds_total{cause="network"}'] > 1
