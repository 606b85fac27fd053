"""Send the notices in the outbox.

Each try at a target has three steps: claim it on the ledger, so that no other process sends it
too; send it; and record the receipt.
"""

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
_CLAIM_GRACE = 120  # seconds by which a claim outlasts the notify timeout
_WAIT_FOR_OTHERS = 5.0  # seconds given to another process that has claimed a notice


class _Undelivered(NamedTuple):
    """A notice that one target has not had."""

    waiting: Waiting
    last_try: Delivery | None = None
    last_try_seq: int = 0

    @property
    def tries(self) -> int:
        return self.last_try.tries if self.last_try else 0


def deliver_due(workspace: Workspace, *, at_once: bool = False) -> None:
    """Send the waiting notices to all targets in parallel. `at_once` ignores any back-off."""
    reader = workspace.read()
    if reader.members(notices.WAITING):
        threads.side_by_side(
            targets.configured(workspace, workspace.applied(reader)),
            lambda target: deliver_to(workspace, target, at_once=at_once),
        )
        clear_finished(workspace)


def deliver_to(
    workspace: Workspace,
    target: Target,
    *,
    at_once: bool = False,
    stopping: Callable[[], bool] = lambda: False,
) -> float:
    """Send one target the notices that it has not had, and return when to try again.

    A new notice is always tried. Failed ones take turns, one for each back-off, so that a dead
    receiver is not hammered and a notice that it refuses does not hold up the rest.
    """
    queue = _queue_for(workspace.snapshot(), target)
    failures = sum(notice.tries for notice in queue)
    last_try = queue[-1].last_try if queue else None
    retry_at = last_try.retry_at if last_try else None
    may_retry = at_once or last_try is None or last_try.is_due(workspace.clock())
    for notice in queue:
        if stopping() or (notice.tries and not may_retry):
            break
        receipt = _try_to_send(workspace, target, notice, failures=failures, at_once=at_once)
        if receipt is None:
            continue
        if not receipt.ok:
            failures += 1
        may_retry, retry_at = receipt.ok, receipt.retry_at
    return retry_at or workspace.clock() + _WAIT_FOR_OTHERS


def clear_finished(workspace: Workspace) -> None:
    """Take the notices that are delivered or out of date out of the outbox."""
    with workspace.write() as tx:
        all_targets = targets.configured(workspace, workspace.applied(tx))
        for waiting in notices.waiting(tx):
            _remove_if_done(tx, workspace.snapshot(tx), waiting, all_targets)


def send_unrecorded(
    workspace: Workspace, applied: Applied, topic: str, text: str, head: str = ""
) -> list[Sent]:
    """Send a message to every target without using the ledger, as when the ledger has failed."""
    draft = message.compose_unrecorded(
        topic, text, host=workspace.author.host, now=workspace.clock(), head=head
    )
    return threads.side_by_side(
        targets.configured(workspace, applied),
        lambda target: targets.send(workspace, applied, target, draft),
    )


def send_test(workspace: Workspace) -> list[Sent]:
    """Send a test message to each target now, and return how each one went."""
    reader = workspace.read()
    text = "This is a test. Notifications reach you."
    applied = workspace.applied(reader)
    return send_unrecorded(workspace, applied, "test", text, head=str(reader.head))


def _queue_for(snapshot: Snapshot, target: Target) -> list[_Undelivered]:
    """What a target has not had: new notices first, then the one tried longest ago."""
    reader, queue = snapshot.reader, []
    for waiting in notices.waiting(reader):
        record = reader.last(notices.target_key(waiting.id, target.name))
        last_try = notices.last_delivery(reader, waiting.id, target.name) if record else None
        if record is None or last_try is None:
            queue.append(_Undelivered(waiting))
        elif not last_try.ok:
            queue.append(_Undelivered(waiting, last_try, record.seq))
    return sorted(queue, key=lambda notice: notice.last_try_seq)


