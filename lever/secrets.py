"""Read keys from the environment or secrets.env, and keep them from the programs we start.

The file's values are never put into the environment.
"""

import io
import json
import os
from pathlib import Path

from killgate.core import fastpath, governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import Masker

NOT_SET = "is not in the environment or secrets.env"  # follows the name of a variable
_MAX_BYTES = 1 << 20
_set_aside: dict[str, str] = {}  # taken out of the environment, but still this process's to use


class Secrets:
    """The one reader of secrets.env. It reads the file again whenever that changes."""

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._version: tuple[int, int] | None = None
        self._stored: dict[str, str] = {}
        self._masker: tuple[object, Masker] = (None, Masker())

    def get(self, name: str) -> str | None:
        """Return a variable's value. The environment comes before the file."""
        return from_environment(name).strip() or self._file().get(name)

    def required(self, name: str) -> str:
        """Return a variable's value, or raise KillgateError if it has none."""
        value = self.get(name)
        if not value:
            raise KillgateError(f"{name} {NOT_SET}")
        return value

    def is_stored(self, name: str) -> bool:
        """Whether the file gives the variable a value."""
        return name in self._file()

    def masker(self, names: tuple[str, ...]) -> Masker:
        """Return a masker for the secrets in the file, and for the named environment variables."""
        stored = self._file()
        inherited = {name: from_environment(name) for name in names}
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
        from dotenv import dotenv_values  # slow to import, and an empty file does not need it

        try:
            text = Path(self._path).read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            raise KillgateError(
                f"{self._path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8."
            ) from None
        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value for name, value in values.items() if value}


def masker(home: Home) -> Masker:
    """Return a masker without using the ledger. It leaves out any secrets that it cannot read."""
    try:
        return Secrets(home.secrets).masker(fastpath.secret_names(home.path))
    except (OSError, KillgateError):
        return Masker()


def child_environment(home: Home, scope: str | None) -> dict[str, str]:
    """Return the environment for a program that killgate starts.

    It marks the program as governed, and leaves out the operator's credentials.
    """
    withheld = _withheld(home)
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    mark = governed_env.mark_for(home.path, scope)
    return environment | {governed_env.MARK: mark, "KILLGATE_HOME": str(home.path)}


def watch_environment() -> dict[str, str]:
    """Return the environment for killgate's own watch, which needs all but the operator's token."""
    given = _set_aside | dict(os.environ)
    return {name: value for name, value in given.items() if name != governed_env.TOKEN}


def set_aside(home: Home) -> None:
    """Keep the operator's credentials from whatever this process starts, until `put_back`."""
    for name in _withheld(home):
        if name in os.environ:
            _set_aside[name] = os.environ[name]  # first, as other threads may be reading it
            del os.environ[name]


def put_back() -> None:
    """Return to the environment what `set_aside` took."""
    os.environ.update(_set_aside)
    _set_aside.clear()


def from_environment(name: str) -> str:
    """Return a variable's value, even if it is set aside. It is empty if there is none."""
    return os.environ.get(name) or _set_aside.get(name, "")


def _withheld(home: Home) -> tuple[str, ...]:
    """Name the variables that no governed program inherits."""
    return (*_operators_variables(home), *_phones_variables(home))


def _phones_variables(home: Home) -> list[str]:
    """Name the secrets of the operator's phones, with which a program could answer for them."""
    try:
        notify = json.loads(home.applied.read_bytes())["notify"]
    except (OSError, ValueError, KeyError):
        return []
    tables = (notify.get(service) or {} for service in ("ntfy", "telegram"))
    settings = (setting for table in tables for setting in table.items())
    return [name for key, name in settings if key.endswith("_env") and name]


def _operators_variables(home: Home) -> tuple[str, ...]:
    """Name the operator's token, and a shared ledger's URL if it overrides that in secrets.env."""
    try:
        url_env = json.loads(home.membership.read_bytes())["url_env"]
        if url_env in os.environ and Secrets(home.secrets).is_stored(url_env):
            return governed_env.TOKEN, url_env
    except (OSError, ValueError, KeyError, KillgateError):
        pass
    return (governed_env.TOKEN,)
