"""latmap and the test programs, cross-built against Debian's packages, by default for arm64."""

import hashlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path

from guests import debian
from harness.paths import ROOT

TRIPLET = "aarch64-linux-gnu"
BUILD = ROOT / "build-arm64"
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}

CROSS_FILE = """
[binaries]
# Without -B, the compiler prefers its own glibc and archives to the sysroot's.
c = ['{triplet}-gcc', '--sysroot={sysroot}', '-B{sysroot}/usr/lib/{triplet}']
ar = '{triplet}-ar'
strip = '{triplet}-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{sysroot}'
pkg_config_libdir = ['{sysroot}/usr/lib/{triplet}/pkgconfig', '{sysroot}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = '{cpu}'
cpu = '{cpu}'
endian = 'little'
"""


def run_tool(*command: str | Path) -> str:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def _library_packages() -> list[str]:
    """The libraries among the build packages of scripts/setup.sh; its tools run on the host."""
    group = re.search(r"build_packages=\((.*?)\)", (ROOT / "scripts/setup.sh").read_text(), re.S)
    assert group
    return sorted(name for name in group[1].split() if name.endswith("-dev"))


def _keep_links_inside(root: Path) -> None:
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if link.readlink().is_absolute():
            inside = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(inside, link.parent))


@cache
def sysroot(cpu: str = "aarch64") -> Path:
    architecture = DEBIAN_NAMES[cpu]
    # A static libdw asks for libbz2.
    packages = [*_library_packages(), "libbz2-dev", "libc6-dbg"]

    def fill(folder: Path) -> None:
        debian.unpack(architecture, debian.with_dependencies(architecture, packages), folder)
        _keep_links_inside(folder)

    key = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return debian.cached(architecture, f"sysroot-{key}", fill)


def libc_debug_files() -> dict[str, Path]:
    """By their path in the guest. Only they name the entry points that mark a stack as whole."""
    files = {}
    for name in ("libc.so.6", "ld-linux-aarch64.so.1"):
        notes = run_tool("readelf", "--notes", next(sysroot().glob(f"**/{TRIPLET}/{name}")))
        ((first, rest),) = re.findall(r"Build ID: (..)(\w+)", notes)
        path = f"usr/lib/debug/.build-id/{first}/{rest}.debug"
        files[f"/{path}"] = sysroot() / path
    return files


def build_latmap(cpu: str, folder: Path, *options: str) -> Path:
    """Any warning fails the build. Meson reads a cross file once, so each sysroot has a folder."""
    root = sysroot(cpu)
    build = folder / root.name
    if not (build / "build.ninja").exists():
        build.mkdir(parents=True, exist_ok=True)
        cross_file = build / "cross.ini"
        cross_file.write_text(CROSS_FILE.format(cpu=cpu, triplet=f"{cpu}-linux-gnu", sysroot=root))
        options = ("-Dwerror=true", "-Ddebug=false", *options)
        run_tool("meson", "setup", build, "--cross-file", cross_file, *options)
    run_tool("ninja", "-C", build)
    return build / "latmap"


@cache
def cross_latmap() -> Path:
    return build_latmap("aarch64", BUILD)


@cache
def cross_program(name: str, build: str) -> Path:
    """Builds a program of tests/programs. `build` is nofp, fp or signed."""
    compiler, programs = f"{TRIPLET}-gcc", BUILD / "programs"
    if build == "signed":
        # As Fedora and Ubuntu build: a signature in the upper bits of each return address.
        compiler += " -mbranch-protection=pac-ret"
        programs, build = programs / build, "fp"
    path = programs / build / name
    run_tool("make", "-C", "tests/programs", f"OUT={programs}", f"CC={compiler}", path)
    return path
