"""What became of questions and grants, and how a full inbox is grouped."""

from collections.abc import Iterable

from msgspec import Struct

from killgate.core.text import one_line, span
from killgate.engine.policy import applied_policy, bearing
from killgate.engine.records import escalations, floods
from killgate.engine.records.escalation_text import EscalationView, escalation_view
from killgate.engine.records.escalations import USABLE_FOR, Escalation
from killgate.engine.records.snapshot import Snapshot


class GrantView(Struct, frozen=True, kw_only=True):
    """A grant that is in force."""

    id: str
    agent: str
    scope: str
    rule: str
    tool: str
    until: float
    covers: str

    def text(self, now: float) -> str:
        """Say what it allows, and for how much longer."""
        return f"for {span(self.until - now)}, {self.covers}"


class Question(Struct, frozen=True, kw_only=True):
    """What became of one question, for the program that asked it."""

    id: str
    status: str  # pending, approved, denied or expired
    text: str
    tool: str
    args: dict[str, object]  # as recorded, so with secrets masked
    note: str  # the operator's
    used: bool
    ready: bool  # its approval waits for the same call to be made again


def grant_views(snapshot: Snapshot) -> list[GrantView]:
    """Return the grants that are in force on this host."""
    applied = applied_policy.in_force(snapshot.reader, snapshot.node)
    return [
        GrantView(
            id=grant.id,
            agent=grant.agent,
            scope=grant.scope,
            rule=one_line(grant.rule),
            tool=one_line(grant.tool),
            until=grant.until,
            covers=one_line(grant.covers, 500),
        )
        for grant in bearing.grants_in_force(snapshot, applied)
    ]


def is_ready(snapshot: Snapshot, escalation: Escalation) -> bool:
    """Whether it holds an approval that its action could use now."""
    if not (escalation.is_unspent and escalation.asked.grants):
        return False
    if abs(snapshot.now - (escalation.answered_at or 0)) >= USABLE_FOR:
        return False
    applied = applied_policy.in_force(snapshot.reader, snapshot.node)
    return bearing.still_stands(snapshot.reader, escalation.asked, applied)


def unused_approvals(snapshot: Snapshot) -> list[tuple[EscalationView, float]]:
    """Return the approvals that no caller has come back for, each with the time that it lapses."""
    recent = escalations.answered_since(snapshot, snapshot.now - USABLE_FOR)
    ready = (one for one in recent if is_ready(snapshot, one))
    return [(escalation_view(one), (one.answered_at or 0) + USABLE_FOR) for one in ready]


def question(snapshot: Snapshot, escalation: Escalation) -> Question:
    """Say what became of an escalation."""
    action = escalation.asked.action
    return Question(
        id=escalation.id,
        status=escalation.status,
        text=escalation.asked.text,
        tool=action.tool if action else "",
        args=action.arguments() if action else {},
        note=escalation.answer.note if escalation.answer else "",
        used=escalation.spent,
        ready=is_ready(snapshot, escalation),
    )


def asked_by(snapshot: Snapshot, scope: str, agent: str) -> list[Question]:
    """Return an agent's questions that are open, or were settled in the last 25 hours."""
    settled = escalations.answered_since(snapshot, snapshot.now - USABLE_FOR)
    found = sorted([*escalations.unanswered(snapshot), *settled], key=lambda one: one.seq)
    return [question(snapshot, one) for one in found if (one.scope, one.agent) == (scope, agent)]


def group_of(one: EscalationView, views: Iterable[EscalationView]) -> list[EscalationView]:
    """Return the escalations that may be answered together with `one`: those of the same asker."""
    return [other for other in views if _group_key(other) == _group_key(one)]


def grouped(views: Iterable[EscalationView]) -> list[list[EscalationView]]:
    """Gather each flood into one list, and leave every other escalation in a list of its own."""
    groups: dict[object, list[EscalationView]] = {}
    for view in views:
        groups.setdefault(_group_key(view), []).append(view)
    gathered = []
    for group in groups.values():
        gathered += [group] if len(group) > floods.MOST_SINGLY else [[view] for view in group]
    return gathered


def is_plain(view: EscalationView) -> bool:
    """Whether it may be answered among others: it neither kills, blocks nor offers a choice."""
    return view.status == "pending" and view.silence == "deny" and not view.choices


def _group_key(view: EscalationView) -> object:
    return (view.scope, view.agent) if is_plain(view) else view.id
