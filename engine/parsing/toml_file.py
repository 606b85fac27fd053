"""Read a TOML file into structs. A refusal names the file, the key and the nearest valid name."""

import re
import tomllib
from collections.abc import Collection
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from killgate.core import durations
from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean
from killgate.engine.parsing import strict_json

T = TypeVar("T")
_LONGEST_LINE = 20_000  # tomllib takes quadratic time over one long dotted key
_TYPES_IN_WORDS = {
    "`str`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`decimal`": "a number",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
}


def load(text: str, shape: type[T], name: object) -> T:
    """Parse TOML into `shape`, or raise KillgateError. `name` is what an error calls the file.

    A struct checks what its types cannot in `__post_init__`, by raising ValueError.
    """
    try:
        if any(line.count(".") > 2000 or len(line) > _LONGEST_LINE for line in text.split("\n")):
            raise ValueError(f"a line is too long; the limit is {_LONGEST_LINE:,} characters")
        tables = tomllib.loads(text, parse_float=Decimal)
        strict_json.require_shallow(tables)
        return _convert(_tidy(tables, inspect.type_info(shape), ""), shape, "")
    except RecursionError:
        raise KillgateError(f"{name}: it is nested too deeply.") from None
    except InvalidOperation:
        raise KillgateError(f"{name}: a number is out of range.") from None
    except (ValueError, KillgateError) as error:
        message = str(error)
        if isinstance(error, tomllib.TOMLDecodeError):
            message += _look_alike(text, message)
            if message.startswith("Cannot declare"):
                message += ". Move these settings under the table's first heading"
        raise KillgateError(f"{name}: {message}{'' if message[-1] in '.?' else '.'}") from None


def _look_alike(text: str, message: str) -> str:
    """Name the character at a syntax error if it is not ASCII, as it may pass for a space."""
    place = re.search(r"\(at line (\d+), column (\d+)\)", message)
    if not place:
        return ""
    line, column = int(place[1]) - 1, int(place[2]) - 1
    character = text.split("\n")[line][column : column + 1]
    if character.isascii():
        return ""
    import unicodedata

    name = unicodedata.name(character, ascii(character)).lower()
    return f". The character there ({name}) is allowed only inside plain quotes"


def _tidy(value: Any, shape: inspect.Type, path: str) -> Any:
    """Forgive letter case, and check each table where its whole path is known."""
    match shape:
        case inspect.Metadata(extra_json_schema={"title": "duration"}):
            try:
                durations.seconds(str(value))
            except KillgateError as error:
                raise ValueError(f"{path}: {error}") from None
        case inspect.Metadata(extra={"pattern": pattern, "wanted": wanted}):
            if isinstance(value, str) and not re.fullmatch(pattern, value):
                raise ValueError(f"{path[:200]} must be {wanted}")
        case inspect.Metadata():
            return _tidy(value, shape.type, path)
        case inspect.UnionType():
            for option in shape.types:
                value = _tidy(value, option, path)
        case inspect.StructType() if isinstance(value, dict):
            return _tidy_table(value, shape, path)
        case inspect.DictType() if isinstance(value, dict):
            for name in value:
                _tidy(name, shape.key_type, f"{path}.{name}")
            return {k: _tidy(v, shape.value_type, f"{path}.{k}") for k, v in value.items()}
        case inspect.ListType() | inspect.VarTupleType() if isinstance(value, list):
            return [
                _tidy(item, shape.item_type, f"{path}[{_label(item, place)}]")
                for place, item in enumerate(value, 1)
            ]
        case inspect.LiteralType() if isinstance(value, str):
            valid = [str(option) for option in shape.values]
            if value.lower() not in valid:
                raise ValueError(f"{path} cannot be {value[:60]!r}. {_hint(value.lower(), valid)}")
            return value.lower()
        case inspect.FloatType() | inspect.DecimalType() if isinstance(value, Decimal | str):
            if not re.fullmatch(r"-?\d{1,15}(\.\d{1,30})?(E-\d\d?|E\+\d)?", str(value)):
                raise ValueError(f"{path} must be a plain number, not {str(value)[:60]}")
            return float(value) if isinstance(shape, inspect.FloatType) else Decimal(value)
    return value


def _tidy_table(table: dict[str, Any], shape: inspect.StructType, path: str) -> Any:
    fields = {field.encode_name: field.type for field in shape.fields}
    tidied = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        place = f"{path}.{written}".lstrip(".")
        if key not in fields:
            raise ValueError(f"unknown key {place[:200]}. {_hint(key, fields)}")
        if key in tidied:
            raise ValueError(f"{place} is given twice")
        tidied[key] = _tidy(value, fields[key], place)
    _convert(tidied, shape.cls, path)
    return tidied


def _convert(table: Any, shape: type[T], path: str) -> T:
    """Build a struct from a table, and reword msgspec's errors for someone who writes TOML."""
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        problem, _, inside = str(error).partition(" - at `$")
        problem = problem.replace(" | null`", "`").replace("Object missing required field", "needs")
        for name, words in _TYPES_IN_WORDS.items():
            problem = problem.replace(name, words)
        place = f"{path}{inside.removesuffix('`')}".lstrip(".")
        problem = problem.replace("Expected", "expected")
        raise ValueError(f"{place}: {problem}" if place else problem) from None


def _label(item: object, place: int) -> object:
    """Name an item of a list in an error: by its `name` if it has one, else by its place."""
    return item.get("name", place) if isinstance(item, dict) else place


def _hint(word: str, valid: Collection[str]) -> str:
    return did_you_mean(word, valid) or f"Valid here: {', '.join(valid)}."
