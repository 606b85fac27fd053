"""The retry queue: what is remembered about an action from one proposal to the next."""

from typing import ClassVar

from msgspec import Struct

from killgate.core.durations import DAY
from killgate.engine.records import escalations as records_escalations
from killgate.engine.records.actions import Action
from killgate.engine.records.decisions import Halt, HaltFinding, finding_key
from killgate.engine.records.escalations import USABLE_FOR, Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason
from killgate.store.record import Body
from killgate.store.writer import Writer

_QUEUE_RECORDS = 200


class RetryState(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "retry"
    attempts: int = 0  # halts that counted
    halt: int | None = None  # the newest halt's record
    first_dissent: tuple[Reason, ...] = ()
    objections: tuple[Reason, ...] = ()
    triggered: bool = False
    under_review: bool = False
    escalations: tuple[str, ...] = ()


class QueuedHalt(Struct, frozen=True):
    scope: str
    seq: int  # of the halt
    at: float
    halt: Halt
    case: RetryState
    finding: str | None


NO_RETRIES = RetryState()


def load(snapshot: Snapshot, case_id: str) -> tuple[RetryState, list[Escalation]]:
    """With its escalations that still have a say. After 24 quiet hours and none, it is over."""
    record = snapshot.reader.last(_key(case_id))
    if record is None:
        return NO_RETRIES, []
    case = record.read(RetryState)
    everyone = [
        found for name in case.escalations if (found := records_escalations.load(snapshot, name))
    ]
    live = [escalation for escalation in everyone if _has_a_say(escalation, snapshot.now)]
    # Waiting on a review that nobody answered is not quiet.
    stirred = max([record.at, *(e.deadline or 0 for e in everyone if e.status == "expired")])
    return (case, live) if live or snapshot.now - stirred < DAY else (NO_RETRIES, [])


def save(tx: Writer, action: Action, cycle: int, case: RetryState) -> None:
    tx.append(case, action.scope, cycle, _key(action.case))


def finding(snapshot: Snapshot, case: RetryState) -> str | None:
    found = snapshot.reader.newest(finding_key(case.halt), HaltFinding) if case.halt else None
    return found.text if found else None


def queue(snapshot: Snapshot) -> list[QueuedHalt]:
    """The newest halted actions whose count has not ended, newest first."""
    records = snapshot.reader.find(RetryState.kind, limit=_QUEUE_RECORDS, newest_first=True)
    recent = (str(record.key) for record in records if snapshot.now - record.at < 7 * DAY)
    entries = []
    for key in dict.fromkeys(recent):
        case, _ = load(snapshot, key.removeprefix(_key("")))
        if case.halt and (halt := snapshot.reader.at(case.halt)):
            found = finding(snapshot, case)
            entries.append(QueuedHalt(halt.scope, halt.seq, halt.at, halt.read(Halt), case, found))
    return entries


def _has_a_say(escalation: Escalation, now: float) -> bool:
    if escalation.status == "pending":
        return True
    if escalation.asked.topic == "outcome" or escalation.answered_at is None:
        return False
    age = now - escalation.answered_at
    if escalation.status == "approved":
        # One that is dated ahead, by a wrong clock, must not last until that date.
        return escalation.is_unspent and abs(age) < USABLE_FOR
    return escalation.status == "denied" and age < DAY


def _key(case_id: str) -> str:
    return f"case:{case_id}"
