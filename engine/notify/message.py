"""A notice in words that read well on a phone."""

import shlex
import time
from collections.abc import Iterator

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import one_line, span
from killgate.engine.escalations import model
from killgate.engine.escalations.model import Escalation
from killgate.engine.moment import Moment
from killgate.engine.notify.outbox import Waiting
from killgate.store.record import stamp

_HEADLINES = {
    "escalation": "needs you",
    "reminder": "still needs you",
    "triggered": "TRIGGERED",
    "self-halt": "a seat halted itself",
    "kill": "KILLED",
    "alarm": "ALARM",
}
_MOST_LISTED = 5
_LATE = 120


class Message(Struct, frozen=True):
    """As JSON, this is what a notify command reads."""

    topic: str
    title: str
    message: str  # the whole body
    text: str  # only what is asked or announced
    host: str
    scope: str
    time: str
    head: str
    id: str = ""
    escalation: str | None = None
    deadline: str | None = None


def bare(topic: str, text: str, host: str, now: float, head: str = "") -> Message:
    """One that is on no ledger."""
    body = "\n\n".join(filter(None, (one_line(text, 1000), head and f"Ledger {head}")))
    return Message(topic, _title(host, topic), body, text, host, GLOBAL, stamp(now), head)


def compose(moment: Moment, waiting: Waiting) -> Message:
    """Each piece of foreign text is kept to one line, so that none can pose as killgate's own."""
    record, notice, head = waiting.record, waiting.notice, str(moment.reader.head)
    escalation = model.load(moment, notice.escalation) if notice.escalation else None
    where = f"Host {one_line(record.host)}" + f", scope {record.scope}" * (record.scope != GLOBAL)
    if moment.now - record.at > _LATE:
        where += f", {span(moment.now - record.at)} ago"
    parts = [one_line(notice.text, 700)]
    if escalation:
        parts = [f"{escalation.id}: {parts[0]}", "\n".join(_facts(escalation))]
        parts.append("\n".join(_answering(escalation, moment.now)))
    parts.append(f"{where}\nLedger {head}")
    return Message(
        notice.topic,
        _title(record.host, notice.topic) + (f" ({escalation.id})" if escalation else ""),
        "\n\n".join(filter(None, parts)),
        notice.text,
        record.host,
        record.scope,
        record.time,
        head,
        waiting.id,
        notice.escalation,
        stamp(escalation.deadline) if escalation and escalation.deadline else None,
    )


def _title(host: str, topic: str) -> str:
    return f"killgate on {one_line(host, 60)}: {_HEADLINES.get(topic, topic)}"


def _facts(escalation: Escalation) -> Iterator[str]:
    asked = escalation.asked
    if asked.action and asked.action.command:
        yield f"Runs: {one_line(shlex.join(asked.action.command))}"
    if asked.action and asked.action.payload is not None:
        yield f"Has a payload: see killgate inbox {escalation.id}"
    objections = [f"{reason}: {reason.detail}".removesuffix(": ") for reason in asked.objections]
    for items in (objections, asked.evidence):
        yield from (f"- {one_line(item, 180)}" for item in items[:_MOST_LISTED])
        if len(items) > _MOST_LISTED:
            yield f"- and {len(items) - _MOST_LISTED} more"


def _answering(escalation: Escalation, now: float) -> Iterator[str]:
    asked, name = escalation.asked, escalation.id
    if escalation.status != "pending":
        yield f"It is already {escalation.status}, and needs no answer."
        return
    if asked.silence == "wait":
        yield "No deadline: it keeps waiting until you answer."
    else:
        deadline = escalation.deadline or now + asked.allowed  # this message starts the clock
        when = time.strftime("%a %H:%M %Z", time.localtime(deadline))
        yield f"Deadline: in {span(round(deadline - now))} ({when})."
        yield f"With no answer, {escalation.on_silence}."
    for choice, what in asked.choices.items():
        yield f"{one_line(what, 100)}: killgate approve {name} --choice {choice}"
    if not asked.choices:
        if asked.on_approve:
            yield f"If you approve, {one_line(asked.on_approve)}."
        yield f"Yes: killgate approve {name}"
        yield f"No: killgate deny {name}"
