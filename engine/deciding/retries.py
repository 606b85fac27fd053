"""The retry queue: what is remembered about an action from one proposal to the next."""

from typing import ClassVar

from msgspec import Struct

from killgate.engine.council.votes import Reason
from killgate.engine.deciding.action import Action
from killgate.engine.deciding.records import Finding, Halt, finding_key
from killgate.engine.escalations import model
from killgate.engine.escalations.model import USABLE_FOR, Escalation
from killgate.engine.moment import Moment
from killgate.engine.reading.durations import DAY
from killgate.store.record import Body
from killgate.store.writer import Writer

_QUEUE_RECORDS = 200


class Case(Body, frozen=True, omit_defaults=True):
    kind: ClassVar[str] = "retry"
    attempts: int = 0  # halts that counted
    halt: int | None = None  # the newest halt's record
    first_dissent: tuple[Reason, ...] = ()
    objections: tuple[Reason, ...] = ()
    triggered: bool = False
    under_review: bool = False
    escalations: tuple[str, ...] = ()


class Queued(Struct, frozen=True):
    scope: str
    seq: int  # of the halt
    at: float
    halt: Halt
    case: Case
    finding: str | None


NO_CASE = Case()


def load(moment: Moment, case_id: str) -> tuple[Case, list[Escalation]]:
    """With its escalations that still have a say. After 24 quiet hours and none, it is over."""
    record = moment.reader.last(_key(case_id))
    if record is None:
        return NO_CASE, []
    case = record.read(Case)
    everyone = [found for name in case.escalations if (found := model.load(moment, name))]
    live = [escalation for escalation in everyone if _has_a_say(escalation, moment.now)]
    # Waiting on a review that nobody answered is not quiet.
    stirred = max([record.at, *(e.deadline or 0 for e in everyone if e.status == "expired")])
    return (case, live) if live or moment.now - stirred < DAY else (NO_CASE, [])


def save(tx: Writer, action: Action, cycle: int, case: Case) -> None:
    tx.append(case, action.scope, cycle, _key(action.case))


def finding(moment: Moment, case: Case) -> str | None:
    found = moment.reader.newest(finding_key(case.halt), Finding) if case.halt else None
    return found.text if found else None


def queue(moment: Moment) -> list[Queued]:
    """The newest halted actions whose count has not ended, newest first."""
    records = moment.reader.find(Case.kind, limit=_QUEUE_RECORDS, newest_first=True)
    recent = (str(record.key) for record in records if moment.now - record.at < 7 * DAY)
    entries = []
    for key in dict.fromkeys(recent):
        case, _ = load(moment, key.removeprefix(_key("")))
        if case.halt and (halt := moment.reader.at(case.halt)):
            found = finding(moment, case)
            entries.append(Queued(halt.scope, halt.seq, halt.at, halt.read(Halt), case, found))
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
