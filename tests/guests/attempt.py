"""What `attempt` of steps.sh left: doctor's verdict, and what record then did."""

import re
import subprocess
from pathlib import Path

from harness import laws
from harness.messages import check_one_message, lines_about
from harness.processes import Result
from harness.recording import Recording, describe
from harness.scenario import BACK_ENDS
from harness.truth import Truth

KERNEL_ENTRY = "entry_SYSCALL_64.*"
UNNAMED_KERNEL = "[kernel]"


class Attempt:
    def __init__(self, folder: Path, name: str) -> None:
        self.stem = folder / name
        self.doctor = self.result("doctor")
        self.record = self.result("record")
        self.recording = Recording(Path(f"{self.stem}.data"))
        self.works = set(re.findall(r"^(\S.*?) +ok ", self.doctor.stdout, re.MULTILINE))

    def result(self, command: str) -> Result:
        status, output, errors = (
            Path(f"{self.stem}.{command}.{part}").read_text() for part in ("status", "out", "err")
        )
        return subprocess.CompletedProcess(command, int(status), output, errors)

    def fix(self, feature: str) -> str:
        pattern = rf"^{feature} +missing .*\n +why: .*\n +fix: (.*)"
        found = re.search(pattern, self.doctor.stdout, re.MULTILINE)
        assert found, self.doctor.stdout
        return found[1]

    def check_refused(self, feature: str) -> None:
        """Both refuse, with the same fix."""
        assert (self.doctor.returncode, self.record.returncode) == (1, 125), self.record.stderr
        check_one_message(self.record, re.escape(self.fix(feature)))

    def check_recorded(self) -> None:
        """The recording is whole, and has just what doctor promised."""
        assert (self.doctor.returncode, self.record.returncode) == (0, 0), self.record.stderr
        recording, truth = self.recording, Truth(self.record.stdout)
        laws.check_conservation(recording, truth)
        laws.check_no_invention(recording, truth)
        assert recording.ms("_start", "main", "work", state="running"), describe(recording.stacks)

        sources = BACK_ENDS if "tracepoints" in self.works else ["switches"]
        assert recording.report["sched"] in sources
        if "kernel stacks" not in self.works:
            assert not recording.through(KERNEL_ENTRY)
            assert UNNAMED_KERNEL not in recording.frames
            assert lines_about("no kernel frames", self.record.stderr)
            return
        has_names = "kernel names" in self.works
        in_kernel = KERNEL_ENTRY if has_names else re.escape(UNNAMED_KERNEL)
        assert recording.through("main", "nap", in_kernel), describe(recording.stacks)
        assert bool(lines_about("no names", self.record.stderr)) != has_names
        if "tracepoints" not in self.works:
            assert self.fix("tracepoints") in self.record.stderr
