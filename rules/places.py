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
_HOME, _MIRROR, _OWN = "killgate's home", "a mirror of the pause flag", "a coding agent's settings"
_LONGEST_PATH = 4096


def user_settings(agent: str) -> list[str]:
    moved = os.environ.get(_MOVED_BY.get(agent, ""))
    return [
        os.path.join(moved, os.path.basename(name)) if moved else os.path.expanduser(f"~/{name}")
        for name in SETTINGS[agent]
    ]


class Places:
    def __init__(
        self, home: str, mirrors: Iterable[str], folder: str, settings: str | None
    ) -> None:
        self.home = home
        self._secrets = f"{home}/{fastpath.SECRETS}"
        own = [path for agent in SETTINGS for path in user_settings(agent)]
        own += [*(folder + ending for ending in _ENDINGS), *_MACHINE_WIDE, settings or ""]
        listed = {
            **{path: _OWN for path in own if os.path.lexists(path)},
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
                return _OWN
            for guarded, what in self._guarded.items():
                if f"{spelling}/".startswith(f"{guarded}/"):
                    return what
        return None

    def beneath(self, path: str) -> dict[str, str]:
        """What would go if a folder went."""
        found: dict[str, str] = {}
        for spelling in _spellings(path):
            if spelling.endswith(_AGENT_FOLDERS):
                found |= {f"{spelling}/{os.path.basename(end)}": _OWN for end in _ENDINGS}
            inside = spelling.rstrip("/") + "/"
            found |= {at: what for at, what in self._guarded.items() if at.startswith(inside)}
        return found

    def is_secret(self, path: str) -> bool:
        try:
            return os.path.samefile(path, self._secrets)
        except (OSError, ValueError):
            return False

    def way_to_secrets(self, folder: str) -> list[str]:
        """The names that lead down from a folder to secrets.env, if that holds anything."""
        if not (os.path.isfile(self._secrets) and os.path.getsize(self._secrets)):
            return []
        in_real_home = f"{os.path.realpath(self.home)}/{fastpath.SECRETS}"
        return way_down(folder, self._secrets) or way_down(folder, in_real_home)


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
