"""Parse and write JSON on the hook's fast path.

Importing `json` compiles six regular expressions, which is a tenth of the hook's whole run. Its C
parts need none of them, so they are called directly, and `json` takes over at any surprise.
"""

from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Settings:
    """What the C parser reads from a `json.JSONDecoder`, with the same defaults."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


def loads(content: bytes) -> "Any":
    """The same result as `json.loads`, and the same errors."""
    try:
        from _json import make_scanner

        text = content.decode().rstrip(" \t\r\n")
        value, end = make_scanner(_Settings)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except Exception:  # bad input, or a Python without that parser: let `json` say which
        pass
    import json

    return json.loads(content)


def dumps(value: object) -> str:
    """JSON data as compact text, with sorted keys and with only the escapes that are needed."""
    try:
        return "".join(_encoder()(value, 0))
    except (ImportError, TypeError):  # as in `loads`
        import json

        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


@cache
def _encoder() -> "Any":
    from _json import encode_basestring, make_encoder

    return make_encoder(None, _refuse, encode_basestring, None, ":", ",", True, False, True)


def _refuse(value: object) -> object:
    raise TypeError(value)
