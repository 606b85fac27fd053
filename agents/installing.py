"""Each agent's settings for the hook: to print, to merge into its file, or to take out."""

import json
import os
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.text import span
from killgate.lever import agent_hooks
from killgate.lever.agent_hooks import AGENTS, FAIL_CLOSED, TIMEOUT

_ENV = "/usr/bin/env"
_REPORT_TIMEOUT = 30  # seconds
_WHILE_HELD = "killgate: if this waits, run `killgate status`"
Settings = dict[str, Any]


class Edited(NamedTuple):
    """What came of editing a settings file."""

    changed: bool
    backup: Path | None


def is_present(agent: str) -> bool:
    """Whether this user has the agent: its program is on the PATH, or it has made its folder."""
    programs = (agent, "cursor-agent") if agent == "cursor" else (agent,)
    return any(map(shutil.which, programs)) or os.path.isdir(os.path.dirname(users_file(agent)))


def users_file(agent: str) -> str:
    """The file with the user's own settings for the agent."""
    return agent_hooks.settings_files(agent, os.environ, "")[0]


def merged(settings: Settings, agent: str, line: str) -> Settings:
    """With this hook in place of any earlier one of killgate's, and all else as it was."""
    events = AGENTS[agent]
    ours = {events.event: _guarding_entry(agent, f"{line} --wait")}
    ours |= dict.fromkeys(events.reports, _entry(agent, f"{line} --report", _REPORT_TIMEOUT))
    hooks = dict(settings.get("hooks", {}))
    for event, entry in ours.items():
        hooks[event] = [*_others(hooks.get(event, []), agent), entry]
    versioned = {"version": 1} if agent == "cursor" else {}
    return {**versioned, **settings, "hooks": hooks}


def install(file: str, agent: str, line: str) -> Edited:
    """Merge the hook into a settings file, and keep a copy of the file as it was."""

    def with_hook(settings: Settings) -> Settings:
        if settings.get("disableAllHooks"):
            raise KillgateError(
                f"{file} sets disableAllHooks, so no hook would run. Remove that first."
            )
        return merged(settings, agent, line)

    advice = f"merge in what `killgate hook {agent} --print` shows"
    return _edit(file, agent, with_hook, advice)


def uninstall(file: str, agent: str) -> Edited:
    """Take the hook out of a settings file, and leave all else as it was."""

    def without_hook(settings: Settings) -> Settings:
        hooks = dict(settings.get("hooks", {}))
        for event in hooks.keys() & {AGENTS[agent].event, *AGENTS[agent].reports}:
            others = _others(hooks[event], agent)
            if others:
                hooks[event] = others
            elif hooks[event]:
                del hooks[event]
        if hooks or not settings.get("hooks"):
            return {**settings, "hooks": hooks} if hooks else settings
        return {key: value for key, value in settings.items() if key != "hooks"}

    return _edit(file, agent, without_hook, "take out the entries that name killgate")


def _edit(file: str, agent: str, change: Callable[[Settings], Settings], advice: str) -> Edited:
    path = Path(os.path.realpath(file))  # a link into a dotfiles folder stays a link
    before = path.read_bytes() if path.exists() else None
    try:
        settings = json.loads(before) if before and before.strip() else {}
        wanted = change(settings)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise KillgateError(
            f"{file} is left as it was: it is not plain JSON in the shape that {agent} reads "
            f"({error}). Mend it, or {advice}."
        ) from None
    if wanted == settings:
        return Edited(changed=False, backup=None)
    mode, backup = 0o600, None
    if before is not None:
        mode = path.stat().st_mode & 0o777
        has_hook = agent_hooks.is_ours(before.decode(errors="replace"), agent)
        backup = path.with_name(f"{path.name}.{'with' if has_hook else 'before'}-killgate")
        if backup.exists():
            backup = backup.with_name(f"{backup.name}.{time.time_ns()}")
        files.replace(backup, before, mode=mode)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
    files.replace(path, content.encode(errors="backslashreplace"), mode=mode)
    return Edited(changed=True, backup=backup)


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


def _guarding_entry(agent: str, line: str) -> Settings:
    if agent == "cursor":
        return _entry(agent, line, TIMEOUT) | {"failClosed": True}
    if agent == "codex":  # it uses the user's shell, and fish gives up at a missing program
        line = f"{_ENV} {line}"
    entry = _entry(agent, line + FAIL_CLOSED, TIMEOUT)
    if agent == "claude":
        entry["hooks"][0]["onFailure"] = "block"
    if agent in ("claude", "codex"):
        entry["hooks"][0]["statusMessage"] = _WHILE_HELD
    return entry


def _entry(agent: str, line: str, seconds: int) -> Settings:
    hook: Settings = {"command": line, "timeout": round(seconds / AGENTS[agent].unit)}
    if agent == "cursor":
        return hook
    named = {"name": "killgate"} if agent == "gemini" else {}
    matcher = "*" if agent == "claude" else ".*"
    return {"matcher": matcher, "hooks": [{"type": "command", **hook, **named}]}


def _others(entries: list[Settings], agent: str) -> list[Settings]:
    return [rest for entry in entries if (rest := _without(entry, agent))]


def _without(entry: Settings, agent: str) -> Settings | None:
    if "hooks" not in entry:
        return None if agent_hooks.is_ours(str(entry.get("command")), agent) else entry
    kept = [hook for hook in entry["hooks"] if _without(hook, agent) is not None]
    return {**entry, "hooks": kept} if kept or not entry["hooks"] else None
