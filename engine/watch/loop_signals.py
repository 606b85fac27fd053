"""The signals `loop_lag` and `council_session`, which are worked out from the ledger."""

from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.text import span
from killgate.engine.council import seat_status
from killgate.engine.policy.settings import Policy
from killgate.engine.policy.sre_settings import Sre
from killgate.engine.records import escalations, scope_totals, watch
from killgate.engine.records.cycles import CycleStart
from killgate.engine.records.health import SESSION, Reading
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch.reports import against


def lag(snapshot: Snapshot, sre: Sre, limit_ms: int) -> Reading:
    """Read `loop_lag`: the time since a cycle completed, in the watched loop that lags most."""
    if not sre.has_loop:
        return Reading("unset")
    scopes = sre.loops or _default_loop(snapshot, sre)
    if not scopes:
        return Reading("unset", detail="no scope marks its cycles")
    lags = {scope: ms for scope in scopes if (ms := _lag_ms(snapshot, scope)) is not None}
    not_started = [scope for scope in scopes if scope not in lags]
    if not_started and max(lags.values(), default=0) <= limit_ms:
        return Reading("unknown", limit=limit_ms, detail=f"no cycle yet in {not_started[0]}")
    worst = max(lags, key=lambda scope: lags[scope])
    reading = against(lags[worst], limit_ms)
    detail = f"since a cycle of {worst} completed"
    completed_at = scope_totals.of(snapshot.reader, worst).completed_at or 0
    if reading.state == "breach" and completed_at > snapshot.now:
        detail = f"the last cycle of {worst} is dated that far ahead; check the clock"
    return replace(reading, detail=detail)


def session(snapshot: Snapshot, policy: Policy) -> Reading:
    """Read `council_session`: DOWN if a seat cannot vote, STALE if work went silent, or else UP."""
    reader, roster = snapshot.reader, policy.council.roster
    benched = seat_status.benched(reader, snapshot.node)
    down = seat_status.down(reader, snapshot.node)
    problems = [f"{seat} is benched" for seat in benched if seat in roster]
    problems += [f"{seat} does not answer" for seat in down if seat in roster]
    if problems:
        return Reading("breach", "DOWN", detail="; ".join(problems))
    if stale := _stale_reading(snapshot, policy.sre):
        return stale
    return Reading("ok", "UP") if roster else Reading("unset", detail="there are no seats")


def newest_completion(snapshot: Snapshot) -> int:
    """Return the `seq` at which a cycle last completed in any scope, or -1 with no scope."""
    reader = snapshot.reader
    scopes = scope_totals.live_scopes(reader)
    return max((scope_totals.of(reader, scope).completed_seq for scope in scopes), default=-1)


def _stale_reading(snapshot: Snapshot, sre: Sre) -> Reading | None:
    """Look for a vote or a cycle that went silent, with no completed cycle or repair after it."""
    reader, now = snapshot.reader, snapshot.now
    silent_after = seconds(sre.silent_after)
    repaired_at = watch.last_repair_seq(reader, snapshot.node, SESSION)
    for scope in scope_totals.live_scopes(reader):
        totals = scope_totals.of(reader, scope)
        settled_upto = max(repaired_at, totals.completed_seq)
        for vote in totals.rounds:
            if vote.is_abandoned(now) and vote.proposal > settled_upto:
                detail = f"the vote in cycle {scope}/{vote.cycle} never ended"
                return Reading("breach", "STALE", detail=detail, seq=vote.proposal)
        for cycle in reversed(totals.open_cycles):
            if abs(now - cycle.at) <= silent_after:
                continue
            [last] = reader.find(scope=scope, cycle=cycle.number, limit=1, newest_first=True)
            if last.seq <= settled_upto or _is_busy(snapshot, scope, cycle.number):
                continue
            silence = _unpaused_time_since(snapshot, scope, last.seq, last.at)
            if silence > silent_after:
                detail = f"cycle {scope}/{cycle.number} has been silent for {span(silence)}"
                return Reading("breach", "STALE", detail=detail)
    return None


def _default_loop(snapshot: Snapshot, sre: Sre) -> tuple[str, ...]:
    """Choose the scope to watch when `sre.loops` names none.

    It is `sre.scope` if that is a loop, or else the loop that lags least. There may be none.
    """
    reader = snapshot.reader
    live = scope_totals.live_scopes(reader)
    lags = {}
    for scope in sorted(live, key=lambda scope: scope != sre.scope):
        is_loop = sre.expects_cycles or reader.find(CycleStart.kind, scope=scope, limit=1)
        lag_ms = _lag_ms(snapshot, scope) if is_loop else None
        if lag_ms is None:
            continue
        if scope == sre.scope:
            return (scope,)
        lags[scope] = lag_ms
    if lags:
        return (min(lags, key=lambda scope: lags[scope]),)
    is_too_early_to_tell = not any(scope_totals.of(reader, scope).completed for scope in live)
    return (sre.scope,) if sre.expects_cycles or is_too_early_to_tell else ()


def _lag_ms(snapshot: Snapshot, scope: str) -> int | None:
    """Measure from the last completed cycle or, if none has completed, from the first's start."""
    totals = scope_totals.of(snapshot.reader, scope)
    seq, at = totals.completed_seq, totals.completed_at
    if at is None and totals.cycles:
        for first in snapshot.reader.find(CycleStart.kind, scope=scope, limit=1):
            seq, at = first.seq, first.at
    return None if at is None else int(1000 * _unpaused_time_since(snapshot, scope, seq, at))


def _unpaused_time_since(snapshot: Snapshot, scope: str, seq: int, at: float) -> float:
    """Count the seconds since a record. One dated ahead counts as that old, never as fresh."""
    if at > snapshot.now:
        return at - snapshot.now
    return snapshot.stopwatch(scope, seq, at).elapsed(snapshot.now)


def _is_busy(snapshot: Snapshot, scope: str, cycle: int) -> bool:
    """Tell whether a cycle is silent for good reason: its action runs, or a person is asked."""
    if any(run.cycle == cycle for run in scope_totals.of(snapshot.reader, scope).running):
        return True
    return any(
        escalation.scope == scope and escalation.cycle == cycle
        for escalation in escalations.pending(snapshot)
    )
