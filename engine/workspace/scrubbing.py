"""Mask the secrets in whole records and messages, without changing what they mean."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from killgate.core.masking import Masker
from killgate.core.text import visible

# Fields that rules compare or look up. `apply` and `directive add` refuse a secret in theirs.
_EXACT_FIELDS = frozenset(
    ("id", "digest", "case", "scope", "members", "alarms", "match", "policy", "secret_names")
)
# Fields that hold a name, which stays if it reads as one, even where a password is the same word.
_NAME_FIELDS = frozenset(
    ("name", "seat", "roster", "routine", "signal", "node", "host", "agent", "rule")
)
_NAME = r"[a-z]{1,20}\d{0,4}(?:[_.:-][a-z]{0,20}\d{0,4}){0,6}"
_DECODER = msgspec.json.Decoder(float_hook=msgspec.Raw)  # numbers keep their digits


def json_scrubber(mask: Masker) -> Callable[..., str]:
    """Return a function that masks a JSON text, given the type and scope of the record in it.

    With no type, the text is a message for a seat or a person, and invisible characters in it are
    spelt out as well. The ledger keeps those as they are.
    """
    return partial(_scrubbed, mask)


class _RecordMasker:
    """Masks the free text of one record, and leaves its field names, states, ids and scope."""

    def __init__(self, mask: Masker, shape: type | None, scope: str) -> None:
        self._mask = mask
        self._scope = scope
        self._own_words = _own_words(shape)

    def masked(self, value: Any, field: str = "") -> Any:
        """Return decoded JSON with its secrets masked. `field` is the field that holds it."""
        if isinstance(value, dict):
            is_struct = self._own_words.issuperset(value)
            entries = self._mask.pair(value).items()
            return dict(self._entry(name, item, is_struct) for name, item in entries)
        if isinstance(value, list):
            if field not in _NAME_FIELDS and all(isinstance(item, str) for item in value):
                pairs = zip(value, self._mask.words(value), strict=True)
                return [word if self._stays(word) else masked for word, masked in pairs]
            return [self.masked(item, field) for item in value]
        if not isinstance(value, str) or self._stays(value, field):
            return value
        return self._mask(value)

    def _entry(self, name: str, item: Any, is_struct: bool) -> tuple[str, Any]:
        if is_struct and name == "args":  # a tool's own, though its keys may look like a record's
            return name, self._mask.data(item)
        if is_struct:
            return name, item if name in _EXACT_FIELDS else self.masked(item, name)
        key = name if re.fullmatch(r"[a-z_]{1,20}", name) else self.masked(name, "name")
        if isinstance(item, str) and not (name == "scope" and item == self._scope):
            return key, self._mask.field(name, item)
        return key, self.masked(item)

    def _stays(self, text: str, field: str = "") -> bool:
        if text == self._scope or text in self._own_words:
            return True
        return field in _NAME_FIELDS and bool(re.fullmatch(_NAME, text))


def _scrubbed(mask: Masker, text: str, shape: type | None = None, scope: str = "") -> str:
    if mask.suspects(text):
        masked = _RecordMasker(mask, shape, scope).masked(_DECODER.decode(text))
        text = msgspec.json.encode(masked).decode()
    return text if shape else visible(text, backslash="\\\\")


@cache
def _own_words(shape: object) -> frozenset[object]:
    """Return a type's field names and literal values, at any depth. They are never masked."""
    parts = get_args(shape)
    if get_origin(shape) is Literal:
        return frozenset(parts)
    if get_origin(shape) is Annotated:
        return _own_words(parts[0])
    if isinstance(shape, type) and issubclass(shape, msgspec.Struct):
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
        return frozenset(fields).union(*map(_own_words, fields.values()))
    return frozenset().union(*map(_own_words, parts))
