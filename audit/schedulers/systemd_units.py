"""systemd's unit files: their syntax, and the folders in which they and their drop-ins are found.

Keys repeat and reset, so an INI parser will not do.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from killgate.audit import disk
from killgate.audit.model import SYSTEM, UNKNOWN, USER, JobSource, Place
from killgate.core.errors import KillgateError

_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\\.|[^\s"'\\])++|(\S)""")
_QUOTED = re.compile(r""""((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)'|((?:\\.|[^"'\\])++)""")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|.)")
_LETTERS = dict(zip("abfnrtvs\\\"';", "\a\b\f\n\r\t\v \\\"';", strict=True))
_MANAGED = re.compile(r"(\.control|/transient|/generator\.early)$")  # systemd writes these itself
# An empty value clears all earlier settings of its family, which is mostly just its own key.
_FAMILY = re.compile(r"Condition|Assert|On(?=Calendar|\w+Sec)|.*")


class UnitSetting(NamedTuple):
    """One `key=value` line of a unit file."""

    section: str
    key: str
    value: str
    place: Place


def parse(text: str, file: str) -> Iterator[UnitSetting]:
    """The settings of one file, in order."""
    section = ""
    for number, line in _joined(disk.lines(text, file)):
        key, equals, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif equals:
            yield UnitSetting(section, key.strip(), value.strip(), Place(file, number))


def raw_words(setting: UnitSetting) -> list[str]:
    """Split at blanks outside quotes, and leave each word as it is written."""
    found = []
    for word in _WORD.finditer(setting.value):
        if word[1]:
            raise KillgateError(f"{setting.place}: {setting.key}= has a quote that is not closed.")
        found.append(word[0])
    return found


def unquoted(word: str) -> str:
    """A word without its quotes and escapes."""
    return "".join(_ESCAPE.sub(_unescaped, "".join(piece)) for piece in _QUOTED.findall(word))


def specified(text: str, specifiers: Mapping[str, str]) -> str:
    """The text with each specifier, such as `%h`, filled in."""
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


def template_of(unit: str) -> str:
    """`a@.service` for `a@b.service`. Any other unit stands for itself."""
    stem, _, kind = unit.rpartition(".")
    return f"{stem.partition('@')[0]}@.{kind}" if "@" in stem else unit


def instance_of(unit: str) -> str:
    """`b` for `a@b.service`, and otherwise nothing."""
    return unit.rpartition(".")[0].partition("@")[2]


def drop_in_folder(source: JobSource) -> str:
    """The folder in which the operator would put a drop-in."""
    folders, _ = _search_path(source)
    return next((folder for folder in folders if not _MANAGED.search(folder)), folders[0])


def _search_path(source: JobSource) -> tuple[list[str], list[str]]:
    """The folders in systemd's order of precedence, and those of them that packages fill."""
    if source.path not in (USER, SYSTEM):
        return [source.path], []
    instead = os.environ.get("SYSTEMD_UNIT_PATH", "")
    first = [os.path.abspath(folder) for folder in instead.split(":") if folder]
    if first and not instead.endswith(":"):
        return first, []
    usual = _system_folders() if source.path == SYSTEM else _user_folders()
    packaged = [
        folder for folder in usual if re.match(r"/(usr|lib)/|/run/systemd/generator", folder)
    ]
    return list(dict.fromkeys([*first, *usual])), packaged


def _system_folders() -> list[str]:
    """As `systemd-analyze unit-paths` lists them."""
    return [
        *("/etc/systemd/system.control", "/run/systemd/system.control"),
        *("/run/systemd/transient", "/run/systemd/generator.early"),
        *("/etc/systemd/system", "/etc/systemd/system.attached"),
        *("/run/systemd/system", "/run/systemd/system.attached", "/run/systemd/generator"),
        *("/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"),
        "/run/systemd/generator.late",
    ]


