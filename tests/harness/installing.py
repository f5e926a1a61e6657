"""Builds latmap as a user or a packager would, installs it, and tries the result."""

import json
import os
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from harness.messages import check_one_message
from harness.paths import ROOT, program
from harness.processes import Argument, Result, latmap, run

BUILD = ROOT / "build"


def run_at_length(*command: Argument, **options: Any) -> str:
    """For builds, which take longer than `processes.run` waits."""
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    return result.stdout


def meson_install(build: Path, folder: Path) -> Path:
    """Installs under `folder`, and returns the prefix there."""
    run_at_length("meson", "install", "-C", build, "--no-rebuild", "--destdir", folder)
    (executable,) = folder.glob("**/bin/latmap")
    return executable.parents[1]


@cache
def installed_build(folder: Path) -> Path:
    run_at_length("ninja", "-C", BUILD, "latmap", "manual")
    return meson_install(BUILD, folder / "installed")


def clone(folder: Path) -> Path:
    """Of HEAD, so a file that was never committed is missed."""
    if not (ROOT / ".git").exists():
        pytest.skip("the source is not a git checkout")
    run_at_length("git", "clone", "--quiet", ROOT.as_uri(), folder / "latmap")
    return folder / "latmap"


class Package:
    """The Debian package, built from a clone by dpkg-buildpackage. Any warning fails it."""

    def __init__(self, folder: Path, *options: str, **environment: str) -> None:
        source = clone(folder)
        environment["DEB_CFLAGS_APPEND"] = "-Werror " + environment.get("DEB_CFLAGS_APPEND", "")
        command = ["dpkg-buildpackage", "--no-sign", *options]
        run_at_length(*command, cwd=source, env=os.environ | environment)
        self.build = source / "build-debian"
        (self.file,) = folder.glob("latmap_*.deb")
        (self.changes,) = folder.glob("latmap_*.changes")

    def field(self, name: str) -> str:
        return run(["dpkg-deb", "--field", self.file, name]).stdout.strip()

    def unpack(self, folder: Path) -> Path:
        """Returns the prefix."""
        run(["dpkg-deb", "--extract", self.file, folder])
        return folder / "usr"

    def check_with_lintian(self) -> None:
        run_at_length("lintian", "--allow-root", "--fail-on", "error,warning", self.changes)


@cache
def minimal_package(folder: Path) -> Package:
    """One quick build that differs from build/ in every way: clang, no BPF and no cairo."""
    return Package(
        folder / "minimal",
        "--build=binary",
        "--no-pre-clean",
        "--build-profiles=pkg.latmap.nobpf,pkg.latmap.nocairo",
        CC="clang",
        DEB_BUILD_OPTIONS="noopt noautodbgsym",
        DEB_CFLAGS_APPEND="-g0",
    )


def check_records_and_renders(prefix: Path, folder: Path, is_minimal: bool) -> None:
    def installed(*arguments: Argument, status: int = 0) -> Result:
        return run([prefix / "bin/latmap", *arguments], status, cwd=folder)

    installed("record", "--", program("work_nap"), 300)
    assert "sleep_for" in installed("render").stdout
    assert "<script" in installed("render", "-f", "html").stdout
    sched = json.loads(installed("report", "-f", "json").stdout)["sched"]
    assert sched == ("tracepoints" if is_minimal else "bpf")
    if is_minimal:
        check_one_message(installed("render", "-o", "graph.png", status=1), "built without cairo")
    else:
        installed("render", "-o", "graph.png")
        assert (folder / "graph.png").read_bytes().startswith(b"\x89PNG")


@cache
def commands() -> list[str]:
    listing = latmap("--help").stdout.partition("Examples:")[0]
    return re.findall(r"^  (\w+) ", listing, re.MULTILINE)


@cache
def flags(command: str) -> set[str]:
    """By --usage, which is independent of how the pages and completion read --help."""
    usage = latmap(command, "--usage").stdout
    switches = re.search(r"\[-([\w?]+)\]", usage)
    assert switches
    return set(re.findall(r"\[(-\w(?= )|--[\w-]+)", usage)) | {f"-{each}" for each in switches[1]}
