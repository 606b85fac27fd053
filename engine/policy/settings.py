"""All that killgate.toml may say, as one class for each table. `Policy`, at the end, is the file.

The `[sre]` tables are in `sre_settings.py`. A class checks what its types cannot in
`__post_init__`, by raising ValueError. Policies are stored on the ledger, so a field's name and
default never change.
"""

import os
import re
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct

from killgate.core.durations import seconds
from killgate.core.errors import KillgateError
from killgate.core.home import MAIN
from killgate.engine.parsing.limits import MAX_SEATS
from killgate.engine.parsing.values import Argv, Duration, EnvName, Name, Url, Words, require_scope
from killgate.engine.policy.rule_settings import AgentsConfig, BuiltinConfig, RuleConfig, Shadow
from killgate.engine.policy.sre_settings import Sre
from killgate.lever.policy_copy import DEFAULT_GRACE, NO_GRACE, OnPause

USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
TELEGRAM_API = "https://api.telegram.org"
MODEL_PROVIDERS = (*USUAL_KEYS, "ollama")  # those that killgate asks over HTTP


class Seat(Struct, frozen=True):
    """One `[[council.seats]]` table: a voter, and how to reach it."""

    name: Name
    provider: Literal["openai", "anthropic", "gemini", "ollama", "command", "external"]
    model: Words | None = None
    base_url: Url | None = None
    api_key_env: EnvName | None = None
    role: Literal["devils-advocate"] | None = None
    command: Argv | None = None
    restart: Argv | None = None
    max_tokens: Annotated[int, Meta(ge=1)] = 8192  # thinking counts against it
    effort: Words | None = None
    usd_per_million_in: Decimal | None = None
    usd_per_million_out: Decimal | None = None

    def __post_init__(self) -> None:
        if (self.provider == "command") != (self.command is not None):
            raise ValueError('`command` and provider = "command" go together')
        if self.provider in MODEL_PROVIDERS and not self.model:
            raise ValueError(f"a seat on {self.provider} needs `model`")
        prices = (self.usd_per_million_in, self.usd_per_million_out)
        if prices.count(None) == 1 or any(price and price < 0 for price in prices):
            raise ValueError("give both usd_per_million_in and usd_per_million_out, from 0 up")

    @property
    def key_name(self) -> str | None:
        """The variable with its API key. A provider's usual key never goes to a `base_url`."""
        return self.api_key_env or (None if self.base_url else USUAL_KEYS.get(self.provider))


class Council(Struct, frozen=True):
    """The `[council]` table: who votes, and by what rules."""

    min_confidence: Decimal = Decimal("0.70")
    timeout: Duration = "60s"
    charter: str = ""
    seats: tuple[Seat, ...] = ()
    max_context: Annotated[int, Meta(ge=1000, le=1_000_000)] = 32_000  # characters of conversation

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")
        if len(self.seats) > MAX_SEATS:
            raise ValueError(f"{len(self.seats)} seats are over the limit of {MAX_SEATS}")
        names = [seat.name.casefold() for seat in self.seats]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two seats are named {twice}")

    @property
    def roster(self) -> tuple[str, ...]:
        """The names of the seats."""
        return tuple(seat.name for seat in self.seats)

    @property
    def askable(self) -> list[Seat]:
        """The seats that killgate asks itself. The votes of the others are handed in."""
        return [seat for seat in self.seats if seat.provider != "external"]


class BriefingSource(Struct, frozen=True):
    """The `[briefing]` table: where the context that seats are given comes from."""

    file: Words | None = None
    command: Argv | None = None
    hindsight_url: Url | None = None
    bank: Words = "default"
    api_key_env: EnvName | None = None
    timeout: Duration = "30s"

    def __post_init__(self) -> None:
        if sum(map(bool, (self.file, self.command, self.hindsight_url))) != 1:
            raise ValueError("give exactly one of file, command and hindsight_url")


class Budget(Struct, frozen=True):
    """The `[budget]` table: the cap on a day's spending."""

    usd_per_day: Decimal | None = None

    def __post_init__(self) -> None:
        if self.usd_per_day is not None and self.usd_per_day < 0:
            raise ValueError("usd_per_day cannot be below 0")


class NtfyConfig(Struct, frozen=True):
    """The `[notify.ntfy]` table."""

    url_env: EnvName  # holds the server and the topic
    token_env: EnvName | None = None


class TelegramConfig(Struct, frozen=True):
    """The `[notify.telegram]` table."""

    token_env: EnvName
    user: Annotated[int, Meta(gt=0)]  # the only account whose answers count
    api_url: Url = TELEGRAM_API


