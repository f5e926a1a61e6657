"""HotSpot by its own names, with no flags."""

import signal
from pathlib import Path

import pytest

from harness.processes import Argument, children, finish, latmap, recorder, run, started, wait_until
from harness.recording import Recording, describe, total_ms
from harness.runtimes import (
    SOURCES,
    check_named,
    check_runtime,
    installed,
    line_with,
    lines_of,
    play,
    versions,
)

pytestmark = pytest.mark.root

TILL = r"com\.example\.Till\."
CALLERS = ("JavaMain", f"{TILL}main", f"{TILL}timed", *[f"{TILL}descend"] * 3)
TIERS = {
    "mixed": [],
    "interpreted": ["-Xint"],
    "optimised": ["-XX:-TieredCompilation", "-Xbatch", "-XX:+PreserveFramePointer"],
}


@pytest.fixture(scope="module")
def classes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("classes")
    options = ["-J-XX:TieredStopAtLevel=1", "--release", "11", "-d", folder]
    run([installed("", "javac"), *options, *SOURCES.glob("*.java")])
    return folder


@pytest.fixture(params=versions("openjdk", "11", "21", "25"))
def java(request: pytest.FixtureRequest, classes: Path) -> list[Argument]:
    return [installed(request.param, "java"), "-cp", classes]


@pytest.mark.parametrize("tier", TIERS)
def test_methods_of_each_tier(tmp_path: Path, java: list[Argument], tier: str) -> None:
    recording, own = play(tmp_path, *java, *TIERS[tier], "com.example.Till", "basics")
    check_named([stack for stack in recording.stacks if stack.comm == "main"], 0.98)
    for method, ms in own.items():
        assert recording.ms(*CALLERS, TILL + method) == pytest.approx(ms, rel=0.05)
    # It is inlined once it is optimised.
    assert recording.ms(f"{TILL}spin", f"{TILL}inner") >= 0.85 * own["spin"]
    assert line_with("Till.java", "// napping") in lines_of(recording, "com.example.Till.nap")


@pytest.mark.skipif(" avx " not in Path("/proc/cpuinfo").read_text(), reason="needs a CPU with AVX")
def test_the_code_that_probes_the_cpu_has_its_callers(tmp_path: Path, java: list[Argument]) -> None:
    """C++ calls it before the JVM is ready. It faults on purpose, so an event always finds it."""
    event = "signal:signal_generate"
    recording, _ = play(tmp_path, *java, "com.example.Till", "basics", options=("-e", event))
    faults = recording.output("export", "-f", "folded", "--event", event)
    assert "VM_Version::initialize;" in faults and "[unknown]" not in faults, faults


def test_a_warning_tells_of_a_jvm_that_ended_unread(tmp_path: Path, java: list[Argument]) -> None:
    script = 'read _; "$@" com.example.Till basics; read _'
    with started(["sh", "-c", script, "sh", *java], stdin=-1, cwd=tmp_path) as target:
        assert target.stdin and target.stdout
        with recorder(tmp_path / "latmap.data", "--sched", "bpf", "-p", target.pid) as process:
            process.send_signal(signal.SIGSTOP)
            print(file=target.stdin, flush=True)
            assert target.stdout.readline()
            wait_until(lambda: not children(target.pid), "the JVM's end")
            process.send_signal(signal.SIGCONT)
            target.stdin.close()
            assert "a Java process ended before the recorder" in finish(process).stderr


def test_it_needs_no_bpf(tmp_path: Path, java: list[Argument]) -> None:
    recording, own = play(tmp_path, *java, "Service", options=("--sched", "tracepoints"))
    check_runtime(recording, {r"Service\.hotLoop": own["hot"], r"Service\.knownWait": own["wait"]})
    labels = {site["label"] for site in recording.report["waits"]}
    assert {"thread pool", "Java lock", "Thread.sleep"} <= labels


def test_a_deoptimised_frame_keeps_its_callers(tmp_path: Path, java: list[Argument]) -> None:
    flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::changeOnce"]
    recording, _ = play(tmp_path, *java, *flags, "com.example.Till", "deoptimise")
    late = r"com\.example\.Till\$Late\.work"
    whole = recording.ms("JavaMain", f"{TILL}main", f"{TILL}deoptimised", f"{TILL}changeOnce", late)
    assert whole >= 0.98 * recording.ms(late) > 280, describe(recording.through(late))


def test_a_method_never_has_the_name_of_its_successor(tmp_path: Path, java: list[Argument]) -> None:
    flags = ["-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=quiet"]
    flags += ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:SweeperThreshold=0.00001"]
    flags += ["-XX:CompileCommand=compileonly,Replaced$*::apply*"]
    recording, own = play(tmp_path, *java, *flags, "Replaced")
    for name, ms in own.items():
        found = recording.ms(rf"Replaced\${name.capitalize()}\.applyAsLong")
        assert found == pytest.approx(ms, rel=0.1), describe(recording.stacks)


def test_locks_and_threads_from_before_the_recording(tmp_path: Path, java: list[Argument]) -> None:
    with started([*java, "com.example.Till", "attach"], stdin=-1) as target:
        assert target.stdout and target.stdout.readline() == "ready\n"
        options = ["--sched", "bpf", "-d", "1s", "-p", str(target.pid)]
        summary = latmap("record", *options, cwd=tmp_path).stderr
    recording = Recording(tmp_path / "latmap.data")
    check_named(recording.stacks, 0.99)
    for lock, method in ("monitor", "enterMonitor"), ("lock", "takeLock"):
        stacks = [s for s in recording.stacks if s.comm == f"a-thread-that-wants-the-{lock}"]
        assert total_ms(s for s in stacks if s.passes_through(TILL + method)) >= 990
    assert {(site["label"], site["site"]) for site in recording.report["waits"][:3]} > {
        ("synchronized", "com.example.Till.enterMonitor"),
        ("Java lock", "com.example.Till.takeLock"),
    }
    assert "a-thread-that-wants" in summary.partition("Top stacks off the CPU")[2]


def test_collections_are_a_cause_and_a_finding(tmp_path: Path, java: list[Argument]) -> None:
    flags = ["-XX:+UseG1GC", "-Xmx128m", "-Xmn8m"]
    recording, own = play(tmp_path, *java, *flags, "com.example.Till", "collect")
    report = recording.report
    # The JVM does not count the time that it takes to stop its threads.
    assert 0.85 * own["paused"] <= report["runtime"]["paused_ms"] <= 1.3 * own["paused"] + 30
    first = next(site for site in report["waits"] if site["label"] and site["comm"] == "main")
    assert (first["site"], first["cause"]) == ("com.example.Till.allocate", "garbage collection")
    assert report["causes"]["garbage collection"] <= 1.1 * report["runtime"]["paused_ms"] + 30
    assert any("to collect garbage" in finding for finding in report["findings"])
