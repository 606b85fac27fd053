"""Walks every path through a job's flow, and notes which flags each step has seen absent."""

from typing import NamedTuple

from killgate.audit.analysis import flow
from killgate.audit.analysis.context import TOO_COMPLEX
from killgate.audit.analysis.flow import Leaf, Node
from killgate.core.errors import KillgateError

# The scopes whose flags are known to be absent on every path to a point. None: no path leads there.
_Clear = frozenset[str] | None
_Outcome = tuple[_Clear, _Clear]  # after success, and after failure
_MAY_PRINT = "!print"  # kept among the scopes, once a pause or an error has been noticed
_MOST_STEPS = 1_000_000


class Visit(NamedTuple):
    """One arrival at a leaf of the flow."""

    node: Leaf
    clear: frozenset[str]  # the scopes whose flags have been seen absent
    processes: tuple[int, ...]  # the process that it happens in, after that one's ancestors
    part: str  # the script, if run-parts started it
    in_endless_loop: bool


def visits(program: Node) -> list[Visit]:
    """Every leaf that the program can reach, in order."""
    walk = _PathWalk()
    walk.run(flow.Frame("process", program), frozenset())
    return walk.visits


def _meet(*paths: _Clear) -> _Clear:
    """What is known where several paths join."""
    open_paths = [path for path in paths if path is not None]
    return frozenset.intersection(*open_paths) if open_paths else None


class _PathWalk:
    def __init__(self) -> None:
        self.visits: list[Visit] = []
        # The open frames, each with a number of its own and the outcomes that have left it.
        self._frames: list[tuple[flow.Frame, int, list[_Outcome]]] = []
        self._endless_loops = 0
        self._steps = 0

    def run(self, node: Node, clear: _Clear) -> _Outcome:
        if clear is None:
            return None, None
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise KillgateError(TOO_COMPLEX)
        match node:
            case flow.Harmless(succeeds):
                return None if succeeds is False else clear, None if succeeds else clear
            case flow.InOrder(nodes):
                outcome: _Outcome = clear, None
                for inner in nodes:
                    outcome = self.run(inner, _meet(*outcome))
                return outcome
            case flow.If(test, then, otherwise):
                yes, no = self.run(test, clear)
                first, second = self.run(then, yes), self.run(otherwise, no)
                return _meet(first[0], second[0]), _meet(first[1], second[1])
            case flow.Loop():
                return self._loop(node, clear)
            case flow.Frame():
                return self._frame(node, clear)
            case flow.Leave():
                return self._leave(node, clear)
            case flow.Background(body):
                self._frame(flow.Frame("process", body), clear)
            case flow.ErrorPath():
                return clear | {_MAY_PRINT}, clear | {_MAY_PRINT}
            case flow.Wrapped():
                self._note(node, clear)
                return clear, clear | {_MAY_PRINT}
            case flow.FlagCheck():
                self._note(node, clear)
                return clear | {_MAY_PRINT}, clear | node.scopes
            case flow.Act(only_prints=True):
                if _MAY_PRINT not in clear:
                    self._note(node, clear)
                return clear, None
            case _:
                self._note(node, clear)
        return clear, clear

    def _frame(self, frame: flow.Frame, clear: _Clear) -> _Outcome:
        exits: list[_Outcome] = []
        self._frames.append((frame, self._steps, exits))
        exits.append(self.run(frame.body, clear))
        self._frames.pop()
        return _meet(*(ok for ok, _ in exits)), _meet(*(failed for _, failed in exits))

    def _leave(self, leave: flow.Leave, clear: _Clear) -> _Outcome:
        outcome = self.run(leave.value, clear)
        for frame, _, exits in reversed(self._frames):
            if frame.level == leave.level:
                exits.append(outcome)
                return None, None
            if frame.level == "process" or (frame.level == "function" and leave.level != "process"):
                break
        return outcome  # a shell carries on after a `break` that has no loop

    def _loop(self, loop: flow.Loop, clear: frozenset[str]) -> _Outcome:
        """One turn stands for all. Only a failed test or a `break` leads out."""
        exits: list[_Outcome] = []
        self._frames.append((flow.Frame("loop", loop), self._steps, exits))
        self._endless_loops += loop.endless
        again, done = self.run(loop.test, frozenset() if loop.endless else clear)
        self._frame(flow.Frame("turn", loop.body), again)
        self._endless_loops -= loop.endless
        self._frames.pop()
        after = _meet(done, *(path for outcome in exits for path in outcome))
        return (None, None) if after is None else (after | clear, after | clear)

    def _note(self, node: Leaf, clear: frozenset[str]) -> None:
        visit = Visit(
            node=node,
            clear=clear - {_MAY_PRINT},
            processes=tuple(n for frame, n, _ in self._frames if frame.level == "process"),
            part=next((frame.part for frame, _, _ in self._frames if frame.part), ""),
            in_endless_loop=self._endless_loops > 0,
        )
        self.visits.append(visit)
