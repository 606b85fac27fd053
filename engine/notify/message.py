"""Word a notice so that it reads well on a phone, and shorten it to what a service accepts.

A message is drafted as lines, each marked with how much it is needed. However short it must be,
it keeps the question and the commands that answer it.
"""

import time
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import ago, one_line, span
from killgate.engine.records import call_text, escalations
from killgate.engine.records.escalation_text import escalation_view
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.notices import Waiting
from killgate.engine.records.snapshot import Snapshot
from killgate.store.record import stamp

_HEADLINES = {
    "escalation": "needs you",
    "reminder": "still needs you",
    "triggered": "TRIGGERED",
    "self-halt": "a seat halted itself",
    "kill": "KILLED",
    "alarm": "ALARM",
}
_QUESTION, _FACTS, _HOW_TO_ANSWER, _FOOTER = range(4)  # the paragraphs
_MOST_LISTED = 5  # objections, and pieces of evidence
_LONGEST_QUESTION = 700
_WHOLE = 4096  # more than any message holds, so that only `fit` cuts a decisive line
_SHOW_AGE_AFTER = 120  # seconds
_CLIP_WIDTHS = (1400, 700, 400, 200, 120)  # in bytes; each is tried before any line is dropped


class Necessity(IntEnum):
    """How much a line is needed. The least needed are dropped first."""

    DETAIL = 1
    CONTEXT = 2
    CONSEQUENCE = 3
    ESSENTIAL = 4


class DraftLine(NamedTuple):
    """One line of a message. Only its `quoted` part, which others wrote, is ever clipped."""

    paragraph: int
    need: Necessity
    before: str = ""
    quoted: str = ""
    after: str = ""
    decisive: bool = False  # a message in which it is cut or left out offers no Approve button
    phone_only: bool = False  # it is kept from the other targets, which many people may read

    def clipped(self, width: int) -> str:
        """The line with its quoted part cut to `width` bytes, or twice that if it is no detail."""
        if self.need is not Necessity.DETAIL:
            width *= 2
        quoted = self.quoted.encode()
        if len(quoted) > width:
            return f"{self.before}{quoted[:width].decode(errors='ignore')}…{self.after}"
        return self.before + self.quoted + self.after


class Message(Struct, frozen=True):
    """A notification as a notify command reads it, in JSON on its standard input."""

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
    lines: list[DraftLine]
    question: Escalation | None = None  # the pending one that it is about
    is_complete: bool = False  # its lines hold all that is needed to judge that


def compose(snapshot: Snapshot, waiting: Waiting) -> Draft:
    """Draft the message for a notice in the outbox.

    Each piece of text that others wrote is kept to one line, so that none can pose as killgate's.
    """
    record, notice, head = waiting.record, waiting.notice, str(snapshot.reader.head)
    escalation = escalations.load(snapshot, notice.escalation) if notice.escalation else None
    title = _title(record.host, notice.topic)
    label = f"{escalation.id}: " if escalation else ""
    text = one_line(notice.text, _LONGEST_QUESTION)
    lines = [DraftLine(_QUESTION, Necessity.ESSENTIAL, label, quoted=text, decisive=True)]
    if escalation:
        title += f" ({escalation.id})"
        lines += _facts(escalation)
        lines += _how_to_answer(escalation, snapshot.now)
    lines.append(DraftLine(_FOOTER, Necessity.CONTEXT, _origin(waiting, snapshot.now)))
    lines.append(DraftLine(_FOOTER, Necessity.CONTEXT, f"Ledger {head}"))
    message = Message(
        topic=notice.topic,
        title=title,
        text=notice.text,
        host=record.host,
        scope=record.scope,
        time=record.time,
        head=head,
        id=waiting.id,
        escalation=notice.escalation,
        deadline=stamp(escalation.deadline) if escalation and escalation.deadline else None,
    )
    if escalation is None or escalation.status != "pending":
        return Draft(message, lines)
    action = escalation.asked.action
    has_unsent = bool(action and (action.other_payload() or action.input or action.uncovered))
    is_complete = text == one_line(escalation.asked.text, _WHOLE) and not has_unsent
    return Draft(message, lines, escalation, is_complete)


def compose_unrecorded(topic: str, text: str, *, host: str, now: float, head: str = "") -> Draft:
    """Draft a message that has no notice on the ledger, such as a test."""
    lines = [DraftLine(_QUESTION, Necessity.ESSENTIAL, quoted=one_line(text, 1000))]
    if head:
        lines.append(DraftLine(_FOOTER, Necessity.CONTEXT, f"Ledger {head}"))
    message = Message(
        topic=topic,
        title=_title(host, topic),
        text=text,
        host=host,
        scope=GLOBAL,
        time=stamp(now),
        head=head,
    )
    return Draft(message, lines)


def fit(lines: Sequence[DraftLine], limit: int) -> str:
    """The fullest form of a body that takes at most `limit` bytes, or else its shortest."""
    for text in _shortenings(lines):
        if len(text.encode()) <= limit:
            break
    return text


