"""Pause and resume. Neither needs the ledger: each spools its record."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from killgate.lever import authority, flag_writer, flags, spool
from killgate.lever.errors import KillgateError
from killgate.lever.flags import Hold
from killgate.lever.home import Home


class Resumed(NamedTuple):
    lifted: list[Hold]
    staying: list[Hold]  # on any flag


def pause(home: Home, hold: Hold, *, end: bool = False) -> None:
    """Add a hold. Anyone may. Returns only once the flag is set."""
    home.require()
    with flag_writer.flags_lock(home):
        flag_writer.add(home, hold)
        spool.put(home, "pause", hold.scope, {"hold": hold._asdict()})


def resume(
    home: Home,
    scope: str,
    *,
    seen: Collection[str] | None = None,
    revive: str | None = None,
    elsewhere: Sequence[Hold] = (),
) -> Resumed:
    """Lift the holds on one flag: those with the ids in `seen`, else all that are there now.

    A kill is lifted only with a reason to `revive`. `elsewhere` are holds that the ledger has and
    the flag may lack.
    """
    authority.require_operator(home, "resume")
    known = {hold.id: hold for hold in (*elsewhere, *flags.holds_on(home, scope))}
    lifted = [
        hold
        for hold in known.values()
        if hold.scope == scope and (seen is None or hold.id in seen)
        if revive or hold.kind != "kill"
    ]
    with flag_writer.flags_lock(home) as held:
        if not held:
            raise KillgateError("Another process is changing the flags. Try again.")
        # The record goes first, or the watch could take this for a flag that vanished.
        for hold in lifted:
            spool.put(home, "resume", scope, {"hold": hold._asdict(), "reason": revive or ""})
        flag_writer.remove(home, scope, {hold.id for hold in lifted})
    return Resumed(lifted, flags.all_holds(home))


def follow(home: Home, *, restore: Sequence[Hold] = (), drop: Sequence[Hold] = ()) -> None:
    """Make the flags follow what the ledger already records. The caller holds `flags_lock`."""
    for hold in restore:
        flag_writer.add(home, hold)
    for hold in drop:
        flag_writer.remove(home, hold.scope, {hold.id})
