"""Read a file of values that were measured elsewhere."""

from pathlib import Path

from killgate.core.errors import KillgateError
from killgate.engine.reading import limits, strict_json
from killgate.engine.reading.hints import did_you_mean
from killgate.engine.sre import records
from killgate.engine.sre.records import Health, Thresholds
from killgate.engine.sre.settings import SIGNALS

_MISSPELT = 0.8  # nearer than a hint needs, as this refuses the report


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
    report = records.from_report(found, thresholds, cycle=None if cycle is None else int(digits))
    if not report.signals:
        raise KillgateError(f"it gives none of the signals: {', '.join(names)}.")
    return report
