"""Record the operator's answers. The first one wins. The service has checked who is asking."""

from collections.abc import Callable, Iterable

from killgate.core.errors import KillgateError, TooLateError
from killgate.engine.records import escalations
from killgate.engine.records.escalations import Answer, Escalation, Extension
from killgate.engine.workspace.workspace import Workspace
from killgate.store.writer import Writer


def approve(
    workspace: Workspace, name: str, *, choice: str | None = None, note: str = ""
) -> Escalation:
    """Record a yes, with the choice if the escalation offers some."""

    def record(tx: Writer, escalation: Escalation) -> None:
        picked = _checked_choice(escalation, choice)
        escalations.close(tx, escalation, Answer(escalation.id, "approved", picked, note))

    return _if_pending(workspace, name, record)


def deny(workspace: Workspace, name: str, *, note: str = "") -> Escalation:
    """Record a no."""

    def record(tx: Writer, escalation: Escalation) -> None:
        if escalation.asked.choices:
            raise KillgateError(f"{escalation.id} is a choice. {_how_to_choose(escalation)}")
        escalations.close(tx, escalation, Answer(escalation.id, "denied", note=note))

    return _if_pending(workspace, name, record)


def extend(workspace: Workspace, name: str, seconds: float) -> Escalation:
    """Record that the deadline is `seconds` later."""

    def record(tx: Writer, escalation: Escalation) -> None:
        if escalation.asked.silence == "wait":
            raise KillgateError(f"{escalation.id} has no deadline: it waits until it is answered.")
        key = escalations.key(escalation.id)
        tx.append(Extension(escalation.id, seconds), escalation.scope, key=key)

    return _if_pending(workspace, name, record)


def mark_shown(workspace: Workspace, names: Iterable[str], how: str) -> bool:
    """Record that the operator has seen these, where that starts a clock. False if none did."""
    snapshot = workspace.snapshot()
    unseen = [name for name in names if _waits_to_be_seen(escalations.require(snapshot, name))]
    if not unseen:
        return False
    with workspace.write() as tx:
        for name in unseen:
            escalations.note_shown(tx, escalations.require(workspace.snapshot(tx), name), how)
    return True


def _waits_to_be_seen(escalation: Escalation) -> bool:
    """If no answer would stop its scope, its time runs only once the operator has seen it."""
    is_pending = escalation.status == "pending"
    return is_pending and escalation.asked.silence == "kill" and escalation.shown_at is None


def _if_pending(
    workspace: Workspace, name: str, record: Callable[[Writer, Escalation], None]
) -> Escalation:
    with workspace.write() as tx:
        snapshot = workspace.snapshot(tx)
        escalations.expire_due(tx, snapshot)
        before = escalations.require(snapshot, name)
        if before.status == "pending":
            record(tx, before)
            return escalations.require(snapshot, name)
    # Raised after the commit, so that an expiry that was just noticed stays on record.
    by = f" by {before.answered_by}" if before.answered_by else ""
    raise TooLateError(f"Too late: {before.id} is already {before.status}{by}.")


def _checked_choice(escalation: Escalation, choice: str | None) -> str | None:
    options = {option.casefold(): option for option in escalation.asked.choices}
    if not options and choice is None:
        return None
    if not options:
        raise KillgateError(f"{escalation.id} offers no choice. Leave --choice out.")
    if (choice or "").casefold() not in options:
        raise KillgateError(f"{escalation.id} needs a choice. {_how_to_choose(escalation)}")
    return options[(choice or "").casefold()]


def _how_to_choose(escalation: Escalation) -> str:
    options = "; ".join(f"{name}: {what}" for name, what in escalation.asked.choices.items())
    return f"Run `killgate approve {escalation.id} --choice X`, where {options}."
