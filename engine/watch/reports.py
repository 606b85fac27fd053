"""Read a file of values that were measured elsewhere."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from msgspec import Struct

from killgate.core import durations
from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean
from killgate.engine.parsing import limits, numbers, strict_json
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records.health import (
    BUDGET,
    CHROME,
    FIX_LOGGED,
    LOOP_LAG,
    MEMORY,
    SESSION,
    SIGNALS,
    Health,
    Reading,
)

_MISSPELT = 0.8  # nearer than a hint needs, as this refuses the report


class Thresholds(Struct, frozen=True):
    loop_lag_ms: int = 1_800_000
    hindsight_ping_ms: int = 5000
    budget_usd: Decimal | None = None
    probes: tuple[str, ...] = ()

    @classmethod
    def of(cls, sre: Sre, budget_usd: Decimal | None) -> "Thresholds":
        lag, ping = (round(1000 * durations.seconds(s)) for s in (sre.loop_lag, sre.hindsight_ping))
        return cls(lag, ping, budget_usd, tuple(sre.probes))


def read_file(path: Path, thresholds: Thresholds) -> Health:
    text = limits.read_text(path)
    try:
        return _parsed(strict_json.loads(text), thresholds)
    except ValueError as error:
        raise KillgateError(f"{path}: this is not JSON: {error}.") from None
    except KillgateError as error:
        raise KillgateError(f"{path}: {error}") from None


def _parsed(found: object, thresholds: Thresholds) -> Health:
    if not isinstance(found, dict):
        raise KillgateError('expected one object, like {"council_session": "STALE"}.')
    if isinstance(found, strict_json.Repeated):
        raise KillgateError(f"{found.key[:60]} is given twice.")
    names = [name.lower() for name in (*SIGNALS, *thresholds.probes)]
    fields = {written.strip().lower(): value for written, value in found.items()}
    for key in fields:
        # Other keys are let be, but a misspelt signal would be a breach that nobody hears of.
        if key not in names and (hint := did_you_mean(key, names, _MISSPELT)):
            raise KillgateError(f"unknown key {key[:60]}. {hint}")
    cycle = fields.get("cycle", fields.get("cycle_id"))
    digits = str(cycle).strip().removesuffix(".0")
    if cycle is not None and not (digits.isdecimal() and len(digits) < 18):
        raise KillgateError(f"cycle: {str(cycle)[:60]!r} is not a whole number.")
    report = from_report(found, thresholds, cycle=None if cycle is None else int(digits))
    if not report.signals:
        raise KillgateError(f"it gives none of the signals: {', '.join(names)}.")
    return report


_TRUTHS = {
    **dict.fromkeys(("true", "yes", "1", "ok", "up"), True),
    **dict.fromkeys(("false", "no", "0", "breach", "down"), False),
}
_LARGEST = 10**15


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
