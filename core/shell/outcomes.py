"""The states that a shell may be in, since what succeeds and what fails is seldom known."""

from killgate.core.shell.tree import UNKNOWN

# A shell's variables, with its folder as `PWD`. Other facts go under names that no variable has.
State = dict[str, str]


class Outcomes:
    """The states in which a statement may end. With none, nothing runs after it."""

    def __init__(self, succeeded: list[State], failed: list[State]) -> None:
        self.succeeded = succeeded
        self.failed = failed

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.succeeded + other.succeeded, self.failed + other.failed)

    @property
    def states(self) -> list[State]:
        """All of them, however it went."""
        return self.succeeded + self.failed


def either(states: list[State]) -> Outcomes:
    """For a statement that may succeed or fail in each of these states."""
    return Outcomes(states, states)


def at_most(limit: int, states: list[State]) -> list[State]:
    """The distinct states. Past the limit, the last knows only what all the rest agree on."""
    kept: list[State] = []
    for state in states:
        if state in kept:
            continue
        if len(kept) < limit:
            kept.append(state)
        else:
            disputed = {name: UNKNOWN for name, _ in kept[-1].items() ^ state.items()}
            kept[-1] = state | disputed
    return kept
