"""The verdict file, built from the ledger alone, so that it can be built again."""

from collections.abc import Callable

from killgate.core.errors import KillgateError
from killgate.core.text import counted
from killgate.engine import markdown as md
from killgate.engine.records import verdicts
from killgate.engine.records.theses import Evidence, evidence_key
from killgate.engine.records.verdicts import Ballot, Judgement, Verdict
from killgate.engine.thesis import ballots
from killgate.store.reader import Reader
from killgate.store.record import Record

_HEADLINES = {
    "floor": "kept for one more window",
    "pivot": "closed, to pivot",
    "kill": "killed",
    "waiting": "failed, and waiting for a person",
}
_LEG_RESULTS = {"pass": "passed", "fail": "failed", "unknown": "unknown"}


def render(reader: Reader, gate: int) -> str:
    """The Markdown page for a gate's latest verdict. Raises KillgateError if it has none."""
    history, gate_record = reader.find(key=verdicts.key(gate)), reader.at(gate)
    if not (history and gate_record):
        raise KillgateError(f"The gate at record {gate} has no verdict.")
    verdict, judgement = history[-1].read(Verdict), gate_record.read(Judgement)
    ballot_records = reader.find(key=verdicts.ballot_key(gate), before=history[-1].seq)
    cast = [record.read(Ballot) for record in ballot_records]
    return md.page(
        f"# Thesis {md.inline(verdict.thesis)}: {_HEADLINES[verdict.status]}",
        f"> {md.inline(judgement.spec.claim)}",
        _summary(judgement, gate_record),
        md.bullets(
            f"{md.utc(record.at)}: {md.inline(record.read(Verdict).why)}" for record in history
        ),
        "## The test, against what was observed",
        _legs(judgement),
        "## Evidence",
        _evidence(evidence_for(reader, gate_record)),
        "## Ballots",
        _ballots(cast, verdict),
        "## What failed",
        _remarks(cast, lambda ballot: ballot.what_failed) or _legs_named(judgement, passed=False),
        "## What survives",
        _remarks(cast, lambda ballot: ballot.what_survives) or _legs_named(judgement, passed=True),
        "## Lessons",
        _remarks(cast, lambda ballot: ballot.lesson) or "No seat drew one.",
        *_optional_list("## The intervention", verdict.intervention),
        *_optional_list("## Directives that now bind", verdict.directives),
        "## Check this",
        f"This page is built from a hash-chained ledger, whose head was then `{history[-1].head}`. "
        "Whoever holds the ledger can show that nothing up to there has changed since:",
        md.block(f"killgate verify --head {history[-1].head}"),
    )


def evidence_for(reader: Reader, gate_record: Record) -> list[Record]:
    """The evidence attached from the opening of a gate's window until its first verdict."""
    first = reader.find(key=verdicts.key(gate_record.seq), limit=1)
    opened = gate_record.read(Judgement).window.seq
    before = first[0].seq if first else None
    return reader.find(key=evidence_key(gate_record.scope), after=opened, before=before)


def _summary(judgement: Judgement, gate_record: Record) -> str:
    spec, window, scope = judgement.spec, judgement.window, gate_record.scope
    length = spec.window or counted(spec.cycles or 0, "cycle")
    early = f" It was judged early: {md.inline(judgement.early)}" if judgement.early else ""
    return (
        f"That was the claim. Its test was fixed in advance: pass {spec.need} of "
        f"{counted(len(spec.legs), 'leg')} within {md.inline(length)}. Window {window.number} ran "
        f"in scope `{scope}` from {md.utc(window.at)} to {md.utc(judgement.closed_at)}, "
        f"and **{judgement.passed} of {len(spec.legs)}** passed.{early}"
    )


def _legs(judgement: Judgement) -> str:
    rows = []
    for leg in judgement.legs:
        name = f"{leg.name} ({leg.mode} of)" if len(leg.readings) > 1 else leg.name
        for place, reading in enumerate(leg.readings):
            seen = f"{reading.by}, {md.utc(reading.at)}" if reading.at else ""
            opening = (name, _LEG_RESULTS[leg.state]) if place == 0 else ("", "")
            rows.append((*opening, reading.condition, reading.observed, seen))
    return md.table(("Leg", "Result", "Needed", "Observed", "Observed by"), rows)


def _evidence(records: list[Record]) -> str:
    items = []
    for record in records:
        item = record.read(Evidence)
        if item.file:
            what = f"{md.code(item.file)}, SHA-256 `{item.sha256}`"
        else:
            what = md.inline(item.note)
        items.append(f"{what} ({md.inline(record.actor)}, {md.utc(record.at)})")
    return md.bullets(items) or "Nothing was attached besides the metrics."


def _ballots(cast: list[Ballot], verdict: Verdict) -> str:
    if not verdict.roster:
        return "The council has no seats, so the choice is a person's."
    by_seat = {ballot.seat: ballot for ballot in cast}
    rows = []
    for seat in verdict.roster:
        ballot = by_seat.get(seat, Ballot(seat, problem="no ballot"))
        confidence = "" if ballot.confidence is None else ballot.confidence
        # This page may be published, so a provider's error text stays on the ledger.
        fault = f"invalid: {ballot.problem}" if ballot.fault == "invalid" else ballot.fault
        reason = ballot.reasoning or fault or ballot.problem
        rows.append((seat, ballot.choice or "none", confidence, reason))
    meanings = "; ".join(f"{choice} is to {what}" for choice, what in ballots.CHOICES.items())
    rule = "A or B carries with over half of the seats, and C only with all of them."
    table = md.table(("Seat", "Choice", "Confidence", "Why"), rows)
    return f"Each seat chose alone. {meanings}. {rule}\n\n{table}"


def _remarks(cast: list[Ballot], remark_of: Callable[[Ballot], str]) -> str:
    """A list of what the seats wrote in one field, each remark once with the seats that made it."""
    seats: dict[str, list[str]] = {}
    for ballot in cast:
        if text := remark_of(ballot):
            seats.setdefault(text, []).append(ballot.seat)
    return md.bullets(
        f"{md.inline(text)} ({md.inline(', '.join(who))})" for text, who in seats.items()
    )


def _legs_named(judgement: Judgement, *, passed: bool) -> str:
    names = [md.inline(leg.name) for leg in judgement.legs if (leg.state == "pass") == passed]
    verb = "passed" if passed else "did not pass"
    return f"The legs that {verb}: {', '.join(names)}." if names else "No leg passed."


def _optional_list(heading: str, items: tuple[str, ...]) -> tuple[str, ...]:
    return (heading, md.bullets(map(md.inline, items))) if items else ()
