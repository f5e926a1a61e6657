"""examples/: the README's first command, and the systemd units."""

import re
import shutil
from pathlib import Path

import pytest

from harness.messages import lines_about
from harness.nobody import plain_user
from harness.paths import LATMAP, ROOT, program
from harness.processes import latmap, run, target
from harness.recording import Recording, describe

UNIT = ROOT / "examples/latmap-flight@.service"
each_unit = pytest.mark.parametrize(
    "unit", [UNIT, ROOT / "examples/latmap@.service"], ids=["flight", "follow"]
)


@pytest.mark.root
@pytest.mark.records
def test_the_demo_draws_work_a_lock_and_idle_time(tmp_path: Path) -> None:
    result = run([ROOT / "examples/demo.sh", 1], cwd=tmp_path)
    assert "warning:" not in result.stderr
    assert " requests, " in result.stdout and "The slowest" in result.stdout
    assert "handle_request" in (tmp_path / "latency.svg").read_text()
    recording = Recording(tmp_path / "latmap.data")
    assert recording.ms("handle_request", "hash_body.*", state="running") > 0
    assert recording.ms("handle_request", "look_up.*", state="running") > 0
    assert recording.ms("handle_request", "commit.*", ".*fsync.*") > 0
    assert recording.ms("serve", "await_request.*", state="sleeping") > 0


def unit_settings(unit: Path = UNIT) -> dict[str, str]:
    lines = unit.read_text().replace("\\\n", " ")
    return dict(re.findall(r"^(\w+)=(.*)$", lines, re.MULTILINE))


@each_unit
def test_systemd_accepts_the_unit(tmp_path: Path, unit: Path) -> None:
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze, which comes only with systemd")
    instance = tmp_path / unit.name.replace("@", "@example")
    instance.write_text(unit.read_text().replace("ExecStart=latmap", f"ExecStart={LATMAP}"))
    (tmp_path / "example.service").write_text("[Service]\nExecStart=true\n")
    result = run(["systemd-analyze", "verify", "--man=no", instance, tmp_path / "example.service"])
    assert not lines_about("latmap", result.stdout + result.stderr)


@each_unit
@pytest.mark.root
def test_latmap_accepts_the_units_command_line(tmp_path: Path, unit: Path) -> None:
    command = unit_settings(unit)["ExecStart"].replace("$LATMAP_FLAGS", "")
    _, *arguments = command.replace("%i", "latmap-absent").split()
    result = latmap(*arguments, "-d", "100ms", status=1, cwd=tmp_path)
    assert lines_about("service latmap-absent was never seen to run.*cgroup", result.stderr)


@pytest.mark.root
@pytest.mark.paranoid_2
def test_the_units_capabilities_are_enough_for_another_users_process() -> None:
    settings = unit_settings()
    assert settings["AmbientCapabilities"] == settings["CapabilityBoundingSet"]
    capabilities = "-all," + ",".join(settings["AmbientCapabilities"].lower().split())
    limits = [
        f"--{kind}={capabilities.replace('cap_', '+')}"
        for kind in ("bounding-set", "inh-caps", "ambient-caps")
    ]
    with (
        plain_user() as user,
        target(program("never_wakes")) as sleeper,
        target(program("work_nap")) as worker,
    ):
        targets = f"-p {sleeper.pid},{worker.pid}"
        _, *arguments = settings["ExecStart"].replace("--service %i", targets).split()
        folder = user.new_folder()
        confined = [*user.prefix, "--no-new-privs", *limits, user.executable]
        run([*confined, *arguments, "-d", 2], cwd=folder)
        recording = Recording(folder / "snapshots/snapshot-1")
        assert recording.report["sched"] == "bpf"
        assert recording.through("wait_forever"), describe(recording.stacks)
        assert recording.through("nap", ".*sys_clock_nanosleep"), describe(recording.stacks)
