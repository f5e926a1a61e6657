"""Includes point only down the layers, as the table in docs/architecture.md gives them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.paths import ROOT

TABLE = re.findall(
    r"^\| `(?:pipeline/)?(\w+)` \|.*\|([\w, ]*)\|$",
    (ROOT / "docs/architecture.md").read_text(),
    re.MULTILINE,
)
NAMED = {layer: re.findall(r"\w+", below) for layer, below in TABLE}


def may_include(layer: str) -> set[str]:
    if NAMED[layer] == ["all"]:
        return set(NAMED)
    return {layer}.union(*map(may_include, NAMED[layer]))


def layer_of(path: Path) -> str:
    return path.parts[{"include": 2, "pipeline": 1}.get(path.parts[0], 0)]


def faults(path: Path, source: str) -> Iterator[str]:
    """`path` is from the project's root. Only include/latmap is shared between layers."""
    layer = layer_of(path)
    for name in re.findall(r'^\s*#\s*include\s*(?:"|<(?=latmap/))([^">]+)', source, re.MULTILINE):
        is_shared = name.startswith("latmap/")
        other = layer_of(
            Path(os.path.normpath((Path("include") if is_shared else path.parent) / name))
        )
        if other not in (may_include(layer) if is_shared else {layer}):
            yield f"{path} includes {name}"


def test_includes_point_down() -> None:
    folders = ("include", "pipeline", "render", "cmd")
    files = [path.relative_to(ROOT) for top in folders for path in (ROOT / top).rglob("*.[ch]")]
    assert {layer_of(path) for path in files} == NAMED.keys() - {"rules"}
    assert not [fault for path in files for fault in faults(path, (ROOT / path).read_text())]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("pipeline/store/a.c", '"latmap/query/query.h"'),
        ("include/latmap/base/a.h", "<latmap/store/rows.h>"),
        ("render/print/a.c", '"latmap/collect/recorder.h"'),
        ("pipeline/query/a.c", '"../store/block.h"'),
    ],
)
def test_a_wrong_include_is_found(path: str, name: str) -> None:
    assert list(faults(Path(path), f"#include {name}\n"))
