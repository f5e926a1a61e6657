"""What latmap tells the person at the terminal."""

import contextlib
import os
import pty
import re
import shlex
import termios
from pathlib import Path

import pytest

from harness.messages import lines_about
from harness.paths import LATMAP, program
from harness.processes import latmap, run, started
from harness.scenario import WORK_NAP, Host
from harness.svg import Graph

COLUMNS = 60


def on_a_terminal(*arguments: str | Path) -> str:
    """What latmap writes to standard error when that is a narrow terminal."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, COLUMNS))
    output = b""
    with started([LATMAP, *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        # Linux reports the other side's closing as EIO.
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                output += chunk
    os.close(screen)
    return output.decode().replace("\r\n", "\n")


@pytest.mark.records
def test_a_terminal_gets_one_live_status_line(tmp_path: Path) -> None:
    output = on_a_terminal("record", "-o", tmp_path, "--", program("work_nap"), "2300")
    (live,) = (line for line in output.split("\n") if line.count("\r") >= 2)
    updates = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", live).split("\r")[:-1]
    assert len(set(filter(None, updates))) >= 2
    assert max(map(len, updates)) <= COLUMNS


@pytest.mark.records
def test_a_file_gets_no_status_line(host: Host) -> None:
    written = (host.outcome(WORK_NAP).folder / "messages.txt").read_bytes()
    assert b"\r" not in written
    assert b"\x1b" not in written


@pytest.mark.root
def test_the_summary_has_states_and_top_stacks(host: Host) -> None:
    for subject in ("ms .*running", "ms .*sleeping", "sleep_for", "spin_for"):
        assert lines_about(subject, host.outcome(WORK_NAP).messages), subject


@pytest.mark.root
def test_the_summary_gives_the_remedy_for_waits_without_stacks(tmp_path: Path) -> None:
    command = ["--sched", "off", "-o", tmp_path, "--", "sleep", "0.3"]
    assert lines_about("no stack.*--sched auto", latmap("record", *command).stderr)


@pytest.mark.records
def test_the_summarys_next_command_works(tmp_path: Path) -> None:
    summary = latmap("record", "-o", "my data", "--", "sleep", "0.1", cwd=tmp_path).stderr
    suggestion = re.search(r"latmap (render .*)", summary)
    assert suggestion, summary
    run(["sh", "-c", f"{shlex.quote(str(LATMAP))} {suggestion[1]}"], cwd=tmp_path)
    (picture,) = tmp_path.glob("*.svg")
    assert "<svg" in picture.read_text()


@pytest.mark.records
def test_cpi_is_given_or_said_once_to_be_missing(host: Host) -> None:
    recording = host.outcome(WORK_NAP).recording
    has_cpi = recording.report["cpi"] is not None
    assert not lines_about("CPI", "\n".join(recording.report["warnings"]))
    assert bool(lines_about("CPI", host.outcome(WORK_NAP).messages)) == has_cpi
    assert ("No CPI" if not has_cpi else "by CPI") in Graph(recording).text


@pytest.mark.root
def test_doctor_lists_each_capability() -> None:
    output = latmap("doctor").stdout
    for capability in ("counters|CPI", "tracefs|tracepoint", "kernel", "sched_stat|schedstats"):
        assert lines_about(capability, output), capability


@pytest.mark.root
def test_recording_leaves_no_mount_behind(tmp_path: Path) -> None:
    before = Path("/proc/self/mounts").read_text()
    seen = latmap("record", "-o", tmp_path, "--", "cat", "/proc/self/mounts").stdout
    assert seen == before == Path("/proc/self/mounts").read_text()


@pytest.mark.parametrize("command", ["record", "render", "report", "export", "doctor"])
def test_each_command_has_help_with_examples(command: str) -> None:
    assert command in latmap("--help").stdout
    examples = latmap(command, "--help").stdout.partition("Example")[2]
    assert f"latmap {command}" in examples


def test_version() -> None:
    assert re.fullmatch(r"latmap \d+\.\d+\.\d+\n", latmap("--version").stdout)


@pytest.mark.root
def test_a_shifted_clock_is_refused(tmp_path: Path) -> None:
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("this kernel has no time namespaces")
    for shift, status in (("1000", 125), ("0", 0)):
        inside: list[str | Path] = ["unshare", "--time", "--fork", "--monotonic", shift, LATMAP]
        result = run([*inside, "record", "--sched", "off", "-o", tmp_path / shift, "true"], status)
        assert bool(lines_about("time namespace", result.stderr)) == bool(status)
