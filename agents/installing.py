"""Each agent's settings for the hook: to print, or to merge into its file."""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError

TIMEOUT = 600  # seconds; the hook gives up before this, as an agent would let the call run
_EVENTS = {
    "claude": "PreToolUse",
    "codex": "PreToolUse",
    "gemini": "BeforeTool",
    "cursor": "preToolUse",
}
Settings = dict[str, Any]


class Installed(NamedTuple):
    changed: bool
    backup: Path | None


def merged(settings: Settings, agent: str, line: str) -> Settings:
    """With this hook in place of any earlier one of killgate's, and all else as it was."""
    hooks = settings.get("hooks", {})
    others = [rest for entry in hooks.get(_EVENTS[agent], []) if (rest := _without(entry, agent))]
    versioned = {"version": 1} if agent == "cursor" else {}
    entries = [*others, _entry(agent, line)]
    return {**versioned, **settings, "hooks": {**hooks, _EVENTS[agent]: entries}}


def install(file: str, agent: str, line: str) -> Installed:
    path = Path(os.path.realpath(file))  # a link into a dotfiles folder stays a link
    before = path.read_bytes() if path.exists() else None
    try:
        settings = json.loads(before) if before and before.strip() else {}
        wanted = merged(settings, agent, line)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise KillgateError(
            f"{file} is left as it was: it is not plain JSON in the shape that {agent} reads "
            f"({error}). Mend it, or merge in what `killgate hook {agent} --print` shows."
        ) from None
    if settings.get("disableAllHooks"):
        raise KillgateError(
            f"{file} sets disableAllHooks, so no hook would run. Remove that first."
        )
    if wanted == settings:
        return Installed(False, None)
    mode, backup = 0o600, None
    if before is not None:
        mode = path.stat().st_mode & 0o777
        backup = path.with_name(f"{path.name}.before-killgate")
        if backup.exists():
            backup = backup.with_name(f"{backup.name}.{time.time_ns()}")
        files.replace(backup, before, mode=mode)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
    files.replace(path, content.encode(errors="backslashreplace"), mode=mode)
    return Installed(True, backup)


def _entry(agent: str, line: str) -> Settings:
    if agent == "cursor":
        return {"command": line, "timeout": TIMEOUT, "failClosed": True}
    hook: Settings = {"type": "command", "command": line, "timeout": TIMEOUT}
    if agent == "claude":
        return {"matcher": "*", "hooks": [hook | {"onFailure": "block"}]}
    if agent == "gemini":  # it counts milliseconds
        hook |= {"name": "killgate", "timeout": TIMEOUT * 1000}
    return {"matcher": ".*", "hooks": [hook]}


def _without(entry: Settings, agent: str) -> Settings | None:
    if "hooks" not in entry:
        line = str(entry.get("command")).replace("'", "")
        return None if f"killgate hook {agent}" in line else entry
    kept = [hook for hook in entry["hooks"] if _without(hook, agent) is not None]
    return {**entry, "hooks": kept} if kept or not entry["hooks"] else None