def _user_folders() -> list[str]:
    """As `systemd-analyze --user unit-paths` lists them."""

    def under(variable: str, default: str, *names: str) -> list[str]:
        tops = (os.environ.get(variable) or os.path.expanduser(default)).split(":")
        return [f"{top.rstrip('/')}/systemd/{name}" for top in tops if top for name in names]

    return [
        *under("XDG_CONFIG_HOME", "~/.config", "user.control"),
        *under("XDG_RUNTIME_DIR", "", "user.control", "transient", "generator.early"),
        *under("XDG_CONFIG_HOME", "~/.config", "user"),
        *under("XDG_CONFIG_DIRS", "/etc/xdg", "user"),
        "/etc/systemd/user",
        *under("XDG_RUNTIME_DIR", "", "user"),
        "/run/systemd/user",
        *under("XDG_RUNTIME_DIR", "", "generator"),
        *under("XDG_DATA_HOME", "~/.local/share", "user"),
        *under("XDG_DATA_DIRS", "/usr/local/share:/usr/share", "user"),
        *("/usr/local/lib/systemd/user", "/usr/local/share/systemd/user"),
        *("/usr/lib/systemd/user", "/usr/share/systemd/user"),
        *under("XDG_RUNTIME_DIR", "", "generator.late"),
    ]


class UnitFolders:
    """An index of the units and drop-ins in a source's folders."""

    def __init__(self, source: JobSource) -> None:
        self._folders, self._packaged = _search_path(source)
        self._paths: dict[str, str] = {}
        self._drop_ins: dict[str, list[str]] = {}  # by the name of the .d folder
        self.enabled: set[str] = set()
        self.written: set[str] = set()  # by the operator, not shipped with a package
        for folder in self._folders:
            for path in disk.listing(folder):
                self._index(path)

    def path(self, unit: str) -> str | None:
        """The file of a unit, or of its template."""
        return self._paths.get(unit) or self._paths.get(template_of(unit))

    def is_masked(self, unit: str) -> bool:
        """Whether the unit is switched off by an empty file or a link to /dev/null."""
        path = self.path(unit) or ""
        empty = os.path.isfile(path) and not os.path.getsize(path)
        return empty or os.path.realpath(path) == os.devnull

    def drop_ins(self, unit: str) -> list[str]:
        """The unit's drop-ins in the order in which they apply. Of two namesakes, one counts."""
        stem, _, kind = unit.rpartition(".")
        plain = stem.partition("@")[0]
        prefixes = [f"{plain[: n + 1]}.{kind}" for n, mark in enumerate(plain) if mark == "-"]
        names = dict.fromkeys([unit, template_of(unit), *reversed(prefixes), kind])
        paths = [path for name in names for path in self._drop_ins.get(name, ())]
        paths.sort(key=lambda path: self._folders.index(path.rsplit("/", 2)[0] or "/"))
        chosen = {os.path.basename(path): path for path in reversed(paths)}
        return [path for _, path in sorted(chosen.items()) if os.path.isfile(path)]

    def settings(self, unit: str, drop_ins: list[str] | None = None) -> list[UnitSetting]:
        """The settings in force, with the given drop-ins or else with all of the unit's."""
        in_force: dict[tuple[str, str], list[UnitSetting]] = {}
        drop_ins = self.drop_ins(unit) if drop_ins is None else drop_ins
        for path in (self.path(unit) or unit, *drop_ins):
            for setting in parse(disk.text(path), path):
                family = _FAMILY.findall(setting.key)[0]
                earlier = in_force.setdefault((setting.section, family), [])
                if setting.value:
                    earlier.append(setting)
                else:
                    earlier.clear()
        return [setting for family in in_force.values() for setting in family]

    def _index(self, path: str) -> None:
        name = os.path.basename(path)
        if name.endswith((".wants", ".requires")):
            self.enabled.update(map(os.path.basename, disk.listing(path)))
        elif name.endswith(".d"):
            found = [file for file in disk.listing(path) if file.endswith(".conf")]
            self._drop_ins.setdefault(name[:-2], []).extend(found)
        elif name.endswith((".service", ".timer", ".path", ".socket")):
            self._paths.setdefault(name, path)
            folders = {os.path.dirname(path), os.path.dirname(os.path.realpath(path))}
            if folders.isdisjoint(self._packaged):
                self.written.add(name)
