"""Open an escalation, within the limits on how many may wait, and wait for its answer."""

from collections.abc import Iterable

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.text import clipped
from killgate.engine.notify import outbox
from killgate.engine.parsing.limits import MAX_BYTES
from killgate.engine.records import escalations, notices, scope_totals
from killgate.engine.records.escalations import (
    PENDING,
    Asked,
    Escalation,
    expire_due,
    require,
)
from killgate.engine.records.waiters import Waiter
from killgate.engine.workspace.workspace import Workspace
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import SuppressTemporary
from killgate.store.reader import Reader
from killgate.store.writer import Writer

MOST_PENDING = 500  # in one scope
_CROWDED = 2000  # in all scopes together
_MOST_WHEN_CROWDED = 10  # so that floods cannot shut out a quiet scope or agent
_POLL_SECONDS = 1.0


def ask(
    tx: Writer,
    asked: Asked,
    scope: str,
    cycle: int | None = None,
    announce_as: notices.Topic = "escalation",
) -> str:
    """Record an escalation, queue its notice, and return its id."""
    from killgate.lever import authority  # most decisions ask nobody, and need not load it

    # killgate's own questions are few, and must not be lost.
    if asked.topic in ("question", "action", "review") and not has_room(tx, scope, asked.agent):
        raise KillgateError(
            f"Scope {scope} has reached its limit of waiting escalations. See `killgate inbox`."
        )
    previous = tx.find_last(Asked.kind)
    number = int(escalations.id_of(previous).removeprefix("e")) + 1 if previous else 1
    escalation_id = f"e{number}"
    asked = replace(asked, id=escalation_id, terminal_job=authority.terminal_job())
    tx.append(asked, scope, cycle, escalations.key(escalation_id))
    tx.include(PENDING, escalation_id, scope)
    outbox.post(tx, announce_as, clipped(asked.text, 2000), scope, escalation_id)
    return escalation_id


def has_room(reader: Reader, scope: str, agent: str = "") -> bool:
    """Whether an agent, or a caller with no name, may open another escalation in a scope."""
    if reader.count_members(PENDING) < MOST_PENDING:
        return True
    pending = reader.members(PENDING)
    most = MOST_PENDING if len(pending) < _CROWDED else _MOST_WHEN_CROWDED
    records = (escalations.opening_record(reader, name) for name in pending)
    in_scope = [record for record in records if record and record.scope == scope]
    if len(in_scope) < most:
        return True
    if len(in_scope) >= most + MOST_PENDING:  # ever new names must not make it endless
        return False
    own = sum(record.read(Asked).agent == agent for record in in_scope)
    return own < min(most, _MOST_WHEN_CROWDED)


def escalate(
    workspace: Workspace, text: str, scope: str, *, allowed: float, evidence: Iterable[str] = ()
) -> Escalation:
    """Put a plain question to the operator, which expires after `allowed` seconds."""
    text, *notes = (words.encode(errors="replace").decode() for words in (text, *evidence))
    if not text.strip():
        raise KillgateError("Say in words what you are asking.")
    if sum(map(len, (text, *notes))) > MAX_BYTES:
        raise KillgateError("The question with its evidence is over the limit of 1 MB.")
    with workspace.write() as tx:
        scope_totals.require_live(tx, scope)
        expire_due(tx, workspace.snapshot(tx))
        asked = Asked("question", text, tuple(notes), allowed=allowed)
        return require(workspace.snapshot(tx), ask(tx, asked, scope))


def wait_for(workspace: Workspace, name: str) -> Escalation:
    """Wait until an escalation is answered or expires."""
    with CommitListener(workspace.home.bells) as commits, Waiter(workspace.home) as waiter:
        while True:
            with SuppressTemporary():
                snapshot = workspace.snapshot()
                escalation = require(snapshot, name)
                if escalation.status != "pending":
                    return escalation
                waiter.show(escalation.id, snapshot.reader)
            commits.wait(_POLL_SECONDS)
