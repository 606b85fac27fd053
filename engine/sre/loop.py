"""`loop_lag` and `council_session`, as the ledger tells them."""

from msgspec.structs import replace

from killgate.core.text import span
from killgate.engine import tally
from killgate.engine.council import standing
from killgate.engine.deciding.cycles import CycleStart
from killgate.engine.escalations import model
from killgate.engine.moment import Moment
from killgate.engine.policy.model import Policy
from killgate.engine.reading.durations import DAY, seconds
from killgate.engine.sre import attempts
from killgate.engine.sre.records import Reading, against
from killgate.engine.sre.settings import SESSION, Sre


def lag(moment: Moment, sre: Sre, limit_ms: int) -> Reading:
    """The `loop_lag` of the loop that lags most."""
    if not sre.has_loop:
        return Reading("unset")
    scopes = sre.loops or _default_loop(moment, sre)
    if not scopes:
        return Reading("unset", detail="no scope marks its cycles")
    lags = {scope: ms for scope in scopes if (ms := _lag_of(moment, scope)) is not None}
    unbegun = [scope for scope in scopes if scope not in lags]
    if unbegun and max(lags.values(), default=0) <= limit_ms:
        return Reading("unknown", limit=limit_ms, detail=f"no cycle yet in {unbegun[0]}")
    worst = max(lags, key=lags.__getitem__)
    reading, detail = against(lags[worst], limit_ms), f"since a cycle of {worst} completed"
    completed_at = tally.of(moment.reader, worst).completed_at or 0
    if reading.state == "breach" and completed_at > moment.now:
        detail = f"the last cycle of {worst} is dated that far ahead; check the clock"
    return replace(reading, detail=detail)


def session(moment: Moment, policy: Policy) -> Reading:
    reader, roster = moment.reader, policy.council.roster
    out = [
        f"{seat} {how}"
        for how, seats in (("is benched", standing.benched), ("does not answer", standing.down))
        for seat in seats(reader, moment.node)
        if seat in roster
    ]
    if out:
        return Reading("breach", "DOWN", detail="; ".join(out))
    if silence := gone_silent(moment, policy.sre):
        return silence
    return Reading("ok", "UP") if roster else Reading("unset", detail="there are no seats")


def gone_silent(moment: Moment, sre: Sre) -> Reading | None:
    """A round or cycle that was begun, and that no later cycle or repair has made up for."""
    reader = moment.reader
    mended = attempts.mended(reader, moment.node, SESSION)
    for scope in tally.live_scopes(reader):
        totals = tally.of(reader, scope)
        answered = max(mended, totals.completed_seq)
        for begun in totals.rounds:
            is_due = not moment.now <= begun.due <= moment.now + DAY  # later, by a wrong clock
            if is_due and begun.proposal > answered:
                detail = f"the vote in cycle {scope}/{begun.cycle} never ended"
                return Reading("breach", "STALE", detail=detail, seq=begun.proposal)
        for cycle in reversed(totals.open_cycles):
            if abs(moment.now - cycle.at) <= seconds(sre.silent_after):
                continue
            [last] = reader.find(scope=scope, cycle=cycle.number, limit=1, newest_first=True)
            if last.seq <= answered or _is_busy(moment, scope, cycle.number):
                continue
            quiet = _time_since(moment, scope, last.seq, last.at)
            if quiet > seconds(sre.silent_after):
                detail = f"cycle {scope}/{cycle.number} has been silent for {span(quiet)}"
                return Reading("breach", "STALE", detail=detail)
    return None


def newest_completion(moment: Moment) -> int:
    """Its `seq`, in any scope."""
    scopes = tally.live_scopes(moment.reader)
    return max((tally.of(moment.reader, scope).completed_seq for scope in scopes), default=-1)


def _default_loop(moment: Moment, sre: Sre) -> tuple[str, ...]:
    """The policy's `scope` if that is a loop, or else the loop that lags least, if any."""
    reader, lags = moment.reader, {}
    live = tally.live_scopes(reader)
    for scope in sorted(live, key=lambda scope: scope != sre.scope):
        is_loop = sre.expects_cycles or reader.find(CycleStart.kind, scope=scope, limit=1)
        if is_loop and (ms := _lag_of(moment, scope)) is not None:
            if scope == sre.scope:
                return (scope,)
            lags[scope] = ms
    if lags:
        return (min(lags, key=lags.__getitem__),)
    is_too_early_to_tell = not any(tally.of(reader, scope).completed for scope in live)
    return (sre.scope,) if sre.expects_cycles or is_too_early_to_tell else ()


def _lag_of(moment: Moment, scope: str) -> int | None:
    """A loop that has never completed a cycle lags from the start of its first."""
    totals = tally.of(moment.reader, scope)
    seq, at = totals.completed_seq, totals.completed_at
    if at is None and totals.cycles:
        for first in moment.reader.find(CycleStart.kind, scope=scope, limit=1):
            seq, at = first.seq, first.at
    return None if at is None else int(1000 * _time_since(moment, scope, seq, at))


def _time_since(moment: Moment, scope: str, seq: int, at: float) -> float:
    """Without paused time. A record from the future counts as that old, never as fresh."""
    if at > moment.now:
        return at - moment.now
    return moment.stopwatch(scope, seq, at).elapsed(moment.now)


def _is_busy(moment: Moment, scope: str, cycle: int) -> bool:
    """Its action is running, or it waits for a person."""
    if any(run.cycle == cycle for run in tally.of(moment.reader, scope).running):
        return True
    return any((asked.scope, asked.cycle) == (scope, cycle) for asked in model.pending(moment))
