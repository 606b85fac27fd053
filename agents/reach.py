"""Tell whether a pause really reaches each coding agent that this user has.

Every agent skips a hook without a word if its settings say so. So this reads those settings, for
the user, the current folder and the folder of each agent that is running.
"""

import json
import os
import time
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from killgate.agents import installing, running
from killgate.agents.running import RunningAgent
from killgate.core.text import ago, one_line
from killgate.lever import agent_hooks
from killgate.lever.agent_hooks import AGENTS, InstalledHook
from killgate.rules import runaways

_WRITE_STDIN = "no hook sees write_stdin, so it can still type into a shell that it has open"
_DAEMONS = {
    "codex": "its shared daemon (pid {pid}) runs the commands of every session, so freezing a job "
    "may miss its work or stop another's. Start it with --no-daemon",
    "claude": "its background sessions (pid {pid}) run outside any job, so a freeze misses them",
}


class Reach(NamedTuple):
    """How far a pause reaches one kind of coding agent."""

    agent: str
    installed: bool
    faults: tuple[str, ...]  # why its hook does not run, or not everywhere
    limits: tuple[str, ...]  # what goes on during a pause even if its hook runs
    heard_at: float | None  # its newest call

    @property
    def is_covered(self) -> bool:
        """Whether its hook should see each call."""
        return self.installed and not self.faults

    def summary(self) -> str:
        """Say in a line whether it is covered, and when it was last heard from."""
        if self.faults:
            return f"NOT COVERED: {'; '.join(self.faults)}"
        heard = f"heard from {ago(time.time() - self.heard_at)}" if self.heard_at else ""
        if not self.installed:
            missing = f"no hook is installed here. Run `killgate hook {self.agent} --install`"
            return f"NOT COVERED: {missing}" + (f" ({heard})" if heard else "")
        trusted = " and trusted" if self.agent == "codex" else ""
        return f"hook installed{trusted}, {heard or 'never heard from'}"

    def lines(self) -> list[str]:
        """The summary and the limits, each with the agent's name."""
        return [one_line(f"{self.agent}: {text}", 1000) for text in (self.summary(), *self.limits)]


def of_agents(home: Path) -> list[Reach]:
    """Examine each agent that is installed, is running or has a hook. It needs no ledger."""
    processes = running.agents()
    found = []
    for agent in AGENTS:
        own = [process for process in processes if process.agent == agent]
        reach = _examine(home, agent, own)
        if own or reach.installed or installing.is_present(agent):
            found.append(reach)
    return found


def _examine(home: Path, agent: str, processes: list[RunningAgent]) -> Reach:
    heard_at = _heard_at(home, agent)
    places = [(dict(os.environ), _current_folder())]
    places += [(process.environment, process.folder) for process in processes]
    faults: list[str] = []
    is_installed = False
    for environment, folder in places:
        hooks = list(agent_hooks.installed(agent, environment, folder))
        files = agent_hooks.settings_files(agent, environment, folder)
        if hooks:
            faults += _switched_off(agent, files)
            if agent == "codex" and not any(_is_trusted(one, files, heard_at) for one in hooks):
                faults.append("it does not trust the hook yet. Open /hooks there")
        elif is_installed and folder != places[0][1]:
            faults.append(f"the one that runs in {folder} has no hook")
        is_installed = is_installed or bool(hooks)
    faults += [
        f"pid {process.pid} was started with --bare, which skips hooks"
        for process in processes
        if agent == "claude" and "--bare" in process.arguments
    ]
    limits = [_DAEMONS[agent].format(pid=one.pid) for one in processes if one.is_daemon][:1]
    if agent == "codex" and is_installed:
        limits.append(_WRITE_STDIN)
    return Reach(agent, is_installed, tuple(dict.fromkeys(faults)), tuple(limits), heard_at)


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was deleted, which must not spoil the report of a pause
        return "/"


def _switched_off(agent: str, files: list[str]) -> Iterator[str]:
    """Name the setting that turns the hook off. A later file overrides an earlier one."""
    if agent == "codex":
        files = [_codex_config(file) for file in files]
    keys, off = {
        "claude": (("disableAllHooks",), True),
        "codex": (("features", "hooks"), False),
        "gemini": (("hooksConfig", "enabled"), False),
    }.get(agent, ((), None))
    given = [(file, value) for file in files if isinstance(value := _setting(file, *keys), bool)]
    if given and given[-1][1] is off:
        yield f"{'.'.join(keys)} in {given[-1][0]} turns hooks off"
    for file in files if agent == "gemini" else ():
        disabled = _setting(file, "hooksConfig", "disabled")
        if isinstance(disabled, list) and "killgate" in disabled:
            yield f"hooksConfig.disabled in {file} turns the hook off"


def _is_trusted(hook: InstalledHook, files: list[str], heard_at: float | None) -> bool:
    key = f"{hook.file}:pre_tool_use:{hook.place[0]}:{hook.place[1]}"
    state = _setting(_codex_config(files[0]), "hooks", "state", key)
    if not isinstance(state, dict) or state.get("enabled") is False:
        return False
    if state.get("trusted_hash") == codex_hash(
        "pre_tool_use", hook.matcher, hook.command, int(hook.timeout), hook.status_message
    ):
        return True
    # Another release may work its hash out otherwise. A call since the last edit settles it.
    return "trusted_hash" in state and (heard_at or 0) > os.path.getmtime(hook.file)


def codex_hash(
    event: str, matcher: str | None, command: str, timeout: int, status_message: str | None = None
) -> str:
    """The digest that Codex stores when a person trusts a hook."""
    hook = {"type": "command", "command": command, "timeout": timeout, "async": False}
    if status_message is not None:
        hook["statusMessage"] = status_message
    identity = {"event_name": event, "hooks": [hook]} | ({"matcher": matcher} if matcher else {})
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{sha256(text.encode(errors='replace')).hexdigest()}"


def _codex_config(hooks_file: str) -> str:
    return os.path.join(os.path.dirname(hooks_file), "config.toml")


def _setting(file: str, *keys: str) -> Any:
    """One value of a settings file, or None if the file or the value is not there."""
    try:
        content = Path(file).read_bytes()
        value = tomllib.loads(content.decode()) if file.endswith(".toml") else json.loads(content)
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    return value


def _heard_at(home: Path, agent: str) -> float | None:
    times = []
    for path in (home / runaways.FOLDER).glob(f"{agent}-*.conversation"):
        with suppress(OSError):
            times.append(path.stat().st_mtime)
    return max(times, default=None)
