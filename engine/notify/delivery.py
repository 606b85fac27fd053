"""Empty the outbox: claim, send, record the receipt."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from killgate.core import threads
from killgate.core.durations import DAY, seconds
from killgate.engine.notify import message, outbox, targets
from killgate.engine.notify.targets import Sent, Target
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import escalations, notices
from killgate.engine.records.notices import LONGEST_BACK_OFF, Claim, Delivery, Waiting
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import processes
from killgate.store.writer import Writer

_GIVE_UP_AFTER = 7 * DAY
_CLAIM_GRACE = 120
_AWAIT_OTHERS = 5.0


class Owed(NamedTuple):
    """A notice that one target has not had."""

    waiting: Waiting
    tries: int
    last: Delivery | None
    order: int  # the `seq` of its last try


def deliver_due(workspace: Workspace, *, at_once: bool = False) -> None:
    """To all targets side by side. `at_once` does not wait out a back-off."""
    reader = workspace.read()
    if reader.members(notices.WAITING):
        found = targets.of(workspace, workspace.applied(reader))
        threads.side_by_side(found, lambda target: deliver_to(workspace, target, at_once=at_once))
        tidy(workspace)


def deliver_to(
    workspace: Workspace,
    target: Target,
    *,
    at_once: bool = False,
    stopping: Callable[[], bool] = lambda: False,
) -> float:
    """Returns when to try again.

    A new notice is always tried. Failed ones take turns, one for each back-off, so that a dead
    receiver is not hammered and a notice that it refuses does not hold up the rest.
    """
    owed = _owed(workspace.snapshot(), target)
    failures = sum(one.tries for one in owed)
    latest = max(owed, key=lambda one: one.order).last if owed else None
    retry_at = latest.retry_at if latest else None
    may_retry = at_once or latest is None or latest.is_due(workspace.clock())
    for one in sorted(owed, key=lambda one: one.order):
        if stopping() or (one.tries and not may_retry):
            break
        if receipt := _try(workspace, target, one, failures, patient=at_once):
            failures += not receipt.ok
            may_retry, retry_at = receipt.ok, receipt.retry_at
    return retry_at or workspace.clock() + _AWAIT_OTHERS


def tidy(workspace: Workspace) -> None:
    """Take out what has been delivered, or has lost its point."""
    with workspace.write() as tx:
        found = targets.of(workspace, workspace.applied(tx))
        for waiting in notices.waiting(tx):
            _close_if_done(tx, workspace.snapshot(tx), waiting, found)


def send_unrecorded(
    workspace: Workspace, applied: Applied, topic: str, text: str, head: str = ""
) -> list[Sent]:
    """For a test, and for word that the ledger itself has failed."""
    told = message.bare(topic, text, workspace.author.host, workspace.clock(), head)
    found = targets.of(workspace, applied)
    return threads.side_by_side(
        found, lambda target: targets.send(workspace, applied, target, told)
    )


def _owed(snapshot: Snapshot, target: Target) -> list[Owed]:
    owed = []
    for waiting in notices.waiting(snapshot.reader):
        record = snapshot.reader.last(notices.target_key(waiting.id, target.name))
        last = notices.last_delivery(snapshot.reader, waiting.id, target.name) if record else None
        if record is None or last is None:
            owed.append(Owed(waiting, 0, None, 0))
        elif not last.ok:
            owed.append(Owed(waiting, last.tries, last, record.seq))
    return owed


def _try(
    workspace: Workspace, target: Target, one: Owed, failures: int, patient: bool
) -> Delivery | None:
    """None if another process has seen to it."""
    waiting, scope = one.waiting, one.waiting.record.scope
    key, until = notices.target_key(waiting.id, target.name), time.monotonic() + _AWAIT_OTHERS
    while patient and _is_claimed(workspace.snapshot(), key) and time.monotonic() < until:
        time.sleep(0.05)
    with workspace.write() as tx:
        snapshot, applied = workspace.snapshot(tx), workspace.applied(tx)
        last = notices.last_delivery(tx, waiting.id, target.name)
        if waiting.id not in tx.members(notices.WAITING) or _is_claimed(snapshot, key):
            return None
        if (last and last.ok) or (last != one.last and not patient) or _is_moot(snapshot, waiting):
            return None
        due = tx.now + seconds(applied.policy.notify.timeout) + _CLAIM_GRACE
        claim = Claim(waiting.id, target.name, workspace.node, processes.identify(os.getpid()), due)
        tx.append(claim, scope, key=key, actor="killgate")
        told = message.compose(snapshot, waiting)
    sent = targets.send(workspace, applied, target, told)
    with workspace.write() as tx:
        wait = min(2 << min(failures, 10), LONGEST_BACK_OFF)
        tries, retry_at = (last.tries if last else 0) + 1, None if sent.ok else tx.now + wait
        receipt = Delivery(waiting.id, target.name, sent.ok, sent.receipt, tries, retry_at)
        tx.append(receipt, scope, key=key, actor="killgate")
        snapshot = workspace.snapshot(tx)
        if sent.ok and (escalation := escalations.load(snapshot, waiting.notice.escalation or "")):
            escalations.note_shown(tx, escalation, f"sent by {target.name}")
        _close_if_done(tx, snapshot, waiting, targets.of(workspace, workspace.applied(tx)))
    return receipt


def _is_claimed(snapshot: Snapshot, key: str) -> bool:
    record = snapshot.reader.last(key)
    if record is None or record.kind != Claim.kind:
        return False
    claim = record.read(Claim)
    if claim.node == snapshot.node and claim.process and not claim.process.is_alive():
        return False
    # One that was made far ahead of now was made under a wrong clock.
    return record.at - _CLAIM_GRACE < snapshot.now < claim.until


def _is_moot(snapshot: Snapshot, waiting: Waiting) -> bool:
    """Word of a pending escalation is never given up."""
    escalation = escalations.load(snapshot, waiting.notice.escalation or "")
    if escalation and escalation.status == "pending":
        return False
    answered = escalation is not None and waiting.notice.topic == "reminder"
    return answered or snapshot.now - waiting.record.at > _GIVE_UP_AFTER


def _close_if_done(tx: Writer, snapshot: Snapshot, waiting: Waiting, found: list[Target]) -> None:
    receipts = [notices.last_delivery(tx, waiting.id, target.name) for target in found]
    if not (receipts and all(receipt and receipt.ok for receipt in receipts)):
        if outbox.is_wanted(tx) and not _is_moot(snapshot, waiting):
            return
        dropped = Delivery(waiting.id, "all", False, "dropped: it is out of date", tries=0)
        tx.append(dropped, waiting.record.scope, actor="killgate")
    tx.exclude(notices.WAITING, waiting.id, waiting.record.scope)
