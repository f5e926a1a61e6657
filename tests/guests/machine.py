"""Boots Debian's kernel under QEMU, runs shell jobs in it, and brings their folders back."""

import contextlib
import subprocess
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from guests import debian
from guests.initramfs import Initramfs
from harness.processes import Argument, run, started

RESULTS_DISK_BYTES = 256 << 20
CONSOLE_LINES_SHOWN = 40
# By the host's clock. The whole boot has no limit, since a busy host can make it take any time.
LONGEST_JOB_SECONDS = 600

# Machines may run side by side, but they fill one cache.
preparing = threading.Lock()


@dataclass(frozen=True)
class Architecture:
    debian_name: str
    triplet: str
    emulator: tuple[str, ...]
    console: str


X86_64 = Architecture("amd64", "x86_64-linux-gnu", ("qemu-system-x86_64",), "ttyS0")
ARM64 = Architecture(
    "arm64",
    "aarch64-linux-gnu",
    ("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57"),
    "ttyAMA0",
)


class Results:
    """What the jobs of one boot left behind."""

    def __init__(self, root: Path, console: str) -> None:
        self.root = root
        self.console = console

    def folder(self, job: str) -> Path:
        """The folder of a job, which must have succeeded."""
        folder = self.root / job
        status = int((folder / "job.status").read_text())
        said = "".join(
            f"{path.name}:\n{path.read_text(errors='replace')}"
            for path in (folder / "job.log", folder / "messages.txt")
            if path.exists()
        )
        assert status == 0, f"{folder} ended with status {status}\n{said}{self.console}"
        return folder


@dataclass(frozen=True)
class Machine:
    architecture: Architecture
    # By their path in the guest, whose PATH is /usr/local/bin and then busybox.
    files: Mapping[str, Path]
    # Where the shared libraries of those files are.
    sysroot: Path = Path("/")
    environment: Mapping[str, str] = field(default_factory=dict)
    kernel: str = debian.DEFAULT_KERNEL
    cpus: int = 1
    megabytes: int = 1024
    # The first disk carries the results, so one that is added here is /dev/vdb.
    qemu_options: Sequence[str] = ()
    kernel_options: str = ""
    modules: Sequence[str] = ()
    # By the guest's clock.
    job_seconds: int = 60
    # For the libraries that `sysroot` lacks.
    more_sysroots: Sequence[Path] = ()

    def run(self, jobs: Mapping[str, str], folder: Path) -> Results:
        """Runs `sh -e` scripts in order as root, each in an empty folder that has its name."""
        with preparing:
            kernel = debian.kernel(self.architecture.debian_name, self.kernel)
            self._initramfs(kernel, jobs, folder / "root").pack(folder / "initramfs")
        with (folder / "results.tar").open("wb") as disk:
            disk.truncate(RESULTS_DISK_BYTES)
        console = self._boot(kernel, folder)
        # Several CPUs go by the host's clock, and a busy host can upset their kernel.
        if self.cpus > 1 and "Kernel panic" in console:
            warnings.warn(f"booting once more after a panic\n{console}", stacklevel=2)
            console = self._boot(kernel, folder)
        assert "all jobs are done" in console, f"the guest in {folder} did not finish\n{console}"
        (folder / "results").mkdir()
        run(["tar", "-x", "--no-same-owner", "-f", "results.tar", "-C", "results"], cwd=folder)
        (folder / "initramfs").unlink()
        return Results(folder / "results", console)

    def _initramfs(self, kernel: Path, jobs: Mapping[str, str], tree: Path) -> Initramfs:
        root = Initramfs(tree, [self.sysroot, *self.more_sysroots], self.architecture.triplet)
        root.add("/bin/busybox", debian.busybox(self.architecture.debian_name))
        root.add("/init", Path(__file__).with_name("init.sh"))
        for path, source in self.files.items():
            root.add(path, source)
        for module in ("virtio_pci", "virtio_blk", *self.modules):
            root.add_module(kernel, module)
        exports = "".join(f"export {name}='{value}'\n" for name, value in self.environment.items())
        for name, script in jobs.items():
            root.write(f"/jobs/{name}", f"{exports}{script}\n")
        root.write("/plan/jobs", "".join(f"{name}\n" for name in jobs))
        root.write("/plan/modules", "".join(f"{path}\n" for path in root.modules))
        root.write("/plan/patience", f"{self.job_seconds}\n")
        return root

    def _boot(self, kernel: Path, folder: Path) -> str:
        """Returns the end of what the console and the emulator said."""
        # After an oops the kernel may hang, where a panic ends the emulator.
        console = f"console={self.architecture.console} quiet oops=panic panic=-1"
        # /bin/sh does not exist until the script has made it.
        init = "rdinit=/bin/busybox -- sh /init"
        command: list[Argument] = [
            *self.architecture.emulator,
            # With a thread for each CPU, one of them may run code that another has just patched.
            *("-accel", "tcg,thread=single"),
            *("-nic", "none", "-nodefaults", "-no-reboot", "-display", "none"),
            *("-m", self.megabytes, "-smp", self.cpus, "-serial", "stdio"),
            *("-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", "initramfs"),
            *("-append", f"{console} {self.kernel_options} {init}"),
            *("-drive", "file=results.tar,format=raw,if=none,id=results,cache=unsafe"),
            *("-device", "virtio-blk-pci,drive=results"),
            *self.qemu_options,
        ]
        log = folder / "console.log"
        with (
            log.open("w") as output,
            started(command, cwd=folder, stdout=output, stderr=output) as emulator,
        ):
            jobs_seen = -1
            while emulator.poll() is None and (jobs := log.read_bytes().count(b"job ")) > jobs_seen:
                jobs_seen = jobs
                with contextlib.suppress(subprocess.TimeoutExpired):
                    emulator.wait(LONGEST_JOB_SECONDS)
        return "\n".join(log.read_text(errors="replace").splitlines()[-CONSOLE_LINES_SHOWN:])
