"""The static latmap. scripts/build-static.sh runs this, once it has installed the tools."""

import sys
import tempfile
from pathlib import Path

from guests import debian
from guests.cross import DEBIAN_NAMES, build_latmap, run_tool, sysroot
from harness.paths import ROOT

BUILD = ROOT / "build-static"
ZYDIS_DECODER = ("Decoder", "DecoderData", "Register", "SharedData")
LEFT_OUT = ("cairo", "curl", "microhttpd", "manual")


def zydis(cpu: str) -> Path:
    """A folder with libZydis.a, which Debian does not ship. Both CPUs read x86 code."""
    triplet, root = f"{cpu}-linux-gnu", sysroot(cpu)

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            tree = debian.unpack_source(DEBIAN_NAMES[cpu], "zydis", Path(scratch))
            gcc = [f"{triplet}-gcc", f"--sysroot={root}", "-O2", "-fPIE", f"-I{tree}/src"]
            gcc += [f"-I{tree}/include", "-DNDEBUG", "-DZYDIS_STATIC_BUILD"]
            for name in ZYDIS_DECODER:
                run_tool(*gcc, "-c", tree / f"src/{name}.c", "-o", tree / f"{name}.o")
            run_tool(f"{triplet}-ar", "rcs", folder / "libZydis.a", *sorted(tree.glob("*.o")))

    return debian.cached(DEBIAN_NAMES[cpu], f"zydis-for-{root.name}", fill)


def static_latmap(cpu: str) -> Path:
    """The host's own CPU has a sysroot too, so that the host needs no archives."""
    built = build_latmap(
        cpu,
        BUILD / cpu,
        "-Dstatic=true",
        "-Dbpf=enabled",
        *(f"-D{feature}=disabled" for feature in LEFT_OUT),
        f"-Dc_link_args={[f'-L{zydis(cpu)}']}",
    )
    stripped = BUILD / f"latmap-{cpu}"
    run_tool(f"{cpu}-linux-gnu-strip", "-o", stripped, built)
    return stripped


if __name__ == "__main__":
    try:
        print(static_latmap(sys.argv[1]))
    except AssertionError as failure:
        sys.exit(f"build-static: {failure}")
