"""What a job does, cut down to what matters for a pause. Every language is translated to this.

Each node succeeds or fails, as a shell command does. A true value counts as success.
"""

from typing import Literal, NamedTuple, TypeAlias

from killgate.audit.model import Place

Level = Literal["process", "function", "loop", "turn"]


class Act(NamedTuple):
    """Anything that a pause should prevent."""

    at: Place
    what: str
    note: str = ""
    only_prints: bool = False  # which is allowed once a pause or an error has been noticed


class Unknown(NamedTuple):
    """Something that the audit cannot follow. It is harmless behind a check."""

    at: Place
    why: str
    may_be_check: bool = False


class FlagCheck(NamedTuple):
    """Succeeds while paused. Once it fails, the flags of these scopes are known to be absent."""

    at: Place
    scopes: frozenset[str]
    fault: str = ""  # why the global pause would be missed
    other_home: bool = False
    mirror: str = ""
    note: str = ""


class Wrapped(NamedTuple):
    """A command that killgate itself starts, after this check."""

    check: FlagCheck
    routine: str


class Exempt(NamedTuple):
    """A command that is meant to run during a pause."""

    at: Place
    reason: str
    routine: str = ""  # empty for killgate's own commands
    is_watched: bool = True  # false if it is started without `killgate run`


class Harmless(NamedTuple):
    """Does nothing that matters. With None, it may succeed or fail."""

    succeeds: bool | None


class ErrorPath(NamedTuple):
    """Something has gone wrong, so what follows may print a complaint."""


class InOrder(NamedTuple):
    """Runs each node, whatever the result of the one before."""

    nodes: tuple["Node", ...]


class If(NamedTuple):
    """Runs one of two nodes, by the result of the test."""

    test: "Node"
    then: "Node"
    otherwise: "Node"


class Loop(NamedTuple):
    """Runs the body for as long as the test succeeds."""

    test: "Node"
    body: "Node"
    endless: bool  # it may go on for ever, so a check before it grows stale


class Frame(NamedTuple):
    """What a `Leave` of the same level ends."""

    level: Level
    body: "Node"
    part: str = ""  # the script, if run-parts started it


class Leave(NamedTuple):
    """`exit`, `return`, `break` or `continue`, with the result of `value`."""

    level: Level
    value: "Node"


class Background(NamedTuple):
    """Runs, but proves nothing for what follows: a background job, a pipeline stage, a callback."""

    body: "Node"


Leaf: TypeAlias = Act | Unknown | FlagCheck | Wrapped | Exempt
Node: TypeAlias = Leaf | Harmless | ErrorPath | InOrder | If | Loop | Frame | Leave | Background

TRUE, FALSE, EITHER = Harmless(True), Harmless(False), Harmless(None)


def in_order(*nodes: Node) -> Node:
    """`a; b`"""
    return nodes[0] if len(nodes) == 1 else InOrder(nodes)


def negated(node: Node) -> Node:
    """`! a`"""
    return If(node, FALSE, TRUE)


def both(first: Node, second: Node) -> Node:
    """`a && b`"""
    return If(first, second, FALSE)


def either(first: Node, second: Node) -> Node:
    """`a || b`"""
    return If(first, TRUE, second)


def exit_if(test: Node) -> Node:
    """`a && exit 0`"""
    return If(test, Leave("process", TRUE), EITHER)


def one_of(nodes: list[Node]) -> Node:
    """Any one of the nodes, or none."""
    choice: Node = EITHER
    for node in reversed(nodes):
        choice = If(EITHER, node, choice)
    return choice


def bare_check(command: Node) -> FlagCheck | None:
    """The check, if the command does nothing but fail while paused, as `killgate check` does."""
    if isinstance(command, If) and isinstance(command.test, FlagCheck):
        return command.test if command == negated(command.test) else None
    return None


def exit_code_test(check: FlagCheck, sign: str, number: str, at: Place) -> Node:
    """A comparison of a bare check's exit code with a number."""
    if number == "1":  # a check that cannot run at all exits with another code
        why = "it would go on if its check failed: compare the result with 0"
        return Unknown(at, why, may_be_check=True)
    if number == "0" and sign in ("-eq", "=", "=="):
        return negated(check)
    if number == "0" and sign in ("-ne", "-gt", "!="):
        return check
    return EITHER
