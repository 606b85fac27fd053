"""Pause and resume with the ledger's help, where it can be had."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.engine.records import holds, hosts, routines
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import switch
from killgate.lever.flags import Hold, HoldKind
from killgate.store.reader import Reader

T = TypeVar("T")
_LOCK_WAIT = 0.25  # seconds; brief, as the flag is what counts and the spool keeps the record


def record_spooled(home: Home) -> str | None:
    """Put what the lever has spooled on the ledger now. Returns why not, if that fails."""
    try:
        with Workspace(home, timeout=_LOCK_WAIT) as workspace, workspace.write():
            return None
    except FAULTS as error:
        return str(error)


def with_optional_ledger(home: Home, read: Callable[[Reader | None], T]) -> T:
    """Call `read` with a reader of the ledger or, if the ledger fails, with None."""
    with suppress(*FAULTS), Workspace(home, read_only=True, timeout=_LOCK_WAIT) as workspace:
        return read(workspace.read())
    return read(None)


def impose(workspace: Workspace, scope: str, why: str, kind: HoldKind) -> switch.Paused:
    """Pause a scope because a rule says so.

    Do not call this inside a transaction: freezing the scope's jobs takes the ledger's lock.
    """
    paused = switch.pause(workspace.home, Hold.new(scope, why, kind, workspace.clock()))
    with suppress(*FAULTS), workspace.write():
        pass  # any transaction takes the pause in from the spool
    return paused


def preview(
    home: Home, scope: str, *, seen: Collection[str] | None = None, revive: str | None = None
) -> switch.Preview:
    """Say what `resume` would lift and let go, and whether it would need a `choice`."""
    return switch.preview(home, scope, seen=seen, revive=revive, elsewhere=_standing(home, scope))


def resume(
    home: Home,
    scope: str,
    *,
    seen: Collection[str] | None = None,
    revive: str | None = None,
    choice: switch.Choice | None = None,
) -> switch.Resumed:
    """Lift the holds on a scope, record that, and count the runs that were skipped meanwhile.

    Recorded holds whose flag has gone are lifted too, or their flags would be put back.
    """
    _require_role(home)
    standing = _standing(home, scope)
    resumed = switch.resume(
        home, scope, seen=seen, revive=revive, elsewhere=standing, choice=choice
    )
    fault = record_spooled(home)
    if not resumed.lifted:
        return resumed
    node, since = hosts.node_of(home), min(hold.when for hold in resumed.lifted)
    skipped = with_optional_ledger(
        home, lambda reader: routines.skipped(reader, node, home, scope, since)
    )
    return resumed._replace(skipped=skipped, unrecorded=fault)


def _require_role(home: Home) -> None:
    """Refuse if the database would not take the record, as the flag would only be put back."""
    refused = False
    with suppress(*FAULTS), Workspace(home, read_only=True, timeout=_LOCK_WAIT) as workspace:
        refused = not workspace.ledger.backend.may_govern
    if refused:
        raise KillgateError("`resume` is refused: the database role in use is not the operator's.")


def _standing(home: Home, scope: str) -> list[Hold]:
    def read(reader: Reader | None) -> list[Hold]:
        if reader is None:
            return []
        # A hand-made flag that was touched again hides its earlier hold, until the flag goes.
        earlier = [hold for hold in holds.recorded(reader) if hold.by_hand and hold.scope == scope]
        return earlier + holds.standing(reader, home)

    return with_optional_ledger(home, read)
