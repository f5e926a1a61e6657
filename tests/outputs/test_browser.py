"""The graph in Chromium, and the reading commands on made-up recordings with known figures."""

import json
import os
import resource
import signal
from pathlib import Path

import pytest

from harness.examples import assert_passed, cases_in, drive, write_example
from harness.paths import ROOT
from harness.processes import latmap

SCRIPT = ROOT / "tests/browser/graph.test.js"
GRAPHS = {
    "cpi": ["cpi"],
    "ratio": ["ratio"],
    "plain": ["plain"],
    "classic": ["classic"],
    "untimed": ["untimed"],
    "large": ["large"],
    "vast": ["vast"],
    "reversed": ["cpi", "--reverse"],
    "wakers": ["cpi", "--wakers"],
    "wakers-reversed": ["cpi", "--wakers", "--reverse"],
    "narrow": ["plain", "--width", "400", "--title", "A <narrow> one"],
}


@pytest.fixture(scope="module")
def examples(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("examples")
    for name, (kind, *options) in GRAPHS.items():
        write_example(folder, kind)
        width = [] if "--width" in options else ["--width", "1200"]
        latmap("render", kind, "-o", f"{name}.svg", "--all-frames", *width, *options, cwd=folder)
    common = "m;serve;kept 500\nm;aeMain;epoll_wait;[sleeping] 2000\n"
    (folder / "before").write_text(f"{common}m;serve;old 500\n")
    (folder / "after").write_text(f"{common}m;serve;fresh 1000\n")
    (folder / "slow-disk").write_text("serve;parse 1000\nserve;fsync;[io] 4000\n")
    (folder / "slow-cpu").write_text("serve;parse 3150\nserve;fsync;[io] 1250\n")
    options = ["--input-unit", "ms", "--ops", "1,1", "--width", "1200", "--show-idle", "-o"]
    latmap("diff", "before", "after", *options, "diff.svg", cwd=folder)
    latmap("diff", "slow-disk", "slow-cpu", *options, "diff-views.svg", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def browser_results(examples: Path) -> str:
    return drive(SCRIPT, GRAPHS=str(examples))


@pytest.mark.parametrize("case", cases_in(SCRIPT))
def test_in_chromium(browser_results: str, case: str) -> None:
    assert_passed(case, browser_results)


@pytest.mark.parametrize("name", ["large", "vast"])
def test_a_graph_of_very_many_frames_is_under_5_mb(examples: Path, name: str) -> None:
    assert (examples / f"{name}.svg").stat().st_size < 5_000_000


def test_inputs_merge(examples: Path) -> None:
    report = json.loads(latmap("report", "-f", "json", "cpi", "plain", cwd=examples).stdout)
    assert (report["window_ms"], report["ms"]["running"]) == (10_000, 14_000)
    assert len(report["threads"]) == 104
    assert "No CPI" in latmap("render", "classic", "plain", cwd=examples).stdout


def test_samples_do_not_merge_with_time_or_turn_into_it(examples: Path) -> None:
    for inputs in (("cpi", "untimed"), ("untimed", "cpi")):
        refusal = latmap("render", *inputs, cwd=examples, status=1)
        assert "'untimed' is weighed in samples and 'cpi' in time" in refusal.stderr
    refusal = latmap("export", "untimed", "-f", "folded", "--unit", "us", cwd=examples, status=2)
    assert "weighed in samples" in refusal.stderr


def test_classic_cycles_give_no_cpi_beside_another_inputs_instructions(examples: Path) -> None:
    report = json.loads(latmap("report", "-f", "json", "cpi", "classic", cwd=examples).stdout)
    assert report["cpi"] is None
    assert "no ratio is shown" in report["warnings"][0]


def test_cpi_and_a_chosen_ratio_have_their_own_keys(examples: Path) -> None:
    for key, other in (("cpi", "ratio"), ("ratio", "cpi")):
        output = latmap("report", "-f", "json", "--filter", "lookup", examples / key).stdout
        report = json.loads(output)
        assert (report[key], report[other], report["left_out_ms"]) == (4, None, 18_000)


def test_the_extension_picks_the_format(examples: Path, tmp_path: Path) -> None:
    latmap("export", examples / "cpi", "--by", "process", "-o", tmp_path / "a.folded")
    assert (tmp_path / "a.folded").read_text().startswith("server (pid 70);_start;main;")
    refusal = latmap("render", examples / "cpi", "-o", tmp_path / "a.json", status=2)
    assert "-f svg" in refusal.stderr


def test_a_failed_command_leaves_the_earlier_output(examples: Path, tmp_path: Path) -> None:
    def limit_file_size() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    output = tmp_path / "graph.svg"
    output.write_text("earlier")
    latmap("render", examples / "cpi", "-o", output, "--comm", "nobody", status=22)
    cut = latmap("render", examples / "cpi", "-o", output, status=1, preexec_fn=limit_file_size)
    assert len(cut.stderr.splitlines()) == 1
    assert output.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [output]


def test_a_closed_pipe_ends_it_quietly(examples: Path) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        result = latmap("export", examples / "cpi", status=-signal.SIGPIPE, stdout=pipe)
    assert not result.stderr


def test_weights_that_would_wrap_around_are_refused(tmp_path: Path) -> None:
    (tmp_path / "heavy").write_text(f"main;work {2**59 - 1000}\n")
    options = ["-f", "folded", "--input-unit", "ns", "--unit", "ns"]
    merged = latmap("export", *["heavy"] * 16, *options, cwd=tmp_path)
    assert merged.stdout == f"main;work {2**63 - 16000}\n"
    refusal = latmap("export", *["heavy"] * 33, *options, cwd=tmp_path, status=1)
    assert "more than the limit" in refusal.stderr


@pytest.mark.parametrize(("command", "kind"), [("render", "svg"), ("report", "html")])
def test_long_names_do_not_swell_a_graph(tmp_path: Path, command: str, kind: str) -> None:
    (tmp_path / "long").write_text(";".join(["<" * 30_000] * 100) + " 1\n")
    assert len(latmap(command, tmp_path / "long", "-f", kind).stdout) < 1_000_000


def test_an_unknown_state_stays_apart_from_unknown_code(tmp_path: Path) -> None:
    (tmp_path / "stacks").write_text("main;[unknown] 3\nmain;[unknown state] 5\n")
    graph = latmap("render", tmp_path / "stacks").stdout
    assert "[unknown] (3 samples" in graph and "[unknown state] (5 samples" in graph
