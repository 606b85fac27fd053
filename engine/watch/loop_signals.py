"""`loop_lag` and `council_session`, as the ledger tells them."""

from msgspec.structs import replace

from killgate.core.durations import DAY, seconds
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
    """The `loop_lag` of the loop that lags most."""
    if not sre.has_loop:
        return Reading("unset")
    scopes = sre.loops or _default_loop(snapshot, sre)
    if not scopes:
        return Reading("unset", detail="no scope marks its cycles")
    lags = {scope: ms for scope in scopes if (ms := _lag_of(snapshot, scope)) is not None}
    unbegun = [scope for scope in scopes if scope not in lags]
    if unbegun and max(lags.values(), default=0) <= limit_ms:
        return Reading("unknown", limit=limit_ms, detail=f"no cycle yet in {unbegun[0]}")
    worst = max(lags, key=lags.__getitem__)
    reading, detail = against(lags[worst], limit_ms), f"since a cycle of {worst} completed"
    completed_at = scope_totals.of(snapshot.reader, worst).completed_at or 0
    if reading.state == "breach" and completed_at > snapshot.now:
        detail = f"the last cycle of {worst} is dated that far ahead; check the clock"
    return replace(reading, detail=detail)


def session(snapshot: Snapshot, policy: Policy) -> Reading:
    reader, roster = snapshot.reader, policy.council.roster
    out = [
        f"{seat} {how}"
        for how, seats in (
            ("is benched", seat_status.benched),
            ("does not answer", seat_status.down),
        )
        for seat in seats(reader, snapshot.node)
        if seat in roster
    ]
    if out:
        return Reading("breach", "DOWN", detail="; ".join(out))
    if silence := gone_silent(snapshot, policy.sre):
        return silence
    return Reading("ok", "UP") if roster else Reading("unset", detail="there are no seats")


def gone_silent(snapshot: Snapshot, sre: Sre) -> Reading | None:
    """A round or cycle that was begun, and that no later cycle or repair has made up for."""
    reader = snapshot.reader
    mended = watch.mended(reader, snapshot.node, SESSION)
    for scope in scope_totals.live_scopes(reader):
        totals = scope_totals.of(reader, scope)
        answered = max(mended, totals.completed_seq)
        for begun in totals.rounds:
            is_due = not snapshot.now <= begun.due <= snapshot.now + DAY  # later, by a wrong clock
            if is_due and begun.proposal > answered:
                detail = f"the vote in cycle {scope}/{begun.cycle} never ended"
                return Reading("breach", "STALE", detail=detail, seq=begun.proposal)
        for cycle in reversed(totals.open_cycles):
            if abs(snapshot.now - cycle.at) <= seconds(sre.silent_after):
                continue
            [last] = reader.find(scope=scope, cycle=cycle.number, limit=1, newest_first=True)
            if last.seq <= answered or _is_busy(snapshot, scope, cycle.number):
                continue
            quiet = _time_since(snapshot, scope, last.seq, last.at)
            if quiet > seconds(sre.silent_after):
                detail = f"cycle {scope}/{cycle.number} has been silent for {span(quiet)}"
                return Reading("breach", "STALE", detail=detail)
    return None


def newest_completion(snapshot: Snapshot) -> int:
    """Its `seq`, in any scope."""
    scopes = scope_totals.live_scopes(snapshot.reader)
    return max(
        (scope_totals.of(snapshot.reader, scope).completed_seq for scope in scopes), default=-1
    )


def _default_loop(snapshot: Snapshot, sre: Sre) -> tuple[str, ...]:
    """The policy's `scope` if that is a loop, or else the loop that lags least, if any."""
    reader, lags = snapshot.reader, {}
    live = scope_totals.live_scopes(reader)
    for scope in sorted(live, key=lambda scope: scope != sre.scope):
        is_loop = sre.expects_cycles or reader.find(CycleStart.kind, scope=scope, limit=1)
        if is_loop and (ms := _lag_of(snapshot, scope)) is not None:
            if scope == sre.scope:
                return (scope,)
            lags[scope] = ms
    if lags:
        return (min(lags, key=lags.__getitem__),)
    is_too_early_to_tell = not any(scope_totals.of(reader, scope).completed for scope in live)
    return (sre.scope,) if sre.expects_cycles or is_too_early_to_tell else ()


def _lag_of(snapshot: Snapshot, scope: str) -> int | None:
    """A loop that has never completed a cycle lags from the start of its first."""
    totals = scope_totals.of(snapshot.reader, scope)
    seq, at = totals.completed_seq, totals.completed_at
    if at is None and totals.cycles:
        for first in snapshot.reader.find(CycleStart.kind, scope=scope, limit=1):
            seq, at = first.seq, first.at
    return None if at is None else int(1000 * _time_since(snapshot, scope, seq, at))


def _time_since(snapshot: Snapshot, scope: str, seq: int, at: float) -> float:
    """Without paused time. A record from the future counts as that old, never as fresh."""
    if at > snapshot.now:
        return at - snapshot.now
    return snapshot.stopwatch(scope, seq, at).elapsed(snapshot.now)


def _is_busy(snapshot: Snapshot, scope: str, cycle: int) -> bool:
    """Its action is running, or it waits for a person."""
    if any(run.cycle == cycle for run in scope_totals.of(snapshot.reader, scope).running):
        return True
    return any(
        (asked.scope, asked.cycle) == (scope, cycle) for asked in escalations.pending(snapshot)
    )
