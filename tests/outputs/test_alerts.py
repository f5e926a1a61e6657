"""The example alert rules, under `promtool test rules`."""

import json
from pathlib import Path

import pytest

from harness.paths import ROOT
from harness.processes import run

RULES = ROOT / "examples/alerts.yml"
RUNNING, RUNNABLE, SLEEPING = (
    f'latmap_thread_seconds_total{{state="{state}",'
    for state in ("running", "runnable", "sleeping")
)
FAST, SLOW, ALL = (
    f'latmap_request_duration_seconds_bucket{{listener=":80",le="{end}",'
    for end in ("0.1", "1", "+Inf")
)
COUNT = 'latmap_request_duration_seconds_count{listener=":80",'
# A value a minute, in promtool's notation. Each series is still open for further labels.
HEALTHY = {
    "up{": "1+0x60",
    RUNNING: "0+60x60",
    RUNNABLE: "0+3x60",
    SLEEPING: "0+600x60",
    **dict.fromkeys([FAST, SLOW, ALL, COUNT], "0+6000x60"),
    "latmap_headroom_ratio{": "2+0x60",
    "latmap_headroom_high_ratio{": "3+0x60",
    "latmap_recorded_seconds_total{": "0+60x60",
    "latmap_lost_seconds_total{": "0+0x60",
    "latmap_overhead_ratio{": "0.01+0x60",
    "process_resident_memory_bytes{": "70000000+0x60",
}
UNKNOWN = "_x60"
CASES: dict[str, tuple[str | None, dict[str, str]]] = {
    "healthy": (None, {}),
    "unknown headroom": (None, {"latmap_headroom_ratio{": UNKNOWN}),
    "low headroom": ("LowHeadroom", {"latmap_headroom_ratio{": "1.1+0x60"}),
    "low bound": (
        "LowHeadroom",
        {"latmap_headroom_ratio{": UNKNOWN, "latmap_headroom_high_ratio{": "1.2+0x60"},
    ),
    "slow": ("SlowRequests", {FAST: "0+5400x60"}),
    "slow but few": (None, {FAST: "0+0x60", **dict.fromkeys([SLOW, ALL, COUNT], "0+2x60")}),
    "queued": ("WaitingForCpu", {RUNNABLE: "0+45x60"}),
    "queued but idle": (None, {RUNNING: "0+1x60", RUNNABLE: "0+1x60"}),
    "down": ("RecorderDown", {"up{": "0+0x60"}),
    "stuck": ("RecorderStuck", {"latmap_recorded_seconds_total{": "7+0x60"}),
    "losing": ("RecorderLosingData", {"latmap_lost_seconds_total{": "0+6x60"}),
    "costly": ("RecorderCostsTooMuch", {"latmap_overhead_ratio{": "0.05+0x60"}),
    "large": ("RecorderUsesMuchMemory", {"process_resident_memory_bytes{": "900000000+0x60"}),
}


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_alert_fires(tmp_path: Path, case: str) -> None:
    alert, changes = CASES[case]
    series = [
        {"series": name + 'job="latmap",instance="web-1"}', "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "45m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    result = run(["promtool", "test", "rules", tmp_path / "test.yml"], status=None)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_rule_has_a_case() -> None:
    names = {line.split()[-1] for line in RULES.read_text().splitlines() if "- alert:" in line}
    assert names == {alert for alert, _ in CASES.values() if alert}
