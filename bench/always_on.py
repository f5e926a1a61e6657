#!/usr/bin/python3
"""An hour of two recorders that follow a Redis through deploys, scrapes and outages of the store.

One runs throughout, and the other is killed now and then. Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

import common
import procfs
from common import LATMAP, LOOPBACK, ROOT, Command, Figure, size

sys.path.append(str(ROOT / "tests"))

from harness import services
from harness.clickhouse import ClickHouse
from harness.servers import free_port

ROUND_SECONDS = 5
# In rounds.
DEPLOY_EVERY, KILL_EVERY, OUTAGE_EVERY, OUTAGE_LENGTH = 50, 70, 110, 36
PERIODS = 6
MOST_GROWTH = 0.10


class Recorder:
    def __init__(self, folder: Path, name: str, url: str, *flags: str | int) -> None:
        self.name, self.workdir, self.log = name, folder / name, folder / f"{name}.log"
        self.command: Command = [
            LATMAP,
            "record",
            "--program",
            folder / "redis-server",
            "-o",
            self.workdir,
            "--push",
            url,
            "--label",
            f"host={name}",
            *flags,
        ]
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(list(map(str, self.command)), stderr=log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def deploy(folder: Path, port: int) -> contextlib.AbstractContextManager[int]:
    shutil.copy(shutil.which("redis-server") or "", folder / "next")
    program = (folder / "next").rename(folder / "redis-server")
    return services.listening(
        [program, "--bind", LOOPBACK, "--port", port, "--save", ""], port, folder
    )


def scrape(port: int) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{LOOPBACK}:{port}/metrics") as answer:
        answer.read()


def report(*inputs: str | Path) -> Any:
    return json.loads(common.output_of([LATMAP, "report", "-f", "json", *inputs]))


def compare(recorder: Recorder, url: str) -> Figure:
    stored, own = report(url, "--label", f"host={recorder.name}"), report(recorder.workdir)
    pairs = [
        (sum(one["ms"].values()), one["ms"]["running"], one["requests"]["count"])
        for one in (stored, own)
    ]
    errors = [abs(a - b) / b for a, b in zip(*pairs, strict=True)]
    shown = [
        f"{every:,.0f} ms, {running:,.0f} running, {count:,} requests"
        for every, running, count in pairs
    ]
    return Figure(
        f"In the store, of the {recorder.name} recorder",
        shown[0],
        shown[1],
        f"{max(errors):.0e}",
        "nothing lost",
        max(errors) < 1e-6,
    )


def soak(folder: Path, seconds: float, stack: contextlib.ExitStack) -> list[Figure]:
    server, port, metrics = ClickHouse(folder / "server"), free_port(), free_port()
    stack.callback(server.kill)
    server.start()
    url, redis = server.url("soak"), stack.enter_context(contextlib.ExitStack())
    pid = redis.enter_context(deploy(folder, port))
    steady = Recorder(folder, "steady", url, "--metrics", metrics, "--overhead", 1)
    killed = Recorder(folder, "killed", url, "--overhead", 1)
    stack.callback(steady.kill)
    stack.callback(killed.kill)
    memory: list[list[int]] = [[] for _ in range(PERIODS)]
    done: Counter[str] = Counter()
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        services.drive(
            services.Service(pid, port, "redis", "INCR visits"), services.Load(500, ROUND_SECONDS)
        )
        scrape(metrics)
        memory[int(elapsed / seconds * PERIODS)].append(
            procfs.memory_bytes(steady.process.pid, "VmRSS")
        )
        done["scrapes"] += 1
        if done["scrapes"] % DEPLOY_EVERY == 0:
            redis.close()
            pid = redis.enter_context(deploy(folder, port))
            done["restarts"] += 1
        if done["scrapes"] % KILL_EVERY == 0:
            killed.kill()
            killed.start()
            done["kills"] += 1
        if done["scrapes"] % OUTAGE_EVERY == OUTAGE_EVERY - OUTAGE_LENGTH:
            server.kill()
            done["outages"] += 1
        if done["scrapes"] % OUTAGE_EVERY == 0:
            server.start()
    if not server.answers():
        server.start()
    # Long enough for a retry, so that nothing is left for `latmap push`.
    time.sleep(40)
    for recorder in (steady, killed):
        recorder.process.terminate()
        recorder.process.wait()
        print(recorder.log.read_text(), file=sys.stderr)
    levels = [statistics.median(period) for period in memory]
    growth = levels[-1] / levels[1] - 1
    return [
        Figure(
            "Events", ", ".join(f"{count} {name}" for name, count in done.items()), "", "", "", None
        ),
        Figure(
            "Memory, by sixths",
            ", ".join(map(size, levels)),
            "",
            f"{growth:+.1%}",
            "level",
            growth < MOST_GROWTH,
        ),
        compare(steady, url),
        compare(killed, url),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    common.prepare()
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        figures = soak(Path(scratch), options.minutes * 60, stack)
    print(common.describe_machine())
    common.print_table(figures, "The workdir")
    return 0 if all(figure.met is not False for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