def _try_to_send(
    workspace: Workspace, target: Target, notice: _Undelivered, *, failures: int, at_once: bool
) -> Delivery | None:
    """Claim, send and record one notice. Returns None if it no longer needs this process.

    `failures` counts the target's failed tries, and sets the back-off if this one fails too.
    """
    waiting, scope = notice.waiting, notice.waiting.record.scope
    key = notices.target_key(waiting.id, target.name)
    if at_once:
        _wait_while_claimed(workspace, key)

    with workspace.write() as tx:
        snapshot, applied = workspace.snapshot(tx), workspace.applied(tx)
        last_try = notices.last_delivery(tx, waiting.id, target.name)
        if waiting.id not in tx.members(notices.WAITING) or _is_claimed(snapshot, key):
            return None
        if (last_try and last_try.ok) or _is_out_of_date(snapshot, waiting):
            return None
        if last_try != notice.last_try and not at_once:
            return None  # another process has just tried, so a new back-off has begun
        claim = Claim(
            notice=waiting.id,
            target=target.name,
            node=workspace.node,
            process=processes.identify(os.getpid()),
            until=tx.now + seconds(applied.policy.notify.timeout) + _CLAIM_GRACE,
        )
        tx.append(claim, scope, key=key, actor="killgate")
        draft = message.compose(snapshot, waiting)

    sent = targets.send(workspace, applied, target, draft)

    wait = max(_back_off(failures), min(sent.retry_after, LONGEST_BACK_OFF))

    with workspace.write() as tx:
        receipt = Delivery(
            notice=waiting.id,
            target=target.name,
            ok=sent.ok,
            receipt=sent.receipt,
            tries=last_try.tries + 1 if last_try else 1,
            retry_at=None if sent.ok else tx.now + wait,
        )
        tx.append(receipt, scope, key=key, actor="killgate")
        snapshot = workspace.snapshot(tx)
        if sent.ok and (escalation := escalations.load(snapshot, waiting.notice.escalation or "")):
            escalations.note_shown(tx, escalation, f"sent by {target.name}")
        _remove_if_done(tx, snapshot, waiting, targets.configured(workspace, workspace.applied(tx)))
    return receipt


def _back_off(failures: int) -> int:
    """The seconds to wait before the next try: two, doubled by each earlier failure."""
    return min(2 << min(failures, 10), LONGEST_BACK_OFF)


def _wait_while_claimed(workspace: Workspace, key: str) -> None:
    deadline = time.monotonic() + _WAIT_FOR_OTHERS
    while _is_claimed(workspace.snapshot(), key) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_claimed(snapshot: Snapshot, key: str) -> bool:
    record = snapshot.reader.last(key)
    if record is None or record.kind != Claim.kind:
        return False
    claim = record.read(Claim)
    if claim.node == snapshot.node and claim.process and not claim.process.is_alive():
        return False
    # A claim that is dated far ahead was made under a wrong clock, and does not count.
    return record.at - _CLAIM_GRACE < snapshot.now < claim.until


def _is_out_of_date(snapshot: Snapshot, waiting: Waiting) -> bool:
    """Whether a notice is no longer worth sending. One about a pending escalation always is."""
    escalation = escalations.load(snapshot, waiting.notice.escalation or "")
    if escalation and escalation.status == "pending":
        return False
    if escalation and waiting.notice.topic == "reminder":
        return True
    return snapshot.now - waiting.record.at > _GIVE_UP_AFTER


def _remove_if_done(
    tx: Writer, snapshot: Snapshot, waiting: Waiting, all_targets: list[Target]
) -> None:
    receipts = [notices.last_delivery(tx, waiting.id, target.name) for target in all_targets]
    delivered = bool(receipts) and all(receipt and receipt.ok for receipt in receipts)
    if not delivered:
        if outbox.is_wanted(tx) and not _is_out_of_date(snapshot, waiting):
            return
        dropped = Delivery(
            notice=waiting.id, target="all", ok=False, receipt="dropped: it is out of date", tries=0
        )
        tx.append(dropped, waiting.record.scope, actor="killgate")
    tx.exclude(notices.WAITING, waiting.id, waiting.record.scope)
