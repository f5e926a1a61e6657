"""See ticking.c. Two functions take turns, because a plain recursion is cheaper to walk."""

import os


def descend(depth: int) -> int:
    return further(depth - 1) if depth else sum(i * i for i in range(4000))


def further(depth: int) -> int:
    return descend(depth - 1)


while os.write(1, b"."):
    descend(30)
