"""Move a thesis on. Whoever comes first does what is due, and it is done once."""

import os
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from killgate.core import files
from killgate.core.home import GLOBAL
from killgate.engine import holds
from killgate.engine.council.handed import Answers
from killgate.engine.escalations import model
from killgate.engine.escalations.model import Escalation
from killgate.engine.moment import Moment
from killgate.engine.reading import durations
from killgate.engine.site import Site
from killgate.engine.theses import judging, polling, state, verdict_page, verdicts
from killgate.engine.theses.ballots import Ballot
from killgate.engine.theses.state import Teller, Thesis
from killgate.engine.theses.steps import Steps
from killgate.lever import processes, switch
from killgate.store.writer import Writer

Due = Literal["file", "plea", "answer", "judge", "ballot", "succeed"]
_GRACE = 120


def is_due(moment: Moment, scope: str) -> bool:
    thesis = state.current(moment.reader, scope)
    return thesis is not None and _due(moment, scope, thesis, asked_for=False) is not None


def advance(
    site: Site, scope: str, *, asked_for: bool = False, early: str = "", answers: Answers = ()
) -> None:
    """Unless a person has `asked_for` it, nothing is judged and no seat is paid during a pause."""
    handed = polling.checked(answers, site.policy(site.read()).council)
    while asked_for or is_due(site.moment(), scope):
        with site.write() as tx:
            steps, before = steps_for(site, tx, scope), state.current(tx, scope)
            if before is None:
                return
            due = _due(steps.moment, scope, before, asked_for=asked_for)
            if due is None and early and before.stage == "observing":
                thesis = steps.judged(before, early)
            elif due is None and handed and before.stage == "waiting":
                thesis, handed = _polled(site, steps, before, handed), []
            elif due is None and before.stage == "ballot":  # another process holds it, and counts
                thesis = before
                for ballot in handed:
                    polling.record(tx, scope, before.gate or 0, ballot)
            else:
                thesis = _stepped(site, steps, before, due, handed)
            if thesis != before:
                state.save(tx, scope, thesis)
        if thesis.gate != before.gate or before.stage != "observing":
            early = ""
        if due == "file":
            _file(site, scope)
        elif thesis.teller and thesis.teller != before.teller:
            _hold_ballot(site, scope, thesis)
        elif thesis == before:
            return


def steps_for(site: Site, tx: Writer, scope: str) -> Steps:
    return Steps(tx, site.moment(tx), site.home, scope, site.policy(tx).council.roster)


def write_verdict(site: Site, gate: int) -> None:
    reader = site.read()
    if verdict := reader.newest(verdicts.key(gate), verdicts.Verdict):
        site.home.verdicts.mkdir(mode=0o700, exist_ok=True)
        files.replace(site.home.verdicts / verdict.file, verdict_page.render(reader, gate).encode())


def _due(moment: Moment, scope: str, thesis: Thesis, *, asked_for: bool) -> Due | None:
    if thesis.unfiled:
        return "file"
    if _settled(moment, thesis.plea):
        return "plea"
    if _settled(moment, thesis.escalation):
        return "answer"
    if thesis.stage == "killed":
        revived = all(hold.id != thesis.kill_hold for hold in moment.holds())
        return "succeed" if thesis.successor and revived else None
    due: Due | None = None
    if thesis.stage == "observing" and judging.progress(moment, scope, thesis).closed:
        due = "judge"
    elif thesis.stage == "ballot" and not _is_being_held(moment, thesis.teller):
        due = "ballot"
    if due and not asked_for and any(hold.scope in (GLOBAL, scope) for hold in moment.holds()):
        return None
    return due


def _stepped(
    site: Site, steps: Steps, thesis: Thesis, due: Due | None, handed: Sequence[Ballot]
) -> Thesis:
    if due == "plea" and (plea := _settled(steps.moment, thesis.plea)):
        return steps.plea_answered(thesis, plea)
    if due == "answer" and (escalation := _settled(steps.moment, thesis.escalation)):
        return steps.answered(thesis, escalation)
    if due == "succeed" and thesis.successor:
        return steps.opened(thesis.successor, thesis.successor_by, thesis)
    if due == "judge":
        return steps.judged(thesis)
    return _polled(site, steps, thesis, handed) if due == "ballot" else thesis


def _polled(site: Site, steps: Steps, thesis: Thesis, handed: Sequence[Ballot]) -> Thesis:
    """Record what was handed in. Then count, or claim the ballot if there are seats to ask."""
    tx, gate, council = steps.tx, thesis.gate or 0, site.policy(steps.tx).council
    for ballot in handed:
        polling.record(tx, steps.scope, gate, ballot)
    if thesis.stage == "waiting" or not polling.unheard(tx, site.node, council, gate):
        return steps.counted(thesis)
    due = tx.now + durations.seconds(council.timeout) + _GRACE
    return replace(thesis, teller=Teller(site.node, processes.identify(os.getpid()), due))


def _hold_ballot(site: Site, scope: str, claimed: Thesis) -> None:
    asked = False
    try:
        polling.ask(site, scope, claimed.gate or 0)
        asked = True
    finally:
        with site.write() as tx:
            thesis = state.current(tx, scope)
            if thesis and thesis.teller == claimed.teller:
                steps = steps_for(site, tx, scope)
                state.save(
                    tx, scope, steps.counted(thesis) if asked else replace(thesis, teller=None)
                )


def _file(site: Site, scope: str) -> None:
    """What a verdict leaves to do outside the ledger. A crash here only means doing it again."""
    now = None
    try:  # the files first: a kill may end this very process, with the job that it is part of
        with site.write() as tx:
            now = state.current(tx, scope)
            for gate in dict.fromkeys(now.unfiled if now else ()):
                write_verdict(site, gate)
    finally:
        for hold in holds.standing(site.read(), site.home):
            if now and hold.id == now.kill_hold:
                switch.pause(site.home, hold, end=True)
    with site.write() as tx:
        if (later := state.current(tx, scope)) and later == now and later.unfiled:
            state.save(tx, scope, replace(later, unfiled=()))


def _settled(moment: Moment, name: str | None) -> Escalation | None:
    escalation = model.load(moment, name) if name else None
    return escalation if escalation and escalation.status != "pending" else None


def _is_being_held(moment: Moment, teller: Teller | None) -> bool:
    if teller is None or moment.now > teller.due:
        return False
    return teller.node != moment.node or teller.process is None or teller.process.is_alive()
