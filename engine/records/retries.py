"""The retry queue: what is remembered about an action from one proposal to the next."""

from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.durations import DAY
from killgate.engine.records import escalations
from killgate.engine.records.actions import Action
from killgate.engine.records.decisions import Halt, HaltFinding, finding_key
from killgate.engine.records.escalations import USABLE_FOR, Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Reason
from killgate.store.record import Body
from killgate.store.writer import Writer

_QUEUE_RECORDS = 200  # how far back the queue looks


class RetryState(Body, frozen=True, omit_defaults=True):
    """The halts and escalations of one action so far. Its key is the action's `case`."""

    kind: ClassVar[str] = "retry"
    attempts: int = 0  # halts that counted
    halt: int | None = None  # the newest halt's record
    first_dissent: tuple[Reason, ...] = ()
    objections: tuple[Reason, ...] = ()
    triggered: bool = False
    under_review: bool = False
    escalations: tuple[str, ...] = ()


class QueuedHalt(Struct, frozen=True):
    """A halted action that may yet be tried again, as the retry queue lists it."""

    scope: str
    seq: int  # of the halt
    at: float
    halt: Halt
    case: RetryState
    finding: str | None


NO_RETRIES = RetryState()


def load(snapshot: Snapshot, case_id: str) -> tuple[RetryState, list[Escalation]]:
    """Return an action's retry state, with its escalations that still bear on it.

    When there are none, and nothing has happened for 24 hours, the count starts afresh.
    """
    record = snapshot.reader.last(key(case_id))
    if record is None:
        return NO_RETRIES, []
    state = record.read(RetryState)
    asked = escalations.load_all(snapshot, state.escalations)
    live = [escalation for escalation in asked if _still_applies(escalation, snapshot.now)]
    # The time spent waiting for an answer that never came does not count to the 24 hours.
    last_activity = max([record.at, *(e.deadline or 0 for e in asked if e.status == "expired")])
    return (state, live) if live or snapshot.now - last_activity < DAY else (NO_RETRIES, [])


def load_for(snapshot: Snapshot, action: Action) -> tuple[Action, RetryState, list[Escalation]]:
    """Like `load`, and also return the action with the case that it is counted under.

    Each agent has a case of its own. But a question that named no agent is about them all, so
    taking a name is no way round a denial.
    """
    if action.agent:
        shared = action.case.partition("-")[0]
        state, live = load(snapshot, shared)
        if live or state.under_review:
            return replace(action, case=shared), state, live
    return action, *load(snapshot, action.case)


def save(tx: Writer, action: Action, cycle: int, case: RetryState) -> None:
    """Record an action's new retry state."""
    tx.append(case, action.scope, cycle, key(action.case))


def finding(snapshot: Snapshot, case: RetryState) -> str | None:
    """Return what the SRE found out about the action's last halt, if anything."""
    result = snapshot.reader.newest(finding_key(case.halt), HaltFinding) if case.halt else None
    return result.text if result else None


def queue(snapshot: Snapshot) -> list[QueuedHalt]:
    """Return the recently halted actions whose attempts still count, the newest first."""
    records = snapshot.reader.find(RetryState.kind, limit=_QUEUE_RECORDS, newest_first=True)
    recent = (str(record.key) for record in records if snapshot.now - record.at < 7 * DAY)
    entries = []
    for case_key in dict.fromkeys(recent):
        state, _ = load(snapshot, case_key.removeprefix(key("")))
        halt = snapshot.reader.at(state.halt) if state.halt else None
        if halt:
            entries.append(
                QueuedHalt(
                    scope=halt.scope,
                    seq=halt.seq,
                    at=halt.at,
                    halt=halt.read(Halt),
                    case=state,
                    finding=finding(snapshot, state),
                )
            )
    return entries


def _still_applies(escalation: Escalation, now: float) -> bool:
    """Whether an escalation is pending, or has an answer that still holds."""
    if escalation.status == "pending":
        return True
    if escalation.asked.topic == "outcome" or escalation.answered_at is None:
        return False
    age = now - escalation.answered_at
    if escalation.status == "approved":
        # One that is dated ahead, by a wrong clock, must not last until that date.
        return escalation.is_unspent and abs(age) < USABLE_FOR
    return escalation.status == "denied" and age < DAY


def key(case_id: str) -> str:
    """Return the key of one action's retry state."""
    return f"case:{case_id}"
