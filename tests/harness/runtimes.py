"""What must hold for a program in any language that has one hot function and one wait."""

from harness.recording import Recording, Stack, describe, total_ms

NAMELESS = ("[unknown]", "[truncated]", "[no stack]", "[lost]")


def is_named(stack: Stack) -> bool:
    return not any(frame in NAMELESS for frame in stack.frames)


def check_named(stacks: list[Stack]) -> None:
    """At least 95% of the time has a whole stack, with no unknown frame."""
    nameless = [stack for stack in stacks if not is_named(stack)]
    assert total_ms(nameless) <= 0.05 * total_ms(stacks), describe(nameless)


def check_runtime(recording: Recording, own_ms: dict[str, float]) -> None:
    """`own_ms` is the program's own timing of each function, by a pattern for its frame."""
    check_named(recording.stacks)
    for pattern, expected in own_ms.items():
        found = recording.ms(pattern)
        assert abs(found - expected) <= 0.1 * expected, (
            f"{pattern}: {found:.0f} ms, not {expected:.0f}{describe(recording.stacks)}"
        )
