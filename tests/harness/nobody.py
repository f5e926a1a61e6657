"""Runs latmap as a user with no privilege."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.paths import LATMAP, program
from harness.processes import Argument, Result, run
from harness.scenario import Outcome, Scenario, perform

NOBODY = 65534


class PlainUser:
    """`nobody` if the tests run as root, and otherwise the user who runs them."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.prefix: list[Argument] = []
        if os.geteuid() == 0:
            self.prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        home.chmod(0o755)
        self.executable = self.copy(LATMAP)

    def copy(self, executable: Path) -> Path:
        """The source tree may be closed to this user."""
        copy = self.home / executable.name
        if not copy.exists():
            shutil.copy(executable, copy)
            copy.chmod(0o755)
        return copy

    def new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.home))
        if self.prefix:
            os.chown(folder, NOBODY, NOBODY)
        return folder

    def latmap(self, *arguments: Argument, status: int | None = 0) -> Result:
        return run([*self.prefix, self.executable, *arguments], status, cwd=self.home)

    def perform(self, scenario: Scenario) -> Outcome:
        self.copy(program(scenario.program, scenario.build))
        return perform(scenario, self.new_folder(), self.executable, self.home, self.prefix)


@contextlib.contextmanager
def plain_user() -> Iterator[PlainUser]:
    with tempfile.TemporaryDirectory(prefix="latmap-test-") as home:
        yield PlainUser(Path(home))
