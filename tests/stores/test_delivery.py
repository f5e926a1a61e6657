"""Each minute arrives exactly once, whatever befalls the store or the pusher."""

import itertools
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import services
from harness.clickhouse import PASSWORD, ClickHouse
from harness.messages import check_one_message, lines_about
from harness.paths import LATMAP
from harness.processes import children, finish, latmap, recorder, started, wait_until
from harness.segment_file import content_of
from harness.servers import LOOPBACK, free_port
from harness.stores import check_totals_are_equal, faulty, repeated, report

pytestmark = pytest.mark.root

Forward = Callable[[bytes], bytes]
FULL = b"Code: 243, e.displayText() = DB::Exception: Not enough free disk space to reserve"


def answer(status: int, body: bytes) -> bytes:
    return b"HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (
        status,
        len(body),
        body,
    )


def is_of_minutes(request: bytes) -> bool:
    return b"INSERT%20INTO%20minutes" in request.partition(b"\r\n")[0]


@pytest.fixture(scope="module")
def workdir(redis_seconds: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return repeated(redis_seconds, tmp_path_factory.mktemp("host") / "workdir", 60)


def test_a_second_push_sends_nothing(url: str, workdir: Path) -> None:
    latmap("push", workdir, url)
    check_one_message(latmap("push", workdir, url), "sent 0 minutes")
    check_totals_are_equal(report(url), report(workdir))


def test_new_labels_replace_the_old(url: str, workdir: Path) -> None:
    for zone in "aba":
        latmap("push", workdir, url, "--label", f"zone={zone}")
        check_totals_are_equal(report(url), report(workdir))
        check_totals_are_equal(report(url, "--label", f"zone={zone}"), report(workdir))


def test_a_recording_that_went_on_completes_its_last_minute(
    url: str, redis_seconds: Path, workdir: Path, tmp_path: Path
) -> None:
    latmap("push", repeated(redis_seconds, tmp_path / "earlier", 20), url)
    latmap("push", workdir, url)
    check_totals_are_equal(report(url), report(workdir))


@pytest.mark.parametrize("fault", ["answer lost", "cut short"])
def test_a_failure_at_any_request_loses_nothing(
    clickhouse: ClickHouse, redis_seconds: Path, tmp_path: Path, fault: str
) -> None:
    workdir = repeated(redis_seconds, tmp_path / "workdir", 4, start=1772409595)
    own = report(workdir)
    for failing in itertools.count():
        database = next(clickhouse.databases)

        def fail(request: bytes, forward: Forward, left: list[int] = [failing]) -> bytes:  # noqa: B006
            left[0] -= 1
            if left[0] >= 0:
                return forward(request)
            if left[0] == -1:
                forward(request if fault == "answer lost" else request[: len(request) * 9 // 10])
            return b""

        with faulty(clickhouse.port, fail) as port:
            first = latmap("push", workdir, clickhouse.url(database, port=port), status=None)
        latmap("push", workdir, clickhouse.url(database))
        check_totals_are_equal(report(clickhouse.url(database)), own)
        assert not report(clickhouse.url(database))["warnings"]
        if first.returncode == 0:
            break
    assert failing > 10


def test_an_insert_that_is_repeated_or_arrives_late_counts_once(
    clickhouse: ClickHouse,
    database: str,
    url: str,
    redis_seconds: Path,
    workdir: Path,
    tmp_path: Path,
) -> None:
    held: list[Callable[[], bytes]] = []

    def repeat(request: bytes, forward: Forward) -> bytes:
        if is_of_minutes(request):
            held.append(lambda: forward(request))
        return forward(request)

    clickhouse.query("SYSTEM STOP MERGES")
    with faulty(clickhouse.port, repeat) as port:
        latmap(
            "push",
            repeated(redis_seconds, tmp_path / "earlier", 20),
            clickhouse.url(database, port=port),
        )
    latmap("push", workdir, url)
    assert all(b" 200 " in again()[:20] for again in held * 2)
    check_totals_are_equal(report(url), report(workdir))
    clickhouse.query("SYSTEM START MERGES")
    clickhouse.query(f"OPTIMIZE TABLE {database}.minutes FINAL")
    check_totals_are_equal(report(url), report(workdir))


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (500, FULL, "its disk is full"),
        (200, b"<html>Log in</html>", "not what latmap asked for"),
        (502, b"Bad gateway", "502: Bad gateway"),
    ],
)
def test_a_refusal_names_its_cause(
    clickhouse: ClickHouse, database: str, workdir: Path, status: int, body: bytes, cause: str
) -> None:
    def refuse(request: bytes, forward: Forward) -> bytes:
        return answer(status, body) if is_of_minutes(request) else forward(request)

    with faulty(clickhouse.port, refuse) as port:
        check_one_message(
            latmap("push", workdir, clickhouse.url(database, port=port), status=1), cause
        )


def test_the_wrong_port_is_named(clickhouse: ClickHouse, workdir: Path) -> None:
    for port, cause in (
        (free_port(), "cannot reach"),
        (clickhouse.native_port, "HTTP"),
        (clickhouse.tls_port, r"\+https"),
    ):
        check_one_message(latmap("push", workdir, clickhouse.url("db", port=port), status=1), cause)


def test_certificates_are_verified(clickhouse: ClickHouse, database: str, workdir: Path) -> None:
    url = f"clickhouse+https://{LOOPBACK}:{clickhouse.tls_port}/{database}"
    trusting = os.environ | {"SSL_CERT_FILE": str(clickhouse.certificate)}
    check_one_message(latmap("push", workdir, url, status=1), "certificate")
    other_name = url.replace(LOOPBACK, "localhost")
    check_one_message(latmap("push", workdir, other_name, status=1, env=trusting), "certificate")
    latmap("push", workdir, url, env=trusting)
    check_totals_are_equal(report(url, env=trusting), report(workdir))


@pytest.mark.parametrize("text", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_a_password_comes_from_a_file(
    clickhouse: ClickHouse, database: str, redis_seconds: Path, tmp_path: Path, text: str
) -> None:
    (tmp_path / "password").write_bytes(text.format(PASSWORD).encode())
    environment = os.environ | {"LATMAP_PASSWORD_FILE": str(tmp_path / "password")}
    latmap("push", redis_seconds, clickhouse.url(database, "ops"), env=environment)
    check_totals_are_equal(report(clickhouse.url(database, "reader")), report(redis_seconds))


def test_a_password_reaches_no_message_command_or_recording(
    clickhouse: ClickHouse, database: str, tmp_path: Path
) -> None:
    url = clickhouse.url(database, "ops")
    right, wrong = (os.environ | {"LATMAP_PASSWORD": word} for word in (PASSWORD, "s3cret"))
    results = [latmap("record", "-o", tmp_path / "w", "--push", url, "--", "env", env=right)]
    check_totals_are_equal(report(url, env=right), report(tmp_path / "w"))
    results.append(latmap("report", url, status=1, env=wrong))
    check_one_message(results[-1], "LATMAP_PASSWORD")
    with faulty(clickhouse.port, lambda *_: answer(403, b"s3cret is wrong")) as port:
        results.append(latmap("report", clickhouse.url("db", port=port), status=1, env=wrong))
    for typed in (
        "clickhouse://ops:s3cret@h/db",
        "clickhouse://h/db?password=s3cret",
        "clickhose://ops:s3cret@h/db",
    ):
        for command in (
            ["report"],
            ["diff", tmp_path / "w"],
            ["push", tmp_path / "w"],
            ["record", "-p", 1, "--push"],
        ):
            results.append(latmap(*command, typed, status=2))
    assert not [result for result in results if "s3cret" in result.stdout + result.stderr]
    assert not [
        path for path in (tmp_path / "w").iterdir() if b"s3cret" in content_of(path.read_bytes())
    ]


def test_a_push_that_works_says_nothing(url: str, tmp_path: Path) -> None:
    result = latmap("record", "-o", tmp_path / "w", "--push", url, "--", "sleep", "2")
    assert not lines_about("ClickHouse", result.stderr)
    check_totals_are_equal(report(url), report(tmp_path / "w"))


def test_a_reader_cannot_push(clickhouse: ClickHouse, database: str, workdir: Path) -> None:
    check_one_message(
        latmap("push", workdir, clickhouse.url(database, "reader"), status=1), "a user who may"
    )


def test_a_store_that_hangs_holds_up_neither_recording_nor_its_end(
    clickhouse: ClickHouse, database: str, url: str, tmp_path: Path
) -> None:
    released = threading.Event()
    with (
        faulty(clickhouse.port, lambda *_: b"" * released.wait()) as port,
        services.redis(tmp_path) as redis,
    ):
        hanging = clickhouse.url(database, port=port)
        with recorder(tmp_path / "w", "-p", redis.pid, "--push", hanging) as process:
            answers = services.drive(redis, services.Load(seconds=2))
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            result = finish(process)
        released.set()
    assert result.returncode == 0
    assert lines_about(f"to send it: latmap push .*w {hanging}", result.stderr)
    latmap("push", tmp_path / "w", url)
    assert report(url)["requests"]["count"] == len(answers.all)


def test_a_killed_recorder_leaves_no_pusher(clickhouse: ClickHouse, tmp_path: Path) -> None:
    released, asked = threading.Event(), threading.Event()
    with (
        faulty(clickhouse.port, lambda *_: asked.set() or b"" * released.wait()) as port,
        started(["sleep", 100]) as target,
    ):
        with recorder(
            tmp_path / "w", "-p", target.pid, "--push", clickhouse.url("db", port=port)
        ) as process:
            wait_until(asked.is_set, "the first push")
            pushers = [
                pid
                for pid in children(process.pid)
                if "push" in Path(f"/proc/{pid}/comm").read_text()
            ]
            process.kill()
            process.wait()
            wait_until(
                lambda: (
                    not any(
                        os.listdir(f"/proc/{pid}/fd")
                        for pid in pushers
                        if Path(f"/proc/{pid}").exists()
                    )
                ),
                "its end",
            )
        released.set()
    assert len(pushers) == 1


@pytest.mark.full
def test_a_live_recording_catches_up_after_outages_and_a_kill(
    clickhouse: ClickHouse, tmp_path: Path
) -> None:
    server = ClickHouse(tmp_path / "server")
    url = server.url("live")
    with server.running, services.redis(tmp_path) as redis:
        program = Path(f"/proc/{redis.pid}/exe").read_bytes()
        (tmp_path / "redis-server").write_bytes(program)
    (tmp_path / "redis-server").chmod(0o755)
    port = free_port()
    command = [
        LATMAP,
        "record",
        "--program",
        tmp_path / "redis-server",
        "-o",
        tmp_path / "w",
        "--push",
        url,
    ]
    own_redis = [tmp_path / "redis-server", "--bind", LOOPBACK, "--port", port, "--save", ""]

    def has_minutes() -> bool:
        return latmap("report", url, status=None).returncode == 0

    with server.running, services.listening(own_redis, port, tmp_path) as pid:
        service = services.Service(pid, port, "redis", "INCR visits")
        with started(command) as first:
            services.drive(service, services.Load(seconds=5))
            server.start()
            deadline = time.monotonic() + 150
            while not has_minutes():
                assert time.monotonic() < deadline
                services.drive(service, services.Load(seconds=1))
            time.sleep(1)
            first.kill()
            assert lines_about("cannot reach.*recording goes on", messages := finish(first).stderr)
            assert lines_about("answers again", messages)
        server.kill()
        with started(command) as second:
            services.drive(service, services.Load(seconds=3))
            server.start()
            second.terminate()
            assert not lines_about("may lack", finish(second).stderr)
        check_totals_are_equal(report(url), report(tmp_path / "w"))
