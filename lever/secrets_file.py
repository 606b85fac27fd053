"""Read secrets.env. The hook does that on every call, so the imports here are light."""

import io
import os
import re

from killgate.core import fastpath
from killgate.core.errors import KillgateError
from killgate.core.masking import Masker

_MAX_BYTES = 1 << 20
# A comment, or a value in which no character means anything special.
_PLAIN_LINE = r"""#.*|(?:export )?([A-Za-z0-9_]+)=(["']?)([!$-&(-\[\]-~]*)\2"""


class Secrets:
    """The one reader of secrets.env. It reads the file again whenever that changes."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self._version: tuple[int, int] | None = None
        self._stored: dict[str, str] = {}
        self._masker: tuple[object, Masker] = (None, Masker())

    def get(self, name: str) -> str | None:
        """Return a variable's value. The environment comes before the file."""
        return os.environ.get(name, "").strip() or self._file().get(name)

    def is_stored(self, name: str) -> bool:
        """Whether the file gives the variable a value."""
        return name in self._file()

    def masker(self, names: tuple[str, ...]) -> Masker:
        """Return a masker for the secrets in the file, and for the named environment variables."""
        stored = self._file()
        inherited = {name: os.environ.get(name, "") for name in names}
        if (stored, inherited) != self._masker[0]:
            self._masker = ((stored, inherited), Masker(stored, named=names, inherited=inherited))
        return self._masker[1]

    def _file(self) -> dict[str, str]:
        try:
            status = os.stat(self._path)
        except FileNotFoundError:
            return {}
        version = (status.st_mtime_ns, status.st_size)
        if version != self._version:
            if status.st_size > _MAX_BYTES:
                raise KillgateError(f"{self._path}: the file is over the limit of 1 MB.")
            self._stored = self._parsed() if status.st_size else {}
            self._version = version
        return self._stored

    def _parsed(self) -> dict[str, str]:
        try:
            with open(self._path, encoding="utf-8") as file:
                text = file.read().removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            raise KillgateError(
                f"{self._path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8."
            ) from None
        return {name: value for name, value in values_in(text).items() if value}


def values_in(text: str) -> dict[str, str | None]:
    """Parse the file. Importing dotenv would double the hook's time, so plain lines do without."""
    lines = [re.fullmatch(_PLAIN_LINE, line) for line in text.split("\n") if line]
    if all(lines):
        return {line[1]: line[3] for line in lines if line and line[1]}
    from dotenv import dotenv_values

    return dotenv_values(stream=io.StringIO(text), interpolate=False)


def masker_for(home: str | os.PathLike[str]) -> Masker:
    """Return a masker without using the ledger. It leaves out any secrets that it cannot read."""
    try:
        return Secrets(f"{home}/{fastpath.SECRETS}").masker(_named_by_policy(home))
    except (OSError, KillgateError):
        return Masker()


def _named_by_policy(home: str | os.PathLike[str]) -> tuple[str, ...]:
    """Return the variables that the policy names in its `*_env` settings."""
    try:
        with open(f"{home}/{fastpath.APPLIED}", "rb") as file:
            after_keys = file.read().decode().split('_env":')[1:]
    except (OSError, ValueError):
        return ()
    return tuple(rest.split('"')[1] for rest in after_keys if rest.lstrip().startswith('"'))
