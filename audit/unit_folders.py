"""Find units and their drop-ins, by systemd's order of precedence."""

import os

from killgate.audit import disk, unit_file
from killgate.audit.model import SYSTEM, USER, Source
from killgate.audit.unit_file import Setting


def template_of(unit: str) -> str:
    stem, _, kind = unit.rpartition(".")
    return f"{stem.partition('@')[0]}@.{kind}" if "@" in stem else unit


def instance_of(unit: str) -> str:
    return unit.rpartition(".")[0].partition("@")[2]


def search_path(source: Source) -> tuple[list[str], list[str]]:
    """The operator's folders, the first of which takes drop-ins, and then the vendors'."""
    instead = os.environ.get("SYSTEMD_UNIT_PATH", "") if source.path in (USER, SYSTEM) else ""
    folders = [os.path.abspath(folder) for folder in instead.split(":") if folder]
    if folders and not instead.endswith(":"):
        return folders, []
    own, vendors = _usual(source)
    return [*folders, *own], vendors


def _usual(source: Source) -> tuple[list[str], list[str]]:
    if source.path == SYSTEM:
        runtime = [f"/run/systemd/{name}" for name in ("transient", "system")]
        vendors = [f"{top}/lib/systemd/system" for top in ("/usr/local", "/usr", "")]
        return ["/etc/systemd/system", *runtime], ["/run/systemd/generator", *vendors]
    if source.path != USER:
        return [source.path], []
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    own = [f"{config}/systemd/user", "/etc/systemd/user", f"{data}/systemd/user"]
    if running := os.environ.get("XDG_RUNTIME_DIR"):
        own.insert(1, f"{running}/systemd/transient")
    return own, ["/usr/local/lib/systemd/user", "/usr/lib/systemd/user"]


class Units:
    def __init__(self, source: Source) -> None:
        own, vendors = search_path(source)
        self._folders = [*own, *vendors]
        self._paths: dict[str, str] = {}
        self._drop_ins: dict[str, list[str]] = {}  # by the name of the .d folder
        self.enabled: set[str] = set()
        self.written: set[str] = set()  # by the operator, not shipped with a package
        for folder in self._folders:
            for path in disk.listing(folder):
                self._index(path, folder in own, vendors)

    def path(self, unit: str) -> str | None:
        return self._paths.get(unit) or self._paths.get(template_of(unit))

    def is_masked(self, unit: str) -> bool:
        path = self.path(unit) or ""
        empty = os.path.isfile(path) and not os.path.getsize(path)
        return empty or os.path.realpath(path) == os.devnull

    def drop_ins(self, unit: str) -> list[str]:
        stem, _, kind = unit.rpartition(".")
        plain = stem.partition("@")[0]
        prefixes = [f"{plain[: n + 1]}.{kind}" for n, mark in enumerate(plain) if mark == "-"]
        names = dict.fromkeys([unit, template_of(unit), *reversed(prefixes), kind])
        paths = [path for name in names for path in self._drop_ins.get(name, ())]
        paths.sort(key=lambda path: self._folders.index(path.rsplit("/", 2)[0] or "/"))
        chosen = {os.path.basename(path): path for path in reversed(paths)}
        return [path for _, path in sorted(chosen.items()) if os.path.isfile(path)]

    def settings(self, unit: str) -> list[Setting]:
        """Those in force: an empty value clears the earlier ones of its family."""
        standing: dict[tuple[str, str], list[Setting]] = {}
        for path in (self.path(unit) or unit, *self.drop_ins(unit)):
            for setting in unit_file.parse(disk.text(path), path):
                key = setting.key
                family = next((f for f in ("Condition", "Assert") if key.startswith(f)), key)
                earlier = standing.setdefault((setting.section, family), [])
                if setting.value:
                    earlier.append(setting)
                else:
                    earlier.clear()
        return [setting for family in standing.values() for setting in family]

    def _index(self, path: str, own: bool, vendors: list[str]) -> None:
        name = os.path.basename(path)
        if name.endswith((".wants", ".requires")):
            self.enabled.update(map(os.path.basename, disk.listing(path)))
        elif name.endswith(".d"):
            found = [file for file in disk.listing(path) if file.endswith(".conf")]
            self._drop_ins.setdefault(name[:-2], []).extend(found)
        elif name.endswith((".service", ".timer", ".path", ".socket")):
            self._paths.setdefault(name, path)
            if own and os.path.dirname(os.path.realpath(path)) not in vendors:
                self.written.add(name)
