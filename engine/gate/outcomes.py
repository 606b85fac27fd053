"""What became of an authorised action. One that left no word is for a person to settle."""

import os
from functools import lru_cache

from msgspec.structs import replace

from killgate.core.text import clipped
from killgate.engine.escalations import asking
from killgate.engine.records import decisions, retries, scope_totals
from killgate.engine.records.decisions import Outcome, Proposal, Result
from killgate.engine.records.escalations import Asked
from killgate.engine.records.scope_totals import Running, TotalsUpdate
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Vote, costs_of
from killgate.lever import processes
from killgate.store.writer import Writer

_identify = lru_cache(maxsize=1)(processes.identify)


def this_process() -> processes.Process | None:
    """Not its pid alone: in a container, each restart gets the same one."""
    return _identify(os.getpid())


def record(
    tx: Writer,
    scope: str,
    cycle: int | None,
    proposal: int,
    result: Result,
    detail: str = "",
    exit_code: int | None = None,
    escalation: str | None = None,
) -> None:
    """Record how an action ended, and take it off its scope's list of what is running."""
    totals = scope_totals.of(tx, scope)
    rest = tuple(run for run in totals.running if run.proposal != proposal)
    detail = clipped(detail, 2000).encode(errors="replace").decode()
    outcome = Outcome(
        proposal, result, replace(totals, running=rest), detail, exit_code, escalation
    )
    tx.append(outcome, scope, cycle, scope_totals.key(scope))


def record_unknown(tx: Writer, snapshot: Snapshot, scope: str, proposal: int, cause: str) -> None:
    """Record that nobody can tell how a running action ended, and ask a person."""
    for run in scope_totals.of(tx, scope).running:
        if run.proposal == proposal:
            _ask_what_happened(tx, snapshot, scope, run, cause)


def settle_abandoned(tx: Writer, snapshot: Snapshot, scope: str) -> None:
    """Close the books on rounds and actions whose process died."""
    totals = scope_totals.of(tx, scope)
    for silent in totals.rounds:
        if silent.is_abandoned(snapshot.now):
            _charge(tx, scope, silent)
    for run in totals.running:
        if run.process != this_process() and snapshot.has_lost(run):
            _ask_what_happened(tx, snapshot, scope, run, "its process died")


def _charge(tx: Writer, scope: str, silent: scope_totals.OpenRound) -> None:
    votes = [record.read(Vote) for record in tx.find(Vote.kind, scope=scope, cycle=silent.cycle)]
    cast = (vote for vote in votes if vote.proposal == silent.proposal)
    totals = scope_totals.of(tx, scope).charged(costs_of(cast), tx.now)
    tx.append(
        TotalsUpdate(totals.without_round(silent.proposal)),
        scope,
        key=scope_totals.key(scope),
        actor="killgate",
    )


def _ask_what_happened(
    tx: Writer, snapshot: Snapshot, scope: str, run: Running, cause: str
) -> None:
    proposed = tx.at(run.proposal)
    action = decisions.whole_action(tx, proposed.read(Proposal)) if proposed else None
    asked = Asked(
        "outcome",
        f"Outcome unknown. Did this take effect? {run.text}",
        (f"Cycle {run.cycle} was authorised, and {cause} before it said how it went.",),
        silence="wait",
        on_approve="it is recorded as having taken effect; nothing is run",
        on_deny="it is recorded as not having taken effect; nothing is run",
        action=action,
    )
    name = asking.ask(tx, asked, scope, run.cycle)
    record(tx, scope, run.cycle, run.proposal, "unknown", cause, escalation=name)
    if action:  # the same action waits, or a retrying caller could do it twice
        retry_state, live = retries.load(snapshot, action.case)
        retry_state = replace(
            retry_state, escalations=(*(escalation.id for escalation in live), name)
        )
        retries.save(tx, action, run.cycle, retry_state)
