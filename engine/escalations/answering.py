"""Record the operator's answers. The first one wins. The service has checked who is asking."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from killgate.core.errors import KillgateError, TooLateError
from killgate.core.text import one_line
from killgate.engine.escalations import granting
from killgate.engine.policy import applied_policy, bearing
from killgate.engine.records import escalations, grants
from killgate.engine.records.escalations import Answer, Escalation, Extension
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace.workspace import Workspace
from killgate.store.writer import Writer


class Answered(NamedTuple):
    """How an escalation stands after an answer, and why that came too late if it did."""

    escalation: Escalation
    too_late: str = ""


class OperatorReply(NamedTuple):
    """What the operator says to one or more escalations."""

    verb: Literal["approve", "deny"]
    choice: str | None = None
    note: str = ""
    grant_seconds: float | None = None


def answer(workspace: Workspace, names: Iterable[str], reply: OperatorReply) -> list[Answered]:
    """Answer those that are still pending, in one commit. If one cannot take the reply, none do."""
    with workspace.write() as tx:
        escalations.expire_due(tx, workspace.snapshot(tx))
        ids = dict.fromkeys(escalations.require(workspace.snapshot(tx), name).id for name in names)
        return [answer_one(workspace, tx, name, reply) for name in ids]


def answer_one(
    workspace: Workspace, tx: Writer, name: str, reply: OperatorReply, actor: str | None = None
) -> Answered:
    """Record one answer in a transaction, unless the escalation is settled."""
    snapshot = workspace.snapshot(tx)
    escalation = escalations.require(snapshot, name)
    if escalation.status != "pending":
        return Answered(escalation, _too_late(escalation))
    if reply.verb == "approve":
        choice = _checked_choice(escalation, reply.choice)
        given = Answer(escalation.id, "approved", choice, reply.note)
        if reply.grant_seconds is not None:
            granting.give(tx, workspace.applied(tx), escalation, reply.grant_seconds)
    elif escalation.asked.choices:
        raise KillgateError(f"{escalation.id} is a choice. {_how_to_choose(escalation)}")
    else:
        given = Answer(escalation.id, "denied", note=reply.note)
    escalations.close(tx, escalation, given, actor)
    return Answered(escalations.require(snapshot, name))


def withdraw_outdated(workspace: Workspace) -> None:
    """Close the questions that are outdated, and end the grants whose rule has changed.

    A caller that waits on such a question is then judged afresh.
    """
    with workspace.write() as tx:
        snapshot = workspace.snapshot(tx)
        for one in escalations.pending(snapshot):
            if is_outdated(workspace, tx, one):
                escalations.withdraw(tx, one, "the policy for it has changed")
        kept = bearing.grants_in_force(snapshot, workspace.applied(tx))
        for grant in grants.standing(snapshot):
            is_ours = escalations.require(snapshot, grant.id).host == workspace.author.host
            if is_ours and grant not in kept:
                granting.end(tx, grant)


def is_outdated(workspace: Workspace, tx: Writer, question: Escalation) -> bool:
    """Whether the policy in force would not honour an approval. Each host judges its own."""
    if not question.asked.grants or question.host != workspace.author.host:
        return False
    return not bearing.still_stands(tx, question.asked, workspace.applied(tx))


def made_void(snapshot: Snapshot, before: Snapshot) -> list[str]:
    """Describe each question, unused approval and grant that stood `before` a change of policy."""
    old, new = (applied_policy.in_force(one.reader, one.node) for one in (before, snapshot))
    lost = []
    answered = escalations.answered_since(before, snapshot.now - escalations.USABLE_FOR)
    for one in (*escalations.pending(before), *answered):
        asked = one.asked
        if not ((one.is_unspent or one.status == "pending") and asked.grants and asked.action):
            continue
        stood = bearing.still_stands(before.reader, asked, old)
        if stood and not bearing.still_stands(snapshot.reader, asked, new):
            what = "the approval in" if one.is_unspent else "the question"
            lost.append(f"{what} {one.id}: {one_line(asked.action.summary(), 120)}")
    kept = bearing.grants_in_force(snapshot, new)
    for grant in bearing.grants_in_force(before, old):
        if grant not in kept:
            lost.append(f"the grant from {grant.id}: {one_line(grant.covers, 300)}")
    return lost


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
    raise TooLateError(_too_late(before))


def _too_late(escalation: Escalation) -> str:
    if escalation.status == "expired" and escalation.answer and escalation.answer.note:
        return f"Too late: {escalation.id} is already expired, as {escalation.answer.note}."
    by = f" by {escalation.answered_by}" if escalation.answered_by else ""
    return f"Too late: {escalation.id} is already {escalation.status}{by}."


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
