"""The `[[rules]]`, `[builtin]`, `[agents]` and `[shadow]` tables."""

import time
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.core.text import did_you_mean
from killgate.engine.parsing.values import Duration, Name, require_scope
from killgate.rules import rulebook, runaways

MOST_RULES = 1000
_MOST_REPEATS = 100_000  # that a pattern's counts may multiply to

_InARow = Annotated[int, Meta(ge=0, le=runaways.MOST_IN_A_ROW)]


class RuleConfig(Struct, frozen=True, omit_defaults=True):
    """One `[[rules]]` table. Its parts are checked when the file is read, by `check_rules`."""

    name: Name
    then: Literal["allow", "council", "ask", "deny"]
    tool: str | tuple[str, ...] | None = None
    command: str | tuple[str, ...] | None = None
    when: str | tuple[str, ...] | None = None
    limit: str | None = None
    reason: Annotated[str, Meta(max_length=1000)] = ""


class BuiltinConfig(Struct, frozen=True):
    """The `[builtin]` table. Its names are checked when the file is read, by `check_builtin`."""

    off: tuple[str, ...] = ()  # groups of built-in rules, or single rules


class AgentsConfig(Struct, frozen=True):
    """The `[agents]` table: when an agent is paused as a runaway. 0 turns a test off."""

    max_repeats: _InARow = runaways.REPEATS
    max_halts: _InARow = runaways.HALTS

    def __post_init__(self) -> None:
        if self.max_repeats == 1:
            raise ValueError("max_repeats = 1 would pause every agent; give 2 or more, or 0")


class Shadow(Struct, frozen=True):
    """The `[shadow]` table: scopes in which rules and votes are recorded, and stop nothing."""

    scopes: tuple[str, ...] = ()
    lasts: Duration = "7d"

    def __post_init__(self) -> None:
        for scope in self.scopes:
            require_scope(scope)
        if GLOBAL in self.scopes:
            raise ValueError('name each scope, such as "fleet" or "main", and not "global"')


def check_rules(rules: Sequence[RuleConfig]) -> None:
    """Raise KillgateError, with the rule's name and the cause, if any rule is unsound."""
    if len(rules) > MOST_RULES:
        raise KillgateError(f"{len(rules):,} rules are over the limit of {MOST_RULES:,}.")
    names = set()
    for config in rules:
        if config.name.casefold() in names:
            raise KillgateError(f"two rules are named {config.name}.")
        names.add(config.name.casefold())
        settings = msgspec.to_builtins(config)
        try:
            rulebook.check(settings)
            for condition in rulebook.Rule(settings).conditions():
                if condition.test == "~":
                    check_pattern(str(condition.value), repr(condition.value), for_the_hook=True)
        except KillgateError as error:
            raise KillgateError(f"rules[{config.name}]: {error}") from None


def check_builtin(config: BuiltinConfig) -> None:
    """Raise KillgateError if `off` names something that is no built-in rule or group."""
    if not config.off:
        return
    from killgate.rules import builtin

    names = builtin.names()
    for name in config.off:
        if name not in names:
            hint = did_you_mean(name, names) or f"The groups are {', '.join(builtin.GROUPS)}."
            raise KillgateError(f"builtin.off: there is no rule or group {name[:60]!r}. {hint}")


def check_pattern(pattern: str, called: str, *, for_the_hook: bool = False) -> None:
    """Refuse a regular expression that `search`, and perhaps the hook's `re`, could not run."""
    import re

    import regex

    # Compiling unrolls counted repeats, and nested ones multiply.
    size = 1
    for count in regex.findall(r"\{(\d+)", pattern):
        size *= max(1, int(count))
    try:
        if not pattern or size > _MOST_REPEATS:
            raise regex.error("it repeats too much" if pattern else "it is empty")
        regex.compile(pattern)
        if for_the_hook:
            re.compile(pattern)
    except (regex.error, re.error, RecursionError) as error:
        raise KillgateError(f"{called} is not a usable regular expression: {error}.") from None


def search(pattern: str, texts: Sequence[str], flags: int) -> bool:
    """Whether a pattern is found in any of the texts. Raises TimeoutError, on any thread."""
    import regex  # unlike `re`, it can be given a time limit

    from killgate.rules.matching import SECONDS

    find = regex.compile(pattern, flags).search
    deadline = time.monotonic() + SECONDS
    return any(find(text, timeout=max(1e-6, deadline - time.monotonic())) for text in texts)
