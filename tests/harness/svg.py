"""A graph as a viewer without scripts sees it."""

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

    def box(self, name: str) -> Box:
        """The first box of the frame with this name."""
        for group in self.root.iter():
            tooltip = group.findtext(f"{SVG}title", "")
            if tooltip.startswith(f"{name} ("):
                return Box(tooltip, [rect.get("fill", "") for rect in group.iter(f"{SVG}rect")])
        raise AssertionError(f"the graph has no frame named {name!r}")
