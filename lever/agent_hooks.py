"""Where coding agents keep killgate's hook, and how long they wait for it.

Codex and Gemini CLI run the tool once that time has passed, even if they spent it frozen. So the
hook must give up earlier, and an agent that was frozen past it must never be continued.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from killgate.lever import processes
from killgate.lever.processes import Process

TIMEOUT = 7 * 24 * 3600  # the seconds that `hook --install` writes
# Follows the hook's command, so that it blocks even if the program is missing or crashes. Codex
# also needs some text on stderr. The agent picks the shell, and fish reads this too.
FAIL_CLOSED = " || ! echo 'The killgate hook did not allow this call.' >&2 || exit 2"
_TIMEOUT_WITHOUT_FAIL_CLOSED = 600  # what killgate 0.2 installed
_LONGEST_MARGIN = 30


class HookSettings(NamedTuple):
    """Where one agent keeps its hooks, and how it states their timeout."""

    files: tuple[str, ...]  # under the user's folder, or a project's
    moved_by: str  # the variable that names another folder for the user's files
    event: str  # before a call
    reports: tuple[str, ...]  # the events that are only noted, such as the end of a call
    unit: float  # of `timeout`, in seconds
    default_timeout: float


AGENTS = {
    "claude": HookSettings(
        files=(".claude/settings.json", ".claude/settings.local.json"),
        moved_by="CLAUDE_CONFIG_DIR",
        event="PreToolUse",
        reports=("PostToolUse", "PostToolUseFailure", "SessionStart", "SessionEnd"),
        unit=1,
        default_timeout=600,
    ),
    "codex": HookSettings(
        files=(".codex/hooks.json",),
        moved_by="CODEX_HOME",
        event="PreToolUse",
        reports=("PostToolUse",),
        unit=1,
        default_timeout=600,
    ),
    "gemini": HookSettings(
        files=(".gemini/settings.json",),
        moved_by="",
        event="BeforeTool",
        reports=("AfterTool",),
        unit=0.001,
        default_timeout=60,
    ),
    "cursor": HookSettings(
        files=(".cursor/hooks.json",),
        moved_by="",
        event="preToolUse",
        reports=("postToolUse", "postToolUseFailure"),
        unit=1,
        default_timeout=60,  # it does not say, so this is the shortest of the others'
    ),
}
# No setting keeps these from running the tool when their hook times out.
FAILING_OPEN = ("codex", "gemini")


class InstalledHook(NamedTuple):
    """killgate's entry in one of an agent's settings files."""

    file: str
    command: str
    timeout: float  # in seconds
    place: tuple[int, int]  # of its group among the event's, and of itself in the group
    matcher: str | None
    status_message: str | None


def is_ours(command: str, agent: str) -> bool:
    """Whether a command line starts killgate's hook for this agent."""
    return f"killgate hook {agent}" in command.replace("'", "").replace('"', "")


def settings_files(agent: str, environment: Mapping[str, str], folder: str) -> list[str]:
    """List the user's settings file, and then those of the project in `folder`."""
    settings = AGENTS[agent]
    users = os.path.join(environment.get("HOME") or os.path.expanduser("~"), settings.files[0])
    if moved := environment.get(settings.moved_by):
        users = os.path.join(moved, os.path.basename(users))
    if agent == "claude":  # its hooks run wherever its shell has gone
        folder = environment.get("CLAUDE_PROJECT_DIR") or folder
    return [users, *(os.path.join(folder, name) for name in settings.files)]


def installed(
    agent: str, environment: Mapping[str, str], folder: str, named: str | None = None
) -> Iterator[InstalledHook]:
    """Yield killgate's hooks in an agent's `settings_files`, and in the file that is `named`."""
    settings = AGENTS[agent]
    for file in dict.fromkeys(filter(None, (*settings_files(agent, environment, folder), named))):
        # The agent cannot use a file that is missing or misshapen either.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            with open(file, "rb") as opened:
                groups = json.load(opened)["hooks"][settings.event]
            for number, group in enumerate(groups):
                for place, hook in enumerate(group.get("hooks", [group])):  # Cursor has no groups
                    if is_ours(str(hook.get("command")), agent):
                        timeout = hook.get("timeout", 0) * settings.unit
                        yield InstalledHook(
                            file=file,
                            command=hook["command"],
                            timeout=timeout or settings.default_timeout,
                            place=(number, place),
                            matcher=group.get("matcher"),
                            status_message=hook.get("statusMessage"),
                        )


def time_to_answer(
    agent: str, environment: Mapping[str, str], folder: str, named: str | None = None
) -> float:
    """Return the seconds, from the hook's start, within which its answer is sure to count."""
    timeouts = [hook.timeout for hook in installed(agent, environment, folder, named)]
    return _less_margin(min(timeouts, default=AGENTS[agent].default_timeout))


def has_timed_out(members: Sequence[Process], frozen_for: float) -> bool:
    """Whether an agent among a job's processes may have given up waiting for its hook."""
    # The hook may have answered in the instant of the freeze, and that answer is still unread.
    is_past_every_timeout = frozen_for >= _less_margin(TIMEOUT)
    for process in members:
        words = processes.command_line(process.pid)
        for agent in FAILING_OPEN:
            if is_past_every_timeout and agent in map(os.path.basename, words[:2]):
                return True
            if _is_hook(words, agent) and processes.age(process) >= _time_allowed(process, agent):
                return True
    return False


def _is_hook(words: list[str], agent: str) -> bool:
    """Whether these words start the hook or its shell, and do not merely mention it in a prompt."""
    is_shell = words[1:2] in (["-c"], ["-lc"])
    if is_shell and FAIL_CLOSED in "".join(words[2:3]):
        return is_ours(words[2], agent)
    if "--report" in words:  # its call is over
        return False
    names = [os.path.basename(word) for word in words[:6]]
    return any(names[start : start + 3] == ["killgate", "hook", agent] for start in range(4))


def _time_allowed(hook: Process, agent: str) -> float:
    """Return `time_to_answer` for a hook that runs in another process."""
    import psutil

    try:
        found = psutil.Process(hook.pid)
        words, environment, folder = found.cmdline(), found.environ(), found.cwd()
        line = " ".join(processes.command_line(found.ppid()) + words)
    except psutil.Error:
        return _less_margin(AGENTS[agent].default_timeout)
    if FAIL_CLOSED in "".join(words[2:3]):
        with suppress(ValueError):
            words = shlex.split(words[2])
    named = re.search("\0--settings[\0=]([^\0]+)", "\0".join(words))
    allowed = time_to_answer(agent, environment, folder, named[1] if named else None)
    if FAIL_CLOSED in line:
        return allowed
    # An agent keeps the settings that it started with, whatever has been installed since.
    return min(allowed, _less_margin(_TIMEOUT_WITHOUT_FAIL_CLOSED))


def _less_margin(timeout: float) -> float:
    """Shorten a timeout, to leave time for the answer to reach the agent."""
    return timeout - min(_LONGEST_MARGIN, timeout / 4)
