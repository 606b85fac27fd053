"""The shell's `test`, as far as it asks whether files exist."""

from itertools import groupby

from killgate.audit import flow
from killgate.audit.flow import Node
from killgate.audit.model import Place
from killgate.audit.scene import Scene

LACKING = "it is run by dash, which has no `{}`"


def fault(written: list[str], dash: bool) -> str:
    """Why the shell would reject a test in brackets, and carry on as if it were false."""
    opening = "((" if written[0].startswith("((") else written[0]
    if dash and (opening in ("[[", "((") or "==" in written):
        return LACKING.format("==" if opening == "[" else opening)
    if opening != "((" and (opening, written[-1]) not in (("[", "]"), ("[[", "]]")):
        return "its `[` lacks a space or a `]`"
    return ""


def translate(scene: Scene, words: list[str], at: Place) -> Node:
    """A test with these arguments."""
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
