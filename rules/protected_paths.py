"""The files that a hooked agent may not change, and the one that it may not read."""

import os
import sys
from collections.abc import Iterable

from killgate.core import fastpath

# Under the user's folder or a project's. Each of these can switch a hook off.
SETTINGS = {
    "claude": (".claude/settings.json", ".claude/settings.local.json"),
    "codex": (".codex/hooks.json", ".codex/config.toml"),
    "gemini": (".gemini/settings.json",),
    "cursor": (".cursor/hooks.json",),
}
_MOVED_BY = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}
_MACHINE_WIDE = (
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
    "/etc/gemini-cli/settings.json",
    "/etc/cursor/hooks.json",
)
_ENDINGS = tuple(f"/{name}" for names in SETTINGS.values() for name in names)
_AGENT_FOLDERS = tuple(os.path.dirname(ending) for ending in _ENDINGS)
AGENT_SETTINGS = "a coding agent's settings"
_HOME = "killgate's home"
_MIRROR = "a mirror of the pause flag"
_MOST_ENTRIES = 20_000  # that are looked at in a search for links
_LONGEST_PATH = 4096


def user_settings(agent: str) -> list[str]:
    """The files in which an agent keeps the user's own settings."""
    moved = os.environ.get(_MOVED_BY.get(agent, ""))
    return [
        os.path.join(moved, os.path.basename(name)) if moved else os.path.expanduser(f"~/{name}")
        for name in SETTINGS[agent]
    ]


class ProtectedPaths:
    """The home, its mirrors, the killgate program and the agents' settings, by any spelling."""

    def __init__(
        self, home: str, mirrors: Iterable[str], folder: str, settings: str | None
    ) -> None:
        self.home = home
        self._secrets = f"{home}/{fastpath.SECRETS}"
        own = [path for agent in SETTINGS for path in user_settings(agent)]
        own += [*(folder + ending for ending in _ENDINGS), *_MACHINE_WIDE, settings or ""]
        listed = {
            **{path: AGENT_SETTINGS for path in own if os.path.lexists(path)},
            **dict.fromkeys(map(os.path.expanduser, mirrors), _MIRROR),
            home: _HOME,
        }
        if os.path.basename(sys.argv[0]) == "killgate":  # without it, the agents fail open
            listed[os.path.abspath(sys.argv[0])] = "the killgate program"
        self._settings = {_folded(os.path.normpath(path)) for path in own if path}
        self._guarded = {
            spelling: what for path, what in listed.items() for spelling in _spellings(path)
        }

    def named(self, path: str) -> str | None:
        """What an absolute path is, if it is guarded or lies in something that is."""
        for spelling in _spellings(path):
            if spelling.endswith(_ENDINGS) or spelling in self._settings:
                return AGENT_SETTINGS
            for guarded, what in self._guarded.items():
                if f"{spelling}/".startswith(f"{guarded}/"):
                    return what
        return None

    def beneath(self, path: str) -> dict[str, str]:
        """What would go if a folder went."""
        found: dict[str, str] = {}
        for spelling in _spellings(path):
            if spelling.endswith(_AGENT_FOLDERS):
                found |= {f"{spelling}/{os.path.basename(end)}": AGENT_SETTINGS for end in _ENDINGS}
            inside = spelling.rstrip("/") + "/"
            found |= {at: what for at, what in self._guarded.items() if at.startswith(inside)}
        return found

    def is_secret(self, path: str) -> bool:
        """Whether a path leads to secrets.env."""
        try:
            return os.path.samefile(path, self._secrets)
        except (OSError, ValueError):
            return False

    def ways_to_secrets(self, folder: str, follow_links: bool) -> list[list[str]]:
        """Each list of names that leads down from a folder to secrets.env, unless that is empty."""
        if not (os.path.isfile(self._secrets) and os.path.getsize(self._secrets)):
            return []
        ways = [self._way_to_secrets(folder)]
        for link in _links_in(folder) if follow_links else ():
            onward = self._way_to_secrets(link)
            if onward or self.is_secret(link):
                ways.append(os.path.relpath(link, folder).split("/") + onward)
        return [way for way in ways if way]

    def _way_to_secrets(self, folder: str) -> list[str]:
        in_real_home = f"{os.path.realpath(self.home)}/{fastpath.SECRETS}"
        return way_down(folder, self._secrets) or way_down(folder, in_real_home)


def _links_in(top: str) -> list[str]:
    """The symbolic links in a folder. In a very large one, those nearest the top."""
    links, folders, seen = [], [top], 0
    for folder in folders:
        try:
            entries = list(os.scandir(folder))
        except (OSError, ValueError):
            continue
        links += [entry.path for entry in entries if entry.is_symlink()]
        folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        seen += len(entries)
        if seen > _MOST_ENTRIES:
            break
    return links


def way_down(folder: str, path: str) -> list[str]:
    """The names that lead from a folder to a path. There are none if it is not inside."""
    for top in sorted(spelling.rstrip("/") + "/" for spelling in _spellings(folder)):
        for spelling in sorted(_spellings(path)):
            if spelling.startswith(top):
                return spelling.removeprefix(top).split("/")
    return []


def _spellings(path: str) -> set[str]:
    """As written, and with links followed."""
    if len(path) > _LONGEST_PATH or "\0" in path:
        return set()
    return {_folded("/" + os.path.normpath(path).lstrip("/")), _folded(os.path.realpath(path))}


def _folded(path: str) -> str:
    return path.lower() if sys.platform == "darwin" else path
