"""A guest's root file system: files, the shared libraries they need, and kernel modules."""

import itertools
import lzma
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path


class Initramfs:
    def __init__(self, tree: Path, sysroots: Sequence[Path], triplet: str) -> None:
        self.tree = tree
        self.sysroots = sysroots
        self.library_folders = [f"lib/{triplet}", f"usr/lib/{triplet}", "lib", "usr/lib"]
        self.library_folders.append(f"usr/lib/{triplet}/systemd")
        self.modules: list[str] = []

    def _place(self, path: str) -> Path:
        place = self.tree / path.lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def write(self, path: str, text: str) -> None:
        self._place(path).write_text(text)

    def add(self, path: str, source: Path) -> None:
        """Copies a file, and if it is a program, its loader and libraries."""
        if self._place(path).exists():
            return
        shutil.copyfile(source, self._place(path))
        # Unlike ldd, readelf reads the programs of any architecture.
        headers = subprocess.run(
            ["readelf", "--wide", "--segments", "--dynamic", source],
            env=os.environ | {"LC_ALL": "C"},
            capture_output=True,
            text=True,
            check=False,
        ).stdout
        for loader in re.findall(r"interpreter: (.+)\]", headers):
            self.add(loader, self._library(Path(loader).name))
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", headers):
            self.add_library(name)

    def add_library(self, name: str) -> None:
        path = f"{self.library_folders[0]}/{name}"
        if not self._place(path).exists():
            self.add(path, self._library(name))

    def _library(self, name: str) -> Path:
        for sysroot, folder in itertools.product(self.sysroots, self.library_folders):
            if (sysroot / folder / name).exists():
                return sysroot / folder / name
        raise AssertionError(f"{name} is not under {self.sysroots}")

    def add_module(self, kernel: Path, name: str) -> None:
        """Lists a module in `modules` after those it needs. One that is built in has no file."""
        for module in kernel.glob(f"**/{re.sub('[-_]', '[-_]', name)}.ko*"):
            code = module.read_bytes()
            code = lzma.decompress(code) if module.suffix == ".xz" else code
            needs = re.search(rb"\0depends=([^\0]+)", code)
            for needed in needs[1].decode().split(",") if needs else []:
                self.add_module(kernel, needed)
            path = f"/modules/{module.name.removesuffix('.xz')}"
            if path not in self.modules:
                self.modules.append(path)
                self._place(path).write_bytes(code)

    def pack(self, archive: Path) -> None:
        paths = [self.tree, *sorted(self.tree.rglob("*"))]
        for path in paths:
            path.chmod(0o755)
        with archive.open("wb") as output:
            subprocess.run(
                ["cpio", "--create", "--format=newc", "--owner=0:0", "--quiet"],
                input="\n".join(str(path.relative_to(self.tree)) for path in paths).encode(),
                stdout=output,
                cwd=self.tree,
                check=True,
            )
