"""Checks on what latmap says."""

import re

from harness.processes import Result


def lines_about(pattern: str, text: str) -> list[str]:
    return [line for line in text.splitlines() if re.search(pattern, line, re.IGNORECASE)]


def check_one_message(result: Result, pattern: str) -> None:
    """Nothing was printed but one line that matches, and perhaps a pointer to --help."""
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Try ")]
    assert len(lines) == 1, result.stderr
    assert lines[0].startswith("latmap")
    assert lines_about(pattern, lines[0]), result.stderr
    assert not result.stdout
