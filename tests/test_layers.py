"""Data flows one way: a layer includes only those before it, and no folder has an include cycle."""

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from harness.paths import ROOT

STAGES = ["base", "model", "decode", "symbol", "ledger", "store"]
READING = ["attribute", "compact", "query", "analysis", "remote"]
# The two sources drive the stages, and know nothing of each other or of what reads their rows.
MAY_INCLUDE = {
    **{layer: (STAGES + READING)[:i] for i, layer in enumerate(STAGES + READING)},
    "collect": STAGES,
    "import": STAGES,
    "render": STAGES + READING,
    "cmd": [*STAGES, *READING, "collect", "import", "render"],
}

Include = tuple[Path, Path]


def includes() -> Iterator[Include]:
    """Each file with one that it includes. A path begins with its layer."""
    for top in ("pipeline", "render", "cmd"):
        base = ROOT / "pipeline" if top == "pipeline" else ROOT
        for path in sorted((ROOT / top).rglob("*.[ch]")):
            source = path.relative_to(base)
            for name in re.findall(r'^#\s*include "([^"]+)"', path.read_text(), re.MULTILINE):
                yield source, Path(name) if "/" in name else source.parent / name


def upward(edges: list[Include]) -> list[str]:
    return [
        f"{source} includes {header}"
        for source, header in edges
        if header.parts[0] not in (source.parts[0], *MAY_INCLUDE[source.parts[0]])
    ]


def cycles(edges: list[Include]) -> list[str]:
    """The members of a folder are its subfolders, and its modules: a source with its header."""
    folders: dict[Path, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for source, header in edges:
        ours, theirs = (
            [*(f"{part}/" for part in path.parent.parts), path.stem] for path in (source, header)
        )
        for depth, (member, other) in enumerate(zip(ours, theirs, strict=False)):
            if member != other:
                if depth:
                    folders[Path(*ours[:depth])][member].add(other)
                break
    found = []
    for folder, graph in folders.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            found.append(f"in {folder}: {' includes '.join(reversed(error.args[1]))}")
    return found


def test_includes_point_down() -> None:
    edges = list(includes())
    assert {source.parts[0] for source, _ in edges} == MAY_INCLUDE.keys()
    assert not upward(edges), "\n".join(upward(edges))


def test_no_folder_has_a_cycle() -> None:
    found = cycles(list(includes()))
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("store/a.c", "query/query.h"),
        ("base/a.h", "model/rows.h"),
        ("render/print/a.c", "collect/recorder.h"),
        ("import/a.c", "collect/recorder.h"),
        ("query/a.c", "../store/block.h"),
    ],
)
def test_a_wrong_include_is_found(source: str, header: str) -> None:
    assert upward([(Path(source), Path(header))])


@pytest.mark.parametrize(
    "pairs",
    [
        [("query/a.c", "query/b.h"), ("query/b.c", "query/a.h")],
        [("symbol/elf/a.c", "symbol/jit/b.h"), ("symbol/jit/c.c", "symbol/elf/d.h")],
        [("symbol/a.c", "symbol/jit/b.h"), ("symbol/jit/c.c", "symbol/a.h")],
    ],
)
def test_a_cycle_is_found(pairs: list[tuple[str, str]]) -> None:
    edges = [(Path(source), Path(header)) for source, header in pairs]
    assert cycles(edges)
    assert not cycles(edges[:1])
