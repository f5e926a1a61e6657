"""examples/latmap@.service under real systemd, with Redis as another user's service."""

import base64
import platform
import re
from pathlib import Path

import pytest

from guests.machine import Results
from guests.systemd import UNITS, run_under_systemd
from harness import laws
from harness.messages import lines_about
from harness.paths import ROOT
from harness.recording import Recording, describe

pytestmark = [pytest.mark.slow, pytest.mark.guest]

UNIT = ROOT / "examples/latmap@.service"
CAPABILITIES = re.findall(r"^AmbientCapabilities=(.*)$", UNIT.read_text(), re.M)[0].split()
CREDENTIAL_LINES = re.findall(r"^# +((?:LoadCredential|Environment)=.*)$", UNIT.read_text(), re.M)
FILES = {
    f"{UNITS}/latmap@.service": UNIT,
    f"{UNITS}/latmap-flight@.service": ROOT / "examples/latmap-flight@.service",
    "/debian.conf": ROOT / "debian/perf-event-paranoid.conf",
    **{f"/bin/{name}": Path("/usr/bin", name) for name in ("redis-server", "redis-cli")},
    **{
        f"/lib/x86_64-linux-gnu/{name}": Path("/lib/x86_64-linux-gnu", name)
        for name in ("libmicrohttpd.so.12", "libcurl.so.4")
    },
}

STEPS = """
    STATE=/var/lib/private/latmap/shop
    DROP_INS=/run/systemd/system/latmap@.service.d
    # Usage: begin PARANOIA [LINE...]    The lines go into a drop-in.
    begin() {
        systemctl stop shop latmap@shop latmap-flight@shop
        rm -rf $STATE $DROP_INS /etc/default
        mkdir -p $DROP_INS /etc/default
        ip link set lo up
        sysctl -q -w kernel.perf_event_paranoid=$1
        shift
        printf '%s\\n' [Service] StandardError=append:$PWD/messages.txt "$@" >$DROP_INS/test.conf
        systemctl daemon-reload
    }
    serve() {
        systemctl restart shop
        sleep 2
        redis-cli -r 100 incr visits >/dev/null
        sleep 2
        systemctl show --value -p MainPID shop >>pids
    }
    count_segments() {
        ls $STATE/recording 2>/dev/null | grep ^segment- | wc -l
    }
    # Usage: await_recorder COMMAND...    The command stops any recorder, and leads to a new one.
    await_recorder() {
        "$@"
        before=$(count_segments)
        until [ "$(count_segments)" -gt "$before" ] ||
            [ "$(systemctl show --value -p ExecMainStatus latmap@shop)" = 1 ]; do
            sleep 1
        done
        sleep 3
    }
    end() {
        systemctl stop latmap@shop
        systemctl show --value -p Result latmap@shop >result
        cp -r $STATE state
    }
    record_briefly() {
        systemctl start shop
        sleep 1
        await_recorder systemctl start latmap@shop
        end
    }
"""

TEXTS = {
    "/unit-steps.sh": STEPS,
    f"{UNITS}/shop.service": """
        [Service]
        User=shop
        PrivateTmp=yes
        ExecStartPre=/bin/true
        ExecStart=/bin/redis-server --bind 127.0.0.1 --save ''
    """,
}

JOBS = {
    "life": """
        begin 3
        cp /debian.conf $DROP_INS
        systemctl daemon-reload
        await_recorder systemctl start latmap@shop
        serve
        serve
        await_recorder systemctl restart latmap@shop
        await_recorder kill -KILL "$(systemctl show --value -p MainPID latmap@shop)"
        serve
        end
    """,
    # With the lines that the unit's own comment gives. nc stands in for ClickHouse.
    "network": f"""
        begin 2 {" ".join(CREDENTIAL_LINES)}
        mkdir -p /etc/latmap
        (umask 077; echo hunter2 >/etc/latmap/password)
        echo 'LATMAP_FLAGS=--metrics 9464 --push clickhouse://writer@store/latmap' \\
            >/etc/default/latmap-shop
        echo 127.0.0.1 store >/etc/hosts
        sleep 100 | nc -l -p 8123 >request.txt &
        await_recorder systemctl start latmap@shop
        serve
        sleep 5
        wget -q -O metrics.txt http://127.0.0.1:9464/metrics
        end
    """,
}
# A second boot, which only --full has time for.
MORE_JOBS = {
    "never": "begin 2; await_recorder systemctl start latmap@shop; end",
    "paranoid": "begin 3; record_briefly",
    "beside-flight": """
        begin 2
        systemctl start latmap-flight@shop
        record_briefly
        systemctl stop shop latmap-flight@shop
        cp -r $STATE/snapshots .
    """,
    **{
        f"without-{name}": f"""
            begin 2 AmbientCapabilities=~{name} CapabilityBoundingSet=~{name}
            record_briefly
        """
        for name in CAPABILITIES
    },
}


