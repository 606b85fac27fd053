"""Open a thesis, or queue it as the successor."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine.council.external import Answers
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Decision, Request
from killgate.engine.parsing import limits, toml_file
from killgate.engine.records import actions, scope_totals, theses
from killgate.engine.records.theses import Thesis
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.thesis import lifecycle
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority


class Opening(NamedTuple):
    status: Literal["opened", "queued", "refused"]
    decision: Decision | None  # the council's, if it was not the operator who asked


def read_file(path: Path) -> Spec:
    return toml_file.load(limits.read_text(path), Spec, path)


def open_thesis(workspace: Workspace, scope: str, spec: Spec, votes: Answers = ()) -> Opening:
    """Anyone but the operator needs the council's vote, so no agent sets itself an easy test."""
    lifecycle.advance(workspace, scope)
    is_operator = authority.Caller.of_process(workspace.home).confirms("thesis open", spec.name)
    decision = None
    _require_room(theses.current(workspace.read(), scope), spec, is_operator)
    if is_operator:
        authority.note_operator(workspace.home)
    else:
        text = (
            f"Open thesis {spec.name}, whose legs are the test that decides whether this work goes "
            f"on. It claims: {spec.claim}"
        )
        proposed = actions.propose(scope, text, payload=spec, folder="")
        decision = Gate(workspace).decide(Request(proposed, votes, purpose="thesis"))
        if decision.status != "authorized":
            return Opening("refused", decision)
    with workspace.write() as tx:
        scope_totals.require_live(tx, scope)
        steps, current = lifecycle.steps_for(workspace, tx, scope), theses.current(tx, scope)
        _require_room(current, spec, is_operator)
        by = tx.author.actor if is_operator else f"{tx.author.actor}, with the council's vote"
        if current and (
            current.is_open or any(h.id == current.kill_hold for h in steps.snapshot.holds())
        ):
            theses.save(
                tx, scope, msgspec.structs.replace(current, successor=spec, successor_by=by)
            )
            return Opening("queued", decision)
        theses.save(tx, scope, steps.opened(spec, by, current))
    return Opening("opened", decision)


def _require_room(current: Thesis | None, spec: Spec, is_operator: bool) -> None:
    if current and current.is_open and current.spec.name == spec.name:
        raise KillgateError(
            f"Thesis {spec.name} is open, and frozen. To queue a successor, give it another name."
        )
    if current and current.successor and not is_operator:
        raise KillgateError(
            f"Thesis {current.successor.name} is queued already. Only the operator can replace it."
        )
