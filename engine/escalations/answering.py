"""The operator's side of an escalation. The first answer wins."""

import shlex
from collections.abc import Callable, Iterable

from killgate.core.errors import KillgateError, TooLateError
from killgate.core.text import one_line
from killgate.engine.escalations import asking, model
from killgate.engine.escalations.model import Answer, Escalation, Extension
from killgate.engine.site import Site
from killgate.lever import authority
from killgate.lever.authority import Caller
from killgate.store.bells import Bell
from killgate.store.errors import WaitingOut
from killgate.store.writer import Writer

_POLL = 1.0


def approve(
    site: Site, name: str, *, choice: str | None = None, note: str = "", by_key: bool = False
) -> Escalation:
    """`by_key`: a person pressed one, so it is no script that has borrowed their terminal."""

    def record(tx: Writer, escalation: Escalation) -> None:
        picked = _checked_choice(escalation, choice)
        asking.close(tx, escalation, Answer(escalation.id, "approved", picked, note))

    return _while_pending(site, "approve", name, record, by_key)


def deny(site: Site, name: str, *, note: str = "") -> Escalation:
    def record(tx: Writer, escalation: Escalation) -> None:
        if escalation.asked.choices:
            raise KillgateError(f"{escalation.id} is a choice. {_how_to_choose(escalation)}")
        asking.close(tx, escalation, Answer(escalation.id, "denied", note=note))

    return _while_pending(site, "deny", name, record)


def extend(site: Site, name: str, seconds: float) -> Escalation:
    def record(tx: Writer, escalation: Escalation) -> None:
        if escalation.asked.silence == "wait":
            raise KillgateError(f"{escalation.id} has no deadline: it waits until it is answered.")
        tx.append(Extension(escalation.id, seconds), escalation.scope, key=model.key(escalation.id))

    return _while_pending(site, "extend", name, record)


def mark_shown(site: Site, escalations: Iterable[Escalation], how: str) -> bool:
    """Start the clock of those whose silence kills, if it is the operator who is looking."""
    unseen = [
        escalation.id
        for escalation in escalations
        if escalation.asked.silence == "kill" and escalation.status == "pending"
        if escalation.shown_at is None
    ]
    looking = Caller.at_keyboard if how == "console" else Caller.of_process
    if not unseen or not looking(site.home).is_operator:
        return False
    with site.write() as tx:
        for name in unseen:
            asking.note_shown(tx, asking.require(site.moment(tx), name), how)
    return True


def wait_for(site: Site, name: str) -> Escalation:
    with Bell(site.home.bells) as bell:
        while True:
            with WaitingOut():
                if (escalation := asking.require(site.moment(), name)).status != "pending":
                    return escalation
            bell.wait(_POLL)


def _while_pending(
    site: Site,
    deed: str,
    name: str,
    record: Callable[[Writer, Escalation], None],
    by_key: bool = False,
) -> Escalation:
    caller = (Caller.at_keyboard if by_key else Caller.of_process)(site.home)
    details = ""
    if caller.terminal_job or caller.credential == "lent_terminal":
        asked = asking.require(site.moment(), name).asked
        details = f"{asked.id}: {one_line(asked.text)}"
        if asked.action and asked.action.command:
            details += f"\n$ {one_line(shlex.join(asked.action.command))}"
        # A script whose last command replaces the shell looks as if a person had typed it.
        if deed == "approve" and asked.terminal_job and asked.terminal_job == caller.terminal_job:
            caller = caller._replace(credential="lent_terminal")
            details += f"\nTake care: this script asked {asked.id} itself."
    caller.require(deed, details)
    authority.note_operator(site.home)
    with site.write() as tx:
        moment = site.moment(tx)
        asking.expire_due(tx, moment)
        before = asking.require(moment, name)
        if before.status == "pending":
            record(tx, before)
    if before.status == "pending":
        if before.asked.topic == "thesis":
            from killgate.engine.theses import course

            course.advance(site, before.scope)
        return asking.require(site.moment(), name)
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
