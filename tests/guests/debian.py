"""Debian packages of any architecture, unpacked into a cache outside the source tree."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "latmap/guests"

DEFAULT_KERNEL = "6.1"
# The Debian release that has each kernel, if it is not the host's, and its package's stem.
KERNELS = {
    "5.10": ("bullseye", "linux-image"),
    DEFAULT_KERNEL: ("", "linux-image"),
    "6.12": ("", "linux-image-6.12"),
}
ARCHIVE = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian"


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@cache
def apt_options(architecture: str, release: str = "", kind: str = "deb") -> list[str]:
    """Options for apt with package lists of its own, so the host's stay as they are."""
    state = CACHE / architecture / f"apt{release and '-'}{release}{kind.removeprefix('deb')}"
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
    if release:
        (state / "sources.list").write_text(f"{kind} {ARCHIVE} {release} main\n")
        settings |= {"Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": "-"}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    # A source that is down matters only if a package is then missing, which is reported.
    subprocess.run(["apt-get", "-qq", *options, "update"], capture_output=True, check=False)
    return options


def with_dependencies(architecture: str, packages: list[str]) -> list[str]:
    apt = ["apt-get", *apt_options(architecture), "--simulate", "--no-install-recommends"]
    return re.findall(r"^Inst (\S+)", _output(*apt, "install", *packages), re.M)


def unpack(architecture: str, packages: list[str], folder: Path, release: str = "") -> None:
    """Unpacks these packages, without their dependencies."""
    options = apt_options(architecture, release)
    with tempfile.TemporaryDirectory() as downloads:
        _output("apt-get", *options, "download", *packages, cwd=Path(downloads))
        for package in Path(downloads).glob("*.deb"):
            _output("dpkg", "-x", package, folder)


def unpack_source(architecture: str, package: str, folder: Path) -> Path:
    """The patched tree of a source package of the host's release."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    options = apt_options(architecture, release, "deb-src")
    _output("apt-get", *options, "source", package, cwd=folder)
    return next(path for path in folder.glob(f"{package}-*") if path.is_dir())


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


def kernel(architecture: str, version: str) -> Path:
    """The tree of Debian's cloud kernel: boot/ and lib/modules/."""
    release, stem = KERNELS[version]

    def fill(folder: Path) -> None:
        newest = f"{stem}-cloud-{architecture}"
        needs = _output("apt-cache", *apt_options(architecture, release), "depends", newest)
        unpack(architecture, re.findall(r"Depends: (linux-image-\S+)", needs)[:1], folder, release)

    return cached(architecture, f"kernel-{version}", fill)


def busybox(architecture: str) -> Path:
    tree = cached(architecture, "busybox", lambda to: unpack(architecture, ["busybox-static"], to))
    return next(tree.glob("**/bin/busybox"))
