"""Each agent's settings for the hook: to print, or to merge into its file."""

import json
import os
import shlex
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.text import span
from killgate.lever import agent_hooks
from killgate.lever.agent_hooks import FAIL_CLOSED, TIMEOUT

_ENV = "/usr/bin/env"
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


def faults() -> Iterator[tuple[str, str]]:
    """Each agent whose hook, as installed for this user or folder, could fail open, and why."""
    for agent in agent_hooks.FAILING_OPEN:
        for hook in agent_hooks.installed(agent, os.environ, os.getcwd()):
            if problem := _problem(hook):
                again = f"killgate hook {agent} --install --settings {shlex.quote(hook.file)}"
                yield agent, f"its hook {problem}. Run `{again}`, and restart the agent"


def _problem(hook: agent_hooks.InstalledHook) -> str:
    if not hook.command.endswith(FAIL_CLOSED):
        return "lets every tool run if the killgate program moves or cannot start"
    if hook.timeout < TIMEOUT:
        return f"lets the tool run if it is held up for {span(hook.timeout)}"
    try:
        program = shlex.split(hook.command.removeprefix(_ENV))[0]
    except ValueError:
        return "is not a valid command line"
    return "" if shutil.which(program) else f"blocks every tool, as {program} is gone"


def _entry(agent: str, line: str) -> Settings:
    if agent == "cursor":
        return {"command": line, "timeout": TIMEOUT, "failClosed": True}
    if agent == "codex":  # it uses the user's shell, and fish gives up at a missing program
        line = f"{_ENV} {line}"
    hook: Settings = {"type": "command", "command": line + FAIL_CLOSED, "timeout": TIMEOUT}
    if agent == "claude":
        return {"matcher": "*", "hooks": [hook | {"onFailure": "block"}]}
    if agent == "gemini":  # it counts milliseconds
        hook |= {"name": "killgate", "timeout": TIMEOUT * 1000}
    return {"matcher": ".*", "hooks": [hook]}


def _without(entry: Settings, agent: str) -> Settings | None:
    if "hooks" not in entry:
        return None if agent_hooks.is_ours(str(entry.get("command")), agent) else entry
    kept = [hook for hook in entry["hooks"] if _without(hook, agent) is not None]
    return {**entry, "hooks": kept} if kept or not entry["hooks"] else None
