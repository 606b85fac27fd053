"""Reads every signal at one moment, from the ledger, the probes, and reports that still stand."""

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

Readings = Mapping[str, Reading]  # by the name of the signal


def read(
    snapshot: Snapshot, policy: Policy, probed: Readings, report: Readings | None = None
) -> dict[str, Reading]:
    """Return a reading of each signal.

    `probed` holds what the probes last found, and `report` what was measured elsewhere just now.
    """
    readings = _own_readings(snapshot, policy, probed)
    last_check = recorded(snapshot)
    for name, own in readings.items():
        if name == BUDGET:  # reported spending is on the ledger, and so in the reading already
            continue
        earlier = last_check.get(name)
        if report and name in report and report[name].state != "unknown":
            readings[name] = _with_report(snapshot, name, own, report[name])
        elif earlier and (earlier.reported or earlier.seq):
            readings[name] = _with_earlier(snapshot, policy, name, own=own, earlier=earlier)
    return readings


def recorded(snapshot: Snapshot) -> dict[str, Reading]:
    """Return the readings of this host's last recorded health check, each with its time."""
    record = snapshot.reader.last(health_key(snapshot.node))
    if record is None:
        return {}
    return {
        name: replace(reading, at=reading.at or record.at)
        for name, reading in record.read(Health).signals.items()
    }


def thresholds(snapshot: Snapshot, policy: Policy) -> Thresholds:
    """Return the limits in force. The budget's is the lower of the global and the watched cap."""
    caps = (budget.cap(snapshot, policy, scope) for scope in (GLOBAL, policy.sre.scope))
    return Thresholds.of(policy.sre, min((cap for cap in caps if cap is not None), default=None))


def memory_service(policy: Policy) -> Hindsight | None:
    """Return the service to probe: `[sre.hindsight]`, or else the one that briefs the seats."""
    briefing = policy.briefing
    if policy.sre.hindsight or not (briefing and briefing.hindsight_url):
        return policy.sre.hindsight
    return Hindsight(briefing.hindsight_url, briefing.bank, briefing.api_key_env)


def _own_readings(snapshot: Snapshot, policy: Policy, probed: Readings) -> dict[str, Reading]:
    """Read the signals from the ledger and the probes alone, leaving reports aside."""
    sre = policy.sre
    readings = {
        LOOP_LAG: loop_signals.lag(snapshot, sre, thresholds(snapshot, policy).loop_lag_ms),
        SESSION: loop_signals.session(snapshot, policy),
        MEMORY: Reading("unset", detail="there is none to check"),
        BUDGET: _budget_reading(snapshot, policy),
        CHROME: Reading("unset", detail="there is none to check"),
        FIX_LOGGED: fix_logged.reading(snapshot),
    }
    not_probed = Reading("unknown", detail="not probed yet")
    if memory_service(policy):
        readings[MEMORY] = probed.get(MEMORY, not_probed)
    if sre.chrome:
        readings[CHROME] = probed.get(CHROME, not_probed)
    for name in sre.probes:
        readings[name] = probed.get(name, not_probed)
    return readings


def _budget_reading(snapshot: Snapshot, policy: Policy) -> Reading:
    """Read the spending of all scopes together, or of the watched one if it is nearer its cap."""
    burns = [budget.burn(snapshot, policy, scope) for scope in (GLOBAL, policy.sre.scope)]
    burn = min(
        burns, key=lambda burn: Decimal("Infinity") if burn.cap is None else burn.cap - burn.spent
    )
    reading = against(burn.spent, burn.cap)
    if not burn.unpriced:
        return reading
    detail = f"not counting {counted(burn.unpriced, 'vote')} of unknown cost"
    if burn.spent or reading.state == "unset":
        return replace(reading, value=reading.value or None, detail=detail)
    return Reading("unknown", limit=reading.limit, detail=detail)


def _with_report(snapshot: Snapshot, name: str, own: Reading, reported: Reading) -> Reading:
    """Take a new report's word, unless it denies what the ledger knows of seats or repairs."""
    if name in (SESSION, FIX_LOGGED) and own.state == "breach" and reported.state != "breach":
        return own
    return replace(reported, at=snapshot.now, reported=True, seq=snapshot.reader.head.seq)


def _with_earlier(
    snapshot: Snapshot, policy: Policy, name: str, *, own: Reading, earlier: Reading
) -> Reading:
    """Choose between the present reading and an earlier one that cannot be measured again.

    The earlier one came from a report, or from a vote whose process died. If it is a breach, it
    stands until a newer probe, a completed cycle or a repair replaces it.
    """
    if _supersedes(snapshot, name, own, earlier):
        return own
    at = earlier.at or 0
    is_outdated = abs(snapshot.now - at) > 2 * seconds(policy.sre.record_every)
    if watch.last_repair_seq(snapshot.reader, snapshot.node, name) > earlier.seq:
        why = "repaired, and not reported since"
    elif earlier.state != "breach" and is_outdated:
        why = "the last report is too old"
    else:
        return earlier
    if own.state == "unset" and name != SESSION:
        return Reading("unknown", detail=why, at=at, reported=True, seq=earlier.seq)
    return own


def _supersedes(snapshot: Snapshot, name: str, own: Reading, earlier: Reading) -> bool:
    """Tell whether killgate's own reading is better evidence than the earlier one."""
    if name == FIX_LOGGED:  # a reported breach lives on in its escalation, which `own` reflects
        return True
    earlier_at = earlier.at or 0
    # A report that is dated ahead must not outrank every probe until that date comes.
    if own.at and (own.at > earlier_at or earlier_at > snapshot.now):
        return True
    if name in (LOOP_LAG, SESSION) and loop_signals.newest_completion(snapshot) >= earlier.seq:
        return True
    return name == SESSION and (own.state == "breach" or earlier.state != "breach")
