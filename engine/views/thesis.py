"""Views of theses: their legs and readings, the ballots on a failed one, and past verdicts."""

from msgspec import Struct

from killgate.core import numbers
from killgate.core.text import counted, one_line, span
from killgate.engine.policy import applied_policy
from killgate.engine.records import theses, verdicts
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Thesis
from killgate.engine.records.verdicts import Judgement, LegResult, MetricReading, State, Verdict
from killgate.engine.thesis import ballots, judging


class ReadingView(Struct, frozen=True):
    """One condition of a leg, with what has been observed of its metric."""

    metric: str
    test: str
    threshold: str
    observed: str
    state: State
    share: float | None  # of the way to the threshold, where that means anything
    by: str
    at: float | None


class LegView(Struct, frozen=True):
    """One leg of a thesis, and how it stands."""

    name: str
    mode: str
    state: State
    readings: tuple[ReadingView, ...]  # the nearest to deciding the leg first


class BallotView(Struct, frozen=True):
    """One seat's ballot on a thesis that failed."""

    seat: str
    choice: str | None  # None if it is not cast yet
    confidence: str
    reasoning: str


class ThesisView(Struct, frozen=True):
    """A scope's current thesis, and how it stands."""

    scope: str
    name: str
    claim: str
    stage: str
    window: int
    left: str  # of the window, in words; empty unless it is being observed
    passed: int
    need: int
    legs: tuple[LegView, ...]
    ballots: tuple[BallotView, ...]
    intervention: tuple[str, ...]
    successor: str | None
    escalation: str | None
    waiting: str  # why actions wait, if they do


class VerdictView(Struct, frozen=True):
    """The verdict on a thesis that failed its gate."""

    scope: str
    thesis: str
    status: str
    why: str
    file: str
    gate: int  # for `verdict_page.render`
    at: float


def thesis_views(snapshot: Snapshot) -> tuple[ThesisView, ...]:
    """List the current thesis of each scope that has one."""
    views = (thesis_view(snapshot, scope) for scope in theses.scopes(snapshot.reader))
    return tuple(view for view in views if view)


def thesis_view(snapshot: Snapshot, scope: str) -> ThesisView | None:
    """Build the view of a scope's current thesis, or return None if it has none."""
    thesis = theses.current(snapshot.reader, scope)
    if thesis is None:
        return None
    judged = None if thesis.stage == "observing" else snapshot.reader.at(thesis.gate or 0)
    judgement = judged.read(Judgement) if judged else judging.judge(snapshot, scope, thesis)
    return ThesisView(
        scope=scope,
        name=one_line(thesis.spec.name),
        claim=one_line(thesis.spec.claim, 2000),
        stage="floor" if thesis.stage == "observing" and thesis.floors else thesis.stage,
        window=thesis.window.number,
        left=_time_left(snapshot, scope, thesis),
        passed=judgement.passed,
        need=thesis.spec.need,
        legs=tuple(map(leg_view, judgement.legs)),
        ballots=_ballot_views(snapshot, thesis) if judged and thesis.stage != "unsure" else (),
        intervention=tuple(one_line(text, 2000) for text in thesis.intervention),
        successor=one_line(thesis.successor.name) if thesis.successor else None,
        escalation=thesis.escalation or thesis.plea,
        waiting=one_line(thesis.why_waiting) if thesis.blocks_actions else "",
    )


def verdict_views(
    snapshot: Snapshot, scope: str | None = None, limit: int = 100
) -> list[VerdictView]:
    """List the latest verdicts, newest first."""
    views = []
    for record in verdicts.latest(snapshot.reader, scope, limit):
        verdict = record.read(Verdict)
        views.append(
            VerdictView(
                scope=record.scope,
                thesis=one_line(verdict.thesis),
                status=verdict.status,
                why=one_line(verdict.why),
                file=verdict.file,
                gate=verdict.gate,
                at=record.at,
            )
        )
    return views


def leg_view(leg: LegResult) -> LegView:
    """Build the view of a leg that has been judged."""
    readings = sorted(map(_reading_view, leg.readings), key=_nearness, reverse=leg.mode == "any")
    return LegView(one_line(leg.name), leg.mode, leg.state, tuple(readings))


def _reading_view(reading: MetricReading) -> ReadingView:
    condition, share = reading.parsed, None
    if reading.state == "pass":
        share = 1.0
    elif reading.value is not None and reading.state == "fail":
        climbs = condition.test in (">", ">=") and condition.threshold > 0
        share = min(0.99, max(0.0, float(reading.value / condition.threshold))) if climbs else 0.0
    threshold = numbers.shown(condition.threshold, percent=condition.percent)
    return ReadingView(
        metric=condition.metric,
        test=condition.test,
        threshold=threshold,
        observed=reading.observed,
        state=reading.state,
        share=share,
        by=one_line(reading.by),
        at=reading.at,
    )


def _nearness(reading: ReadingView) -> float:
    return -1.0 if reading.share is None else reading.share


def _time_left(snapshot: Snapshot, scope: str, thesis: Thesis) -> str:
    if thesis.stage != "observing":
        return ""
    closed, seconds, cycles = judging.progress(snapshot, scope, thesis)
    if closed:
        return "closed, not judged yet"
    return f"{counted(cycles, 'cycle') if cycles else span(seconds or 0)} left"


def _ballot_views(snapshot: Snapshot, thesis: Thesis) -> tuple[BallotView, ...]:
    cast = {ballot.seat: ballot for ballot in ballots.cast(snapshot.reader, thesis.gate or 0)}
    roster = applied_policy.in_force(snapshot.reader, snapshot.node).policy.council.roster
    views = []
    for seat in dict.fromkeys((*roster, *cast)):
        ballot = cast.get(seat, verdicts.Ballot(seat))
        confidence = "" if ballot.confidence is None else str(ballot.confidence)
        words = one_line(ballot.reasoning or ballot.problem, 2000)
        views.append(BallotView(one_line(seat), ballot.choice or ballot.fault, confidence, words))
    return tuple(views)
