"""Open a thesis, or queue it as the successor. Unless the operator asks, that takes a vote."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine.council.external import Answers
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request
from killgate.engine.records import actions, scope_totals, theses
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Thesis
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.thesis import lifecycle
from killgate.engine.workspace.workspace import Workspace


class Opening(NamedTuple):
    """What came of asking to open a thesis."""

    status: Literal["opened", "queued", "refused"]
    decision: Decision | None  # the council's, if it was not the operator who asked


def open_thesis(
    workspace: Workspace, scope: str, spec: Spec, votes: Answers = (), *, by_operator: bool
) -> Opening:
    """Anyone but the operator needs the council's vote, so no agent sets itself an easy test."""
    lifecycle.advance(workspace, scope)
    _require_room(theses.current(workspace.read(), scope), spec, by_operator=by_operator)
    decision = None if by_operator else _put_to_the_council(workspace, scope, spec, votes)
    if decision and decision.status != "authorized":
        return Opening("refused", decision)
    with workspace.write() as tx:
        scope_totals.require_live(tx, scope)
        current = theses.current(tx, scope)
        _require_room(current, spec, by_operator=by_operator)
        by = tx.author.actor if by_operator else f"{tx.author.actor}, with the council's vote"
        if current and _still_binds(current, workspace.snapshot(tx)):
            theses.save(tx, scope, replace(current, successor=spec, successor_by=by))
            return Opening("queued", decision)
        transitions = lifecycle.transitions_for(workspace, tx, scope)
        theses.save(tx, scope, transitions.opened(spec, by, current))
    return Opening("opened", decision)


def _put_to_the_council(workspace: Workspace, scope: str, spec: Spec, votes: Answers) -> Decision:
    text = (
        f"Open thesis {spec.name}, whose legs are the test that decides whether this work goes "
        f"on. It claims: {spec.claim}"
    )
    action = actions.propose(scope, text, payload=spec, folder="")
    return Gate(workspace).decide(Request(action, votes, purpose="thesis"))


def _still_binds(thesis: Thesis, snapshot: Snapshot) -> bool:
    """Whether it is open, or its kill has not been lifted."""
    return thesis.is_open or any(hold.id == thesis.kill_hold for hold in snapshot.holds())


def _require_room(current: Thesis | None, spec: Spec, *, by_operator: bool) -> None:
    if current and current.is_open and current.spec.name == spec.name:
        raise KillgateError(
            f"Thesis {spec.name} is open, and frozen. To queue a successor, give it another name."
        )
    if current and current.successor and not by_operator:
        raise KillgateError(
            f"Thesis {current.successor.name} is queued already. Only the operator can replace it."
        )
