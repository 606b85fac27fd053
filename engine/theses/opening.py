"""Open a thesis, or queue it as the successor."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine import tally
from killgate.engine.council.handed import Answers
from killgate.engine.deciding import action
from killgate.engine.deciding.decision import Decision, Motion
from killgate.engine.gate import Gate
from killgate.engine.reading import limits, toml_file
from killgate.engine.site import Site
from killgate.engine.theses import course, state
from killgate.engine.theses.spec import Spec
from killgate.engine.theses.state import Thesis
from killgate.lever import authority


class Opening(NamedTuple):
    status: Literal["opened", "queued", "refused"]
    decision: Decision | None  # the council's, if it was not the operator who asked


def read_file(path: Path) -> Spec:
    return toml_file.load(limits.read_text(path), Spec, path)


def open_thesis(site: Site, scope: str, spec: Spec, votes: Answers = ()) -> Opening:
    """Anyone but the operator needs the council's vote, so no agent sets itself an easy test."""
    course.advance(site, scope)
    is_operator = authority.Caller.of_process(site.home).confirms("thesis open", spec.name)
    decision = None
    _require_room(state.current(site.read(), scope), spec, is_operator)
    if is_operator:
        authority.note_operator(site.home)
    else:
        text = (
            f"Open thesis {spec.name}, whose legs are the test that decides whether this work goes "
            f"on. It claims: {spec.claim}"
        )
        proposed = action.propose(scope, text, payload=spec, folder="")
        decision = Gate(site).decide(Motion(proposed, votes, purpose="thesis"))
        if decision.status != "authorized":
            return Opening("refused", decision)
    with site.write() as tx:
        tally.require_live(tx, scope)
        steps, current = course.steps_for(site, tx, scope), state.current(tx, scope)
        _require_room(current, spec, is_operator)
        by = tx.author.actor if is_operator else f"{tx.author.actor}, with the council's vote"
        if current and (
            current.is_open or any(h.id == current.kill_hold for h in steps.moment.holds())
        ):
            state.save(tx, scope, msgspec.structs.replace(current, successor=spec, successor_by=by))
            return Opening("queued", decision)
        state.save(tx, scope, steps.opened(spec, by, current))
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
