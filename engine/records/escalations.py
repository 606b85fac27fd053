"""The records of an escalation, which is a question for the operator, and how it stands.

Its status is worked out from the records and the time, so a deadline passes even while no killgate
process is running.
"""

from collections.abc import Iterable
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core.durations import DAY, HOUR
from killgate.core.errors import KillgateError
from killgate.engine.records.actions import Action
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.writer import Writer

PENDING = "inbox"  # the set of those with no answer on record
USABLE_FOR = 25 * HOUR  # so that a daily job can use an approval
Status = Literal["pending", "approved", "denied", "expired"]
Topic = Literal["question", "action", "review", "outcome", "thesis", "sre"]
Silence = Literal["deny", "kill", "wait"]  # what happens if nobody answers in time


class Asked(Body, frozen=True, omit_defaults=True):
    """The question itself: the first record of an escalation."""

    kind: ClassVar[str] = "escalation"
    topic: Topic
    text: str
    evidence: tuple[str, ...] = ()
    silence: Silence = "deny"
    allowed: float = DAY  # seconds in which to answer
    on_approve: str = ""  # in words, what each answer does
    on_deny: str = ""
    choices: dict[str, str] = {}  # if approving means picking one
    action: Action | None = None
    objections: tuple[Reason, ...] = ()
    grants: Literal["run", "vote"] | None = None  # what an approval lets the action do
    policy: str = ""
    id: str = ""
    terminal_job: str | None = None  # the terminal's job that asked, and so may not answer
    rule: str = ""  # the rule that the call met, if any

    @property
    def agent(self) -> str:
        """The agent whose call it is about, or "" if it names none."""
        return self.action.agent if self.action else ""


class Answer(Body, frozen=True, omit_defaults=True):
    """The operator's answer, or a note that the question expired."""

    kind: ClassVar[str] = "answer"
    id: str
    status: Literal["approved", "denied", "expired"]
    choice: str | None = None
    note: str = ""


class Extension(Body, frozen=True):
    """The operator moved the deadline back by some seconds."""

    kind: ClassVar[str] = "extension"
    id: str
    seconds: float


class Shown(Body, frozen=True):
    """The question reached the operator, on a screen or in a notification."""

    kind: ClassVar[str] = "shown"
    id: str
    how: str


class Release(Body, frozen=True):
    """The approval was used, and cannot be used again."""

    kind: ClassVar[str] = "release"
    id: str


class Escalation(Struct, frozen=True):
    """One escalation as it stands, put together from all its records by `load`."""

    id: str
    scope: str
    cycle: int | None
    seq: int
    opened_at: float
    by: str
    host: str
    asked: Asked
    status: Status
    deadline: float | None  # None if it never expires, or its clock has not started
    shown_at: float | None
    answer: Answer | None
    answered_by: str | None
    answered_at: float | None
    spent: bool
    used_by: int | None  # the cycle that spent the approval

    @property
    def agent(self) -> str:
        """The agent whose call it is about, or "" if it names none."""
        return self.asked.agent

    @property
    def is_unspent(self) -> bool:
        """Whether it is approved, and the approval has not been used yet."""
        return self.status == "approved" and not self.spent

    @property
    def note_for_caller(self) -> str:
        """The operator's note, in words for whoever asked. Empty if they wrote none."""
        if not (self.answer and self.answer.note and self.answered_by):
            return ""
        return f'{self.answered_by} notes: "{self.answer.note}"'

    @property
    def on_silence(self) -> str:
        """What happens if nobody answers in time, in words."""
        if self.asked.silence == "kill":
            return f"scope {self.scope} is KILLED"
        if self.asked.silence == "wait":
            return "it keeps waiting"
        return "the action does not run" if self.asked.action else "it expires as a no"


def key(escalation_id: str) -> str:
    """Return the key that all records of one escalation share."""
    return f"escalation:{escalation_id}"


def id_of(record: Record) -> str:
    """Return the id of the escalation that a record belongs to."""
    return str(record.key).removeprefix(key(""))


def opening_record(reader: Reader, escalation_id: str) -> Record | None:
    """Return the record that asked the question. This is quicker than `load`."""
    records = reader.find(Asked.kind, key=key(escalation_id), limit=1)
    return records[0] if records else None


def load(snapshot: Snapshot, escalation_id: str) -> Escalation | None:
    """Return the escalation with that id, or None if there is none."""
    history = snapshot.reader.find(key=key(escalation_id))
    if not history:
        return None
    opened, asked = history[0], history[0].read(Asked)
    first = {record.kind: record for record in reversed(history)}
    shown, answered, released = (first.get(body.kind) for body in (Shown, Answer, Release))
    answer = answered.read(Answer) if answered else None
    deadline = _deadline(snapshot, asked, history, shown)
    overdue = deadline is not None and snapshot.now >= deadline
    status: Status = "expired" if overdue else "pending"
    was_answered = answer is not None and answer.status != "expired"
    return Escalation(
        id=escalation_id,
        scope=opened.scope,
        cycle=opened.cycle,
        seq=opened.seq,
        opened_at=opened.at,
        by=opened.actor,
        host=opened.host,
        asked=asked,
        status=answer.status if answer else status,
        deadline=deadline,
        shown_at=shown.at if shown else None,
        answer=answer,
        answered_by=answered.actor if answered and was_answered else None,
        answered_at=answered.at if answered else None,
        spent=released is not None,
        used_by=released.cycle if released else None,
    )


