"""The `[sre]` tables of killgate.toml: the signals that the watch measures, and their fixes."""

from typing import Annotated

from msgspec import Meta, Struct

from killgate.core.durations import seconds
from killgate.core.home import FLEET, GLOBAL, MAIN
from killgate.engine.parsing.values import Argv, Duration, EnvName, Name, Url, Words, require_scope
from killgate.engine.records.health import CHROME, LOOP_LAG, MEMORY, SESSION, SIGNALS

_MOST_PROBES = 64
_DEFAULT_LOOP_LAG = "30m"


class Hindsight(Struct, frozen=True):
    """The `[sre.hindsight]` table: the memory server that `hindsight_ping` measures."""

    url: Url
    bank: Words = "default"
    api_key_env: EnvName | None = None


class ProcessConfig(Struct, frozen=True):
    """The `[sre.chrome]` table: how to find the process that must stay alive."""

    pid_file: Words | None = None
    process: Words | None = None  # the name of a program or script

    def __post_init__(self) -> None:
        if bool(self.pid_file) == bool(self.process):
            raise ValueError("give exactly one of pid_file and process")


class ProbeConfig(Struct, frozen=True):
    """One `[sre.probes.NAME]` table: a signal of the user's own."""

    url: Url | None = None
    url_env: EnvName | None = None
    command: Argv | None = None
    pid_file: Words | None = None
    process: Words | None = None
    api_key_env: EnvName | None = None
    every: Duration | None = None
    timeout: Duration = "10s"

    def __post_init__(self) -> None:
        if sum(map(bool, (self.url, self.url_env, self.command, self.pid_file, self.process))) != 1:
            raise ValueError("give exactly one of url, url_env, command, pid_file and process")


class FixConfig(Struct, frozen=True):
    """One `[sre.fixes.NAME]` table: a command to propose when a signal is in breach."""

    when: Name
    command: Argv
    when_council_down: bool = False
    timeout: Duration = "2m"
    settle: Duration = "5s"  # how long the signal may take to recover after the command
    scope: str | None = None

    def __post_init__(self) -> None:
        if self.scope is not None:
            _require_work_scope(self.scope)


class DeadMan(Struct, frozen=True):
    """The `[sre.dead_man]` table: a scope is paused if the operator stays away too long."""

    enabled: bool = True
    after: Duration = "7d"
    warn: Duration = "1d"  # how long before the pause the operator is warned
    scope: str = FLEET

    def __post_init__(self) -> None:
        require_scope(self.scope)


class Sre(Struct, frozen=True):
    """The `[sre]` table itself."""

    scope: str = MAIN  # repairs are proposed in it, and its budget is the one that is read
    has_loop: bool = True  # else nothing is expected to cycle, and `loop_lag` is unset
    loops: tuple[str, ...] = ()  # the scopes whose cycles must keep coming
    loop_lag: Duration = _DEFAULT_LOOP_LAG
    loop_lag_is_set: bool = False  # the file names it; a stored policy lists the defaults too
    silent_after: Duration = "30m"
    hindsight_ping: Duration = "5s"
    local_every: Duration = "15s"
    remote_every: Duration = "5m"
    record_every: Duration = "30m"
    remind_every: Duration = "6h"
    audit_every: Duration = "15m"
    max_repairs: Annotated[int, Meta(ge=1, le=100)] = 3
    repairs_within: Duration = "1h"
    repair_gap: Duration = "1m"
    investigate: Argv | None = None
    investigate_timeout: Duration = "60s"
    heartbeat_url_env: EnvName | None = None
    hindsight: Hindsight | None = None
    chrome: ProcessConfig | None = None
    dead_man: DeadMan = DeadMan()
    probes: dict[Name, ProbeConfig] = {}
    fixes: dict[Name, FixConfig] = {}

    @property
    def expects_cycles(self) -> bool:
        """Whether the policy asks for `loop_lag` even of a scope that never marks its cycles."""
        is_set = self.loop_lag_is_set or self.loop_lag != _DEFAULT_LOOP_LAG
        has_fix = any(fix.when == LOOP_LAG for fix in self.fixes.values())
        return is_set or has_fix or bool(self.loops)

    def __post_init__(self) -> None:
        for scope in (self.scope, *self.loops):
            _require_work_scope(scope)
        if self.loops and not self.has_loop:
            raise ValueError("loops names scopes, so has_loop cannot be false")
        if seconds(self.local_every) > seconds(self.record_every):
            raise ValueError("local_every cannot be longer than record_every")
        if len(self.probes) > _MOST_PROBES:
            raise ValueError(f"{len(self.probes)} probes are over the limit of {_MOST_PROBES}")
        if taken := next((name for name in self.probes if name.lower() in SIGNALS), None):
            raise ValueError(f"probes.{taken}: that name belongs to a built-in signal")
        # A breach of budget_burn or fix_logged stops all repairs, so their fix could never run.
        repairable = [LOOP_LAG, SESSION, MEMORY, CHROME, *self.probes]
        for name, fix in self.fixes.items():
            if fix.when not in repairable:
                raise ValueError(
                    f"fixes.{name}.when cannot be {fix.when!r}. Valid here: {', '.join(repairable)}"
                )


def _require_work_scope(scope: str) -> None:
    require_scope(scope)
    if scope == GLOBAL:
        raise ValueError("`global` names the flag over all scopes; pick another scope")
