"""Where the project, the program under test and the test programs are."""

import os
import subprocess
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LATMAP = Path(os.environ.get("LATMAP", ROOT / "build/latmap")).absolute()
SANITIZED_BUILD = ROOT / "build-sanitized"
PROGRAMS = ROOT / "build-programs"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "latmap"


@cache
def program(name: str, build: str = "nofp") -> Path:
    """Builds a program of tests/programs. `build` is nofp, fp, layout or services."""
    path = PROGRAMS / build / name
    sources = ROOT / "tests/programs"
    # The host's tests and the guests' run side by side.
    make = ["flock", str(sources), "make", "-s", "-C", str(sources)]
    subprocess.run([*make, f"OUT={PROGRAMS}", path], check=True)
    return path


def sanitized(name: str) -> Path:
    """A program of the sanitized build, which may still be under way."""
    subprocess.run(["flock", "--shared", SANITIZED_BUILD, "true"], check=True)
    return SANITIZED_BUILD / name
