"""Walk every path through a job, and note what it can do without having seen the flags absent."""

from typing import NamedTuple

from killgate.audit import flow
from killgate.audit.flow import Act, Ask, Doubt, Exempt, Node, Wrapped
from killgate.audit.scene import TOO_INTRICATE
from killgate.core.errors import KillgateError

# The flags that are known to be absent on a path. None: no path leads here.
Known = frozenset[str] | None
Outcome = tuple[Known, Known]  # after success, and after failure
_NOTICED = "!paused"
_MOST_STEPS = 1_000_000
_JUMPS = ("loop", "turn")


class Event(NamedTuple):
    node: Act | Doubt | Ask | Wrapped | Exempt
    known: frozenset[str]
    processes: tuple[int, ...]  # the one that it happens in, after its parents
    part: str
    looping: bool


def events(program: Node) -> list[Event]:
    walk = _Walk()
    walk.run(flow.Frame("process", program), frozenset())
    return walk.events


def _meet(*paths: Known) -> Known:
    open_paths = [path for path in paths if path is not None]
    return frozenset.intersection(*open_paths) if open_paths else None


class _Walk:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self._frames: list[tuple[flow.Frame, list[Outcome]]] = []
        self._loops = self._steps = 0
        self._slips: list[frozenset[str]] = []
        self._entered: list[flow.Frame] = []  # kept alive, so that no two share an id

    def run(self, node: Node, known: Known) -> Outcome:
        if known is None:
            return None, None
        self._steps += 1
        if self._steps > _MOST_STEPS:  # a node may stand in many places
            raise KillgateError(TOO_INTRICATE)
        match node:
            case flow.Fixed(succeeds):
                return None if succeeds is False else known, None if succeeds else known
            case flow.Series(nodes):
                outcome: Outcome = known | {_NOTICED} if flow.gives_up(node) else known, None
                for inner in nodes:
                    outcome = self.run(inner, _meet(*outcome))
                return outcome
            case flow.If(test, then, otherwise):
                yes, no = self.run(test, known)
                first, second = self.run(then, yes), self.run(otherwise, no)
                return _meet(first[0], second[0]), _meet(first[1], second[1])
            case flow.Loop():
                return self._loop(node, known)
            case flow.Frame():
                return self._frame(node, known)
            case flow.Leave(level, value):
                outcome = self.run(value, known)
                for frame, exits in reversed(self._frames):
                    if frame.level == level or (level, frame.level) == ("try", "process"):
                        exits.append(outcome)
                        return None, None
                    if frame.level == "process" or (frame.level == "function" and level in _JUMPS):
                        break
                return outcome
            case flow.Aside(body):
                self._frame(flow.Frame("process", body), known)
            case flow.Mishap():
                return known | {_NOTICED}, known | {_NOTICED}
            case flow.Slip():
                self._slips.append(known)
            case flow.Rescue(body, handler):
                earlier = len(self._slips)
                first = self.run(body, known)
                second = self.run(handler, _meet(*self._slips[earlier:]))
                return _meet(first[0], second[0]), _meet(first[1], second[1])
            case Wrapped():
                self._note(node, known)
                return known, known | {_NOTICED}
            case Ask():
                self._note(node, known)
                return known | {_NOTICED}, known | node.flags
            case Act(talk=True):
                if _NOTICED not in known:
                    self._note(node, known)
                return known, None
            case _:
                self._note(node, known)
        return known, known

    def _frame(self, frame: flow.Frame, known: Known) -> Outcome:
        exits: list[Outcome] = []
        self._frames.append((frame, exits))
        self._entered.append(frame)
        exits.append(self.run(frame.body, known))
        self._frames.pop()
        return _meet(*(ok for ok, _ in exits)), _meet(*(failed for _, failed in exits))

    def _loop(self, loop: flow.Loop, known: frozenset[str]) -> Outcome:
        """One turn stands for all. Only a failed test or a break leads out."""
        exits: list[Outcome] = []
        self._frames.append((flow.Frame("loop", loop), exits))
        self._loops += loop.lasting
        again, done = self.run(loop.test, frozenset() if loop.lasting else known)
        self._frame(flow.Frame("turn", loop.body), again)
        self._loops -= loop.lasting
        self._frames.pop()
        after = _meet(done, *(path for outcome in exits for path in outcome))
        after = None if after is None else after | known
        return after, after

    def _note(self, node: Act | Doubt | Ask | Wrapped | Exempt, known: frozenset[str]) -> None:
        processes = tuple(id(frame) for frame, _ in self._frames if frame.level == "process")
        part = next((frame.part for frame, _ in self._frames if frame.part), "")
        self.events.append(Event(node, known - {_NOTICED}, processes, part, self._loops > 0))
