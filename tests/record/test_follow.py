"""`--program` follows restarts and deploys, and a new recorder continues the workdir."""

import contextlib
import os
import random
import re
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import laws, services
from harness.messages import check_one_message, lines_about
from harness.paths import LATMAP, program
from harness.processes import (
    Argument,
    Process,
    children,
    finish,
    latmap,
    run,
    segments,
    started,
    target,
    wait_until,
)
from harness.recording import Recording, describe
from harness.servers import LOOPBACK, NGINX_WORKERS, free_port, nginx_command
from harness.truth import Truth

pytestmark = pytest.mark.root


def build_id(path: Path) -> str:
    return str(re.findall(r"Build ID: (\w+)", run(["readelf", "--notes", path]).stdout)[0])


def copy(source: Argument, path: Path, build: int = 0) -> Path:
    """Each `build` has a build id of its own."""
    source = Path(shutil.which(str(source), path="/usr/bin:/usr/sbin") or "")
    old = bytes.fromhex(build_id(source))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(source.read_bytes().replace(old, bytes([old[0] ^ build]) + old[1:]))
    path.chmod(0o755)
    return path


def recorded_ms(workdir: Path) -> float:
    """Where the workdir ends by now, or 0."""
    warning = latmap("export", "-f", "folded", workdir, status=None).stderr
    return 1000 * float((re.findall(r"this is up to ([\d.]+) s", warning) or [0])[0])


def await_batch(workdir: Path) -> None:
    """Until all that has happened so far is in the workdir."""
    then = recorded_ms(workdir)
    wait_until(lambda: recorded_ms(workdir) > then + 600, "two more batches")


@contextlib.contextmanager
def following(
    path: Path, workdir: Path, *options: Argument, ending: int = signal.SIGTERM
) -> Iterator[Process]:
    with started([LATMAP, "record", "--program", path, "-o", workdir, *options]) as recorder:
        wait_until(lambda: recorder.poll() is not None or recorded_ms(workdir), "the recorder")
        await_batch(workdir)
        yield recorder
        recorder.send_signal(ending)
        result = finish(recorder)
    assert result.returncode == (-ending if ending == signal.SIGKILL else 0), result.stderr


def annotations(recording: Recording, kind: str) -> list[dict[str, Any]]:
    return [row for row in recording.report["annotations"] if row["kind"] == kind]


def test_it_takes_that_file_now_and_later_and_no_other(tmp_path: Path, back_end: str) -> None:
    app = copy(program("work_nap"), tmp_path / "app")
    namesake = copy(program("work_nap"), tmp_path / "other/app")
    (tmp_path / "link").symlink_to(app)
    with target(app) as present, following(app, tmp_path / "data", "--sched", back_end):
        later = Truth(run([app, 300]).stdout + run([tmp_path / "link", 300]).stdout)
        run([namesake, 100])
    recording = Recording(tmp_path / "data")
    assert recording.pids == {present.pid, *later.threads}
    assert {stack.pid for stack in recording.through("main", "work")} == recording.pids
    laws.check_times_add_up(recording)
    laws.check_agreement(recording, later)
    assert recording.report["annotations"] == []


def test_brief_processes_of_a_changing_file_are_all_there(tmp_path: Path, back_end: str) -> None:
    app = copy("true", tmp_path / "app")
    script = 'for _ in $(seq 30); do "$0" & echo $!; wait; cp "$0" "$0.new"; mv "$0.new" "$0"; done'
    with following(app, tmp_path / "data", "--sched", back_end):
        pids = run(["sh", "-c", script, app]).stdout
    assert Recording(tmp_path / "data").pids == set(map(int, pids.split()))


