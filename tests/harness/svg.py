"""A graph as a viewer without scripts sees it."""

import math
from collections import Counter
from dataclasses import dataclass
from xml.etree import ElementTree

from harness.processes import Argument
from harness.recording import Recording

SVG = "{http://www.w3.org/2000/svg}"


@dataclass(frozen=True)
class Box:
    tooltip: str
    fills: list[str]


class Graph:
    def __init__(self, recording: Recording, *options: Argument) -> None:
        self.root = ElementTree.fromstring(recording.output("render", *options))

    @property
    def text(self) -> str:
        return "\n".join("".join(text.itertext()) for text in self.root.iter(f"{SVG}text"))

    def _group(self, identifier: str) -> ElementTree.Element:
        return next(group for group in self.root.iter() if group.get("id") == identifier)

    @property
    def names(self) -> set[str]:
        titles = self._group("frames").iter(f"{SVG}title")
        return {(title.text or "").partition("\n")[0].rpartition(" (")[0] for title in titles}

    @property
    def finding(self) -> str:
        lines = self._group("header").iter(f"{SVG}text")
        return " ".join(line.text or "" for line in lines if line.get("class") == "finding")

    @property
    def marked_frames(self) -> int:
        return len(self._group("marks")) // 4

    def box(self, name: str) -> Box:
        """The first box of the frame with this name."""
        for group in self.root.iter():
            tooltip = group.findtext(f"{SVG}title", "")
            if tooltip.startswith(f"{name} ("):
                return Box(tooltip, [rect.get("fill", "") for rect in group.iter(f"{SVG}rect")])
        raise AssertionError(f"the graph has no frame named {name!r}")

    def legend_colour(self, tick: str) -> bytes:
        """The colour of the scale at the tick with this label. Ticks are evenly spaced."""
        ticks = ["0.25", "0.5", "1", "2", "4"]
        assert "\n".join(["efficient", *ticks, "stalled"]) in self.text
        rects = list(self._group("header").iter(f"{SVG}rect"))
        [(step_width, _)] = Counter(rect.get("width") for rect in rects).most_common(1)
        steps = [rect.get("fill", "") for rect in rects if rect.get("width") == step_width]
        place = ticks.index(tick) / (len(ticks) - 1) * (len(steps) - 1)
        below, above = (bytes.fromhex(steps[i][1:]) for i in (math.floor(place), math.ceil(place)))
        return bytes(round(a + (b - a) * (place % 1)) for a, b in zip(below, above, strict=True))
