"""The README's first command."""

from pathlib import Path

import pytest

from harness.paths import ROOT
from harness.processes import run
from harness.recording import Recording


@pytest.mark.root
def test_the_demo_draws_work_a_lock_and_idle_time(tmp_path: Path) -> None:
    result = run([ROOT / "examples/demo.sh", 1], cwd=tmp_path)
    assert "warning:" not in result.stderr
    assert "handle_request" in (tmp_path / "latency.svg").read_text()
    recording = Recording(tmp_path / "latmap.data")
    assert recording.ms("handle_request", "hash_body.*", state="running") > 0
    assert recording.ms("handle_request", "look_up.*", state="running") > 0
    assert recording.ms("handle_request", "commit.*", ".*fsync.*") > 0
    assert recording.ms("serve", "await_request.*", state="sleeping") > 0
