#!/usr/bin/python3
"""What --metrics adds to a recorder: scraped, flooded, and while threads come and go.

Usage: sudo bench/metrics.py [SECONDS]
"""

import contextlib
import http.client
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common
import procfs
from common import LATMAP, LOOPBACK, Command, Figure, in_background, size

SECONDS = int(sys.argv[1]) if sys.argv[1:] else 30
FLOODERS = 8
CHURN = """
import threading, time
while True:
    threading.Thread(target=time.sleep, args=[0.01]).start()
    time.sleep(0.002)
"""


def scrape_for(port: int, seconds: float, pause: float) -> int:
    end, count = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        with contextlib.closing(http.client.HTTPConnection(LOOPBACK, port, timeout=10)) as client:
            client.request("GET", "/metrics")
            assert b"latmap_thread_seconds_total" in client.getresponse().read()
        count += 1
        time.sleep(pause)
    return count


@contextlib.contextmanager
def recorders(target: int, folder: Path) -> Iterator[tuple[int, tuple[int, int]]]:
    """Two watch one target at once. Gives the port of the first, and both pids."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        port = listener.getsockname()[1]
    record: Command = [LATMAP, "record", "-p", target]
    with (
        in_background([*record, "-o", "with", "--metrics", port], folder) as ours,
        in_background([*record, "-o", "without"], folder) as plain,
    ):
        common.wait_until(lambda: common.is_listening(port), "the metrics")
        time.sleep(3)
        yield port, (ours, plain)


def cpu_figure(name: str, port: int, pids: tuple[int, int], clients: int, pause: float) -> Figure:
    before, start = [procfs.cpu_seconds(pid) for pid in pids], time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        count = sum(pool.map(lambda _: scrape_for(port, SECONDS, pause), range(clients)))
    ours, plain = (
        (procfs.cpu_seconds(pid) - earlier) / (time.monotonic() - start)
        for pid, earlier in zip(pids, before, strict=True)
    )
    name = f"{name}, {count:,} scrapes: share of a CPU"
    return Figure(name, f"{ours:.2%}", f"{plain:.2%}", f"{ours - plain:+.2%}", "", None)


def memory_figure(name: str, pids: tuple[int, int]) -> Figure:
    ours, plain = (procfs.memory_bytes(pid, "VmRSS") for pid in pids)
    return Figure(f"{name}: memory", size(ours), size(plain), size(ours - plain), "", None)


def redis(folder: Path) -> Iterator[Figure]:
    with common.redis_server(folder) as (pid, redis_port):
        load: Command = ["redis-benchmark", "-p", redis_port, "-c", 4, "-t", "get", "-l", "-q"]
        with in_background(load, folder), recorders(pid, folder) as (port, pids):
            yield cpu_figure("Redis", port, pids, 1, 5)
            yield cpu_figure("Redis", port, pids, FLOODERS, 0)
            yield memory_figure("Redis", pids)


def churn(folder: Path) -> Iterator[Figure]:
    with (
        in_background([sys.executable, "-c", CHURN], folder) as pid,
        recorders(pid, folder) as (port, pids),
    ):
        for part in range(1, 5):
            yield cpu_figure("Thread churn", port, pids, 1, 5)
            yield memory_figure(f"Thread churn, after {part * SECONDS} s", pids)


def main() -> None:
    common.prepare()
    with tempfile.TemporaryDirectory() as folder:
        figures = [*redis(Path(folder)), *churn(Path(folder))]
    print(common.describe_machine())
    common.print_table(figures, "without --metrics")


if __name__ == "__main__":
    main()