def load_all(snapshot: Snapshot, ids: Iterable[str]) -> list[Escalation]:
    """Return the escalations with those ids, leaving out any that does not exist."""
    return list(filter(None, (load(snapshot, name) for name in ids)))


def unanswered(snapshot: Snapshot) -> list[Escalation]:
    """Return those with no answer on record, even if their deadline has passed."""
    return load_all(snapshot, snapshot.reader.members(PENDING))


def pending(snapshot: Snapshot) -> list[Escalation]:
    """Return those that can still be answered, the most urgent first."""
    waiting = (escalation for escalation in unanswered(snapshot) if escalation.status == "pending")
    return sorted(waiting, key=urgency)


def urgency(escalation: Escalation) -> tuple[int, float, int]:
    """Return a sort key: first what would kill, then what blocks a scope, then by deadline."""
    return (
        ("kill", "wait", "deny").index(escalation.asked.silence),
        escalation.deadline or 0,
        escalation.seq,
    )


def latest(snapshot: Snapshot, limit: int | None = None) -> list[Escalation]:
    """Return escalations, answered or not, the newest first."""
    records = snapshot.reader.find(Asked.kind, limit=limit, newest_first=True)
    return load_all(snapshot, map(id_of, records))


def answered_since(snapshot: Snapshot, since: float) -> list[Escalation]:
    """Return those that were answered or that expired after a time, the newest first."""
    names: list[str] = []
    before = None
    while page := snapshot.reader.find(Answer.kind, before=before, limit=100, newest_first=True):
        names += [record.read(Answer).id for record in page if record.at > since]
        if page[-1].at <= since:
            break
        before = page[-1].seq
    return load_all(snapshot, dict.fromkeys(names))


def spend(tx: Writer, approval: Escalation, cycle: int) -> None:
    """Record that an approval was used, by that cycle."""
    tx.append(Release(approval.id), approval.scope, cycle, key(approval.id))


def void_approval(tx: Writer, approval: Escalation) -> None:
    """Use an approval up without running its action."""
    tx.append(Release(approval.id), approval.scope, key=key(approval.id), actor="killgate")


def require(snapshot: Snapshot, name: str) -> Escalation:
    """Return an escalation by its id as typed (e17, E17 or 17), or raise KillgateError."""
    number = name.strip().lower().removeprefix("e")
    escalation = load(snapshot, f"e{number}") if number.isdecimal() else None
    if escalation is None:
        raise KillgateError(f"There is no escalation {name[:40]}. See `killgate inbox --all`.")
    return escalation


def close(tx: Writer, escalation: Escalation, answer: Answer, actor: str | None = None) -> None:
    """Record an answer, and take the escalation out of the inbox."""
    tx.append(answer, escalation.scope, escalation.cycle, key(escalation.id), actor)
    tx.exclude(PENDING, escalation.id, escalation.scope)


def withdraw(tx: Writer, escalation: Escalation, why: str) -> None:
    """Let an unanswered escalation expire now, as it no longer makes sense to ask."""
    if escalation.answer is None:
        close(tx, escalation, Answer(escalation.id, "expired", note=why), "killgate")


def expire_due(tx: Writer, snapshot: Snapshot) -> None:
    """Record the expiry of each escalation whose deadline has passed."""
    for escalation in unanswered(snapshot):
        if escalation.status == "expired":
            withdraw(tx, escalation, "the deadline passed")


def note_shown(tx: Writer, escalation: Escalation, how: str) -> None:
    """Record that it reached the operator. If silence kills the scope, the clock starts here."""
    if escalation.status == "pending" and escalation.shown_at is None:
        tx.append(Shown(escalation.id, how), escalation.scope, key=key(escalation.id))


def _deadline(
    snapshot: Snapshot, asked: Asked, history: list[Record], shown: Record | None
) -> float | None:
    """Return when it expires. Time towards a kill counts only once shown, and while not paused."""
    extensions = (r.read(Extension).seconds for r in history if r.kind == Extension.kind)
    allowed = asked.allowed + sum(extensions)
    if asked.silence == "deny":
        return history[0].at + allowed
    if asked.silence == "kill" and shown:
        return snapshot.stopwatch(shown.scope, shown.seq, shown.at).reaches(allowed)
    return None