def test_a_daemon_is_followed_though_the_process_that_ran_it_is_gone(
    tmp_path: Path, back_end: str
) -> None:
    app = copy("nginx", tmp_path / "nginx")
    _, *arguments = nginx_command(tmp_path, f"listen {LOOPBACK}:{free_port()}; return 204;")
    settings, pid_file = tmp_path / "nginx.conf", tmp_path / "nginx.pid"
    settings.write_text(settings.read_text().replace("daemon off;", ""))
    with following(app, tmp_path / "data", "--sched", back_end):
        with started([app, *arguments]):
            wait_until(lambda: pid_file.exists() and pid_file.read_text(), "nginx")
        master = int(pid_file.read_text())
        try:
            wait_until(lambda: len(children(master)) == NGINX_WORKERS, "nginx's workers")
            workers = children(master)
            await_batch(tmp_path / "data")
        finally:
            os.kill(master, signal.SIGTERM)
    recording = Recording(tmp_path / "data")
    assert master in recording.pids
    assert {s.pid for s in recording.through("epoll_wait")} == workers, describe(recording.stacks)


def by_rename(app: Path, new: Path) -> None:
    new.rename(app.resolve())


def by_install(app: Path, new: Path) -> None:
    run(["install", new, app.resolve()])


def by_link_to_folder(app: Path, new: Path) -> None:
    run(["ln", "-sfn", new.parent, app.parent])


def by_link_to_file(app: Path, new: Path) -> None:
    run(["ln", "-sf", new.rename(new.with_name("green")), app])


