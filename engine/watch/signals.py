"""Every signal at one moment, from the ledger, the probes and the reports that still stand."""

from collections.abc import Mapping
from decimal import Decimal

from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.home import GLOBAL
from killgate.core.text import counted
from killgate.engine.gate import budget
from killgate.engine.policy.settings import Policy
from killgate.engine.policy.sre_settings import Hindsight
from killgate.engine.records import watch
from killgate.engine.records.health import (
    BUDGET,
    CHROME,
    FIX_LOGGED,
    LOOP_LAG,
    MEMORY,
    SESSION,
    Health,
    Reading,
    health_key,
)
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch import fix_logged, loop_signals
from killgate.engine.watch.reports import Thresholds, against

Readings = Mapping[str, Reading]


def thresholds(snapshot: Snapshot, policy: Policy) -> Thresholds:
    caps = (budget.cap(snapshot, policy, scope) for scope in (GLOBAL, policy.sre.scope))
    return Thresholds.of(policy.sre, min((cap for cap in caps if cap is not None), default=None))


def memory_service(policy: Policy) -> Hindsight | None:
    """The one that is named for the probe, or else the one that briefs the seats."""
    briefing = policy.briefing
    if policy.sre.hindsight or not (briefing and briefing.hindsight_url):
        return policy.sre.hindsight
    return Hindsight(briefing.hindsight_url, briefing.bank, briefing.api_key_env)


def recorded(snapshot: Snapshot) -> dict[str, Reading]:
    """This host's last health check, each reading with its time."""
    record = snapshot.reader.last(health_key(snapshot.node))
    if record is None:
        return {}
    signals = record.read(Health).signals
    return {name: replace(one, at=one.at or record.at) for name, one in signals.items()}


def read(
    snapshot: Snapshot, policy: Policy, probed: Readings, report: Readings | None = None
) -> dict[str, Reading]:
    """`probed` holds what the probes last found; `report` was measured elsewhere just now."""
    limits, before = thresholds(snapshot, policy), recorded(snapshot)
    has_probe = {MEMORY: bool(memory_service(policy)), CHROME: bool(policy.sre.chrome)}
    found = {
        LOOP_LAG: loop_signals.lag(snapshot, policy.sre, limits.loop_lag_ms),
        SESSION: loop_signals.session(snapshot, policy),
        MEMORY: Reading("unset", detail="there is no [sre.hindsight]"),
        BUDGET: _burn(snapshot, policy),
        CHROME: Reading("unset", detail="there is no [sre.chrome]"),
        FIX_LOGGED: fix_logged.reading(snapshot),
    }
    for name in (*filter(has_probe.get, has_probe), *policy.sre.probes):
        found[name] = probed.get(name, Reading("unknown", detail="not probed yet"))
    for name, own in found.items():
        if name == BUDGET:  # reported spending is on the ledger, and so in the reading already
            continue
        if report and name in report and report[name].state != "unknown":
            fresh = replace(
                report[name], at=snapshot.now, reported=True, seq=snapshot.reader.head.seq
            )
            found[name] = _with_report(name, own, fresh)
        elif (earlier := before.get(name)) and (earlier.reported or earlier.seq):
            found[name] = _with_earlier(snapshot, policy, name, own, earlier)
    return found


def _burn(snapshot: Snapshot, policy: Policy) -> Reading:
    """Of all scopes together, or of the watched scope if that is nearer to a cap."""
    burns = [budget.burn(snapshot, policy, scope) for scope in (GLOBAL, policy.sre.scope)]
    burn = min(burns, key=lambda b: Decimal("Infinity") if b.cap is None else b.cap - b.spent)
    reading = against(burn.spent, burn.cap)
    if not burn.unpriced:
        return reading
    detail = f"not counting {counted(burn.unpriced, 'vote')} of unknown cost"
    if burn.spent or reading.state == "unset":
        return replace(reading, value=reading.value or None, detail=detail)
    return Reading("unknown", None, reading.limit, detail)


def _with_report(name: str, own: Reading, report: Reading) -> Reading:
    """A report cannot talk down what the ledger knows of seats or unlogged repairs."""
    if name in (SESSION, FIX_LOGGED) and own.state == "breach" and report.state != "breach":
        return own
    return report


def _with_earlier(
    snapshot: Snapshot, policy: Policy, name: str, own: Reading, earlier: Reading
) -> Reading:
    """A breach that only a report or a dead round told of stands until something answers it."""
    at = earlier.at or 0
    is_outdated = abs(snapshot.now - at) > 2 * seconds(policy.sre.record_every)
    # A report that is dated ahead must not outrank every probe until that date comes.
    if name == FIX_LOGGED or (own.at and (own.at > at or at > snapshot.now)):
        return own
    if name in (LOOP_LAG, SESSION) and loop_signals.newest_completion(snapshot) >= earlier.seq:
        return own
    if name == SESSION and (own.state == "breach" or earlier.state != "breach"):
        return own
    if watch.mended(snapshot.reader, snapshot.node, name) > earlier.seq:
        why = "repaired, and not reported since"
    elif earlier.state != "breach" and is_outdated:
        why = "the last report is too old"
    else:
        return earlier
    if own.state == "unset" and name != SESSION:
        return Reading("unknown", detail=why, at=at, reported=True, seq=earlier.seq)
    return own
