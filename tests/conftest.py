"""Options, shared fixtures and the closing count."""

import os
import platform
import signal
from collections import Counter
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "guests")

# Their asserts are rewritten only if they are imported after that.
from guests.x86 import X86Guest  # noqa: E402
from harness.scenario import BACK_ENDS, Host  # noqa: E402

# Under sudo, latmap would run the test programs as the caller, who cannot enter root's folders.
for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(name, None)

# A shell, or nohup, starts jobs with these ignored, and latmap would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

outcomes: dict[str, str] = {}


def paranoia() -> int:
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="leave out the tests marked slow")
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def is_marked(item: pytest.Item, *names: str) -> bool:
    return any(item.get_closest_marker(name) for name in names)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    left_out = ["slow"] * config.getoption("--quick") + ["full"] * (not config.getoption("--full"))
    for item in items:
        # By default, only the tests of recording itself are repeated on the second back end.
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        is_repeat = parameters.get("back_end") == "tracepoints"
        if is_repeat and item.path.parent.name in ("symbols", "faults"):
            item.add_marker("full")
    items[:] = [item for item in items if not is_marked(item, *left_out)]
    for item in items:
        records = item.path.parent.name in ("record", "symbols", "faults")
        if not records and not is_marked(item, "root", "records", "paranoid_2"):
            item.add_marker("background")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root: run sudo tests/run.sh")
    if item.get_closest_marker("records") and os.geteuid() != 0 and paranoia() > 2:
        pytest.skip("kernel.perf_event_paranoid forbids recording: run sudo tests/run.sh")
    if item.get_closest_marker("paranoid_2") and paranoia() != 2:
        pytest.skip(f"needs kernel.perf_event_paranoid 2, and it is {paranoia()}")


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_unconfigure() -> None:
    count = Counter(outcomes.values())
    print(f"{count['passed']} passed, {count['failed']} failed, {count['skipped']} skipped")


@pytest.fixture(scope="session")
def host(tmp_path_factory: pytest.TempPathFactory) -> Host:
    return Host(tmp_path_factory.mktemp("scenarios"))


@pytest.fixture(scope="session")
def x86_guest(tmp_path_factory: pytest.TempPathFactory) -> X86Guest:
    if platform.machine() != "x86_64":
        pytest.skip("the x86-64 guest runs the host's own build, so it needs an x86-64 host")
    return X86Guest(tmp_path_factory.mktemp("x86-guest"))


@pytest.fixture(params=BACK_ENDS)
def back_end(request: pytest.FixtureRequest) -> str:
    return str(request.param)
