"""Pause and resume with the ledger's help, where it can be had."""

from collections.abc import Collection
from contextlib import suppress

from killgate.engine import holds
from killgate.engine.site import FAULTS, Site
from killgate.lever import switch
from killgate.lever.flags import Hold, HoldKind
from killgate.lever.home import Home

_PATIENCE = 0.25  # the flag is what counts, and the spool keeps the record


def record_spooled(home: Home) -> str | None:
    """Put what the lever has spooled on the ledger now. Returns why not, if that fails."""
    try:
        with Site(home, patience=_PATIENCE) as site, site.write():
            return None
    except FAULTS as error:
        return str(error)


def impose(site: Site, scope: str, why: str, kind: HoldKind) -> None:
    """Pause because a rule says so. Not inside a transaction: freezing takes the ledger's lock."""
    switch.pause(site.home, Hold.new(scope, why, kind, site.clock()))
    with suppress(*FAULTS), site.write():
        pass


def resume(
    home: Home, scope: str, *, seen: Collection[str] | None = None, revive: str | None = None
) -> switch.Resumed:
    """Also lifts recorded holds whose flag has gone, or they would be put back."""
    recorded: list[Hold] = []
    with suppress(*FAULTS), Site(home, read_only=True, patience=_PATIENCE) as site:
        recorded = holds.recorded(site.read())
    resumed = switch.resume(home, scope, seen=seen, revive=revive, elsewhere=recorded)
    record_spooled(home)
    return resumed