@pytest.mark.parametrize("deploy", [by_rename, by_install, by_link_to_folder, by_link_to_file])
def test_restarts_and_deploys_of_redis_are_marked(
    tmp_path: Path, back_end: str, deploy: Callable[[Path, Path], None]
) -> None:
    copy("redis-server", tmp_path / "old/redis-server")
    new = copy("redis-server", tmp_path / "new/redis-server", build=1)
    new_id = build_id(new)
    (tmp_path / "current").symlink_to("old")
    app, workdir, cpu_ms = tmp_path / "current/redis-server", tmp_path / "data", {}
    with following(app, workdir, "--sched", back_end):
        for generation in range(3):
            port = free_port()
            command: list[Argument] = [app, "--bind", LOOPBACK, "--port", port, "--save", ""]
            with services.listening(command, port, tmp_path) as pid:
                await_batch(workdir)
                run(["redis-benchmark", "-h", LOOPBACK, "-p", port, "-t", "get", "-n", 2000])
                if generation == 1:
                    deploy(app, new)
                os.kill(pid, signal.SIGTERM)
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
                cpu_ms[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6
    recording = Recording(workdir)
    laws.check_times_add_up(recording)
    assert recording.pids == cpu_ms.keys()
    _, second = annotations(recording, "restart")
    (marked,) = annotations(recording, "deploy")
    assert marked["build_id"] == new_id
    assert marked["start_ms"] == pytest.approx(second["start_ms"], abs=20)
    # With BPF, a new file behind a link is known only once its process has begun.
    is_late = back_end == "bpf" and deploy in (by_link_to_folder, by_link_to_file)
    for pid in list(cpu_ms)[: 2 if is_late else 3]:
        assert recording.threads[pid].ms["running"] == pytest.approx(cpu_ms[pid], rel=0.02, abs=5)
    if back_end == "bpf":
        assert 6000 <= recording.report["requests"]["count"] <= 6010


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_new_recorder_continues_after_a_gap(tmp_path: Path, back_end: str, ending: int) -> None:
    app, workdir = copy(program("work_nap"), tmp_path / "app"), tmp_path / "data"
    with target(app) as process:
        with following(app, workdir, "--sched", back_end, ending=ending):
            pass
        before, stopped = Recording(workdir).report, time.monotonic()
        time.sleep(0.5)
        result = latmap("record", "--program", app, "-o", workdir, "--sched", back_end, "-d", 1)
        longest_ms = 1000 * (time.monotonic() - stopped)
    assert lines_about("continuing the recording", result.stderr)
    assert not (tmp_path / "data.1").exists()
    recording = Recording(workdir)
    (gap,) = recording.report["annotations"]
    assert (gap["kind"], gap["start_ms"]) == ("gap", pytest.approx(before["window_ms"], abs=0.01))
    assert 500 < gap["ms"] < longest_ms + 2000
    warnings = "\n".join(recording.report["warnings"])
    assert "no recorder ran" in warnings and not lines_about("damaged|incomplete", warnings)
    laws.check_times_add_up(recording)
    (thread,) = recording.report["threads"]
    assert thread["tid"] == process.pid
    assert thread["observed_ms"] == pytest.approx(before["window_ms"] + 1000, rel=0.05)
    earlier = recording.select("--to", f"{gap['start_ms'] + gap['ms'] / 2}ms")
    assert earlier.report["ms"] == pytest.approx(before["ms"], abs=0.01)


def test_a_thread_that_was_born_under_one_recorder_is_the_same_under_the_next(
    tmp_path: Path, back_end: str
) -> None:
    shell, workdir = copy("sh", tmp_path / "shell"), tmp_path / "data"
    with contextlib.ExitStack() as stack:
        with following(shell, workdir, "--sched", back_end):
            stack.enter_context(started([shell, "-c", "sleep 60; :"]))
            await_batch(workdir)
        before = Recording(workdir).report["threads"]
        for _ in range(2):
            latmap("record", "--program", shell, "-o", workdir, "--sched", back_end, "-d", "100ms")
    after = Recording(workdir).report["threads"]
    assert sorted((t["tid"], t["comm"]) for t in after) == sorted(
        (t["tid"], t["comm"]) for t in before
    )
    assert sum(t["observed_ms"] for t in after) > sum(t["observed_ms"] for t in before) + 390


def test_diff_matches_offsets_only_within_one_build(tmp_path: Path) -> None:
    app, workdir = tmp_path / "app", tmp_path / "data"
    for shell in ("dash", "bash"):
        copy(shell, tmp_path / "new").rename(app)
        with started([app, "-c", "while :; do :; done"]):
            latmap("record", "--program", app, "-o", workdir, "-d", "1s")

    def has_offsets(*cut: str) -> bool:
        return "[app+0x" in latmap("diff", workdir, "-f", "json", *cut).stdout

    assert not has_offsets()
    assert has_offsets("--at", "0.4s", "--to", "0.8s")


def test_a_deploy_while_no_recorder_ran_is_marked_in_the_gap(tmp_path: Path) -> None:
    app, workdir = tmp_path / "app", tmp_path / "data"
    for build in range(2):
        copy(program("work_nap"), tmp_path / "new", build).rename(app)
        with target(app):
            latmap("record", "--program", app, "-o", workdir, "-d", "300ms")
    recording = Recording(workdir)
    ((gap,), (restart,), (deploy,)) = (
        annotations(recording, kind) for kind in ("gap", "restart", "deploy")
    )
    assert deploy["build_id"] == build_id(app)
    for mark in (restart, deploy):
        assert gap["start_ms"] <= mark["start_ms"] <= gap["start_ms"] + gap["ms"]


@pytest.mark.parametrize("limit", [(), ("--max-size", "160K")], ids=["default", "max-size"])
def test_kills_at_any_moment_lose_nothing_that_was_written(
    tmp_path: Path, limit: tuple[str, ...]
) -> None:
    app, workdir = copy(program("work_nap"), tmp_path / "app"), tmp_path / "data"
    command: list[Argument] = ["record", "--program", app, "-o", workdir, *limit]
    chance = random.Random(1)
    with target(app):
        latmap(*command, "-d", "200ms")
        for _ in range(8):
            before = Recording(workdir).report
            with started([LATMAP, *command]) as recorder:
                assert recorder.stderr
                if chance.random() < 0.7:
                    assert "continuing" in recorder.stderr.readline()
                time.sleep(chance.random() ** 2 * 1.5)
            after = Recording(workdir).report
            assert not lines_about("damaged|dropped", "\n".join(after["warnings"]))
            assert all(after["ms"][state] >= ms - 0.01 for state, ms in before["ms"].items())
            assert not limit or sum(file.stat().st_size for file in workdir.iterdir()) < 160 << 10
        latmap(*command, "-d", "200ms")
    assert not (tmp_path / "data.1").exists()
    recording = Recording(workdir)
    laws.check_times_add_up(recording)
    assert {row["kind"] for row in recording.report["annotations"]} == {"gap"}
    assert sum(recording.report["ms"].values()) == pytest.approx(recording.window_ms, rel=0.01)


@pytest.fixture
def ended(tmp_path: Path) -> Iterator[list[Argument]]:
    """The command that has made `tmp_path`/data, whose target still runs."""
    app = copy(program("work_nap"), tmp_path / "app")
    command: list[Argument] = ["record", "--program", app, "-o", tmp_path / "data"]
    with target(app):
        latmap(*command, "-d", "100ms")
        yield [*command, "-d", "100ms"]


@pytest.mark.parametrize("filler", [b"", b"\0"], ids=["cut", "zeroes"])
def test_what_a_loss_of_power_leaves_is_continued(
    tmp_path: Path, ended: list[Argument], filler: bytes
) -> None:
    workdir = tmp_path / "data"
    for share in (0, 0.01, 0.5, 0.99):
        before = Recording(workdir).report["ms"]
        latmap(*ended)
        data = segments(workdir)[-1].read_bytes()
        kept = int(share * len(data))
        segments(workdir)[-1].write_bytes(data[:kept] + filler * (len(data) - kept))
        assert lines_about("continuing", latmap(*ended).stderr), share
        recording = Recording(workdir)
        assert not lines_about("damaged|incomplete", "\n".join(recording.report["warnings"]))
        assert sum(recording.report["ms"].values()) > sum(before.values()) + 90


@pytest.mark.parametrize(
    ("options", "reason"), [("-e page-faults", "other events"), ("--sched off", "--sched off")]
)
def test_a_recorder_that_counts_other_things_begins_anew(
    tmp_path: Path, ended: list[Argument], options: str, reason: str
) -> None:
    before = Recording(tmp_path / "data").report["ms"]
    assert lines_about(f"cannot continue.*{reason}", latmap(*ended, *options.split()).stderr)
    assert Recording(tmp_path / "data.1").report["ms"] == before
    assert Recording(tmp_path / "data").report["annotations"] == []


def test_the_cost_is_the_last_recorders(tmp_path: Path, ended: list[Argument]) -> None:
    assert lines_about("more than --overhead", latmap(*ended, "--overhead", "0.1").stderr)
    latmap(*ended)
    assert not lines_about("overhead", "\n".join(Recording(tmp_path / "data").report["warnings"]))


def test_a_workdir_that_cannot_be_written_stays_in_place(
    tmp_path: Path, ended: list[Argument]
) -> None:
    before = Recording(tmp_path / "data").report
    result = run(["prlimit", "--fsize=100", LATMAP, *ended], status=1)
    check_one_message(result, "cannot continue the recording")
    assert Recording(tmp_path / "data").report == before


@pytest.mark.parametrize(
    ("content", "message"),
    [("#!/bin/sh\n", "is a script.*--service"), (None, "cannot find.*readlink")],
)
def test_what_no_process_can_run_is_refused(
    tmp_path: Path, content: str | None, message: str
) -> None:
    if content:
        (tmp_path / "app").write_text(content)
    check_one_message(latmap("record", "--program", "app", status=1, cwd=tmp_path), message)
    assert not (tmp_path / "latmap.data").exists()


@pytest.mark.parametrize("flag", ["--service", "--cgroup", "--program"])
def test_waiting_is_said_and_a_timed_wait_in_vain_fails(tmp_path: Path, flag: str) -> None:
    copy("true", tmp_path / "latmap-absent")
    command: list[Argument] = [LATMAP, "record", flag, "latmap-absent"]
    waiting, verdict = run([*command, "-d", "100ms"], status=1, cwd=tmp_path).stderr.splitlines()
    assert lines_about("waiting for .*latmap-absent to start", waiting)
    assert lines_about("latmap-absent was never seen to run.*(systemctl|/proc/PID)", verdict)
    with started(command, cwd=tmp_path) as recorder:
        assert recorder.stderr and recorder.stderr.readline().strip() == waiting
        recorder.terminate()
        assert finish(recorder).returncode == 0