def boot(jobs: dict[str, str], folder: Path) -> Results:
    if platform.machine() != "x86_64":
        pytest.skip("the guest runs the host's own build, so it needs an x86-64 host")
    jobs = {name: f". /unit-steps.sh\n{job}" for name, job in jobs.items()}
    return run_under_systemd(jobs, FILES, TEXTS, folder)


@pytest.fixture(scope="module")
def guest(tmp_path_factory: pytest.TempPathFactory) -> Results:
    return boot(JOBS, tmp_path_factory.mktemp("systemd"))


@pytest.fixture(scope="module")
def more(tmp_path_factory: pytest.TempPathFactory) -> Results:
    return boot(MORE_JOBS, tmp_path_factory.mktemp("systemd"))


def what_is_missing(folder: Path) -> set[str]:
    if not (folder / "state/recording").exists():
        return {"everything"}
    recording = Recording(folder / "state/recording")
    sleeper = [s for s in recording.stacks if s.comm == "bio_close_file" and s.state == "sleeping"]
    has = {
        "bpf": recording.report["sched"] == "bpf",
        "functions": recording.through("aeMain"),
        "sleepers": any(stack.passes_through("bioProcessBackgroundJobs") for stack in sleeper),
        "kernel": recording.through(".*sys_epoll_wait"),
    }
    return {name for name, is_there in has.items() if not is_there}


def test_one_recording_spans_restarts_of_the_service_and_of_the_recorder(guest: Results) -> None:
    folder = guest.folder("life")
    assert (folder / "result").read_text() == "success\n"
    assert [path.name for path in (folder / "state").iterdir()] == ["recording"]
    assert lines_about("waiting for service shop", (folder / "messages.txt").read_text())
    recording = Recording(folder / "state/recording")
    kinds = [row["kind"] for row in recording.report["annotations"]]
    assert kinds == ["restart", "gap", "gap", "restart"]
    assert not what_is_missing(folder), describe(recording.stacks)
    laws.check_times_add_up(recording)
    pids = set(map(int, (folder / "pids").read_text().split()))
    assert {stack.pid for stack in recording.through("aeMain")} == pids
    assert not [t for t in recording.threads.values() if t.comm in ("redis-cli", "latmap", "sleep")]
    assert recording.report["requests"]["count"] == 300


def test_flags_from_the_environment_file_can_serve_metrics(guest: Results) -> None:
    metrics = (guest.folder("network") / "metrics.txt").read_text()
    assert lines_about(r"^latmap_request_duration_seconds_count.*:6379.* 100$", metrics), metrics


def test_a_push_carries_the_password_of_the_credential(guest: Results) -> None:
    folder = guest.folder("network")
    assert base64.b64encode(b"writer:hunter2") in (folder / "request.txt").read_bytes()
    assert "hunter2" not in (folder / "messages.txt").read_text()


@pytest.mark.full
def test_a_recorder_that_only_waited_stops_without_failure(more: Results) -> None:
    assert (more.folder("never") / "result").read_text() == "success\n"


@pytest.mark.full
def test_debians_paranoia_needs_the_drop_in_and_the_error_names_a_fix(more: Results) -> None:
    folder = more.folder("paranoid")
    assert what_is_missing(folder) == {"everything"}
    assert "sysctl kernel.perf_event_paranoid" in (folder / "messages.txt").read_text()


@pytest.mark.full
def test_the_capabilities_are_enough_and_the_flight_recorder_runs_beside_it(more: Results) -> None:
    folder = more.folder("beside-flight")
    assert not what_is_missing(folder)
    assert Recording(folder / "snapshots/snapshot-1").through("aeMain")


@pytest.mark.parametrize("name", CAPABILITIES)
@pytest.mark.full
def test_each_capability_is_needed(more: Results, name: str) -> None:
    loss = {
        "CAP_BPF": "bpf",
        "CAP_PERFMON": "everything",
        "CAP_SYS_PTRACE": "functions",
        "CAP_DAC_READ_SEARCH": "sleepers",
        "CAP_SYSLOG": "kernel",
    }
    assert loss[name] in what_is_missing(more.folder(f"without-{name}"))
