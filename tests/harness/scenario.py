"""A scenario is a shell command that leaves a workdir and a program's own figures in a folder.

It needs only a POSIX shell, so it can run anywhere; the checks read nothing but that folder.
"""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.paths import LATMAP, program
from harness.processes import Argument, run
from harness.recording import Recording
from harness.truth import Truth

# Every test of the sched collector runs with each, on the host and in the x86-64 guest.
BACK_ENDS = ["bpf", "tracepoints"]


@dataclass(frozen=True)
class Scenario:
    program: str
    build: str = "nofp"
    record_options: str = ""
    arguments: str = ""

    @property
    def command(self) -> str:
        """Run it in an empty folder, with LATMAP and PROGRAMS set."""
        return (
            f'"$LATMAP" record -o latmap.data {self.record_options} -- '
            f'"$PROGRAMS"/{shlex.quote(self.program)} {self.arguments} >truth.jsonl 2>messages.txt'
        )


class Outcome:
    """What a scenario left in its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.recording = Recording(folder / "latmap.data")
        self.truth = Truth((folder / "truth.jsonl").read_text())
        self.messages = (folder / "messages.txt").read_text()


class Host:
    """Runs each scenario on this machine, once however many tests ask for it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.folders: dict[Scenario, Path] = {}
        self.outcomes: dict[Scenario, Outcome] = {}

    def outcome(self, scenario: Scenario) -> Outcome:
        if scenario not in self.folders:
            folder = self.folders[scenario] = (
                self.folder / f"{len(self.folders)}-{scenario.program}"
            )
            folder.mkdir()
            programs = program(scenario.program, scenario.build).parent
            self.outcomes[scenario] = perform(scenario, folder, LATMAP, programs)
        assert scenario in self.outcomes, f"recording failed: see {self.folders[scenario]}"
        return self.outcomes[scenario]


def perform(
    scenario: Scenario, folder: Path, latmap: Path, programs: Path, prefix: Sequence[Argument] = ()
) -> Outcome:
    environment = os.environ | {"LATMAP": str(latmap), "PROGRAMS": str(programs)}
    result = run([*prefix, "sh", "-c", scenario.command], None, cwd=folder, env=environment)
    assert result.returncode == 0, (folder / "messages.txt").read_text()
    return Outcome(folder)


# Shared by every test that needs some recording and does not mind which.
WORK_NAP = Scenario("work_nap")
