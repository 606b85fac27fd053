"""Why a cycle went as it did: all that the ledger knows of it, in sections."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.text import counted, plain
from killgate.engine.history import context
from killgate.engine.history.rounds import Gatherer, Round
from killgate.engine.markdown import utc
from killgate.engine.records.decisions import HaltFinding, finding_key
from killgate.engine.records.record_summaries import Tone
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Briefing, Reason, dollars
from killgate.engine.views.cycle import CycleView, cycle_view
from killgate.engine.views.decision import DecisionView, SeatRow
from killgate.engine.views.inbox import escalation_view

_STATUSES = {
    "authorized": "authorised",
    "silent": "went silent before its ruling",
    "none": "no decision is on record",
}
_RULE = "every seat says yes, none says TRIGGERED, and each is at least {floor} sure"
_RAN: dict[str, Tone] = {"done": "good", "failed": "bad", "unknown": "bad", "running": "warn"}


class Fact(Struct, frozen=True):
    label: str
    text: str  # safe to show, and it may have several lines
    form: Literal["words", "verbatim"] = "words"  # verbatim keeps its spaces and lines
    tone: Tone = "plain"


class Section(Struct, frozen=True):
    title: str
    facts: tuple[Fact, ...] = ()
    seats: tuple[SeatRow, ...] = ()  # drawn before the facts


class Report(Struct, frozen=True):
    cycle: CycleView
    title: str  # `Cycle main/417: halted`
    summary: str
    sections: tuple[Section, ...]
    intact: bool  # whether its records still match their hashes


def report(snapshot: Snapshot, scope: str, cycle: int) -> Report:
    """With all that followed up to `moment`, such as a person's later answer."""
    view = cycle_view(snapshot, scope, cycle)
    if view is None:
        raise KillgateError(f"Cycle {scope}/{cycle} had not begun.")
    held, sections = Gatherer(snapshot.reader, scope).cycle(cycle), list[Section]()
    for place, (one, decision) in enumerate(zip(held, view.decisions, strict=True), 1):
        count = f" {place} of {len(held)}" * (len(held) > 1)
        sections += [
            Section(f"Proposal{count}", tuple(_proposal(one, decision))),
            Section(f"Briefing{count}", tuple(_briefing(snapshot, one))),
            Section(f"Votes{count}", (), decision.seats),
            Section(f"Ruling{count}", tuple(_ruling(snapshot, one, decision))),
            Section(f"Afterwards{count}", tuple(_afterwards(snapshot, one))),
        ]
    around = context.around(snapshot, view, imported=view.imported)
    chain, intact = context.chain(snapshot.reader, scope, cycle)
    sections += [Section("Circumstances", _facts(around)), Section("Chain", _facts(chain))]
    whys = dict.fromkeys(d.why for d in view.decisions if d.status == view.status and d.why)
    notes = (
        utc(view.at),
        "; ".join(whys),
        view.decisions and dollars(view.cost_usd),
        view.is_open and "still open",
        view.error and f"ended with: {view.error}",
        view.imported and "imported",
    )
    return Report(
        view,
        f"Cycle {view.name}: {_STATUSES.get(view.status, view.status)}",
        " · ".join(note for note in notes if isinstance(note, str) and note),
        tuple(section for section in sections if section.facts or section.seats),
        intact,
    )


def cost_text(known: Decimal | None, unpriced: int = 0) -> str:
    if known is None:
        return "unknown"
    rest = f", and {counted(unpriced, 'vote')} of unknown cost" if unpriced else ""
    return dollars(known) + rest


def _facts(notes: list[context.Note]) -> tuple[Fact, ...]:
    return tuple(Fact(label, plain(text), tone=tone) for label, text, tone in notes)


