"""The syntax of systemd's unit files. Keys repeat and reset, so an INI parser will not do."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from killgate.audit import disk
from killgate.audit.model import UNKNOWN, Place
from killgate.core.errors import KillgateError

_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\\.|[^\s"'\\])++|(\S)""")
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)'|((?:\\.|[^"'\\])++)""")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|.)")
_LETTERS = dict(zip("abfnrtvs\\\"';", "\a\b\f\n\r\t\v \\\"';", strict=True))


class Setting(NamedTuple):
    section: str
    key: str
    value: str
    place: Place


def parse(text: str, file: str) -> Iterator[Setting]:
    section = ""
    for number, line in _joined(disk.lines(text, file)):
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif equals:
            yield Setting(section, key.strip(), value.strip(), Place(file, number))


def raw_words(setting: Setting) -> list[str]:
    """Split at blanks outside quotes, and leave each word as it is written."""
    found = []
    for word in _WORD.finditer(setting.value):
        if word[1]:
            raise KillgateError(f"{setting.place}: {setting.key}= has a quote that is not closed.")
        found.append(word[0])
    return found


def unquoted(word: str) -> str:
    return "".join(_ESCAPE.sub(_unescaped, "".join(piece)) for piece in _QUOTED.findall(word))


def specified(text: str, specifiers: Mapping[str, str]) -> str:
    return re.sub(r"%(.)", lambda found: specifiers.get(found[1], UNKNOWN), text)


def expanded(word: str, environment: Mapping[str, str]) -> list[str]:
    """`$NAME` alone is split at blanks. `${NAME}` stays one word."""
    if re.fullmatch(r"\$\w+", word):
        return environment.get(word[1:], UNKNOWN).split()
    variable = r"\$\$|\$\{(\w+)\}"
    return [re.sub(variable, lambda m: environment.get(m[1], UNKNOWN) if m[1] else "$", word)]


def _joined(lines: list[str]) -> Iterator[tuple[int, str]]:
    pieces: list[str] = []
    first = 0
    for number, line in enumerate(map(str.strip, [*lines, ""]), 1):
        if line.startswith(("#", ";")):
            continue
        first = first if pieces else number
        if (len(line) - len(line.rstrip("\\"))) % 2:
            pieces.append(line[:-1])
        else:
            yield first, " ".join([*pieces, line])
            pieces = []


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    if len(code) == 1:
        return _LETTERS.get(code, found[0])
    return chr(int(code[1:], 16) if code[0] == "x" else int(code, 8))
