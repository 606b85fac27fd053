"""The operator's side of an escalation. The first answer wins."""

import shlex
from collections.abc import Callable, Iterable

from killgate.core.errors import KillgateError, TooLateError
from killgate.core.text import one_line
from killgate.engine.records import escalations as records_escalations
from killgate.engine.records.escalations import (
    Answer,
    Escalation,
    Extension,
    expire_due,
    note_shown,
)
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority
from killgate.lever.authority import Caller
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import WaitingOut
from killgate.store.writer import Writer

_POLL = 1.0


def approve(
    workspace: Workspace,
    name: str,
    *,
    choice: str | None = None,
    note: str = "",
    by_key: bool = False,
) -> Escalation:
    """`by_key`: a person pressed one, so it is no script that has borrowed their terminal."""

    def record(tx: Writer, escalation: Escalation) -> None:
        picked = _checked_choice(escalation, choice)
        records_escalations.close(tx, escalation, Answer(escalation.id, "approved", picked, note))

    return _while_pending(workspace, "approve", name, record, by_key)


def deny(workspace: Workspace, name: str, *, note: str = "") -> Escalation:
    def record(tx: Writer, escalation: Escalation) -> None:
        if escalation.asked.choices:
            raise KillgateError(f"{escalation.id} is a choice. {_how_to_choose(escalation)}")
        records_escalations.close(tx, escalation, Answer(escalation.id, "denied", note=note))

    return _while_pending(workspace, "deny", name, record)


def extend(workspace: Workspace, name: str, seconds: float) -> Escalation:
    def record(tx: Writer, escalation: Escalation) -> None:
        if escalation.asked.silence == "wait":
            raise KillgateError(f"{escalation.id} has no deadline: it waits until it is answered.")
        tx.append(
            Extension(escalation.id, seconds),
            escalation.scope,
            key=records_escalations.key(escalation.id),
        )

    return _while_pending(workspace, "extend", name, record)


def mark_shown(workspace: Workspace, escalations: Iterable[Escalation], how: str) -> bool:
    """Start the clock of those whose silence kills, if it is the operator who is looking."""
    unseen = [
        escalation.id
        for escalation in escalations
        if escalation.asked.silence == "kill" and escalation.status == "pending"
        if escalation.shown_at is None
    ]
    looking = Caller.at_keyboard if how == "console" else Caller.of_process
    if not unseen or not looking(workspace.home).is_operator:
        return False
    with workspace.write() as tx:
        for name in unseen:
            note_shown(tx, records_escalations.require(workspace.snapshot(tx), name), how)
    return True


def wait_for(workspace: Workspace, name: str) -> Escalation:
    with CommitListener(workspace.home.bells) as listener:
        while True:
            with WaitingOut():
                if (
                    escalation := records_escalations.require(workspace.snapshot(), name)
                ).status != "pending":
                    return escalation
            listener.wait(_POLL)


def _while_pending(
    workspace: Workspace,
    deed: str,
    name: str,
    record: Callable[[Writer, Escalation], None],
    by_key: bool = False,
) -> Escalation:
    caller = (Caller.at_keyboard if by_key else Caller.of_process)(workspace.home)
    details = ""
    if caller.terminal_job or caller.credential == "lent_terminal":
        asked = records_escalations.require(workspace.snapshot(), name).asked
        details = f"{asked.id}: {one_line(asked.text)}"
        if asked.action and asked.action.command:
            details += f"\n$ {one_line(shlex.join(asked.action.command))}"
        # A script whose last command replaces the shell looks as if a person had typed it.
        if deed == "approve" and asked.terminal_job and asked.terminal_job == caller.terminal_job:
            caller = caller._replace(credential="lent_terminal")
            details += f"\nTake care: this script asked {asked.id} itself."
    caller.require(deed, details)
    authority.note_operator(workspace.home)
    with workspace.write() as tx:
        snapshot = workspace.snapshot(tx)
        expire_due(tx, snapshot)
        before = records_escalations.require(snapshot, name)
        if before.status == "pending":
            record(tx, before)
    if before.status == "pending":
        if before.asked.topic == "thesis":
            from killgate.engine.thesis import lifecycle

            lifecycle.advance(workspace, before.scope)
        return records_escalations.require(workspace.snapshot(), name)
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
