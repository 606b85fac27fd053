"""Escalations as the operator sees them."""

import math
import shlex

from msgspec import Struct

from killgate.core.text import one_line, plain, span
from killgate.engine.notify import alarms
from killgate.engine.records import escalations, scope_totals
from killgate.engine.records.escalations import Answer, Escalation, Extension, Shown, Status
from killgate.engine.records.snapshot import Snapshot
from killgate.store.chain import GENESIS
from killgate.store.record import Redaction


class EscalationView(Struct, frozen=True):
    id: str
    status: Status
    scope: str
    cycle: int | None
    topic: str
    text: str
    by: str
    host: str
    opened_at: float
    deadline: float | None
    silence: str  # deny, kill or wait
    on_silence: str
    on_approve: str
    on_deny: str
    choices: dict[str, str]
    command: str  # exactly what will run, quoted for a shell
    folder: str
    payload: str | None
    objections: tuple[str, ...]
    evidence: tuple[str, ...]
    answer: str  # who answered and how, in words
    spent: bool
    sources: tuple[tuple[str, str], ...] = ()  # its input, variables and scripts, with labels

    @property
    def effect(self) -> str:
        """What its answer is yet to bring about."""
        return (
            ""
            if self.spent
            else {"approved": self.on_approve, "denied": self.on_deny}.get(self.status, "")
        )

    def timing(self, now: float) -> str:
        """Short enough for a list: `5h58m, then KILL`."""
        if self.status != "pending":
            return self.status
        if self.deadline is None:
            return "not seen yet; KILL" if self.silence == "kill" else "until answered"
        left = span(self.deadline - now)
        return f"{left}, then KILL" if self.silence == "kill" else f"expires in {left}"


def escalation_view(escalation: Escalation) -> EscalationView:
    asked, action = escalation.asked, escalation.asked.action
    return EscalationView(
        escalation.id,
        escalation.status,
        escalation.scope,
        escalation.cycle,
        asked.topic,
        plain(asked.text),
        one_line(escalation.by),
        one_line(escalation.host),
        escalation.opened_at,
        escalation.deadline,
        asked.silence,
        escalation.on_silence,
        one_line(asked.on_approve),
        one_line(asked.on_deny),
        {one_line(name): one_line(what) for name, what in asked.choices.items()},
        plain(shlex.join(action.command)) if action else "",
        plain(action.folder) if action else "",
        plain(action.payload) if action and action.payload is not None else None,
        tuple(
            plain(f"{reason}: {reason.detail}".removesuffix(": ")) for reason in asked.objections
        ),
        tuple(map(plain, asked.evidence)),
        one_line(_answer(escalation), 2000),
        escalation.spent,
        tuple((label, plain(text)) for label, text in action.sources()) if action else (),
    )


def _answer(escalation: Escalation) -> str:
    answer = escalation.answer
    if answer is None:
        return "expired" if escalation.status == "expired" else ""
    parts = (
        answer.status,
        escalation.answered_by and f" by {escalation.answered_by}",
        answer.choice and f", choosing {answer.choice}",
        answer.note and f', noting "{answer.note}"',
        escalation.used_by is not None and f" (used by cycle {escalation.used_by})",
    )
    return "".join(part for part in parts if part)


def alarm_texts(snapshot: Snapshot) -> tuple[str, ...]:
    return (*sounding_alarms(snapshot), *lost_actions(snapshot))


def sounding_alarms(snapshot: Snapshot) -> list[str]:
    """The text of each alarm that is not over."""
    return [one_line(alarm.text, 1000) for alarm in alarms.sounding(snapshot.reader)]


def lost_actions(snapshot: Snapshot) -> tuple[str, ...]:
    """A sentence for each whose process died, and that no writer has yet made an escalation."""
    return tuple(
        f"Outcome unknown in cycle {scope}/{run.cycle}: {one_line(run.text, 80)}. Its process "
        "died. The watch, or the next decision in that scope, will put it to you."
        for scope, run in scope_totals.running(snapshot.reader)
        if snapshot.has_lost(run)
    )


_CHANGES = (Answer.kind, Extension.kind, Shown.kind, Redaction.kind)
_MOST_CHANGES = 200


class Backlog:
    def __init__(self) -> None:
        self.first_deadline = math.inf
        self._head, self._now = GENESIS, 0.0
        self._names: tuple[str, ...] = ()
        self._known: dict[str, tuple[Escalation, EscalationView]] = {}
        self._pending: list[Escalation] = []
        self._views: tuple[EscalationView, ...] = ()

    def at(self, snapshot: Snapshot) -> tuple[EscalationView, ...]:
        """The most urgent first."""
        names, stale = snapshot.reader.members(escalations.PENDING), self._stale(snapshot)
        if stale or names != self._names:
            known = {name: self._known[name] for name in self._known.keys() & set(names) - stale}
            for one in filter(
                None, (escalations.load(snapshot, n) for n in names if n not in known)
            ):
                known[one.id] = one, escalation_view(one)
            waiting = (one for one, _ in known.values() if one.status == "pending")
            self._pending = sorted(waiting, key=escalations.urgency)
            self._known, self._views = known, tuple(known[one.id][1] for one in self._pending)
            deadlines = filter(None, (one.deadline for one in self._pending))
            self.first_deadline = min(deadlines, default=math.inf)
        self._names, self._head, self._now = names, snapshot.reader.head, snapshot.now
        return self._views

    def _stale(self, snapshot: Snapshot) -> set[str]:
        """Where silence kills, a pause moves the deadline, so those are always loaded again."""
        reader = snapshot.reader
        changes = reader.find(*_CHANGES, after=self._head.seq, limit=_MOST_CHANGES)
        goes_on = snapshot.now >= self._now and reader.as_of(self._head.seq).head == self._head
        is_redacted = any(record.kind == Redaction.kind for record in changes)
        if not goes_on or is_redacted or len(changes) == _MOST_CHANGES:
            return set(self._known)
        return {str(record.key).removeprefix(escalations.key("")) for record in changes} | {
            one.id
            for one in self._pending
            if one.deadline and (one.deadline <= snapshot.now or one.asked.silence == "kill")
        }