class Notify(Struct, frozen=True):
    """The `[notify]` table: how the operator is reached."""

    command: Argv | None = None
    urls_env: EnvName | None = None
    timeout: Duration = "30s"  # for the command
    ntfy: NtfyConfig | None = None
    telegram: TelegramConfig | None = None

    @property
    def phones(self) -> dict[str, NtfyConfig | TelegramConfig]:
        """The services on which the operator can also answer, by name."""
        tables: dict[str, NtfyConfig | TelegramConfig | None]
        tables = {"ntfy": self.ntfy, "telegram": self.telegram}
        return {name: table for name, table in tables.items() if table}

    @property
    def is_set(self) -> bool:
        """Whether there is anywhere to send a notice."""
        return bool(self.command or self.urls_env or self.phones)


class Metrics(Struct, frozen=True):
    """One `[metrics.NAME]` table: a command that measures a thesis's metrics."""

    command: Argv
    scope: str = MAIN
    every: Duration = "1h"
    timeout: Duration = "60s"

    def __post_init__(self) -> None:
        require_scope(self.scope)


class Publish(Struct, frozen=True):
    """The `[publish]` table: where verdicts are sent."""

    command: Argv | None = None
    url_env: EnvName | None = None
    timeout: Duration = "60s"

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url_env):
            raise ValueError("give exactly one of command and url_env")


class RoutineConfig(Struct, frozen=True):
    """One `[routines.NAME]` table: a scheduled job, and what a pause does to it."""

    command: Argv | None = None
    scope: str | None = None
    exempt: Words | None = None
    dry_run: Argv | None = None
    on_pause: OnPause = "freeze"
    grace: str = DEFAULT_GRACE  # a duration that may be zero
    timeout: Duration | None = None  # a run that takes longer is reported, and not ended
    every: Duration | None = None  # how often it should run, if the audit cannot tell

    def __post_init__(self) -> None:
        if self.grace != NO_GRACE:
            try:
                seconds(self.grace)
            except KillgateError as error:
                raise ValueError(f'grace: {error} For none, write "{NO_GRACE}".') from None
        if self.scope is not None:
            require_scope(self.scope)
        if self.exempt and not self.command:
            raise ValueError("an exemption holds for one command, so `command` is needed")


class Hook(Struct, frozen=True):
    """The `[hook]` table, for the calls of coding agents."""

    ask: tuple[str, ...] = ()  # tool calls that match one of these go to the council

    def __post_init__(self) -> None:
        for pattern in self.ask:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


class Audit(Struct, frozen=True):
    """The `[audit]` table: where to look for scheduled jobs."""

    discover: bool = True  # this user's jobs
    system: bool = False  # the machine's jobs
    crontab: tuple[str, ...] = ()
    cron_d: tuple[str, ...] = ()
    systemd: tuple[str, ...] = ()
    launchd: tuple[str, ...] = ()
    pm2: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for path in (*self.crontab, *self.cron_d, *self.systemd, *self.launchd, *self.pm2):
            _require_absolute(path)


class Store(Struct, frozen=True):
    """The `[store]` table: the shared ledger, if there is one."""

    url_env: EnvName | None = None
    host: Name | None = None  # this machine's name on the ledger, if not its own


class Policy(Struct, frozen=True):
    """The whole of killgate.toml."""

    council: Council = Council()
    briefing: BriefingSource | None = None
    budget: Budget = Budget()
    notify: Notify = Notify()
    routines: dict[Name, RoutineConfig] = {}
    mirrors: dict[str, tuple[str, ...]] = {}
    hook: Hook = Hook()
    audit: Audit = Audit()
    sre: Sre = Sre()
    metrics: dict[Name, Metrics] = {}
    publish: Publish | None = None
    store: Store = Store()
    rules: tuple[RuleConfig, ...] = ()
    builtin: BuiltinConfig = BuiltinConfig()
    agents: AgentsConfig = AgentsConfig()
    shadow: Shadow = Shadow()

    def __post_init__(self) -> None:
        _check_mirrors(self.mirrors)


def _check_mirrors(mirrors: dict[str, tuple[str, ...]]) -> None:
    for scope, paths in mirrors.items():
        require_scope(scope)
        for path in paths:
            _require_absolute(path, f"mirrors.{scope}: ")


def _require_absolute(path: str, where: str = "") -> None:
    if "\0" in path or not (os.path.isabs(path) or path.startswith("~/")):
        raise ValueError(f"{where}{path!r} must be an absolute path")