def _title(host: str, topic: str) -> str:
    return f"killgate on {one_line(host, 60)}: {_HEADLINES.get(topic, topic)}"


def _origin(waiting: Waiting, now: float) -> str:
    """Where a notice comes from, and its age if it is sent late."""
    record = waiting.record
    origin = f"Host {one_line(record.host)}"
    if record.scope != GLOBAL:
        origin += f", scope {record.scope}"
    if now - record.at > _SHOW_AGE_AFTER:
        origin += f", {ago(now - record.at)}"
    return origin


def _facts(escalation: Escalation) -> Iterator[DraftLine]:
    """What the operator needs in order to decide: the action, the objections and the evidence."""
    view = escalation_view(escalation)
    line = partial(DraftLine, _FACTS)
    action = escalation.asked.action
    shown = partial(line, Necessity.CONSEQUENCE, decisive=True)
    if view.agent:
        yield shown("Agent: ", quoted=view.agent)
    if action and action.tool and action.tool not in action.text:
        yield shown("Tool: ", quoted=one_line(action.tool, _WHOLE))
    if view.command:
        yield shown("Runs: ", quoted=_with_breaks_marked(view.command))
    if action and action.arguments():
        arguments = _with_breaks_marked(call_text.arguments_text(action.arguments()))
        yield shown("With: ", quoted=arguments, phone_only=not action.args)
    if action and action.variables:
        values = " ".join(f"{name}={value!r}" for name, value in action.variables.items())
        yield shown("Variables: ", quoted=one_line(values, _WHOLE), phone_only=True)
    if view.folder and (view.command or view.agent):
        yield line(Necessity.CONTEXT, "In: ", quoted=one_line(view.folder), phone_only=True)
    if view.payload is not None:
        yield line(Necessity.CONSEQUENCE, f"Has a payload: see killgate inbox {escalation.id}")
    for items in (view.objections, view.evidence):
        for item in items[:_MOST_LISTED]:
            yield line(Necessity.DETAIL, "- ", quoted=one_line(item, 180))
        if len(items) > _MOST_LISTED:
            yield line(Necessity.DETAIL, f"- and {len(items) - _MOST_LISTED} more")


def _with_breaks_marked(text: str) -> str:
    """One line, in which two commands cannot pass for one."""
    return one_line(text.replace("\n", " ⏎ "), _WHOLE)


def _how_to_answer(escalation: Escalation, now: float) -> Iterator[DraftLine]:
    """The deadline, what follows if it passes, and the commands that answer."""
    asked = escalation.asked
    line = partial(DraftLine, _HOW_TO_ANSWER)
    if escalation.status != "pending":
        yield line(Necessity.ESSENTIAL, f"It is already {escalation.status}, and needs no answer.")
        return
    if asked.silence == "wait":
        yield line(Necessity.CONTEXT, "No deadline: it keeps waiting until you answer.")
    else:
        deadline = escalation.deadline or now + asked.allowed  # this message starts the clock
        when = time.strftime("%a %H:%M %Z", time.localtime(deadline))
        yield line(Necessity.CONSEQUENCE, f"Deadline: in {span(round(deadline - now))} ({when}).")
        need = Necessity.ESSENTIAL if asked.silence == "kill" else Necessity.CONTEXT
        yield line(need, f"With no answer, {escalation.on_silence}.")
    if asked.choices:
        for choice, meaning in asked.choices.items():
            command = f": killgate approve {escalation.id} --choice {choice}"
            yield line(Necessity.ESSENTIAL, quoted=one_line(meaning, 100), after=command)
        return
    if asked.on_approve:
        yield line(
            Necessity.CONTEXT, "If you approve, ", quoted=one_line(asked.on_approve), after="."
        )
    yield line(Necessity.ESSENTIAL, f"Yes: killgate approve {escalation.id}")
    yield line(Necessity.ESSENTIAL, f"No: killgate deny {escalation.id}")


def _shortenings(lines: Sequence[DraftLine]) -> Iterator[str]:
    """Ever shorter forms of a body: clip its quotations, drop lines, then clip what is left."""
    for width in _CLIP_WIDTHS:
        yield _joined(lines, width)
    narrowest, kept = _CLIP_WIDTHS[-1], list(lines)
    last_first = kept[::-1]  # of lines that are needed equally, the last goes first
    for line in sorted(last_first, key=lambda line: line.need):
        if line.need is not Necessity.ESSENTIAL:
            kept.remove(line)
            yield _joined(kept, narrowest)
    for width in range(narrowest - 5, 0, -5):
        yield _joined(kept, width)


def _joined(lines: Sequence[DraftLine], width: int) -> str:
    paragraphs = groupby(lines, key=lambda line: line.paragraph)
    return "\n\n".join("\n".join(line.clipped(width) for line in group) for _, group in paragraphs)
