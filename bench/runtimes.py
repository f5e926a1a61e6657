#!/usr/bin/python3
"""A real application of each runtime, recorded by latmap and by its usual profiler at once."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import common
import procfs
import recorders
from common import LATMAP, LOOPBACK, ROOT, Command, Figure, output_of

sys.path.append(str(ROOT / "tests"))

from harness.runtimes import NAMELESS, installed
from harness.servers import free_port
from harness.services import Load, Service, drive, listening

SECONDS = 20

Shares = Counter[str]


@dataclass
class Comparison:
    stacks: list[dict[str, Any]]
    ours: Shares
    peers: Shares
    peak_bytes: int


@contextlib.contextmanager
def attached(pid: int, folder: Path) -> Iterator[Comparison]:
    comparison = Comparison([], Counter(), Counter(), 0)
    command: Command = [LATMAP, "record", "-o", folder / "data", "-p", pid]
    with recorders.beside_cat(command, folder / "log") as recorder:
        yield comparison
        comparison.peak_bytes = procfs.memory_bytes(recorder, "VmHWM")
    comparison.stacks = common.stacks_of(folder / "data")


def innermost(folder: Path, is_counted: Callable[[list[tuple[str, str]]], str | None]) -> Shares:
    """Running time by the function that `is_counted` picks from a stack's (name, module) pairs."""
    output_of([LATMAP, "export", folder / "data", "--state", "running", "-o", folder / "own.pb.gz"])
    raw = output_of(["go", "tool", "pprof", "-raw", "-symbolize=none", folder / "own.pb.gz"])
    modules = dict(re.findall(r"^(\d+): 0x\S+ (\[.*?\]|\S+)", raw.partition("Mappings")[2], re.M))
    places = {
        number: (name, modules.get(module, ""))
        for number, module, name in re.findall(r"^ *(\d+): 0x\w+ M=(\d+) (.*?) \S*:\d+", raw, re.M)
    }
    shares: Shares = Counter()
    for values, stack in re.findall(r"^((?: +\d+)+): ((?:\d+ )+)$", raw, re.M):
        name = is_counted([places.get(number, ("", "")) for number in stack.split()])
        if name:
            shares[name] += max(map(int, values.split()))
    return shares


def first_of(frames: list[tuple[str, str]], module: str) -> str | None:
    return next((name for name, own in frames if own.startswith(module)), None)


def flask(folder: Path) -> Comparison:
    shutil.copy(ROOT / "bench/workloads/flask_shop.py", folder)
    port = free_port()
    command = ["gunicorn", "--bind", f"{LOOPBACK}:{port}", "--threads", "4", "flask_shop"]
    with listening(command, port, folder) as pid:
        service = Service(pid, port, "http", "/")
        drive(service, Load(rate=0, seconds=1, connections=2))
        (worker,) = procfs.children(pid)
        spy: Command = [installed("py-spy", "py-spy"), "record", "-r", 200, "-d", SECONDS]
        spy = [*spy, "--gil", "-f", "raw", "-o", folder / "spy", "-p", worker]
        with (
            attached(pid, folder) as comparison,
            subprocess.Popen(list(map(str, spy)), stdout=subprocess.DEVNULL),
        ):
            drive(service, Load(rate=0, seconds=SECONDS, connections=1))
    for line in (folder / "spy").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        comparison.peers[stack.rpartition(";")[2].partition(" (")[0]] += int(count)

    def function(frames: list[tuple[str, str]]) -> str | None:
        """py-spy has no class names, and with --gil no system calls and no work of SQLite's."""
        outside = any("sqlite3.so" in module or name == "do_syscall_64" for name, module in frames)
        return None if outside else (first_of(frames, "[Python]") or "").rpartition(".")[2]

    comparison.ours = innermost(folder, function)
    return comparison


def launched(folder: Path, command: Command) -> Comparison:
    """Attaches before it starts, as its own profiler does, and stays to its end."""
    command = ["sh", "-c", 'sleep 3; exec "$@"', "sh", *command]
    with subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL) as child:
        cost = common.measure([LATMAP, "record", "-o", folder / "data", "-p", child.pid])
    return Comparison(common.stacks_of(folder / "data"), Counter(), Counter(), cost.peak_bytes)


def javac(folder: Path) -> Comparison:
    """It compiles the JDK's own base module."""
    home = installed("openjdk=21", "java").resolve().parents[1]
    with zipfile.ZipFile(home / "lib/src.zip") as sources:
        names = [name for name in sources.namelist() if name.startswith("java.base/")]
        sources.extractall(folder, names)
    (folder / "files").write_text(
        "\n".join(name for name in names if name.endswith(".java") and "snippet" not in name)
    )
    flags = [
        "-J-XX:+UnlockDiagnosticVMOptions",
        "-J-XX:+DebugNonSafepoints",
        "-nowarn",
        "-d",
        "out",
    ]
    flags += ["-J-XX:StartFlightRecording=settings=profile,filename=own.jfr"]
    comparison = launched(
        folder, [home / "bin/javac", *flags, "--patch-module", "java.base=java.base", "@files"]
    )
    events: Command = ["print", "--json", "--stack-depth", 1, "--events", "jdk.ExecutionSample"]
    for event in json.loads(output_of([home / "bin/jfr", *events, folder / "own.jfr"]))[
        "recording"
    ]["events"]:
        for frame in event["values"]["stackTrace"]["frames"]:
            method = frame["method"]
            comparison.peers[f"{method['type']['name'].replace('/', '.')}.{method['name']}"] += 1
    # JFR samples only threads that are in Java code.
    comparison.ours = innermost(folder, lambda frames: first_of(frames[:1], "[Java]"))
    return comparison


