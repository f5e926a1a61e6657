"""The static latmap, in a guest that has busybox, one program, and no library."""

import json
import platform
from pathlib import Path
from xml.etree import ElementTree

import pytest

from guests import x86
from guests.cross import run_tool
from guests.machine import ARM64, X86_64, Machine, Results
from harness import laws
from harness.paths import ROOT
from harness.recording import describe
from harness.scenario import Outcome, Scenario
from harness.svg import SVG

pytestmark = [pytest.mark.full, pytest.mark.guest]

WORK_NAP = Scenario("work_nap", record_options="--sched bpf -F 250", arguments="2000")
RECORDING = "../record/latmap.data"

# A command, and what its message must say.
REFUSALS = {
    "png": (f"latmap render {RECORDING} -o graph.png", "without cairo", "SVG"),
    "pdf": (f"latmap report {RECORDING} -o report.pdf", "without cairo", "HTML"),
    "metrics": ("latmap record --metrics 9464 -- true", "--metrics", "install the package"),
    "push": (f"latmap push {RECORDING} clickhouse://127.0.0.1/latmap", "libcurl", "package"),
    "fleet": ("latmap report clickhouse://127.0.0.1/latmap", "libcurl", "package"),
    "debuginfod": (f"latmap render {RECORDING} --debuginfod", "static", "--debug-dir"),
    "utf-16": (
        r"printf '\377\376a\0 \0001\0\n\0' >wide; latmap report wide",
        "static",
        "iconv -f UTF-16LE -t UTF-8",
    ),
    "user": ("latmap record --user remote -- true", "static", "/etc/passwd"),
    "terminfo": (
        "TERM=xterm setsid -c latmap top -- true <>/dev/tty1 >&0",
        "'xterm' is not known",
        "ncurses-base",
    ),
}

JOBS = {
    "files": "find / -xdev -type f >files",
    "record": f"""
        {WORK_NAP.command}
        latmap report >report.txt
        latmap report -f json >report.json
        latmap render -o graph.svg
    """,
    "top": 'latmap top -F 250 -- "$PROGRAMS"/work_nap 2500 >top.txt',
    "users": """
        mkdir -p /etc
        printf '%s: sss files\\n' passwd group >/etc/nsswitch.conf
        printf '+::::::\\nann:x:1000:100::/home/ann:/bin/sh\\n' >/etc/passwd
        printf 'users:x:100:ann\\nothers:x:200:anna\\nstaff:x:300:bob,ann\\n' >/etc/group
        for user in ann 1000 4242; do
            latmap record -o $user.data --user $user -- sh -c 'echo $HOME $(id -u) $(id -G)'
        done >identities
    """,
    **{
        name: f"({command}) 2>messages.txt || echo $? >status"
        for name, (command, *_) in REFUSALS.items()
    },
}


@pytest.fixture(scope="module", params=["x86_64", "aarch64"])
def cpu(request: pytest.FixtureRequest) -> str:
    if request.param == "x86_64" and platform.machine() != "x86_64":
        pytest.skip("needs an x86-64 host")
    return str(request.param)


@pytest.fixture(scope="module")
def static_latmap(cpu: str) -> Path:
    return Path(run_tool(ROOT / "scripts/build-static.sh", cpu).strip())


@pytest.fixture(scope="module")
def guest(cpu: str, static_latmap: Path, tmp_path_factory: pytest.TempPathFactory) -> Results:
    folder = tmp_path_factory.mktemp(f"static-{cpu}")
    program = folder / "layout/static"
    run_tool("make", "-C", "tests/programs", f"OUT={folder}", f"CC={cpu}-linux-gnu-gcc", program)
    machine = Machine(
        X86_64 if cpu == "x86_64" else ARM64,
        {"/usr/local/bin/latmap": static_latmap, "/programs/work_nap": program},
        environment={"LATMAP": "latmap", "PROGRAMS": "/programs"},
        qemu_options=x86.clock_options(JOBS),
        kernel_options=x86.KERNEL_OPTIONS if cpu == "x86_64" else "",
    )
    return machine.run(JOBS, folder)


@pytest.fixture(scope="module")
def outcome(guest: Results) -> Outcome:
    return Outcome(guest.folder("record"))


def test_it_is_static_and_stripped(static_latmap: Path) -> None:
    headers = run_tool("readelf", "--wide", "--segments", "--sections", "--dynamic", static_latmap)
    assert "LOAD" in headers
    assert not [word for word in ("INTERP", "NEEDED", ".symtab", ".debug_") if word in headers]


def test_the_guest_has_no_library(guest: Results) -> None:
    files = (guest.folder("files") / "files").read_text().split()
    of_the_harness = ("/init", "/jobs/", "/plan/", "/modules/", "/results/")
    assert {path for path in files if not path.startswith(of_the_harness)} == {
        "/bin/busybox",
        "/usr/local/bin/latmap",
        "/programs/work_nap",
    }


def test_the_three_laws(outcome: Outcome) -> None:
    assert outcome.recording.report["sched"] == "bpf"
    assert outcome.recording.report["warnings"] == []
    laws.check_conservation(outcome.recording, outcome.truth)
    laws.check_agreement(outcome.recording, outcome.truth)
    laws.check_no_invention(outcome.recording, outcome.truth)
    laws.check_function_times(outcome.recording, outcome.truth)
    laws.check_stacks_are_whole(outcome.recording)


def test_stacks_are_named(outcome: Outcome) -> None:
    recording = outcome.recording
    for state, path in (("running", ["work"]), ("sleeping", ["nap", "hrtimer_nanosleep"])):
        named = recording.ms("_start", "main", *path, state=state)
        assert named >= 0.9 * recording.report["ms"][state] > 0, describe(recording.stacks)


def test_it_reports(outcome: Outcome) -> None:
    report = json.loads((outcome.folder / "report.json").read_text())
    assert report["ms"] == outcome.recording.report["ms"]
    assert "nap" in (outcome.folder / "report.txt").read_text().split()


def test_it_draws_svg(outcome: Outcome) -> None:
    titles = ElementTree.parse(outcome.folder / "graph.svg").iter(f"{SVG}title")
    assert {"main", "work", "nap"} <= {(title.text or "").partition(" (")[0] for title in titles}


def test_top_prints_plain_text(guest: Results) -> None:
    text = (guest.folder("top") / "top.txt").read_text()
    assert "sleep_for < [timer]" in text
    assert "\x1b" not in text


def test_users_come_from_the_files_whatever_nsswitch_says(guest: Results) -> None:
    identities = (guest.folder("users") / "identities").read_text().splitlines()
    assert identities == ["/home/ann 1000 100 300"] * 2 + ["/ 4242 65534"]


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_fix(guest: Results, name: str) -> None:
    folder = guest.folder(name)
    message = (folder / "messages.txt").read_text()
    assert int((folder / "status").read_text()) in (1, 2, 125), message
    assert all(words in message for words in REFUSALS[name][1:]), message
    assert not list(folder.glob("*.png"))
