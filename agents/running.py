"""Find the coding agents that this user is running."""

import os
from contextlib import suppress
from typing import NamedTuple

import psutil

from killgate.lever.agent_hooks import AGENTS

_LAUNCHERS = ("node", "bun", "sh", "bash")


class RunningAgent(NamedTuple):
    """One process of a coding agent."""

    agent: str
    pid: int
    arguments: list[str]
    folder: str
    environment: dict[str, str]

    @property
    def is_daemon(self) -> bool:
        """Whether it does the work of sessions that were started elsewhere."""
        if self.agent == "codex":
            return self.arguments[:1] == ["app-server"]
        in_background = any(word.startswith("--bg") for word in self.arguments)
        return self.agent == "claude" and (self.arguments[:1] == ["daemon"] or in_background)


def agents() -> list[RunningAgent]:
    """List them. One with another HOME has other settings, and is left out."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            words = process.cmdline()
            if words and os.path.basename(words[0]) in _LAUNCHERS:
                words = words[1:]
                while words and words[0].startswith("--"):
                    del words[0]
            name = os.path.basename(words[0]).partition(".")[0] if words else ""
            name = "cursor" if name == "cursor-agent" else name
            if name in AGENTS and process.environ().get("HOME") == os.environ.get("HOME"):
                found.append(RunningAgent(name, pid, words[1:], process.cwd(), process.environ()))
    return found