def tsc(folder: Path) -> Comparison:
    """It checks its own source."""
    output_of([ROOT / "scripts/node-modules.sh"])
    package = ROOT / "node_modules/typescript"
    check: Command = ["--noEmit", "--allowJs", "--checkJs", "--target", "es2022", "--types", "node"]
    shutil.copy(package / "lib/_tsc.js", folder / "checked.js")
    profiled: Command = ["node", "--cpu-prof", "--cpu-prof-name=own.cpuprofile"]
    comparison = launched(folder, [*profiled, package / "lib/tsc.js", *check, "checked.js"])
    profile = json.loads((folder / "own.cpuprofile").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    for sample in profile["samples"]:
        if frames[sample]["url"]:
            comparison.peers[frames[sample]["functionName"] or "(anonymous"] += 1

    def function(stack: list[tuple[str, str]]) -> str | None:
        """The peer has collections apart, and not the writing of its own profile."""
        is_apart = any(re.search("CollectGarbage|Marking|inspector", name) for name, _ in stack)
        name = None if is_apart else first_of(stack, "[V8")
        return name and name.partition(" ")[0]

    comparison.ours = innermost(folder, function)
    return comparison


def node_exporter(folder: Path) -> Comparison:
    port = free_port()
    address = f"{LOOPBACK}:{port}"
    command = ["prometheus-node-exporter", f"--web.listen-address={address}", "--log.level=error"]
    command += ["--collector.disable-defaults", "--collector.meminfo", "--collector.cpu"]
    peer = ["go", "tool", "pprof", "-top", "-noinlines", "-unit=ms", "-nodefraction=0"]
    peer += [f"http://{address}/debug/pprof/profile?seconds={SECONDS}"]
    with (
        listening(command, port, folder) as pid,
        attached(pid, folder) as comparison,
        subprocess.Popen(
            peer, stdout=subprocess.PIPE, env=os.environ | {"PPROF_TMPDIR": str(folder)}, text=True
        ) as pprof,
    ):
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            urllib.request.urlopen(f"http://{address}/metrics").read()
        listing = pprof.communicate()[0]
    for ms, name in re.findall(r"^ *(\d+)ms(?: +\S+){4} +(\S+)", listing, re.M):
        comparison.peers[name] += int(ms)
    program = str(installed("", command[0]))
    comparison.ours = innermost(folder, lambda frames: first_of(frames, program))
    return comparison


APPLICATIONS: dict[str, tuple[str, Callable[[Path], Comparison]]] = {
    "flask": ("py-spy", flask),
    "javac": ("JFR", javac),
    "tsc": ("--cpu-prof", tsc),
    "node_exporter": ("pprof", node_exporter),
}


def named_share(stacks: list[dict[str, Any]]) -> float:
    named = [stack for stack in stacks if not set(stack["frames"]) & set(NAMELESS)]
    return float(sum(stack["ms"] for stack in named) / sum(stack["ms"] for stack in stacks))


def figures_of(name: str, peer: str, comparison: Comparison) -> list[Figure]:
    figures = []
    for side, is_running in ("on", True), ("off", False):
        share = named_share(
            [s for s in comparison.stacks if (s["state"] == "running") == is_running]
        )
        title = f"{name}: whole and named, {side} the CPU"
        figures.append(Figure(title, f"{share:.2%}", "", "", "99%", share >= 0.99))
    ours, peers = (
        {function: 100 * count / shares.total() for function, count in shares.items()}
        for shares in (comparison.ours, comparison.peers)
    )
    top = {
        function
        for shares in (comparison.ours, comparison.peers)
        for function, _ in shares.most_common(10)
    }
    gap, worst = max((abs(ours.get(each, 0) - peers.get(each, 0)), each) for each in top)
    shares = f"{ours.get(worst, 0):.1f}%", f"{peer}: {peers.get(worst, 0):.1f}%"
    title = f"{name}: the top ten's widest gap, {worst}"
    figures.append(Figure(title, *shares, f"{gap:.1f} points", "3", gap <= 3))
    peak = comparison.peak_bytes
    return [*figures, Figure(f"{name}: memory", common.size(peak), "", "", "200 MB", peak < 200e6)]


def main() -> None:
    common.prepare()
    figures = []
    for name in sys.argv[1:] or APPLICATIONS:
        peer, compare = APPLICATIONS[name]
        with tempfile.TemporaryDirectory() as folder:
            figures += figures_of(name, peer, compare(Path(folder)))
    print(common.describe_machine())
    common.print_table(figures, "Peer")


if __name__ == "__main__":
    main()
