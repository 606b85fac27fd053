"""Why a cycle went as it did: all that the ledger knows of it, in sections."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.text import counted, plain
from killgate.engine.history import context
from killgate.engine.history.rounds import Round, RoundReader
from killgate.engine.markdown import utc
from killgate.engine.policy import applied_policy
from killgate.engine.records import call_text
from killgate.engine.records.decisions import HaltFinding, finding_key
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.tone import Tone
from killgate.engine.records.votes import Briefing, Reason, dollars
from killgate.engine.views.cycle import CycleView, cycle_view
from killgate.engine.views.decision import DecisionView, SeatRow
from killgate.engine.views.inbox import escalation_view

_STATUS_TEXTS = {
    "authorized": "authorised",
    "shadow": "let through by shadow mode",
    "silent": "went silent before its ruling",
    "none": "no decision is on record",
}
_RULE = "every seat says yes, none says TRIGGERED, and each is at least {floor} sure"
_RAN_TONES: dict[str, Tone] = {"done": "good", "failed": "bad", "unknown": "bad", "running": "warn"}


class Fact(Struct, frozen=True):
    """One labelled entry in a report."""

    label: str
    text: str  # safe to show, and it may have several lines
    form: Literal["words", "verbatim"] = "words"  # verbatim keeps its spaces and lines
    tone: Tone = "plain"


class Section(Struct, frozen=True):
    """A titled part of a report."""

    title: str
    facts: tuple[Fact, ...] = ()
    seats: tuple[SeatRow, ...] = ()  # drawn before the facts


class Report(Struct, frozen=True):
    """The full account of one cycle."""

    cycle: CycleView
    title: str  # `Cycle main/417: halted`
    summary: str
    sections: tuple[Section, ...]
    intact: bool  # whether its records still match their hashes


def report(snapshot: Snapshot, scope: str, cycle: int) -> Report:
    """Build a cycle's report, with all that followed up to `snapshot`, such as a later answer."""
    view = cycle_view(snapshot, scope, cycle)
    if view is None:
        raise KillgateError(f"Cycle {scope}/{cycle} had not begun.")
    cycle_rounds = RoundReader(snapshot.reader, scope).cycle(cycle)
    sections: list[Section] = []
    for number, (round_, decision) in enumerate(zip(cycle_rounds, view.decisions, strict=True), 1):
        count = f" {number} of {len(cycle_rounds)}" if len(cycle_rounds) > 1 else ""
        sections += [
            Section(f"Proposal{count}", tuple(_proposal(round_, decision))),
            Section(f"Briefing{count}", tuple(_briefing(snapshot, round_))),
            Section(f"Votes{count}", seats=decision.seats),
            Section(f"Ruling{count}", tuple(_ruling(snapshot, round_, decision))),
            Section(f"Afterwards{count}", tuple(_afterwards(snapshot, round_))),
        ]
    around = context.around(snapshot, view, imported=view.imported)
    chain, intact = context.chain(snapshot.reader, scope, cycle)
    sections += [Section("Circumstances", _facts(around)), Section("Chain", _facts(chain))]
    return Report(
        cycle=view,
        title=f"Cycle {view.name}: {_STATUS_TEXTS.get(view.status, view.status)}",
        summary=_summary(view),
        sections=tuple(section for section in sections if section.facts or section.seats),
        intact=intact,
    )


def cost_text(known: Decimal | None, unpriced: int = 0) -> str:
    """Put a cost into words, and say if some votes are missing from it."""
    if known is None:
        return "unknown"
    rest = f", and {counted(unpriced, 'vote')} of unknown cost" if unpriced else ""
    return dollars(known) + rest


def _summary(view: CycleView) -> str:
    whys = (decision.why for decision in view.decisions if decision.status == view.status)
    parts = [utc(view.at), "; ".join(dict.fromkeys(filter(None, whys)))]
    if view.decisions:
        parts.append(dollars(view.cost_usd))
    if view.is_open:
        parts.append("still open")
    if view.error:
        parts.append(f"ended with: {view.error}")
    if view.imported:
        parts.append("imported")
    return " · ".join(filter(None, parts))


def _facts(notes: list[context.Note]) -> tuple[Fact, ...]:
    return tuple(Fact(label, plain(text), tone=tone) for label, text, tone in notes)


