"""What a job does, cut down to what matters for a pause. Every language is translated to this.

Each node succeeds or fails, as a shell command does; a true value counts as success.
"""

from typing import Literal, NamedTuple, TypeAlias

from killgate.audit.model import Place

Level = Literal["process", "function", "loop", "turn", "try"]


class Act(NamedTuple):
    """Anything that a pause should prevent."""

    at: Place
    what: str
    note: str = ""
    talk: bool = False  # it only prints, which is fine once a pause has been noticed


class Doubt(NamedTuple):
    at: Place
    why: str
    may_be_check: bool = False


class Ask(NamedTuple):
    """Succeeds while paused. Once it fails, these flags are known to be absent."""

    at: Place
    flags: frozenset[str]
    fault: str = ""  # why a pause would go unheard
    scope: str | None = None
    foreign: bool = False
    mirror: str = ""
    note: str = ""


class Wrapped(NamedTuple):
    """A command that killgate itself starts."""

    ask: Ask
    routine: str


class Exempt(NamedTuple):
    at: Place
    reason: str
    routine: str = ""  # empty for killgate's own commands


class Fixed(NamedTuple):
    """Does nothing. None may go either way."""

    succeeds: bool | None


class Mishap(NamedTuple):
    """Something has gone wrong, so what follows may print a complaint."""


class Slip(NamedTuple):
    """What comes next is harmless, but may raise."""


class Rescue(NamedTuple):
    """The handler may take over at any slip in the body."""

    body: "Node"
    handler: "Node"


class Series(NamedTuple):
    nodes: tuple["Node", ...]


class If(NamedTuple):
    test: "Node"
    then: "Node"
    otherwise: "Node"


class Loop(NamedTuple):
    test: "Node"
    body: "Node"
    lasting: bool  # it may go on for ever, so a check before it grows stale


class Frame(NamedTuple):
    level: Level
    body: "Node"
    part: str = ""  # the script, if run-parts started it


class Leave(NamedTuple):
    """Ends the nearest frame of that level: exit, return, break, continue, raise."""

    level: Level
    value: "Node"


class Aside(NamedTuple):
    """Runs, but settles nothing for what follows: a background job, a callback."""

    body: "Node"


Node: TypeAlias = (
    Act
    | Doubt
    | Ask
    | Wrapped
    | Exempt
    | Fixed
    | Mishap
    | Slip
    | Rescue
    | Series
    | If
    | Loop
    | Frame
    | Leave
    | Aside
)

MOST_TURNS = 4  # of a loop that is unrolled
TRUE, FALSE, EITHER = Fixed(True), Fixed(False), Fixed(None)


def series(*nodes: Node) -> Node:
    return nodes[0] if len(nodes) == 1 else Series(nodes)


def negated(node: Node) -> Node:
    return If(node, FALSE, TRUE)


def both(first: Node, second: Node) -> Node:
    return If(first, second, FALSE)


def either(first: Node, second: Node) -> Node:
    return If(first, TRUE, second)


def exit_if(ask: Node) -> Node:
    return If(ask, Leave("process", TRUE), EITHER)


def raise_if(ask: Node) -> Node:
    return If(ask, Leave("try", FALSE), EITHER)


def ask_of(command: Node) -> Ask | None:
    """The question, if the command is a bare check, which fails while paused."""
    if isinstance(command, If) and isinstance(command.test, Ask):
        return command.test if command == negated(command.test) else None
    return None


def compared(ask: Node, sign: str, number: str, at: Place) -> Node:
    """A test of a check's exit code. Only 0 means go: a check that cannot run gives no 1."""
    equal, unequal = sign in ("-eq", "=", "==", "==="), sign in ("-ne", "-gt", "!=", "!==")
    if number == "1":
        return Doubt(at, "it would go on if its check failed: compare the result with 0", True)
    if number != "0" or not (equal or unequal):
        return EITHER
    return ask if unequal else negated(ask)


def gives_up(node: Node) -> bool:
    """It ends in an exit with an error."""
    match node:
        case Series((*_, last)) | If(last):
            return gives_up(last)
    return isinstance(node, Leave) and node == Leave("process", FALSE)


def unrolled(turns: list[Node], unbroken: Node = EITHER) -> Node:
    """A loop over a few known items, such as the names of flags."""
    return Frame("loop", series(*(Frame("turn", turn) for turn in turns), unbroken))


def one_of(nodes: list[Node]) -> Node:
    """Any one of them, or none."""
    choice: Node = EITHER
    for node in reversed(nodes):
        choice = If(EITHER, node, choice)
    return choice
