"""The shell's `test`, as far as it asks whether files exist."""

from itertools import groupby

from killgate.schedulers import flow
from killgate.schedulers.flow import Node
from killgate.schedulers.model import Place
from killgate.schedulers.scene import Scene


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
        case ["-L" | "-h" | "-d", _]:
            return flow.EITHER
    return _unclear(scene, words, at)


def _unclear(scene: Scene, words: list[str], at: Place) -> Node:
    """An empty flag fails `-s`, and another user's fails `-r`."""
    if any("/" in word and scene.exists(word, at) != flow.EITHER for word in words):
        return flow.Doubt(at, "its test of the flag is not a plain `-e`", True)
    return flow.EITHER
