"""The x86-64 guest: a slow disk, and the host's own latmap and test programs."""

import re
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from guests import runtimes
from guests.debian import DEFAULT_KERNEL
from guests.machine import X86_64, Machine, Results
from harness.paths import LATMAP, program
from harness.processes import run
from harness.scenario import Outcome, Scenario

DISK_BYTES = 2 << 20
DISK_REQUESTS_PER_SECOND = 50
C_LIBRARY = ("libc.so.6", "ld-linux-x86-64.so.2")
UTILITIES = ("setpriv", "prlimit", "unshare")

# An emulated CPU is some twenty times slower, so it gets fewer and smaller samples.
LIGHT_SAMPLING = "-F 250 --call-graph dwarf,4096"

# Each instruction takes 4 ns, so that a busy host adds nothing to CPU time. It needs a single CPU.
COUNTED_TIME = "shift=2"
# Else an idle guest goes by the host's clock, and wakes late on a busy one. The slow disk needs
# that clock, so the jobs that use it get a boot of their own.
SKIPPED_IDLENESS = "sleep=off"

# Without random addresses the emulator translates each library once, not once for each process.
# On a busy host the kernel's check of its timer fails, and it panics.
KERNEL_OPTIONS = "norandmaps mitigations=off tsc=reliable no_timer_check"

# The emulator translates code when it first runs. By the host's clock, that would pass for a slow
# exec and exit.
WARM_UP = 'latmap record $SAMPLING -- "$PROGRAMS"/work_nap 1'


def debug_file(library: str) -> Path:
    """It names the functions at the root of every stack."""
    notes = run(["readelf", "--notes", f"/lib/{X86_64.triplet}/{library}"]).stdout
    ((folder, rest),) = re.findall(r"Build ID: (\w\w)(\w+)", notes)
    return Path(f"/usr/lib/debug/.build-id/{folder}/{rest}.debug")


def files_for(jobs: Mapping[str, str]) -> dict[str, Path]:
    programs = re.findall(r'"\$PROGRAMS"/(\w+)', "\n".join(jobs.values()))
    return {
        "/usr/local/bin/latmap": LATMAP,
        **{f"/{name}": Path(__file__).with_name(name) for name in ("steps.sh", "shop.sh")},
        **{f"/programs/{name}": program(name) for name in {"work_nap", *programs}},
        **{f"/usr/bin/{name}": Path("/usr/bin", name) for name in UTILITIES},
        **{str(path): path for path in map(debug_file, C_LIBRARY)},
        **(runtimes.files("amd64") if jobs.keys() & runtimes.JOBS else {}),
    }


def uses_disk(job: str) -> bool:
    return "link_to_disk" in job


def booted_with(jobs: Mapping[str, str], name: str) -> dict[str, str]:
    """Those of the jobs that need the same clock as this one."""
    return {other: job for other, job in jobs.items() if uses_disk(job) == uses_disk(jobs[name])}


def clock_options(jobs: Mapping[str, str]) -> tuple[str, str]:
    needs_host_clock = any(map(uses_disk, jobs.values()))
    return "-icount", COUNTED_TIME if needs_host_clock else f"{COUNTED_TIME},{SKIPPED_IDLENESS}"


def scenario_job(scenario: Scenario) -> str:
    """The file that a program syncs is on the slow disk."""
    disk = "link_to_disk synced\n" if scenario.program == "fsync" else ""
    return f"{disk}{scenario.command}"


def guest_scenario(name: str, back_end: str, milliseconds: int = 1500, more: str = "") -> Scenario:
    options = f"--sched {back_end} {LIGHT_SAMPLING}"
    if name == "short_threads":  # they are meant to live for several periods of the clock
        options += " -F 997"
    return Scenario(name, record_options=options, arguments=f"{milliseconds} {more}")


class X86Guest:
    """Boots once for each set of jobs and clock, however many tests ask for it."""

    def __init__(self, folder: Path, kernel: str = DEFAULT_KERNEL) -> None:
        self.folder = folder
        self.kernel = kernel
        self.pool = ThreadPoolExecutor(2)
        self.boots: dict[str, Future[Results]] = {}
        self.outcomes: dict[Path, Outcome] = {}

    def start(self, jobs: Mapping[str, str], name: str, cpus: int = 1) -> Future[Results]:
        jobs = booted_with(jobs, name)
        key = repr((jobs, cpus))
        if key not in self.boots:
            folder = self.folder / str(len(self.boots))
            self.boots[key] = self.pool.submit(self._boot, jobs, files_for(jobs), cpus, folder)
        return self.boots[key]

    def run_together(self, job_sets: Iterable[Mapping[str, str]]) -> None:
        """Counted time keeps them from disturbing each other. None is left running."""
        for boot in [self.start(jobs, name) for jobs in job_sets for name in jobs]:
            boot.exception()

    def folder_of(self, jobs: Mapping[str, str], name: str, cpus: int = 1) -> Path:
        """What one job left behind. The jobs may call the functions of steps.sh."""
        return self.start(jobs, name, cpus).result().folder(name)

    def outcome(self, jobs: Mapping[str, str], name: str) -> Outcome:
        folder = self.folder_of(jobs, name)
        if folder not in self.outcomes:
            self.outcomes[folder] = Outcome(folder)
        return self.outcomes[folder]

    def _boot(
        self, jobs: Mapping[str, str], files: Mapping[str, Path], cpus: int, folder: Path
    ) -> Results:
        folder.mkdir()
        with (folder / "disk").open("wb") as disk:
            disk.truncate(DISK_BYTES)
        throttle = f"throttling.iops-total={DISK_REQUESTS_PER_SECOND}"
        machine = Machine(
            X86_64,
            files,
            environment={"LATMAP": "latmap", "PROGRAMS": "/programs", "SAMPLING": LIGHT_SAMPLING},
            kernel=self.kernel,
            cpus=cpus,
            qemu_options=(
                *(clock_options(jobs) if cpus == 1 else ()),
                *("-drive", f"file=disk,format=raw,if=none,id=slow,cache=unsafe,{throttle}"),
                *("-device", "virtio-blk-pci,drive=slow"),
            ),
            kernel_options=KERNEL_OPTIONS,
            # By the host's clock, a job takes as long as the host is busy.
            job_seconds=60 if cpus == 1 else 180,
        )
        warm_up = {"warm-up": WARM_UP} if cpus > 1 else {}
        scripts = {
            name: f". /steps.sh\nreset_settings\n{job}" for name, job in {**warm_up, **jobs}.items()
        }
        return machine.run(scripts, folder)
