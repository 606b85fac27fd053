"""Keys come from the environment or secrets.env. The file's values never enter the environment."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

import msgspec

from killgate.core.masking import Masker
from killgate.engine.reading import limits


class Secrets:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._name = str(path)
        self._version: tuple[int, int] | None = None
        self._stored: dict[str, str] = {}
        self._masker: tuple[object, Masker] = (None, Masker())

    def get(self, name: str) -> str | None:
        return os.environ.get(name, "").strip() or self._file().get(name)

    def is_stored(self, name: str) -> bool:
        return name in self._file()

    def masker(self, names: tuple[str, ...]) -> Masker:
        """Masks all that the file holds, and the named variables of the environment."""
        values = (*self._file().values(), *(os.environ.get(name, "") for name in names))
        if values != self._masker[0]:
            self._masker = (values, Masker(values))
        return self._masker[1]

    def _file(self) -> dict[str, str]:
        try:
            found = os.stat(self._name)
        except FileNotFoundError:
            return {}
        if (version := (found.st_mtime_ns, found.st_size)) != self._version:
            self._stored, self._version = self._parsed() if found.st_size else {}, version
        return self._stored

    def _parsed(self) -> dict[str, str]:
        from io import StringIO

        from dotenv import dotenv_values

        values = dotenv_values(stream=StringIO(limits.read_text(self._path)), interpolate=False)
        return {name: value for name, value in values.items() if value}


def json_scrubber(mask: Masker) -> Callable[..., str]:
    return partial(_scrubbed, mask)


def _scrubbed(mask: Masker, text: str, shape: type = object, scope: str = "") -> str:
    """Masks the strings inside a JSON text, where an escape could hide a secret's edge.

    secrets.env may also hold a plain word, such as `operator` or `production`. Where that is the
    record's scope or one of its shape's own words, a mask would change what the record means.
    """
    if not mask.suspects(text):
        return text
    own_words = _own_words(shape)

    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {walk(key): walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        if isinstance(value, str) and value != scope and value not in own_words:
            return mask(value)
        return value

    return msgspec.json.encode(walk(_EXACT.decode(text))).decode()


@cache
def _own_words(shape: object) -> frozenset[object]:
    """Its fields' names and its literal values, at any depth."""
    parts = get_args(shape)
    if get_origin(shape) is Literal:
        return frozenset(parts)
    if get_origin(shape) is Annotated:
        return _own_words(parts[0])
    if isinstance(shape, type) and issubclass(shape, msgspec.Struct):
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
        return frozenset(fields).union(*map(_own_words, fields.values()))
    return frozenset().union(*map(_own_words, parts))


_EXACT = msgspec.json.Decoder(float_hook=msgspec.Raw)
