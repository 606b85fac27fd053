"""Start a routine on the operator's word, as its scheduler would have."""

import os
import shlex
import subprocess
import sys
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import policy_copy, skips
from killgate.lever.policy_copy import RoutineSettings


class LaunchSpec(NamedTuple):
    """How a routine is to be started."""

    name: str
    argv: list[str]
    scope: str | None
    folder: str
    environment: dict[str, str]

    def __str__(self) -> str:
        return f"{shlex.join(self.argv)} (in {self.folder})"


def plan(home: Home, name: str) -> LaunchSpec:
    """Work out how to start a routine: as its skipped run was, or else by its `command`."""
    routine = policy_copy.read(home).routines.get(name, RoutineSettings())
    skip = skips.waiting(home).get(name)
    by_hand = f"Start it yourself: killgate run {shlex.quote(name)} --force -- COMMAND"
    if skip and skip.had_secret:
        raise KillgateError(f"The command of {name} held a secret, so it was not kept. {by_hand}")
    argv = (skip.argv if skip else None) or routine.command
    if not argv:
        raise KillgateError(f"The command of {name} is not known. {by_hand}")
    if skip is None:
        return LaunchSpec(name, argv, routine.scope, os.getcwd(), dict(os.environ))
    if missing := [key for key in skip.needs if key not in os.environ]:
        raise KillgateError(
            f"{name} was started with {', '.join(missing)} in its environment, and killgate does "
            "not keep such values. Set them, and try again."
        )
    if not os.path.isdir(skip.folder):
        raise KillgateError(f"{name} was started in {skip.folder}, which is gone.")
    environment = skip.environment | {key: os.environ[key] for key in skip.needs}
    return LaunchSpec(name, argv, skip.scope, skip.folder, environment)


def start(home: Home, launch: LaunchSpec, *, detached: bool) -> "subprocess.Popen[bytes]":
    """Start `killgate run`, with no input. A `detached` run outlives us, and prints nothing."""
    options = ["--home", str(home.path), *(["--scope", launch.scope] if launch.scope else [])]
    output = subprocess.DEVNULL if detached else None
    # -P keeps a module in the job's folder from standing in for one of ours.
    killgate = [sys.executable, "-P", "-m", "killgate"]
    return subprocess.Popen(
        [*killgate, "run", launch.name, *options, "--", *launch.argv],
        cwd=launch.folder,
        env=launch.environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=detached,
    )
