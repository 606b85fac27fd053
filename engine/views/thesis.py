"""A thesis as the operator sees it."""

from msgspec import Struct

from killgate.core.text import counted, one_line, span
from killgate.engine.parsing import numbers
from killgate.engine.policy import applied_policy
from killgate.engine.records import theses, verdicts
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Thesis
from killgate.engine.records.verdicts import Judgement, LegResult, MetricReading, State, Verdict
from killgate.engine.thesis import ballots, judging


class ReadingView(Struct, frozen=True):
    metric: str
    test: str
    threshold: str
    observed: str
    state: State
    share: float | None  # of the way to the threshold, where that means anything
    by: str
    at: float | None


class LegView(Struct, frozen=True):
    name: str
    mode: str
    state: State
    readings: tuple[ReadingView, ...]  # the nearest to deciding the leg first


class BallotView(Struct, frozen=True):
    seat: str
    choice: str | None  # None: not cast yet
    confidence: str
    reasoning: str


class ThesisView(Struct, frozen=True):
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
    scope: str
    thesis: str
    status: str
    why: str
    file: str
    gate: int  # for `verdict_page.render`
    at: float


def thesis_views(snapshot: Snapshot) -> tuple[ThesisView, ...]:
    views = (thesis_view(snapshot, scope) for scope in theses.scopes(snapshot.reader))
    return tuple(view for view in views if view)


def thesis_view(snapshot: Snapshot, scope: str) -> ThesisView | None:
    thesis = theses.current(snapshot.reader, scope)
    if thesis is None:
        return None
    judged = None if thesis.stage == "observing" else snapshot.reader.at(thesis.gate or 0)
    judgement = judged.read(Judgement) if judged else judging.judge(snapshot, scope, thesis)
    return ThesisView(
        scope,
        one_line(thesis.spec.name),
        one_line(thesis.spec.claim, 2000),
        "floor" if thesis.stage == "observing" and thesis.floors else thesis.stage,
        thesis.window.number,
        _left(snapshot, scope, thesis),
        judgement.passed,
        thesis.spec.need,
        tuple(map(leg_view, judgement.legs)),
        _ballots(snapshot, thesis) if judged and thesis.stage != "unsure" else (),
        tuple(one_line(text, 2000) for text in thesis.intervention),
        one_line(thesis.successor.name) if thesis.successor else None,
        thesis.escalation or thesis.plea,
        one_line(thesis.why_waiting) if thesis.blocks_actions else "",
    )


def verdict_views(
    snapshot: Snapshot, scope: str | None = None, limit: int = 100
) -> list[VerdictView]:
    """The line of theses, newest first."""
    found = ((r, r.read(Verdict)) for r in verdicts.latest(snapshot.reader, scope, limit))
    return [
        VerdictView(r.scope, one_line(v.thesis), v.status, one_line(v.why), v.file, v.gate, r.at)
        for r, v in found
    ]


def leg_view(leg: LegResult) -> LegView:
    readings = sorted(map(_reading, leg.readings), key=_nearness, reverse=leg.mode == "any")
    return LegView(one_line(leg.name), leg.mode, leg.state, tuple(readings))


def _reading(reading: MetricReading) -> ReadingView:
    condition, share = reading.parsed, None
    if reading.state == "pass":
        share = 1.0
    elif reading.value is not None and reading.state == "fail":
        climbs = condition.test in (">", ">=") and condition.threshold > 0
        share = min(0.99, max(0.0, float(reading.value / condition.threshold))) if climbs else 0.0
    threshold = numbers.shown(condition.threshold, percent=condition.percent)
    return ReadingView(
        condition.metric,
        condition.test,
        threshold,
        reading.observed,
        reading.state,
        share,
        one_line(reading.by),
        reading.at,
    )


def _nearness(reading: ReadingView) -> float:
    return -1.0 if reading.share is None else reading.share


def _left(snapshot: Snapshot, scope: str, thesis: Thesis) -> str:
    if thesis.stage != "observing":
        return ""
    closed, seconds, cycles = judging.progress(snapshot, scope, thesis)
    if closed:
        return "closed, not judged yet"
    return f"{counted(cycles, 'cycle') if cycles else span(seconds or 0)} left"


def _ballots(snapshot: Snapshot, thesis: Thesis) -> tuple[BallotView, ...]:
    cast = {ballot.seat: ballot for ballot in ballots.cast(snapshot.reader, thesis.gate or 0)}
    roster = applied_policy.in_force(snapshot.reader, snapshot.node).policy.council.roster
    views = []
    for seat in dict.fromkeys((*roster, *cast)):
        ballot = cast.get(seat, verdicts.Ballot(seat))
        confidence = "" if ballot.confidence is None else str(ballot.confidence)
        words = one_line(ballot.reasoning or ballot.problem, 2000)
        views.append(BallotView(one_line(seat), ballot.choice or ballot.fault, confidence, words))
    return tuple(views)
