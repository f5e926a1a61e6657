#!/usr/bin/python3
"""An hour of a thousand hosts in ClickHouse, each with the minutes of a real PostgreSQL."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from common import (
    LATMAP,
    ROOT,
    Command,
    Figure,
    describe_machine,
    measure,
    output_of,
    prepare,
    print_table,
    size,
)

sys.path.append(str(ROOT / "tests"))

from harness import services
from harness.clickhouse import ClickHouse

START = 1772409600
PUSHED_HOSTS = 10
QUERY = "SELECT count(*), max(md5(n::text)) FROM generate_series(1, 200) n GROUP BY n % 7"


def record_minute(folder: Path) -> Path:
    workdir = folder / "minute"
    with services.postgres(folder) as server:
        load = services.Load(1500, 60, usual=QUERY, rare=server.causes["lock"], rare_share=0.001)
        services.record(server, load, workdir)
    return workdir


def push_hosts(minute: Path, url: str) -> list[Path]:
    """Each begins at another second, so that no two have the same minutes."""
    workdirs = [minute.with_name(f"host-{number}") for number in range(PUSHED_HOSTS)]
    for number, workdir in enumerate(workdirs):
        repeat = LATMAP.parent / "tests/stores/repeat_recording"
        output_of([repeat, minute, workdir, START + number * 5, 60, 0])
        labels = ["--label", f"host=web-{number}", "--label", "tenth=yes"]
        cost = measure([LATMAP, "push", workdir, url, *labels])
        print(f"Pushed an hour in {cost.seconds:.1f} s, {size(cost.peak_bytes)}", file=sys.stderr)
    return workdirs


def copy_hosts(server: ClickHouse, hosts: int) -> None:
    described = server.query("DESCRIBE fleet.minutes").splitlines()
    for copy in range(1, hosts // PUSHED_HOSTS):
        tenth = "yes" if copy < hosts // PUSHED_HOSTS // 10 else "no"
        changed = {
            "recording": f"intHash64(recording + {copy})",
            "host": f"concat(host, '-{copy}')",
            "labels": f"['tenth={tenth}']",
        }
        columns = [changed.get(name, f"`{name}`") for name, *_ in map(str.split, described)]
        rows = f"SELECT {', '.join(columns)} FROM fleet.minutes WHERE length(labels) > 1"
        server.query(f"INSERT INTO fleet.minutes {rows}")
    if server.query("SELECT uniqExact(host) FROM fleet.minutes") != str(hosts):
        sys.exit("The hosts were not all copied.")
    while server.query("SELECT count() FROM system.merges") != "0":
        time.sleep(1)


def totals(*inputs: str | Path) -> list[float]:
    report = json.loads(output_of([LATMAP, "report", "-f", "json", *inputs]))
    return [
        *(report["ms"][state] for state in ("running", "runnable", "sleeping")),
        report["requests"]["count"],
    ]


def timed(name: str, command: Command, target: float = 0) -> Figure:
    cost = sorted((measure([LATMAP, *command]) for _ in range(3)), key=lambda c: c.seconds)[1]
    found = f"{cost.seconds:.2f} s, {size(cost.peak_bytes)}"
    return Figure(
        name,
        found,
        "",
        "",
        f"under {target:g} s" if target else "",
        cost.seconds < target if target else None,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000, help="a multiple of 100")
    options = parser.parse_args()
    prepare()
    with tempfile.TemporaryDirectory() as scratch:
        server = ClickHouse(Path(scratch, "server"))
        with server.running:
            server.start()
            url = server.url("fleet")
            workdirs = push_hosts(record_minute(Path(scratch)), url)
            stored, own = totals(url), totals("--no-rollups", *workdirs)
            error = max(abs(a - b) / b for a, b in zip(stored, own, strict=True))
            peer = measure([LATMAP, "render", *workdirs]).seconds * options.hosts / PUSHED_HOSTS
            used = int(server.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active"))
            copy_hosts(server, options.hosts)
            figures = [
                timed(f"{options.hosts:,} hosts, to an SVG", ["render", url], 5),
                Figure(
                    "The same from workdirs, at the rate of ten", f"{peer:.0f} s", "", "", "", None
                ),
                timed("A tenth of them, to an SVG", ["render", url, "--label", "tenth=yes"]),
                timed("All, their slowest 1%", ["render", url, "--slower-than", "p99"]),
                timed("All, to a report", ["report", url]),
                timed("All, to the page", ["render", "-f", "html", url]),
                Figure(
                    "Largest difference in a total", f"{error:.1e}", "", "", "equal", error < 1e-6
                ),
                Figure(
                    "In the store, a host's day", size(used / PUSHED_HOSTS * 24), "", "", "", None
                ),
            ]
    print(describe_machine())
    print_table(figures, "")
    return 0 if all(figure.met is not False for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
