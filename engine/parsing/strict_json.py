"""JSON with nothing left to chance: exact numbers, no repeated key, bounded depth."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

from killgate.engine.parsing.limits import MAX_DEPTH


class Repeated(dict[str, Any]):
    """An object in which `key` stood twice. Whoever reads it decides how to refuse."""

    key: str
    pairs: list[tuple[str, Any]]


def loads(text: str) -> Any:
    """Parse JSON, or raise ValueError. Fractions, NaN and Infinity come back as Decimal."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise _too_deep() from None
    except InvalidOperation:
        raise ValueError("a number is out of range") from None
    if text.count("{") + text.count("[") > MAX_DEPTH:
        require_shallow(value)
    return value


def loads_data(text: str) -> Any:
    """Parse JSON as a tool would, with fractions as floats. A repeated key raises ValueError."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table = _object(pairs)
        if isinstance(table, Repeated):
            raise ValueError(f"the key {table.key[:60]!r} is given twice")
        return table

    try:
        value = json.loads(text, object_pairs_hook=unique)
    except RecursionError:
        raise _too_deep() from None
    require_shallow(value)
    return value


def require_shallow(value: object) -> None:
    """Raise ValueError if lists and tables are nested beyond the limit."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for item in level if isinstance(item, dict | list | tuple)]
        if not nested:
            return
        level = [
            item for box in nested for item in (box.values() if isinstance(box, dict) else box)
        ]
    raise _too_deep()


def _too_deep() -> ValueError:
    return ValueError(f"it is nested more than {MAX_DEPTH} deep")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) == len(pairs):
        return table
    repeated, seen = Repeated(table), set()
    repeated.pairs = pairs
    for key, _ in pairs:
        if key in seen:
            repeated.key = key
        seen.add(key)
    return repeated


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object)
