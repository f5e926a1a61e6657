"""Debian packages of any architecture, unpacked into a cache outside the source tree."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "latmap/guests"


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@cache
def apt_options(architecture: str) -> list[str]:
    """Options for apt with package lists of its own, so the host's stay as they are."""
    state = CACHE / architecture / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "archives/partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "Acquire::Languages": "none",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    # A source that is down matters only if a package is then missing, which is reported.
    subprocess.run(["apt-get", "-qq", *options, "update"], capture_output=True, check=False)
    return options


def unpack(architecture: str, packages: list[str], folder: Path) -> None:
    """Unpacks these packages, without their dependencies."""
    with tempfile.TemporaryDirectory() as downloads:
        _output("apt-get", *apt_options(architecture), "download", *packages, cwd=Path(downloads))
        for package in Path(downloads).glob("*.deb"):
            _output("dpkg", "-x", package, folder)


def cached(architecture: str, name: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` fills once. An interrupted attempt is never taken for a whole one."""
    folder = CACHE / architecture / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=folder.parent))
        try:
            fill(draft)
            if not folder.exists():
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def kernel(architecture: str) -> Path:
    """The tree of Debian's cloud kernel: boot/ and lib/modules/."""

    def fill(folder: Path) -> None:
        newest = f"linux-image-cloud-{architecture}"
        needs = _output("apt-cache", *apt_options(architecture), "depends", newest)
        unpack(architecture, re.findall(r"Depends: (linux-image-\S+)", needs)[:1], folder)

    return cached(architecture, "kernel", fill)


def busybox(architecture: str) -> Path:
    tree = cached(architecture, "busybox", lambda to: unpack(architecture, ["busybox-static"], to))
    return next(tree.glob("**/bin/busybox"))
