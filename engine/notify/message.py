"""Shorten a message to what a service takes, keeping the question and how to answer it."""

import shlex
import time
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import one_line, span
from killgate.engine.records import escalations
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.notices import Waiting
from killgate.engine.records.snapshot import Snapshot
from killgate.store.record import stamp

_ROOMY_WIDTHS = (1400, 700, 400, 200, 120)


class Need(IntEnum):
    """How much a line is needed. The least needed are dropped first."""

    DETAIL = 1
    CONTEXT = 2
    CONSEQUENCE = 3
    ESSENTIAL = 4


class MessageLine(NamedTuple):
    """One line of a message. Only its `quoted` part, which others wrote, is ever clipped."""

    paragraph: int
    need: Need
    before: str = ""
    quoted: str = ""
    after: str = ""

    def clipped(self, width: int) -> str:
        if self.need is not Need.DETAIL:
            width *= 2
        quoted = self.quoted.encode()
        if len(quoted) > width:
            return f"{self.before}{quoted[:width].decode(errors='ignore')}…{self.after}"
        return self.before + self.quoted + self.after


def fit(lines: Sequence[MessageLine], limit: int) -> str:
    """The fullest form that takes at most `limit` bytes, or else the shortest."""
    for text in _ever_shorter(list(lines)):
        if len(text.encode()) <= limit:
            break
    return text


def _ever_shorter(lines: list[MessageLine]) -> Iterator[str]:
    for width in _ROOMY_WIDTHS:
        yield _joined(lines, width)
    last_first = lines[::-1]
    for line in sorted(last_first, key=lambda line: line.need):
        if line.need is not Need.ESSENTIAL:
            lines.remove(line)
            yield _joined(lines, width)
    for narrower in range(width - 5, 0, -5):
        yield _joined(lines, narrower)


def _joined(lines: Sequence[MessageLine], width: int) -> str:
    paragraphs = groupby(lines, key=lambda line: line.paragraph)
    return "\n\n".join("\n".join(line.clipped(width) for line in group) for _, group in paragraphs)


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
    lines: list[MessageLine]


def bare(topic: str, text: str, host: str, now: float, head: str = "") -> Draft:
    """A message that is on no ledger."""
    lines = [MessageLine(_QUESTION, Need.ESSENTIAL, quoted=one_line(text, 1000))]
    if head:
        lines.append(MessageLine(_FOOTER, Need.CONTEXT, f"Ledger {head}"))
    return Draft(Message(topic, _title(host, topic), text, host, GLOBAL, stamp(now), head), lines)


def compose(snapshot: Snapshot, waiting: Waiting) -> Draft:
    """Each piece of foreign text is kept to one line, so that none can pose as killgate's own."""
    record, notice, head = waiting.record, waiting.notice, str(snapshot.reader.head)
    escalation = escalations.load(snapshot, notice.escalation) if notice.escalation else None
    where = f"Host {one_line(record.host)}"
    if record.scope != GLOBAL:
        where += f", scope {record.scope}"
    if snapshot.now - record.at > _LATE:
        where += f", {span(snapshot.now - record.at)} ago"
    label = f"{escalation.id}: " if escalation else ""
    lines = [MessageLine(_QUESTION, Need.ESSENTIAL, label, one_line(notice.text, 700))]
    if escalation:
        lines += [*_facts(escalation), *_answering(escalation, snapshot.now)]
    lines += [MessageLine(_FOOTER, Need.CONTEXT, text) for text in (where, f"Ledger {head}")]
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


def _facts(escalation: Escalation) -> Iterator[MessageLine]:
    asked = escalation.asked
    if asked.action and asked.action.command:
        yield MessageLine(
            _FACTS, Need.CONSEQUENCE, "Runs: ", one_line(shlex.join(asked.action.command))
        )
    if asked.action and asked.action.payload is not None:
        yield MessageLine(
            _FACTS, Need.CONSEQUENCE, f"Has a payload: see killgate inbox {escalation.id}"
        )
    objections = [f"{reason}: {reason.detail}".removesuffix(": ") for reason in asked.objections]
    for items in (objections, asked.evidence):
        for item in items[:_MOST_LISTED]:
            yield MessageLine(_FACTS, Need.DETAIL, "- ", one_line(item, 180))
        if len(items) > _MOST_LISTED:
            yield MessageLine(_FACTS, Need.DETAIL, f"- and {len(items) - _MOST_LISTED} more")


def _answering(escalation: Escalation, now: float) -> Iterator[MessageLine]:
    asked, name = escalation.asked, escalation.id
    line = partial(MessageLine, _ANSWERING)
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
