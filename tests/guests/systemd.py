"""An x86-64 guest whose first process is Debian's systemd, and whose jobs are one of its units."""

from collections.abc import Mapping
from pathlib import Path

from guests import debian, x86
from guests.machine import X86_64, Machine, Results, preparing

UNITS = "/etc/systemd/system"
PROGRAMS = ("lib/systemd/systemd", "lib/systemd/systemd-executor", "bin/systemctl")
TARGETS = ("sysinit", "basic", "multi-user", "shutdown")

TEXTS = {
    "/etc/os-release": "ID=debian\n",
    "/etc/passwd": "root:x:0:0::/:/bin/sh\nshop:x:1000:1000::/:/bin/sh\n",
    "/etc/group": "root:x:0:\nshop:x:1000:\n",
    f"{UNITS}/jobs.service": "[Service]\nExecStart=/bin/sh /init\nStandardOutput=tty\n",
    **{f"{UNITS}/{name}.target": "[Unit]\n" for name in TARGETS},
}


def _tree() -> Path:
    def fill(folder: Path) -> None:
        debian.unpack("amd64", debian.with_dependencies("amd64", ["systemd"]), folder)

    with preparing:
        return debian.cached("amd64", "systemd", fill)


def run_under_systemd(
    jobs: Mapping[str, str], files: Mapping[str, Path], texts: Mapping[str, str], folder: Path
) -> Results:
    tree = _tree()
    files = {**x86.files_for(jobs), **files}
    for name in PROGRAMS:
        files |= {f"/{name}": at for at in (tree / name, tree / "usr" / name) if at.exists()}
    for number, (path, text) in enumerate({**TEXTS, **texts}.items()):
        files[path] = folder / f"text-{number}"
        files[path].write_text(text)
    machine = Machine(
        X86_64,
        files,
        environment={"PROGRAMS": "/programs"},
        qemu_options=x86.clock_options(jobs),
        kernel_options=x86.KERNEL_OPTIONS,
        job_seconds=180,
        more_sysroots=[tree],
    )
    return machine.run(jobs, folder)
