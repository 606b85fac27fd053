"""An escalation's records, and how it stands. Deadlines hold with nothing running."""

from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core.durations import DAY, HOUR
from killgate.core.errors import KillgateError
from killgate.engine.records.actions import Action
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason
from killgate.store.record import Body, Record
from killgate.store.writer import Writer

PENDING = "inbox"
USABLE_FOR = 25 * HOUR  # so that a daily job can use an approval
Status = Literal["pending", "approved", "denied", "expired"]
Topic = Literal["question", "action", "review", "outcome", "thesis", "sre"]
Silence = Literal["deny", "kill", "wait"]


class Asked(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "escalation"
    topic: Topic
    text: str
    evidence: tuple[str, ...] = ()
    silence: Silence = "deny"
    allowed: float = DAY
    on_approve: str = ""  # in words, what each answer does
    on_deny: str = ""
    choices: dict[str, str] = {}  # if approving means picking one
    action: Action | None = None
    objections: tuple[Reason, ...] = ()
    grants: Literal["run", "vote"] | None = None
    policy: str = ""
    id: str = ""
    terminal_job: str | None = None  # that asked, and so cannot answer


class Answer(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "answer"
    id: str
    status: Literal["approved", "denied", "expired"]
    choice: str | None = None
    note: str = ""


class Extension(Body, frozen=True):
    kind: ClassVar[str] = "extension"
    id: str
    seconds: float


class Shown(Body, frozen=True):
    kind: ClassVar[str] = "shown"
    id: str
    how: str


class Release(Body, frozen=True):
    """The approval is spent."""

    kind: ClassVar[str] = "release"
    id: str


class Escalation(Struct, frozen=True):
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
    def is_unspent(self) -> bool:
        return self.status == "approved" and not self.spent

    @property
    def note_for_caller(self) -> str:
        """The operator's note, in words for whoever asked. Empty if they wrote none."""
        if not (self.answer and self.answer.note and self.answered_by):
            return ""
        return f'{self.answered_by} notes: "{self.answer.note}"'

    @property
    def on_silence(self) -> str:
        if self.asked.silence == "kill":
            return f"scope {self.scope} is KILLED"
        if self.asked.silence == "wait":
            return "it keeps waiting"
        return "the action does not run" if self.asked.action else "it expires as a no"


def key(escalation_id: str) -> str:
    return f"escalation:{escalation_id}"


def load(snapshot: Snapshot, escalation_id: str) -> Escalation | None:
    history = snapshot.reader.find(key=key(escalation_id))
    if not history:
        return None
    opened, asked = history[0], history[0].read(Asked)
    first = {record.kind: record for record in reversed(history)}
    shown, answered, released = (first.get(body.kind) for body in (Shown, Answer, Release))
    answer = answered.read(Answer) if answered else None
    deadline = _deadline(snapshot, asked, history, shown)
    overdue = deadline is not None and snapshot.now >= deadline
    return Escalation(
        escalation_id,
        opened.scope,
        opened.cycle,
        opened.seq,
        opened.at,
        opened.actor,
        opened.host,
        asked,
        answer.status if answer else "expired" if overdue else "pending",
        deadline,
        shown.at if shown else None,
        answer,
        answered.actor if answered and answer and answer.status != "expired" else None,
        answered.at if answered else None,
        released is not None,
        released.cycle if released else None,
    )


def unanswered(snapshot: Snapshot) -> list[Escalation]:
    """Those with no answer on record. Some may have expired since."""
    return [found for name in snapshot.reader.members(PENDING) if (found := load(snapshot, name))]


def pending(snapshot: Snapshot) -> list[Escalation]:
    return sorted((one for one in unanswered(snapshot) if one.status == "pending"), key=urgency)


def urgency(one: Escalation) -> tuple[int, float, int]:
    """The most urgent sorts first: what would kill, what blocks a scope, then by deadline."""
    return ("kill", "wait", "deny").index(one.asked.silence), one.deadline or 0, one.seq


def latest(snapshot: Snapshot, limit: int | None = None) -> list[Escalation]:
    """Answered or not, the newest first."""
    records = snapshot.reader.find(Asked.kind, limit=limit, newest_first=True)
    names = (str(record.key).removeprefix(key("")) for record in records)
    return [found for name in names if (found := load(snapshot, name))]


def _deadline(
    snapshot: Snapshot, asked: Asked, history: list[Record], shown: Record | None
) -> float | None:
    extensions = (r.read(Extension).seconds for r in history if r.kind == Extension.kind)
    allowed = asked.allowed + sum(extensions)
    if asked.silence == "deny":
        return history[0].at + allowed
    if asked.silence == "kill" and shown:
        return snapshot.stopwatch(shown.scope, shown.seq, shown.at).reaches(allowed)
    return None


def spend(tx: Writer, approval: Escalation, cycle: int) -> None:
    """Use an approval up."""
    tx.append(Release(approval.id), approval.scope, cycle, key(approval.id))


def require(snapshot: Snapshot, name: str) -> Escalation:
    """By its id as typed: e17, E17 or 17."""
    number = name.strip().lower().removeprefix("e")
    found = load(snapshot, f"e{number}") if number.isdecimal() else None
    if found is None:
        raise KillgateError(f"There is no escalation {name[:40]}. See `killgate inbox --all`.")
    return found


def close(tx: Writer, escalation: Escalation, answer: Answer, actor: str | None = None) -> None:
    tx.append(answer, escalation.scope, escalation.cycle, key(escalation.id), actor)
    tx.exclude(PENDING, escalation.id, escalation.scope)


def withdraw(tx: Writer, escalation: Escalation, why: str) -> None:
    """It no longer makes sense to ask, so it expires early."""
    if escalation.answer is None:
        close(tx, escalation, Answer(escalation.id, "expired", note=why), "killgate")


def expire_due(tx: Writer, snapshot: Snapshot) -> None:
    for escalation in unanswered(snapshot):
        if escalation.status == "expired":
            withdraw(tx, escalation, "the deadline passed")


def note_shown(tx: Writer, escalation: Escalation, how: str) -> None:
    """It has reached the operator. If its silence kills, its clock starts here."""
    if escalation.status == "pending" and escalation.shown_at is None:
        tx.append(Shown(escalation.id, how), escalation.scope, key=key(escalation.id))
