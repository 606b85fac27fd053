"""Which parts of a record may be redacted: its free text, and nothing that a rule reads.

The record's type says which values are text. Numbers and fixed words, such as a ruling's status,
are never offered for editing. Nor are the names by which records refer to each other.
"""

import pkgutil
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module

import msgspec
from msgspec import Raw, inspect

from killgate import engine
from killgate.store.record import Body, Record
from killgate.store.redaction import PROTECTED

Edit = Callable[[str], str]

# Fields whose text identifies something, or is parsed again.
FIXED = frozenset(
    {"id", "kind", "scope", "node", "name", "seat", "roster", "blocking_model", "target", "type"}
    | {"digest", "case", "sha256", "policy", "terminal_job", "files", "holds", "kill_hold"}
    | {"sources_digest", "uncovered"}
    | {"escalation", "escalations", "plea", "review", "capped", "notice", "choice", "how"}
    | {"signal", "metric", "thesis", "legs", "window", "condition", "status", "result", "alarms"}
    | {"day", "hold", "timestamp", "last_known_head", "on_approve", "on_deny", "sources_digest"}
)
_VERDICT_KINDS = ("verdict", "publication", "published")  # their `file` is where the verdict goes
_ANYTHING = inspect.AnyType()
_DECODER = msgspec.json.Decoder(float_hook=Raw)  # so that each number keeps its exact digits


def edited(record: Record, edit: Edit) -> str:
    """The record's `data` with `edit` applied to its free text. It still decodes as before."""
    if record.kind in PROTECTED:
        return record.data
    shape = _shapes().get(record.kind)
    fixed = FIXED | {"file"} if record.kind in _VERDICT_KINDS else FIXED
    try:
        before = _DECODER.decode(record.data)
        after = _Editor(edit, fixed).value(before, _layout(shape) if shape else _ANYTHING)
        data = msgspec.json.encode(after)
        if shape:
            msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, RecursionError):
        return record.data  # the caller finds the text still there, and says so
    return record.data if data == msgspec.json.encode(before) else data.decode()


class _Editor:
    """Walks decoded JSON beside the type that describes it."""

    def __init__(self, edit: Edit, fixed: frozenset[str]) -> None:
        self._edit = edit
        self._fixed = fixed

    def value(self, value: object, layout: inspect.Type) -> object:
        match layout, value:
            case inspect.UnionType(), _:
                for option in layout.types:  # no two of them accept the same kind of JSON value
                    value = self.value(value, option)
            case inspect.Metadata(), _:
                return self.value(value, layout.type)
            case inspect.StrType(), str():
                return self._edit(value)
            case inspect.StructType(), dict():
                known = {field.encode_name: field.type for field in layout.fields}
                known.pop("scripts", None)  # its keys are paths, which are free text too
                return {
                    name: item
                    if name in self._fixed
                    else self.value(item, known.get(name, _ANYTHING))
                    for name, item in value.items()
                }
            case inspect.DictType(value_type=inspect.AnyType() | inspect.CustomType()), dict():
                return self._untyped(value)
            case inspect.DictType(), dict():
                return {name: self.value(item, layout.value_type) for name, item in value.items()}
            case inspect.CollectionType(), list():
                return [self.value(item, layout.item_type) for item in value]
            case inspect.TupleType(), list():
                return list(map(self.value, value, layout.item_types))
            case inspect.AnyType() | inspect.CustomType(), _:
                return self._untyped(value)
        return value

    def _untyped(self, value: object) -> object:
        """In a user's own JSON, a key or a number can be the secret too."""
        if isinstance(value, dict):
            return {self._edit(name): self._untyped(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._untyped(item) for item in value]
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        changed = self._edit(text)
        return value if changed == text else changed


@cache
def _layout(shape: type[Body]) -> inspect.Type:
    return inspect.type_info(shape)


@cache
def _shapes() -> dict[str, type[Body]]:
    """By kind. Each type is defined beside its rule, so the whole engine is loaded to find them."""
    for module in pkgutil.walk_packages(engine.__path__, f"{engine.__name__}."):
        try:
            import_module(module.name)
        except ModuleNotFoundError:
            continue  # it needs an extra that is not installed
    return {shape.kind: shape for shape in _subclasses(Body) if hasattr(shape, "kind")}


def _subclasses(base: type[Body]) -> Iterator[type[Body]]:
    for shape in base.__subclasses__():
        yield from _subclasses(shape)
        yield shape


_ESCAPE = r"\\{1,16}"  # JSON within JSON doubles the backslashes at each level
_CONTROLS = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}


def pattern_for(*texts: str) -> re.Pattern[bytes]:
    """Matches any of the texts, in UTF-8. Letter case counts."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(_text_pattern, longest_first)).encode())


def replaced(pattern: re.Pattern[bytes], text: str, mark: str) -> str:
    """The text with a mark in place of each match."""
    content = pattern.sub(mark.encode(), text.encode(errors="surrogatepass"))
    return content.decode(errors="surrogatepass")


def _text_pattern(text: str) -> str:
    parts = []
    for piece in re.findall(r"\\+|\s+|.", text):
        if piece[0] == "\\":
            parts.append(r"(?:\\u005[cC]|\\|%5[cC]){1,256}")
        elif piece.isspace():  # a page or a log line may have reflowed it
            blanks = "|".join(map(_character_pattern, sorted({" ", *piece})))
            parts.append(f"(?:{blanks})+")
        else:
            parts.append(f"(?:{_character_pattern(piece)})")
    return "".join(parts)


def _character_pattern(character: str) -> str:
    units = character.encode("utf-16-be").hex(" ", 2).split()
    spellings = [re.escape(character), "".join(f"{_ESCAPE}u(?i:{unit})" for unit in units)]
    if not (character.isascii() and character.isalnum()):
        spellings.append(_ESCAPE + re.escape(_CONTROLS.get(character, character)))
        spellings.append("".join(f"%(?i:{byte:02x})" for byte in character.encode()))
    return "|".join(spellings)
