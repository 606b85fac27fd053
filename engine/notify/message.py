"""A notice in words that read well on a phone."""

import shlex
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import one_line, span
from killgate.engine.escalations import model
from killgate.engine.escalations.model import Escalation
from killgate.engine.moment import Moment
from killgate.engine.notify.fitting import Line, Need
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
_QUESTION, _FACTS, _ANSWERING, _FOOTER = range(4)  # the paragraphs


class Message(Struct, frozen=True):
    """As JSON, this is what a notify command reads."""

    topic: str
    title: str
    text: str  # only what is asked or announced
    host: str
    scope: str
    time: str
    head: str
    id: str = ""
    escalation: str | None = None
    deadline: str | None = None
    message: str = ""  # the whole body


class Draft(NamedTuple):
    """A message whose body is still in lines, to be fitted to each target."""

    message: Message
    lines: list[Line]


def bare(topic: str, text: str, host: str, now: float, head: str = "") -> Draft:
    """A message that is on no ledger."""
    lines = [Line(_QUESTION, Need.ESSENTIAL, quoted=one_line(text, 1000))]
    if head:
        lines.append(Line(_FOOTER, Need.CONTEXT, f"Ledger {head}"))
    return Draft(Message(topic, _title(host, topic), text, host, GLOBAL, stamp(now), head), lines)


def compose(moment: Moment, waiting: Waiting) -> Draft:
    """Each piece of foreign text is kept to one line, so that none can pose as killgate's own."""
    record, notice, head = waiting.record, waiting.notice, str(moment.reader.head)
    escalation = model.load(moment, notice.escalation) if notice.escalation else None
    where = f"Host {one_line(record.host)}"
    if record.scope != GLOBAL:
        where += f", scope {record.scope}"
    if moment.now - record.at > _LATE:
        where += f", {span(moment.now - record.at)} ago"
    label = f"{escalation.id}: " if escalation else ""
    lines = [Line(_QUESTION, Need.ESSENTIAL, label, one_line(notice.text, 700))]
    if escalation:
        lines += [*_facts(escalation), *_answering(escalation, moment.now)]
    lines += [Line(_FOOTER, Need.CONTEXT, text) for text in (where, f"Ledger {head}")]
    message = Message(
        topic=notice.topic,
        title=_title(record.host, notice.topic) + (f" ({escalation.id})" if escalation else ""),
        text=notice.text,
        host=record.host,
        scope=record.scope,
        time=record.time,
        head=head,
        id=waiting.id,
        escalation=notice.escalation,
        deadline=stamp(escalation.deadline) if escalation and escalation.deadline else None,
    )
    return Draft(message, lines)


def _title(host: str, topic: str) -> str:
    return f"killgate on {one_line(host, 60)}: {_HEADLINES.get(topic, topic)}"


def _facts(escalation: Escalation) -> Iterator[Line]:
    asked = escalation.asked
    if asked.action and asked.action.command:
        yield Line(_FACTS, Need.CONSEQUENCE, "Runs: ", one_line(shlex.join(asked.action.command)))
    if asked.action and asked.action.payload is not None:
        yield Line(_FACTS, Need.CONSEQUENCE, f"Has a payload: see killgate inbox {escalation.id}")
    objections = [f"{reason}: {reason.detail}".removesuffix(": ") for reason in asked.objections]
    for items in (objections, asked.evidence):
        for item in items[:_MOST_LISTED]:
            yield Line(_FACTS, Need.DETAIL, "- ", one_line(item, 180))
        if len(items) > _MOST_LISTED:
            yield Line(_FACTS, Need.DETAIL, f"- and {len(items) - _MOST_LISTED} more")


def _answering(escalation: Escalation, now: float) -> Iterator[Line]:
    asked, name = escalation.asked, escalation.id
    line = partial(Line, _ANSWERING)
    if escalation.status != "pending":
        yield line(Need.ESSENTIAL, f"It is already {escalation.status}, and needs no answer.")
        return
    if asked.silence == "wait":
        yield line(Need.CONTEXT, "No deadline: it keeps waiting until you answer.")
    else:
        deadline = escalation.deadline or now + asked.allowed  # this message starts the clock
        when = time.strftime("%a %H:%M %Z", time.localtime(deadline))
        yield line(Need.CONSEQUENCE, f"Deadline: in {span(round(deadline - now))} ({when}).")
        need = Need.ESSENTIAL if asked.silence == "kill" else Need.CONTEXT
        yield line(need, f"With no answer, {escalation.on_silence}.")
    for choice, what in asked.choices.items():
        command = f": killgate approve {name} --choice {choice}"
        yield line(Need.ESSENTIAL, quoted=one_line(what, 100), after=command)
    if not asked.choices:
        if asked.on_approve:
            yield line(Need.CONTEXT, "If you approve, ", one_line(asked.on_approve), ".")
        yield line(Need.ESSENTIAL, f"Yes: killgate approve {name}")
        yield line(Need.ESSENTIAL, f"No: killgate deny {name}")
