"""What a shell's redirections do to files."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tree_sitter import Node as Tree

from killgate.audit import syntax
from killgate.audit.flow import Act, Aside, Node
from killgate.audit.model import EXPENDABLE, UNKNOWN
from killgate.audit.shell_words import Words

if TYPE_CHECKING:
    from killgate.audit.shell import Shell

_DATA = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")  # a line of `[paused]` would spoil these
_EMPTIES, _APPENDS = (">", ">|", "&>", ">&"), (">>", "&>>")


def opened(shell: "Shell", redirects: Sequence[Tree]) -> list[Node]:
    """The shell opens a file before the command, guard or not, has started."""
    nodes: list[Node] = []
    for redirect in redirects:
        target = _target(shell.words, redirect)
        if _has(redirect, _EMPTIES) and not EXPENDABLE.search(target):
            nodes.append(Act(shell.place(redirect), "emptying a file with >"))
        elif target.lower().endswith(_DATA) and feed(shell.words, [redirect]):
            nodes.append(Act(shell.place(redirect), "adding to a data file with >>"))
        for part in syntax.parts(redirect) if redirect.type != "file_redirect" else []:
            if part.type.endswith("_redirect"):
                nodes += opened(shell, [part])
            elif part.type == "pipeline" or part == redirect.child_by_field_name("right"):
                nodes.append(Aside(shell.block([part])))
            else:
                shell.words.value(part)
    return nodes


def feed(words: Words, redirects: Sequence[Tree]) -> bool:
    """Printing into a file that is no log may be the job's real work."""
    nested = [part for redirect in redirects for part in syntax.parts(redirect)]  # after a `<<`
    appends = (redirect for redirect in (*redirects, *nested) if _has(redirect, _APPENDS))
    return any(not EXPENDABLE.search(_target(words, redirect)) for redirect in appends)


def cannot_open(words: Words, redirect: Tree) -> bool:
    """Then the command fails unrun, as when a log's folder is missing or is root's."""
    if not _has(redirect, (">", "&>", *_APPENDS)):
        return False
    path = words.scene().path(_target(words, redirect))
    place = path if os.path.exists(path) else os.path.dirname(path)
    return UNKNOWN not in place and not path.startswith("/dev/") and not os.access(place, os.W_OK)


def to_file(redirects: Sequence[Tree]) -> bool:
    return any(re.match(r"[\d&]?>>? *(?![&> ]|/dev/)", syntax.text(r)) for r in redirects)


def has_both(tree: Tree) -> bool:
    """Whether the statement itself has a `&>`."""
    if tree.type in ("list", "pipeline", "negated_command", "command", "redirected_statement"):
        return any(map(has_both, tree.children))
    return _has(tree, ("&>", "&>>"))


def _has(redirect: Tree, marks: tuple[str, ...]) -> bool:
    return redirect.type == "file_redirect" and any(c.type in marks for c in redirect.children)


def _target(words: Words, redirect: Tree) -> str:
    destination = redirect.child_by_field_name("destination")
    word = words.value(destination)
    return "/dev/fd" if destination and destination.type == "process_substitution" else word
