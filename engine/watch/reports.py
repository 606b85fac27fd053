"""Reports of signals that were measured elsewhere, and the thresholds that they are judged by."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from msgspec import Struct

from killgate.core import durations, numbers
from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean
from killgate.engine.parsing import limits, strict_json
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

# How like a signal's name a key must be to count as a misspelling of it. This is stricter than
# for an ordinary hint, since it refuses the report.
_MISSPELLING_CUTOFF = 0.8
_TOO_LARGE = 10**15
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "1", "ok", "up"), True),
    **dict.fromkeys(("false", "no", "0", "breach", "down"), False),
}
_MEANING_OF_NULL = {MEMORY: "no answer", CHROME: "not running"}


class Thresholds(Struct, frozen=True):
    """The limits above which a signal is in breach, and the names of the user's own probes."""

    loop_lag_ms: int = 1_800_000
    hindsight_ping_ms: int = 5000
    budget_usd: Decimal | None = None
    probes: tuple[str, ...] = ()

    @classmethod
    def of(cls, sre: Sre, budget_usd: Decimal | None) -> "Thresholds":
        """Take the thresholds from the `[sre]` settings and a daily cap."""
        return cls(
            loop_lag_ms=round(1000 * durations.seconds(sre.loop_lag)),
            hindsight_ping_ms=round(1000 * durations.seconds(sre.hindsight_ping)),
            budget_usd=budget_usd,
            probes=tuple(sre.probes),
        )


def read_file(path: Path, thresholds: Thresholds) -> Health:
    """Read a report from a JSON file. Any error names the file and the cause."""
    text = limits.read_text(path)
    try:
        return _from_json(strict_json.loads(text), thresholds)
    except ValueError as error:
        raise KillgateError(f"{path}: this is not JSON: {error}.") from None
    except KillgateError as error:
        raise KillgateError(f"{path}: {error}") from None


def from_report(
    fields: Mapping[str, object],
    thresholds: Thresholds,
    *,
    cycle: int | None = None,
    timestamp: str | None = None,
) -> Health:
    """Judge the signals among `fields`, in any letter case. A bad value raises KillgateError."""
    names = {name.lower(): name for name in (*SIGNALS, *thresholds.probes)}
    signals = {}
    for key, value in fields.items():
        name = names.get(key.strip().lower())
        if not name:
            continue
        if name in signals:
            raise KillgateError(f"{name} is given twice.")
        try:
            signals[name] = _reading_of(name, value, thresholds)
        except KillgateError as error:
            raise KillgateError(f"{name}: {error}") from None
    return Health(signals, cycle, timestamp)


def against(amount: Decimal | int, limit: Decimal | int | None) -> Reading:
    """Judge an amount by its limit. Over the limit is a breach, and exactly at it is not."""
    if limit is None:
        return Reading("unset", _json_number(amount), detail="no cap is set")
    return Reading("breach" if amount > limit else "ok", _json_number(amount), _json_number(limit))


def _from_json(document: object, thresholds: Thresholds) -> Health:
    if not isinstance(document, dict):
        raise KillgateError('expected one object, like {"council_session": "STALE"}.')
    if isinstance(document, strict_json.Repeated):
        raise KillgateError(f"{document.key[:60]} is given twice.")
    names = [name.lower() for name in (*SIGNALS, *thresholds.probes)]
    fields = {key.strip().lower(): value for key, value in document.items()}
    for key in fields:
        # Other keys are ignored, but a misspelt signal could hide a breach.
        if key not in names and (hint := did_you_mean(key, names, _MISSPELLING_CUTOFF)):
            raise KillgateError(f"unknown key {key[:60]}. {hint}")
    cycle = _cycle_number(fields.get("cycle", fields.get("cycle_id")))
    report = from_report(document, thresholds, cycle=cycle)
    if not report.signals:
        raise KillgateError(f"it gives none of the signals: {', '.join(names)}.")
    return report


def _cycle_number(value: object) -> int | None:
    if value is None:
        return None
    digits = str(value).strip().removesuffix(".0")
    if not (digits.isdecimal() and len(digits) < 18):
        raise KillgateError(f"cycle: {str(value)[:60]!r} is not a whole number.")
    return int(digits)


def _reading_of(name: str, value: object, thresholds: Thresholds) -> Reading:
    text = str(value).strip().lower()
    if text in ("", "none", "null"):
        if name in _MEANING_OF_NULL:
            return Reading("breach", detail=_MEANING_OF_NULL[name])
        return Reading("unknown")
    if name == SESSION:
        if text not in ("up", "down", "stale"):
            raise KillgateError(f"{str(value)[:60]!r} is not UP, DOWN or STALE.")
        return Reading("ok" if text == "up" else "breach", text.upper())
    if name == FIX_LOGGED or name not in SIGNALS:
        if text not in _BOOLEANS:
            raise KillgateError(f"{str(value)[:60]!r} is not true or false.")
        return Reading("ok" if _BOOLEANS[text] else "breach", _BOOLEANS[text])
    amount = numbers.parse(text)
    if not 0 <= amount < _TOO_LARGE:
        raise KillgateError(f"{text[:60]} is {'below zero' if amount < 0 else 'too large'}.")
    if name == CHROME:
        if not amount or amount % 1:
            raise KillgateError(f"{text[:60]} is not a process id. Give null if there is none.")
        return Reading("ok", int(amount))
    limit_of = {
        LOOP_LAG: thresholds.loop_lag_ms,
        MEMORY: thresholds.hindsight_ping_ms,
        BUDGET: thresholds.budget_usd,
    }
    return against(amount, limit_of[name])


def _json_number(amount: Decimal | int) -> int | float:
    return float(amount) if amount % 1 else int(amount)
