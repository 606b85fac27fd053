"""Open an escalation, and record what has become of it without a person."""

from collections.abc import Iterable

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.core.text import clipped
from killgate.engine import tally
from killgate.engine.escalations import model
from killgate.engine.escalations.model import PENDING, Answer, Asked, Escalation, Release, Shown
from killgate.engine.moment import Moment
from killgate.engine.notify import outbox
from killgate.engine.reading.limits import MAX_BYTES
from killgate.engine.site import Site
from killgate.store.reader import Reader
from killgate.store.writer import Writer

MOST_PENDING = 500  # in one scope
_CROWDED = 2000  # in all scopes together
_MOST_WHEN_CROWDED = 10  # so that floods in many scopes cannot shut out a quiet one


def ask(
    tx: Writer,
    asked: Asked,
    scope: str,
    cycle: int | None = None,
    announce_as: outbox.Topic = "escalation",
) -> str:
    """Returns the new escalation's id."""
    from killgate.lever import authority

    # killgate's own questions are few, and must not be lost.
    if asked.topic in ("question", "action", "review") and not has_room(tx, scope):
        raise KillgateError(
            f"Scope {scope} has reached its limit of waiting escalations. See `killgate inbox`."
        )
    previous = tx.find(Asked.kind, limit=1, newest_first=True)
    number = int(str(previous[0].key).removeprefix(model.key("e"))) + 1 if previous else 1
    escalation_id = f"e{number}"
    asked = replace(asked, id=escalation_id, terminal_job=authority.terminal_job())
    tx.append(asked, scope, cycle, model.key(escalation_id))
    tx.include(PENDING, escalation_id, scope)
    outbox.post(tx, announce_as, clipped(asked.text, 2000), scope, escalation_id)
    return escalation_id


def has_room(reader: Reader, scope: str) -> bool:
    """Whether a scope may open another escalation."""
    if reader.count_members(PENDING) < MOST_PENDING:
        return True
    pending = reader.members(PENDING)
    most = MOST_PENDING if len(pending) < _CROWDED else _MOST_WHEN_CROWDED
    records = (reader.last(model.key(name)) for name in pending)
    return sum(1 for record in records if record and record.scope == scope) < most


def spend(tx: Writer, approval: Escalation, cycle: int) -> None:
    """Use an approval up."""
    tx.append(Release(approval.id), approval.scope, cycle, model.key(approval.id))


def escalate(
    site: Site, text: str, scope: str, *, allowed: float, evidence: Iterable[str] = ()
) -> Escalation:
    """A question from anyone."""
    text, *notes = (words.encode(errors="replace").decode() for words in (text, *evidence))
    if not text.strip():
        raise KillgateError("Say in words what you are asking.")
    if sum(map(len, (text, *notes))) > MAX_BYTES:
        raise KillgateError("The question with its evidence is over the limit of 1 MB.")
    with site.write() as tx:
        tally.require_live(tx, scope)
        expire_due(tx, site.moment(tx))
        asked = Asked("question", text, tuple(notes), allowed=allowed)
        return require(site.moment(tx), ask(tx, asked, scope))


def require(moment: Moment, name: str) -> Escalation:
    """By its id as typed: e17, E17 or 17."""
    number = name.strip().lower().removeprefix("e")
    found = model.load(moment, f"e{number}") if number.isdecimal() else None
    if found is None:
        raise KillgateError(f"There is no escalation {name[:40]}. See `killgate inbox --all`.")
    return found


def close(tx: Writer, escalation: Escalation, answer: Answer, actor: str | None = None) -> None:
    tx.append(answer, escalation.scope, escalation.cycle, model.key(escalation.id), actor)
    tx.exclude(PENDING, escalation.id, escalation.scope)


def withdraw(tx: Writer, escalation: Escalation, why: str) -> None:
    """It no longer makes sense to ask, so it expires early."""
    if escalation.answer is None:
        close(tx, escalation, Answer(escalation.id, "expired", note=why), "killgate")


def expire_due(tx: Writer, moment: Moment) -> None:
    for escalation in model.unanswered(moment):
        if escalation.status == "expired":
            withdraw(tx, escalation, "the deadline passed")


def note_shown(tx: Writer, escalation: Escalation, how: str) -> None:
    """It has reached the operator. If its silence kills, its clock starts here."""
    if escalation.status == "pending" and escalation.shown_at is None:
        tx.append(Shown(escalation.id, how), escalation.scope, key=model.key(escalation.id))
