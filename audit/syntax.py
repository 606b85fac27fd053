"""Parse shell and JavaScript, with tree-sitter. Nothing is ever run."""

import re
import time
from functools import cache, lru_cache
from typing import Literal

from tree_sitter import Language, Node, Parser

from killgate.audit import disk
from killgate.core.errors import KillgateError

_CHUNK = 2048
_MOST_PIPES = 5000
_MOST_SECONDS = 2.0  # of CPU
_JS_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.S)
_JS_LETTERS = dict(zip("bfnrtv\n", [*"\b\f\n\r\t\v", ""], strict=True))


@lru_cache(maxsize=64)
def parse(language: Literal["shell", "js"], code: str) -> Node:
    raw = disk.encoded(code)
    if language == "shell" and len(raw) > _CHUNK and not _parses_in_time(raw):
        raise KillgateError("its shell code is too tangled to parse")
    return _parser(language).parse(raw).root_node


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


def _parses_in_time(raw: bytes) -> bool:
    """Recovery from broken pipelines and here-documents is quadratic, so the input is cut off."""
    if raw.count(b"|") > _MOST_PIPES:
        return False
    deadline = time.thread_time() + _MOST_SECONDS

    def feed(start: int, _: object) -> bytes:
        return raw[start : start + _CHUNK] if time.thread_time() < deadline else b""

    _parser("shell").parse(feed)
    return time.thread_time() < deadline


@cache
def _parser(language: str) -> Parser:
    if language == "shell":
        import tree_sitter_bash

        return Parser(Language(tree_sitter_bash.language()))
    import tree_sitter_typescript

    return Parser(Language(tree_sitter_typescript.language_typescript()))
