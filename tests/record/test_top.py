"""`latmap top`, in tmux and into a pipe."""

import contextlib
import os
import re
import shlex
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import services
from harness.paths import LATMAP, program
from harness.processes import (
    UNTIL_KILLED_MS,
    Argument,
    children,
    finish,
    latmap,
    run,
    started,
    target,
    wait_until,
)
from harness.recording import Recording
from harness.services import SERVICES, Load

pytestmark = pytest.mark.root

# Afterwards the shell says how latmap ended, and whether the terminal's modes are as before.
SCRIPT = """before=$(stty -g); echo earlier text; {}
echo "status $?"; [ "$(stty -g)" = "$before" ] && echo restored; exec cat"""


class Pane:
    def __init__(self, socket: Path) -> None:
        self.socket = socket

    def tmux(self, *words: Argument) -> str:
        return run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words]).stdout

    def text(self, *flags: str) -> str:
        return self.tmux("capture-pane", "-p", *flags)

    def shows(self, pattern: str) -> re.Match[str]:
        with contextlib.suppress(AssertionError):
            wait_until(lambda: re.search(pattern, self.text(), re.S), pattern)
        text = self.text()
        found = re.search(pattern, text, re.S)
        assert found, f"no {pattern!r} in\n{text}"
        return found

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def value(self, name: str) -> str:
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    def check_restored(self, status: int) -> None:
        self.shows(rf"earlier text.*status {status}\nrestored")
        assert (self.value("alternate_on"), self.value("cursor_flag")) == ("0", "1")


@contextlib.contextmanager
def top(folder: Path, *arguments: Argument, prefix: str = "") -> Iterator[Pane]:
    pane = Pane(folder / "tmux")
    command = shlex.join(map(str, [LATMAP, "top", *arguments]))
    script = SCRIPT.format(f"LANG=C.UTF-8 {prefix} {command}")
    with started(["tmux", "-D", "-f", "/dev/null", "-S", pane.socket]):
        wait_until(pane.socket.exists, "tmux")
        pane.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", folder, "sh", "-c", script)
        try:
            yield pane
        finally:
            pane.tmux("kill-server")


def test_the_keys(tmp_path: Path) -> None:
    with (
        started([program("mutex"), UNTIL_KILLED_MS]) as process,
        top(tmp_path, "-p", process.pid) as pane,
    ):
        pane.shows(
            r"running.*FUNCTIONS.*spin_for.*WAITS.*in take_lock < contender.*THREADS.*contender"
        )
        pane.press("/", "(", "Enter")
        pane.shows(r"'\('")
        pane.press("/", "^spin_for", "Enter")
        pane.shows(r"spin_for\n[^\n]*WAITS[^\n]*\n[^\n]*THREADS")
        pane.press("Enter")
        pane.shows(r"Callers of spin_for.* hold_lock < contend")
        pane.press("Escape")
        pane.shows("FUNCTIONS")
        pane.press("Escape")
        pane.shows("contender")
        pane.press("s", "p")
        paused = pane.shows(r"PAUSED[^\n]*\n.*total%\*")[0]
        assert not list(tmp_path.glob("latmap.data*"))
        pane.press("w")
        pane.shows("saved latmap.data/snapshot-1")
        assert paused in pane.text()
        pane.press("q")
        pane.check_restored(0)
    assert Recording(tmp_path / "latmap.data/snapshot-1").ms("take_lock", state="sleeping") > 100


def test_any_size_and_no_colour(tmp_path: Path) -> None:
    with (
        started([program("mutex"), UNTIL_KILLED_MS]) as process,
        top(tmp_path, "-p", process.pid, prefix="NO_COLOR=1") as pane,
    ):
        pane.shows("THREADS.*q quit")
        assert not re.search(r"\x1b\[(\d+;)*[34][0-8]m", pane.text("-e"))
        for width, height in (10, 3), (1, 1), (150, 50):
            pane.tmux("resize-window", "-x", width, "-y", height)
        wait_until(lambda: "q quit" in pane.text().splitlines()[49], "the keys on the last line")
        process.kill()
        pane.shows("has ended.*status 0\nrestored")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGALRM", "SIGSEGV"])
def test_any_signal_restores_the_terminal(tmp_path: Path, name: str) -> None:
    with (
        target(program("work_nap")) as process,
        top(tmp_path, "-p", process.pid, prefix="prlimit --core=0") as pane,
    ):
        pane.shows("THREADS")
        (pid,) = children(int(pane.value("pane_pid")))
        os.kill(pid, signal.Signals[name])
        is_fatal = name in ("SIGALRM", "SIGSEGV")
        wait_until(lambda: pane.value("alternate_on") == "0", "the first screen")
        pane.shows(rf"status {128 + signal.Signals[name] if is_fatal else 0}\nrestored")
        assert pane.value("cursor_flag") == "1"


def test_names_stay_text_and_a_command_keeps_off_the_screen(tmp_path: Path) -> None:
    script = r"printf '\033]2;x\007\033[2J' >/proc/$$/comm; while :; do echo noise; done"
    with top(tmp_path, "--", "sh", "-c", script) as pane:
        pane.shows(r"THREADS.*\\x1b\]2")
        assert "noise" not in pane.text() and pane.value("pane_title") != "x"
        pane.press("q")
        pane.check_restored(128 + signal.SIGTERM)


def test_a_pipe_gets_plain_text_with_the_true_rate(tmp_path: Path) -> None:
    load = Load(rate=500, seconds=6, connections=4, rare="DEBUG SLEEP 0.02", rare_share=0.03)
    with (
        SERVICES["redis"](tmp_path) as service,
        services.connected(service, load) as send,
        started([LATMAP, "top", "-d", "6s", "-p", service.pid], cwd=tmp_path) as process,
    ):
        answers = send()
        text = finish(process).stdout
    assert "\x1b" not in text and len(re.findall("^Requests", text, re.M)) >= 5
    rate, p99 = re.findall(r"Requests: ([\d.]+) a second, p50 \S+ ms, p99 (\S+) ms", text)[-1]
    assert float(rate) == pytest.approx(len(answers.all) / load.seconds, rel=0.2)
    assert float(p99) >= 19
    assert "sleep, in debugCommand < [timer]" in text and "aeMain <" not in text
    assert not list(tmp_path.glob("latmap.data*"))


def test_a_closed_pipe_ends_it(tmp_path: Path) -> None:
    with target(program("work_nap")) as process:
        first = run(["sh", "-c", '"$0" top -p "$1" | head -n 1', LATMAP, process.pid]).stdout
    assert first.startswith("work_nap (pid")
    assert "nothing to record" in latmap("top", status=2, cwd=tmp_path).stderr


def test_the_briefest_look_shows_something(tmp_path: Path) -> None:
    with target(program("work_nap")) as process:
        text = latmap("top", "-d", "200ms", "-p", process.pid, cwd=tmp_path).stdout
    assert len(re.findall("^Threads, on average", text, re.M)) == 1
