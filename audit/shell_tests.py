"""The shell's `test`, as far as it asks whether files exist."""

import re
from itertools import groupby

from tree_sitter import Node as Tree

from killgate.audit import flow, syntax
from killgate.audit.flow import Node
from killgate.audit.model import Place
from killgate.audit.scene import Scene
from killgate.audit.shell_words import Words

LACKING = "it is run by dash, which has no `{}`"


def words_of(test: Tree, words: Words) -> list[str]:
    """The grammar takes `~/a` in brackets for arithmetic, so its pieces are joined again."""
    found: list[str] = []
    tilde_ends = -1
    for leaf in _leaves(test):
        if leaf.start_byte == tilde_ends:
            found[-1] += words.value(leaf, first=False)
        else:
            found.append(words.value(leaf))
        if leaf.start_byte == tilde_ends or syntax.text(leaf) == "~":
            tilde_ends = leaf.end_byte
    return found


def fault(test: Tree, dash: bool) -> str:
    """Why the shell would reject it, and carry on as if it were false."""
    written, marks = syntax.text(test), {leaf.type for leaf in _leaves(test)}
    if dash and (lacking := marks & {"[[", "(("} or marks & {"=="}):
        return LACKING.format(min(lacking))
    spaced = re.fullmatch(r"\[+\s.*\s\]+|\(\(.*", written, re.S)
    if not spaced or ("[" in marks and marks & {"||", "&&"}):
        return "its `[` lacks a space or a `]`"
    return ""


def _leaves(tree: Tree) -> list[Tree]:
    if tree.type == "test_command" or tree.type.endswith("_expression"):
        return [leaf for child in tree.children for leaf in _leaves(child)]
    return [tree]


def translate(scene: Scene, words: list[str], at: Place) -> Node:
    words = words[:-1] if words[-1:] in (["]"], ["]]"]) else words
    if "(" in words:
        return _unclear(scene, words, at)
    result: Node = flow.FALSE
    for alternative in _split(words, ("-o", "||")):
        terms: Node = flow.TRUE
        for term in _split(alternative, ("-a", "&&")):
            terms = flow.both(terms, _term(scene, term, at))
        result = flow.either(result, terms)
    return result


def _split(words: list[str], marks: tuple[str, ...]) -> list[list[str]]:
    return [list(group) for is_mark, group in groupby(words, marks.__contains__) if not is_mark]


def _term(scene: Scene, words: list[str], at: Place) -> Node:
    match words:
        case ["!", *rest]:
            return flow.negated(_term(scene, rest, at))
        case ["-e" | "-f", path]:
            return scene.exists(path, at)
        case [code, sign, number] if code in scene.trail.answers:
            return flow.compared(scene.trail.answers[code], sign, number, at)
        case ["-L" | "-h" | "-d" | "-n" | "-z", _]:
            return flow.EITHER
    return _unclear(scene, words, at)


def _unclear(scene: Scene, words: list[str], at: Place) -> Node:
    """An empty flag fails `-s`, and another user's fails `-r`."""
    if any("/" in word and scene.exists(word, at) != flow.EITHER for word in words):
        return flow.Doubt(at, "its test of the flag is not a plain `-e`", True)
    return flow.EITHER
