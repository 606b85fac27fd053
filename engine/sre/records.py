"""Health checks and fixes, live or imported.

A host's own records go under `health_key(node)` and `fix_key(node)`. Imported ones go under
`imported_health_key(scope)` and `imported_fix_key(scope)`, in that scope, with the source's
`timestamp` in ISO 8601. Nothing that repairs reads the imported keys.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.engine.reading import durations, numbers
from killgate.engine.sre.settings import (
    BUDGET,
    CHROME,
    FIX_LOGGED,
    LOOP_LAG,
    MEMORY,
    SESSION,
    SIGNALS,
    Sre,
)
from killgate.store.record import Body

State = Literal["ok", "breach", "unknown", "unset"]
Value = int | float | str | bool | None
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "1", "ok", "up"), True),
    **dict.fromkeys(("false", "no", "0", "breach", "down"), False),
}
_LARGEST = 10**15


class Reading(Struct, frozen=True, omit_defaults=True):
    state: State
    value: Value = None
    limit: int | float | None = None
    detail: str = ""
    at: float | None = None  # when it was measured, if that is not the time of its record
    reported: bool = False  # measured elsewhere
    seq: int = 0  # the ledger's head when it was reported or went stale; later records answer it


class Health(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "health"
    signals: dict[str, Reading]
    cycle: int | None = None  # as a report gave it
    timestamp: str | None = None  # if imported


class Fix(Body, frozen=True, omit_defaults=True):
    """Committed before the repair is even proposed."""

    kind: ClassVar[str] = "fix"
    type: str
    trigger: str
    cycle: int | None
    timestamp: str | None
    signal: str = ""
    digest: str = ""  # of the action that is then proposed


class Repair(Body, frozen=True, omit_defaults=True):
    """How a fix ended, written with the fresh probe that followed it."""

    kind: ClassVar[str] = "repair"
    fix: int  # its record
    type: str
    result: Literal["done", "failed", "not_started", "unknown", "halted", "paused", "waiting"]
    detail: str = ""
    proposal: int | None = None
    after: State | None = None  # the signal's state once the command had run


class Watching(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "watch"
    event: Literal["started", "stopped", "gap"]
    seconds: float = 0  # of a sleep or clock jump; below zero if the clock went back


class Thresholds(Struct, frozen=True):
    loop_lag_ms: int = 1_800_000
    hindsight_ping_ms: int = 5000
    budget_usd: Decimal | None = None
    probes: tuple[str, ...] = ()

    @classmethod
    def of(cls, sre: Sre, budget_usd: Decimal | None) -> "Thresholds":
        lag, ping = (round(1000 * durations.seconds(s)) for s in (sre.loop_lag, sre.hindsight_ping))
        return cls(lag, ping, budget_usd, tuple(sre.probes))


def health_key(node: str) -> str:
    return f"health:{node}"


def fix_key(node: str) -> str:
    return f"fix:{node}"


def repair_key(fix_seq: int) -> str:
    return f"repair:{fix_seq}"


def watch_key(node: str) -> str:
    return f"watch:{node}"


def imported_health_key(scope: str) -> str:
    return f"imported-health:{scope}"


def imported_fix_key(scope: str) -> str:
    return f"imported-fix:{scope}"


def against(amount: Decimal | int, limit: Decimal | int | None) -> Reading:
    """Over the limit is a breach; at it is not."""
    if limit is None:
        return Reading("unset", _plain(amount), detail="no cap is set")
    return Reading("breach" if amount > limit else "ok", _plain(amount), _plain(limit))


def from_report(
    fields: Mapping[str, object],
    thresholds: Thresholds,
    *,
    cycle: int | None = None,
    timestamp: str | None = None,
) -> Health:
    """The signals among `fields`, in any letter case. A bad value raises KillgateError."""
    names = {name.lower(): name for name in (*SIGNALS, *thresholds.probes)}
    signals = {}
    for written, value in fields.items():
        if name := names.get(written.strip().lower()):
            if name in signals:
                raise KillgateError(f"{name} is given twice.")
            try:
                signals[name] = _judged(name, value, thresholds)
            except KillgateError as error:
                raise KillgateError(f"{name}: {error}") from None
    return Health(signals, cycle, timestamp)


def _judged(name: str, value: object, thresholds: Thresholds) -> Reading:
    word = str(value).strip().lower()
    if word in ("", "none", "null"):
        absent = {MEMORY: "no answer", CHROME: "not running"}
        return Reading("breach", detail=absent[name]) if name in absent else Reading("unknown")
    if name == SESSION:
        if word not in ("up", "down", "stale"):
            raise KillgateError(f"{str(value)[:60]!r} is not UP, DOWN or STALE.")
        return Reading("ok" if word == "up" else "breach", word.upper())
    if name == FIX_LOGGED or name not in SIGNALS:
        if word not in _TRUTHS:
            raise KillgateError(f"{str(value)[:60]!r} is not true or false.")
        return Reading("ok" if _TRUTHS[word] else "breach", _TRUTHS[word])
    amount = numbers.parse(word)
    if not 0 <= amount < _LARGEST:
        raise KillgateError(f"{word[:60]} is {'below zero' if amount < 0 else 'too large'}.")
    if name == CHROME:
        if not amount or amount % 1:
            raise KillgateError(f"{word[:60]} is not a process id. Give null if there is none.")
        return Reading("ok", int(amount))
    limits = {
        LOOP_LAG: thresholds.loop_lag_ms,
        MEMORY: thresholds.hindsight_ping_ms,
        BUDGET: thresholds.budget_usd,
    }
    return against(amount, limits[name])


def _plain(amount: Decimal | int) -> int | float:
    return float(amount) if amount % 1 else int(amount)
