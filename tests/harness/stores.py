"""What the tests of stores share."""

import contextlib
import json
import socket
import socketserver
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness.paths import ROOT
from harness.processes import Argument, latmap, run
from harness.servers import LOOPBACK

# 2026-03-01 23:58:20 UTC.
BEFORE_MIDNIGHT = 1772409500


def repeated(
    source: Path, workdir: Path, times: int, start: int = BEFORE_MIDNIGHT, gap: int = 0
) -> Path:
    run([ROOT / "build/tests/stores/repeat_recording", source, workdir, start, times, gap])
    return workdir


def report(*arguments: Argument, **options: Any) -> dict[str, Any]:
    return dict(json.loads(latmap("report", "-f", "json", *arguments, **options).stdout))


def folded(*arguments: Argument) -> Counter[str]:
    """Nanoseconds by stack."""
    sums: Counter[str] = Counter()
    for line in latmap("export", "-f", "folded", "--unit", "ns", *arguments).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        sums[stack] += int(weight)
    return sums


def difference(one: Counter[str], other: Counter[str]) -> float:
    """The share of the first that is on other stacks in the second."""
    return sum(abs(one[key] - other[key]) for key in one | other) / 2 / one.total()


def check_totals_are_equal(stored: dict[str, Any], own: dict[str, Any]) -> None:
    assert stored["ms"] == pytest.approx(own["ms"], abs=0.01)
    assert (stored["requests"] or {}).get("count") == (own["requests"] or {}).get("count")


@contextlib.contextmanager
def serving(server: socketserver.TCPServer) -> Iterator[int]:
    """Gives its port."""
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield int(server.server_address[1])
    finally:
        server.shutdown()
        server.server_close()


Fault = Callable[[bytes, Callable[[bytes], bytes]], bytes]


def read_request(reader: Any) -> bytes:
    head = b"".join(iter(lambda: reader.readline().removeprefix(b"\r\n"), b""))
    fields = dict(line.lower().partition(b":")[::2] for line in head.splitlines())
    body = reader.read(int(fields.get(b"content-length", 0)))
    return head and head + b"Connection: close\r\n\r\n" + body


def faulty(port: int, fault: Fault) -> contextlib.AbstractContextManager[int]:
    """A proxy. `fault` gets each request and a way to pass it on, and gives the answer."""

    def pass_on(request: bytes) -> bytes:
        with socket.create_connection((LOOPBACK, port)) as server:
            server.sendall(request)
            server.shutdown(socket.SHUT_WR)
            return server.makefile("rb").read()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError):
                self.wfile.write(fault(read_request(self.rfile), pass_on))

    proxy = socketserver.ThreadingTCPServer((LOOPBACK, 0), Handler)
    proxy.daemon_threads = True
    return serving(proxy)
