"""Keys come from the environment or secrets.env. The file's values never enter the environment."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from killgate.engine.reading import limits
from killgate.lever.masking import Masker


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


@lru_cache(maxsize=4)
def json_scrubber(mask: Masker) -> Callable[[str], str]:
    """Masks the strings inside a JSON text, where an escape could hide a secret's edge."""

    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {mask(key): walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        return mask(value) if isinstance(value, str) else value

    def scrub(text: str) -> str:
        if not mask.suspects(text):
            return text
        return msgspec.json.encode(walk(_EXACT.decode(text))).decode()

    return scrub


_EXACT = msgspec.json.Decoder(float_hook=msgspec.Raw)
