"""Where BPF is refused or not built in, and what it leaves in the kernel."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import laws
from harness.installing import meson_install, minimal_package
from harness.messages import check_one_message, lines_about
from harness.paths import LATMAP, program
from harness.processes import Argument, recorder, run, target, wait_until
from harness.scenario import WORK_NAP, Host, Outcome, Scenario, perform

BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"
# Without CAP_SYS_ADMIN latmap cannot mount tracefs for itself.
MOUNT_TRACEFS = 'mountpoint -q "$0" || mount -t tracefs nodev "$0" && exec "$@"'
WITHOUT_BPF: list[Argument] = [
    *("unshare", "--mount", "sh", "-c", MOUNT_TRACEFS, "/sys/kernel/tracing"),
    *("setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-bpf,-sys_admin"),
]
BRIEF = Scenario("work_nap", arguments="700")

pytestmark = pytest.mark.root


def check_fell_back(outcome: Outcome, reason: str) -> None:
    assert outcome.recording.report["sched"] == "tracepoints"
    for text in (outcome.messages, "\n".join(outcome.recording.report["warnings"])):
        assert len(lines_about(f"tracepoints.*{reason}", text)) == 1, text
    laws.check_conservation(outcome.recording, outcome.truth)
    laws.check_agreement(outcome.recording, outcome.truth)
    laws.check_function_times(outcome.recording, outcome.truth)


def check_insisting_fails(latmap: list[Argument], folder: Path, fix: str) -> None:
    workdir = folder / "refused.data"
    with target(program("work_nap")) as process:
        options: list[Argument] = ["--sched", "bpf", "-o", workdir, "-d", 1, "-p", process.pid]
        check_one_message(run([*latmap, "record", *options], status=1), fix)
    assert not workdir.exists()


def test_auto_chooses_bpf(host: Host) -> None:
    assert host.outcome(WORK_NAP).recording.report["sched"] == "bpf"
    assert not lines_about("using tracepoints", host.outcome(WORK_NAP).messages)


def test_auto_falls_back_where_bpf_is_refused(tmp_path: Path) -> None:
    outcome = perform(BRIEF, tmp_path, LATMAP, program(BRIEF.program).parent, WITHOUT_BPF)
    check_fell_back(outcome, "CAP_BPF")


def test_asking_for_bpf_where_it_is_refused_names_the_fix(tmp_path: Path) -> None:
    check_insisting_fails([*WITHOUT_BPF, LATMAP], tmp_path, "CAP_BPF")


@pytest.mark.slow
@pytest.mark.background
def test_a_build_without_bpf_records(
    tmp_path: Path, tmp_path_factory: pytest.TempPathFactory
) -> None:
    build = minimal_package(tmp_path_factory.getbasetemp()).build
    installed = meson_install(build, tmp_path / "installed") / "bin/latmap"
    assert "libbpf" not in run(["readelf", "--dynamic", installed]).stdout
    # The build may run at idle priority, at which a recorder would starve.
    usual: list[Argument] = ["chrt", "--other", "0"]
    outcome = perform(BRIEF, tmp_path, installed, program(BRIEF.program).parent, usual)
    check_fell_back(outcome, "built without BPF")
    check_insisting_fails([installed], tmp_path, "install clang and libbpf")


def held_by(pid: int) -> set[tuple[str, int]]:
    text = "".join(info.read_text() for info in Path(f"/proc/{pid}/fdinfo").iterdir())
    found = re.findall(r"^(prog|link|map)_id:\s*(\d+)", text, re.MULTILINE)
    return {(kind, int(number)) for kind, number in found}


def still_loaded(objects: set[tuple[str, int]]) -> set[tuple[str, int]]:
    def exists(kind: str, number: int) -> bool:
        answer = json.loads(run([BPFTOOL, "--json", kind, "show", "id", number], None).stdout)
        assert "id" in answer or "No such file" in answer["error"], answer
        return "id" in answer

    return {each for each in objects if exists(*each)}


def test_nothing_stays_in_the_kernel_after_kill_9(tmp_path: Path) -> None:
    with (
        target(program("work_nap")) as process,
        recorder(tmp_path, "--sched", "bpf", "-p", process.pid) as running,
    ):
        objects = held_by(running.pid)
        assert {kind for kind, _ in objects} == {"prog", "link", "map"}
        assert still_loaded(objects) == objects
        running.kill()
        running.wait()
        # The kernel frees them after a grace period.
        wait_until(lambda: not still_loaded(objects), "the kernel to drop the recorder's objects")
        assert process.poll() is None
