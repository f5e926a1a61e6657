"""A stand-in for Pyroscope's /ingest, with the rules and default limits of its source."""

import gzip
import http.server
import re
import time
import urllib.parse
from collections import Counter, defaultdict
from typing import Any

from harness.servers import LOOPBACK

MOST_BYTES = 4 << 20
MOST_SAMPLES = 16_000
OLDEST_SECONDS = 3600


def varints(data: bytes, at: int = 0, most: int = -1) -> tuple[list[int], int]:
    numbers = []
    while at < len(data) and len(numbers) != most:
        number = shift = 0
        while data[at] & 0x80:
            number |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
        numbers.append(number | data[at] << shift)
        at += 1
    return numbers, at


def fields(message: bytes) -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        (tag, value), at = varints(message, at, 2)
        size = value if tag & 7 == 2 else 0
        found[tag >> 3].append(message[at : at + size] if tag & 7 == 2 else value)
        at += size
    return found


def parse_name(name: str) -> dict[str, str]:
    """A comma or a brace ends a value, whatever is around it."""
    app, _, rest = name.partition("{")
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", app):
        raise ValueError("invalid application name")
    labels = dict(pair.split("=", 1) for pair in re.split("[,}]", rest) if pair)
    if not all(re.fullmatch(r"\w+", key) for key in labels) or "service_name" in labels:
        raise ValueError("invalid tag key")
    return labels | {"service_name": app}


class Pyroscope(http.server.ThreadingHTTPServer):
    """It keeps one profile of a series and a time."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), Handler)
        self.url = f"pyroscope://{LOOPBACK}:{self.server_address[1]}"
        self.profiles: dict[tuple[frozenset[tuple[str, str]], int], Counter[str]] = {}
        self.headers: list[Any] = []
        self.oldest_seconds = OLDEST_SECONDS
        # The numbers of requests that it takes and leaves unanswered, and of those it refuses.
        self.unanswered: set[int] = set()
        self.refused: set[int] = set()

    def ingest(self, query: dict[str, str], body: bytes) -> None:
        labels, data = parse_name(query["name"]), gzip.decompress(body)
        profile = fields(data)
        strings = [text.decode() for text in profile[6]]
        types = [strings[fields(kind)[1][0]] for kind in profile[1]]
        if query["format"] != "pprof" or any(re.search("[-:]", kind) for kind in types):
            raise ValueError("malformed profile")
        if len(data) > MOST_BYTES or len(profile[2]) > MOST_SAMPLES:
            raise ValueError("the profile exceeds a limit")
        (moment,) = profile[9]
        if not -600 < time.time() - moment / 1e9 < self.oldest_seconds:
            raise ValueError(f"profile with labels '{labels}' is outside of ingestion window")
        series: dict[frozenset[tuple[str, str]], Counter[str]] = defaultdict(Counter)
        for sample in map(fields, profile[2]):
            own = {strings[label[1][0]]: strings[label[2][0]] for label in map(fields, sample[3])}
            values = varints(b"".join(sample[2]))[0]
            series[frozenset((labels | own).items())].update(dict(zip(types, values, strict=True)))
        for key, sums in series.items():
            self.profiles.setdefault((key, moment // 1_000_000), sums)

    def ms(self, kind: str, **labels: str) -> float:
        chosen = (sums for (key, _), sums in self.profiles.items() if key >= labels.items())
        return sum(sums[kind] for sums in chosen) / 1e6


class Handler(http.server.BaseHTTPRequestHandler):
    server: Pyroscope

    def do_POST(self) -> None:
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers["Content-Length"]))
        number = len(self.server.headers)
        self.server.headers.append(self.headers)
        status, text = (404, "not found") if path != "/ingest" else (200, "")
        if number in self.server.refused:
            status, text = 429, "push rate limit exceeded"
        try:
            if status == 200:
                self.server.ingest(dict(urllib.parse.parse_qsl(query)), body)
        except ValueError as error:
            status, text = 422, str(error)
        if number not in self.server.unanswered:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_: Any) -> None:
        pass
