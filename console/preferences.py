"""Theme, bell and keys, in console.toml. They are no policy, and need no `apply`."""

import json
import re

from msgspec import Struct

from killgate.console.keys import COMMANDS, KeyChoices
from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import did_you_mean
from killgate.engine.parsing import limits
from killgate.themes.catalog import DEFAULT, THEMES

FILE = "console.toml"


class Preferences(Struct):
    """The settings in console.toml. A bad value raises an error that names it."""

    theme: str = DEFAULT
    bell: bool = False
    keys: dict[str, str] = {}

    def __post_init__(self) -> None:
        self.theme = self.theme.lower().replace("color", "colour")
        self.keys = {name.lower(): keys for name, keys in self.keys.items()}
        if self.theme not in THEMES:
            raise ValueError(f"theme must be one of {', '.join(THEMES)}")
        for name in sorted(self.keys.keys() - COMMANDS.keys()):
            hint = did_you_mean(name, COMMANDS) or "The manual lists the commands."
            raise ValueError(f"unknown key keys.{name[:40]}. {hint}")
        KeyChoices(self.keys)


def load_or_defaults(home: Home) -> tuple[Preferences, tuple[str, ...]]:
    """The preferences, and notices for the screen. A typo must not keep the pause key away."""
    try:
        return _parsed(_text(home)), ()
    except (KillgateError, OSError) as error:
        return Preferences(), (f"Using the defaults. {error}",)


def save(home: Home, name: str, value: str | bool) -> None:
    """Rewrite one setting's line. A file that cannot be understood is left alone."""
    text, line = _text(home), f"{name} = {json.dumps(value)}"
    _parsed(text)
    top = re.split(r"(?m)^[ \t]*\[", text)[0]  # before the first table
    setting = rf"""(?im)^[ \t]*["']?{name}["']?[ \t]*=[^#\r\n]*?(?=[ \t]*(#|\r?$))"""
    edited, found = re.subn(setting, line, top, count=1)
    text = edited + text[len(top) :] if found else f"{line}\n{text}"
    _parsed(text)
    files.replace((home.path / FILE).resolve(), text.encode(), durable=False)


def _text(home: Home) -> str:
    path = home.path / FILE
    return limits.as_text(limits.read_bytes(path), path) if path.exists() else ""


def _parsed(text: str) -> Preferences:
    if not text:
        return Preferences()
    from killgate.engine.parsing import toml_file

    return toml_file.load(text, Preferences, FILE)
