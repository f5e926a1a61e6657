"""A clone and its Debian package, in the one quick build that CI has time for."""

from pathlib import Path

import pytest

from harness.installing import Package, check_records_and_renders, meson_install, minimal_package
from harness.paths import ROOT
from harness.processes import run

pytestmark = [pytest.mark.slow, pytest.mark.background]


@pytest.fixture(scope="module")
def package(tmp_path_factory: pytest.TempPathFactory) -> Package:
    return minimal_package(tmp_path_factory.getbasetemp())


def test_lintian_finds_nothing(package: Package) -> None:
    package.check_with_lintian()


def test_the_package_has_the_programs_version_and_debians_paths(
    package: Package, tmp_path: Path
) -> None:
    prefix = package.unpack(tmp_path)
    assert run([prefix / "bin/latmap", "--version"]).stdout.split()[1] == package.field("Version")
    assert (prefix / "share/zsh/vendor-completions/_latmap").exists()
    assert (prefix / "share/man/man1/latmap-record.1.gz").exists()


def test_the_package_has_the_unit_and_debians_drop_in(package: Package, tmp_path: Path) -> None:
    package.unpack(tmp_path)
    (unit,) = tmp_path.glob("**/lib/systemd/system/latmap@.service")
    assert unit.read_text() == (ROOT / "examples/latmap@.service").read_text()
    assert "CAP_SYS_ADMIN" in Path(f"{unit}.d/perf-event-paranoid.conf").read_text()


@pytest.mark.root
def test_the_package_records_and_renders(package: Package, tmp_path: Path) -> None:
    check_records_and_renders(package.unpack(tmp_path / "root"), tmp_path, is_minimal=True)


@pytest.mark.root
def test_the_installed_clone_records_and_renders(package: Package, tmp_path: Path) -> None:
    prefix = meson_install(package.build, tmp_path / "root")
    check_records_and_renders(prefix, tmp_path, is_minimal=True)
