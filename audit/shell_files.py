"""What a shell's redirections do to files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from killgate.audit.flow import Act, Node
from killgate.audit.model import EXPENDABLE, UNKNOWN
from killgate.audit.shell_words import Words
from killgate.core.shell.tree import Redirect

if TYPE_CHECKING:
    from killgate.audit.shell import Shell

_DATA = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")  # a line of `[paused]` would spoil these
_EMPTIES, _APPENDS = (">", ">|", "&>", ">&"), (">>", "&>>")


def opened(shell: "Shell", redirects: Sequence[Redirect]) -> list[Node]:
    """The shell opens a file before the command, guard or not, has started."""
    nodes: list[Node] = []
    for redirect in redirects:
        target, at = _target(shell.words, redirect), shell.place(redirect.line)
        if redirect.operator in _EMPTIES and not EXPENDABLE.search(target):
            nodes.append(Act(at, "emptying a file with >"))
        elif target.lower().endswith(_DATA) and feed(shell.words, [redirect]):
            nodes.append(Act(at, "adding to a data file with >>"))
    return nodes


def feed(words: Words, redirects: Sequence[Redirect]) -> bool:
    """Printing into a file that is no log may be the job's real work."""
    appends = (redirect for redirect in redirects if redirect.operator in _APPENDS)
    return any(not EXPENDABLE.search(_target(words, redirect)) for redirect in appends)


def cannot_open(words: Words, redirect: Redirect) -> bool:
    """Then the command fails unrun, as when a log's folder is missing or is root's."""
    if redirect.operator not in (">", "&>", *_APPENDS):
        return False
    path = words.scene().path(_target(words, redirect))
    place = path if os.path.exists(path) else os.path.dirname(path)
    return UNKNOWN not in place and not path.startswith("/dev/") and not os.access(place, os.W_OK)


def to_file(redirects: Sequence[Redirect]) -> bool:
    """Whether output goes to a file other than a device."""
    writing = (redirect for redirect in redirects if redirect.operator in (">", "&>", *_APPENDS))
    return any(not redirect.target.text.startswith("/dev/") for redirect in writing)


def joins_both(redirects: Sequence[Redirect]) -> bool:
    """Whether there is a `&>`, which dash does not have."""
    return any(redirect.operator.startswith("&>") for redirect in redirects)


def _target(words: Words, redirect: Redirect) -> str:
    word = words.value(redirect.target)
    closes = redirect.operator == ">&" and word == "-"
    return "/dev/fd" if closes or redirect.target.text.startswith((">(", "<(")) else word
