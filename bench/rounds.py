"""Interleaved rounds, and their median and spread."""

import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Trial = TypeVar("Trial")


def interleave(
    title: str, names: Sequence[str], rounds: int, trial: Callable[[str], Trial]
) -> dict[str, list[Trial]]:
    """Each round starts one name later, so that drift favours none of them."""
    trials: dict[str, list[Trial]] = {name: [] for name in names}
    for number in range(rounds):
        print(f"{title}: round {number + 1} of {rounds}", file=sys.stderr)
        for place in range(len(names)):
            name = names[(number + place) % len(names)]
            trials[name].append(trial(name))
    return trials


class Spread:
    """One value from each round."""

    def __init__(self, values: Iterable[float], style: str) -> None:
        self.values = sorted(values)
        self.style = style
        self.median = statistics.median(self.values)
        self.least, self.most = self.values[0], self.values[-1]

    def __str__(self) -> str:
        median, least, most = map(self.style.format, (self.median, self.least, self.most))
        return f"{median} ({least} to {most})"