def _proposal(round_: Round, decision: DecisionView) -> Iterator[Fact]:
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
    if round_.proposal and round_.roster:
        yield Fact("Session", f"{plain(round_.proposal.session)} before the vote")


def _briefing(snapshot: Snapshot, round_: Round) -> Iterator[Fact]:
    first = round_.first
    for record in snapshot.reader.find(
        Briefing.kind, scope=first.scope, cycle=first.cycle, after=first.seq, before=round_.ruled_at
    ):
        briefing = record.read(Briefing)
        if briefing.proposal == first.seq:
            shown = {name: value for name, value in briefing.context.items() if value}
            for name, value in shown.items():
                label = "Text" if name == "briefing" else name.replace("_", " ").capitalize()
                for item in value if isinstance(value, list) else [value]:
                    yield Fact(plain(label), plain(_in_words(item)))
            if not shown:
                yield Fact("Text", "the seats saw the action alone", tone="quiet")


def _in_words(item: object) -> str:
    """Put one item of a briefing into words, whatever its shape."""
    if isinstance(item, dict) and item.keys() == {"seat", "kind", "detail"}:
        return f"{Reason(**item)}: {item['detail']}".removesuffix(": ")
    if isinstance(item, dict) and item.keys() == {"cycle", "action", "reason"}:
        return "cycle {cycle}, {action}: {reason}".format_map(item)
    if isinstance(item, dict):
        return "; ".join(f"{name}: {_in_words(value)}" for name, value in item.items() if value)
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)


def _ruling(snapshot: Snapshot, round_: Round, decision: DecisionView) -> Iterator[Fact]:
    yield Fact(
        "Kill gate", f"{decision.gate}, {decision.basis}", tone=call_text.tone(decision.status)
    )
    for reason in decision.reasons:
        # A dissent's detail is its vote's reasoning, which stands whole among the votes.
        repeats = any(row.explanation.startswith(reason.detail) for row in decision.seats)
        yield Fact("Reason", reason.text if repeats else f"{reason.text}: {reason.detail}")
    if round_.ruling and round_.ruling.rule:
        yield Fact("Matched", plain(_rule_text(snapshot, round_.ruling.rule, round_.first.seq)))
    if round_.ruling and round_.ruling.note:
        yield Fact("Note", plain(round_.ruling.note))
    if round_.halt:
        yield Fact("Source", plain(f"halted: {round_.halt.halt_reason}"))
    if decision.seats:
        yield Fact("Rule", _RULE.format(floor=decision.floor))
    yield Fact("Policy", plain(context.policy(snapshot, round_)))
    if not decision.imported:
        yield Fact("Ran", decision.ran_text, tone=_RAN_TONES.get(decision.ran, "plain"))
    if decision.seats or decision.cost_usd is not None:
        yield Fact("Cost", cost_text(decision.cost_usd, decision.unpriced))


def _rule_text(snapshot: Snapshot, name: str, seq: int) -> str:
    """Spell a rule out as it stood at the time."""
    rulebook = applied_policy.in_force(snapshot.reader.as_of(seq), snapshot.node).rulebook
    for rule in rulebook.rules:
        if rule.name == name:
            limit = f", at most {rule.limit}" if rule.limit else ""
            return f"rule {name}: {rule}; then {rule.then}{limit}"
    return f"rule {name}"


def _afterwards(snapshot: Snapshot, round_: Round) -> Iterator[Fact]:
    reader, first = snapshot.reader, round_.first
    tries = {record.cycle: state for record, state in context.attempts(reader, round_)}
    if len(tries) > 1:
        for cycle, state in tries.items():
            how = f"halted at attempt {state.attempts}" if state.attempts else "authorised"
            this = " (this cycle)" if cycle == first.cycle else ""
            yield Fact("Retries", f"{first.scope}/{cycle} {how}{this}")
    for halt in dict.fromkeys(state.halt for state in tries.values() if state.halt):
        if finding := reader.newest(finding_key(halt), HaltFinding):
            yield Fact("Finding", plain(finding.text))
    if review := context.review(snapshot, round_):
        escalation = escalation_view(review)
        when = f", {utc(review.answered_at)}" if review.answered_at else ""
        answer = (
            f"{escalation.answer}{when}"
            if escalation.answer
            else f"pending ({escalation.timing(snapshot.now)})"
        )
        yield Fact(
            "Escalation", f"{escalation.id} {answer}", tone="plain" if escalation.answer else "warn"
        )
