"""Parse JavaScript, with tree-sitter. Nothing is ever run."""

import re
from functools import cache, lru_cache

from tree_sitter import Language, Node, Parser

from killgate.audit import disk

_JS_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.S)
_JS_LETTERS = dict(zip("bfnrtv\n", [*"\b\f\n\r\t\v", ""], strict=True))


@lru_cache(maxsize=64)
def parse(code: str) -> Node:
    """The syntax tree of a JavaScript or TypeScript program."""
    return _parser().parse(disk.encoded(code)).root_node


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def line(node: Node) -> int:
    return node.start_point[0] + 1


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def first_error(node: Node) -> Node:
    while not node.is_error and (inner := next((c for c in node.children if c.has_error), None)):
        node = inner
    return node


def js_string(node: Node) -> str:
    def unescaped(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _JS_LETTERS.get(code, code)

    units = _JS_ESCAPE.sub(unescaped, text(node)[1:-1])
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@cache
def _parser() -> Parser:
    import tree_sitter_typescript

    return Parser(Language(tree_sitter_typescript.language_typescript()))