def _proposal(one: Round, decision: DecisionView) -> Iterator[Fact]:
    if decision.action:
        yield Fact("Action", decision.action)
    if decision.command:
        yield Fact("Command", decision.command, "verbatim")
        yield Fact("Folder", decision.folder, "verbatim")
    if decision.payload is not None:
        yield Fact("Payload", decision.payload, "verbatim")
    for label, text in decision.sources:
        yield Fact(label, text, "verbatim")
    if not decision.imported:
        purpose = {"repair": ", as a fix", "thesis": ", to open a thesis"}.get(decision.purpose, "")
        yield Fact("Proposed", f"{utc(decision.at)} by {decision.by} on {decision.host}{purpose}")
        yield Fact("Attempt", str(decision.attempt))
    if one.proposal and one.roster:
        yield Fact("Session", f"{plain(one.proposal.session)} before the vote")


def _briefing(snapshot: Snapshot, one: Round) -> Iterator[Fact]:
    first = one.first
    for record in snapshot.reader.find(
        Briefing.kind, scope=first.scope, cycle=first.cycle, after=first.seq, before=one.ruled_at
    ):
        briefing = record.read(Briefing)
        if briefing.proposal == first.seq:
            told = {name: value for name, value in briefing.context.items() if value}
            for name, value in told.items():
                label = "Text" if name == "briefing" else name.replace("_", " ").capitalize()
                for item in value if isinstance(value, list) else [value]:
                    yield Fact(plain(label), plain(_in_words(item)))
            if not told:
                yield Fact("Text", "the seats saw the action alone", tone="quiet")


def _in_words(item: object) -> str:
    if isinstance(item, dict) and item.keys() == {"seat", "kind", "detail"}:
        return f"{Reason(**item)}: {item['detail']}".removesuffix(": ")
    if isinstance(item, dict) and item.keys() == {"cycle", "action", "reason"}:
        return "cycle {cycle}, {action}: {reason}".format_map(item)
    if isinstance(item, dict):
        return "; ".join(f"{name}: {_in_words(value)}" for name, value in item.items() if value)
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)


def _ruling(snapshot: Snapshot, one: Round, decision: DecisionView) -> Iterator[Fact]:
    tones: dict[str, Tone] = {"authorized": "good", "halted": "bad"}
    yield Fact(
        "Kill gate", f"{decision.gate}, {decision.basis}", tone=tones.get(decision.status, "warn")
    )
    for reason in decision.reasons:
        # A dissent's detail is its vote's reasoning, which stands whole among the votes.
        repeats = any(row.explanation.startswith(reason.detail) for row in decision.seats)
        yield Fact("Reason", reason.text if repeats else f"{reason.text}: {reason.detail}")
    if one.ruling and one.ruling.note:
        yield Fact("Note", plain(one.ruling.note))
    if one.halt:
        yield Fact("Source", plain(f"halted: {one.halt.halt_reason}"))
    if decision.seats:
        yield Fact("Rule", _RULE.format(floor=decision.floor))
    yield Fact("Policy", plain(context.policy(snapshot, one)))
    if not decision.imported:
        yield Fact("Ran", decision.ran_text, tone=_RAN.get(decision.ran, "plain"))
    if decision.seats or decision.cost_usd is not None:
        yield Fact("Cost", cost_text(decision.cost_usd, decision.unpriced))


def _afterwards(snapshot: Snapshot, one: Round) -> Iterator[Fact]:
    reader, first = snapshot.reader, one.first
    tries = {record.cycle: case for record, case in context.attempts(reader, one)}
    for cycle, case in tries.items() if len(tries) > 1 else ():
        how = f"halted at attempt {case.attempts}" if case.attempts else "authorised"
        this = " (this cycle)" if cycle == first.cycle else ""
        yield Fact("Retries", f"{first.scope}/{cycle} {how}{this}")
    for halt in dict.fromkeys(case.halt for case in tries.values() if case.halt):
        if found := reader.newest(finding_key(halt), HaltFinding):
            yield Fact("SRE found", plain(found.text))
    if review := context.review(snapshot, one):
        asked = escalation_view(review)
        when = f", {utc(review.answered_at)}" if review.answered_at else ""
        answer = (
            f"{asked.answer}{when}" if asked.answer else f"pending ({asked.timing(snapshot.now)})"
        )
        yield Fact("Escalation", f"{asked.id} {answer}", tone="plain" if asked.answer else "warn")
