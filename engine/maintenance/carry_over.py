"""Write the restrictions that recovery found into the new ledger, and void every approval."""

from contextlib import suppress

from msgspec.structs import replace

from killgate.core.durations import DAY
from killgate.core.home import GLOBAL, Home
from killgate.engine.escalations import asking
from killgate.engine.maintenance.restrictions import Question, Restrictions, Unfinished
from killgate.engine.records import directives, escalations, holds, scope_totals, theses
from killgate.engine.records.escalations import Answer, Asked
from killgate.engine.records.retries import RetryState
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Thesis
from killgate.engine.records.verdicts import Judgement
from killgate.lever import flags
from killgate.store.errors import LedgerError
from killgate.store.writer import Writer

_ACTOR = "killgate"
_PROPOSE_AGAIN = "the ledger was recovered; propose it again"


class CarryOver:
    """One transaction on the new ledger, which so far holds the `kept` records."""

    def __init__(self, tx: Writer, snapshot: Snapshot, found: Restrictions, kept: int) -> None:
        self._tx = tx
        self._moment = snapshot
        self._found = found
        self._kept = kept
        self._blocked: dict[tuple[str, str], list[str]] = {}  # escalations, by scope and case

    def write(self, home: Home) -> None:
        """The order matters: old escalations get their ids back before new ones are opened."""
        self._holds(home)
        for directive in self._found.directives.values():
            directives.record(self._tx, replace(directive, id=""), _ACTOR)
        self._questions()
        self._void_approvals()
        self._tallies()
        self._cases()
        for scope, thesis in self._found.theses.items():
            self._thesis(scope, thesis)

    def _holds(self, home: Home) -> None:
        tx, standing = self._tx, self._found.holds
        on_flags = {hold.id: hold for hold in flags.all_holds(home)}
        for hold in holds.recorded(tx):
            if hold.id not in standing and hold.id not in on_flags:
                holds.lift(tx, hold, tx.now, "it had been lifted before the recovery", _ACTOR)
        for hold in (standing | on_flags).values():
            holds.record(tx, hold)

    def _questions(self) -> None:
        questions, highest = self._found.questions, f"e{self._found.highest_escalation}"
        for name in sorted(questions, key=lambda name: int(name[1:])):
            self._question(name, questions[name])
        # The next number follows from the newest escalation, so the highest must be on record.
        if self._found.highest_escalation and not self._tx.last(escalations.key(highest)):
            key = escalations.key(highest)
            self._tx.append(_stand_in(highest), GLOBAL, key=key, actor=_ACTOR)
            closed = Answer(highest, "expired", note="it only keeps its number in use")
            self._tx.append(closed, GLOBAL, key=key, actor=_ACTOR)

    def _question(self, name: str, question: Question) -> None:
        tx, asked = self._tx, question.asked
        denial = question.denial
        is_for_thesis = asked is not None and asked.topic == "thesis"
        if denial and tx.now - question.denied_at >= DAY and not is_for_thesis:
            return
        if not tx.last(escalations.key(name)):
            if asked is None and denial is None:
                return
            opened = asked or _stand_in(name)
            tx.append(opened, question.scope, key=escalations.key(name), actor=question.actor)
        escalation = escalations.load(self._moment, name)
        if escalation is None:
            return
        if escalation.answer is None and denial:
            escalations.close(tx, escalation, denial, question.denied_by)
        elif escalation.answer is None:
            tx.include(escalations.PENDING, name, question.scope)
        if denial or escalation.asked.topic == "outcome":
            for case_id in question.cases:
                self._blocked.setdefault((question.scope, case_id), []).append(name)

    def _void_approvals(self) -> None:
        """An approval may have been used, and a question answered, in records that are lost."""
        for escalation in escalations.latest(self._moment):
            if escalation.asked.grants and escalation.is_unspent:
                release = escalations.Release(escalation.id)
                self._tx.append(
                    release, escalation.scope, None, escalations.key(escalation.id), _ACTOR
                )
            elif escalation.asked.grants:
                escalations.withdraw(self._tx, escalation, _PROPOSE_AGAIN)
            if escalation.answer:  # the break may have come between an answer and this
                self._tx.exclude(escalations.PENDING, escalation.id, escalation.scope)

    def _tallies(self) -> None:
        for scope, totals in self._found.tallies.items():
            unfinished = [one for one in self._found.unfinished.values() if one.scope == scope]
            running = []
            for one in unfinished:
                if self._is_still_running(one):
                    running.append(one.run)
                elif one.escalation not in self._found.settled:
                    self._ask_outcome(one)
            carried = replace(
                totals,
                completed_seq=min(totals.completed_seq, self._kept),
                rounds=tuple(one for one in totals.rounds if one.proposal <= self._kept),
                running=tuple(running),
            )
            if carried != scope_totals.of(self._tx, scope):
                self._tx.append(
                    scope_totals.TotalsUpdate(carried),
                    scope,
                    key=scope_totals.key(scope),
                    actor=_ACTOR,
                )

    def _is_still_running(self, one: Unfinished) -> bool:
        """Its outcome will name its proposal, so that record must be among the kept ones."""
        is_here = one.run.node == self._moment.node and not self._moment.has_lost(one.run)
        return is_here and one.run in scope_totals.of(self._tx, one.scope).running

    def _ask_outcome(self, one: Unfinished) -> None:
        action = self._found.action_of(one)
        asked = Asked(
            topic="outcome",
            text=f"Outcome unknown. Did this take effect? {one.run.text}",
            evidence=(f"Cycle {one.run.cycle} was authorised, and no outcome was recovered.",),
            silence="wait",
            on_approve="it is recorded as having taken effect; nothing is run",
            on_deny="it is recorded as not having taken effect; nothing is run",
            action=action,
        )
        name = asking.ask(self._tx, asked, one.scope, one.run.cycle)
        cases = {action.case} if action else set()
        if unreadable := self._found.questions.get(one.escalation or ""):
            cases |= unreadable.cases
        for case_id in cases:
            self._blocked.setdefault((one.scope, case_id), []).append(name)

    def _cases(self) -> None:
        """Tie each denial and unknown outcome to its action, and keep a review in force."""
        later = {
            (scope, case_id): case
            for case_id, (scope, case, at) in self._found.cases.items()
            if case.attempts and self._tx.now - at < DAY
        }
        # An older one counts too, if a question about it was still open.
        waiting = {
            (q.scope, case_id) for q in self._found.questions.values() for case_id in q.cases
        }
        for case_id, (scope, case, _) in self._found.cases.items():
            if case.under_review and (scope, case_id) in waiting:
                later[scope, case_id] = case
        for scope, case_id in sorted(later.keys() | self._blocked.keys()):
            key = f"case:{case_id}"
            kept = self._tx.newest(key, RetryState) or RetryState()
            newer = later.get((scope, case_id), kept)
            names = (*kept.escalations, *self._blocked.get((scope, case_id), ()))
            carried = replace(
                newer,
                attempts=max(kept.attempts, newer.attempts),
                halt=kept.halt,
                triggered=kept.triggered or newer.triggered,
                under_review=kept.under_review or newer.under_review,
                escalations=tuple(dict.fromkeys(names)),
            )
            if carried != kept:
                self._tx.append(carried, scope, key=key, actor=_ACTOR)

    def _thesis(self, scope: str, later: Thesis) -> None:
        tx, kept = self._tx, theses.current(self._tx, scope)
        if kept and kept.blocks_actions and not later.blocks_actions and later.stage != "killed":
            # What released the scope came past the break, so a person must release it again.
            if later.spec != kept.spec:
                theses.save(tx, scope, replace(kept, successor=later.spec, successor_by=_ACTOR))
            return
        thesis = replace(
            later,
            window=replace(later.window, seq=min(later.window.seq, self._kept)),
            gate=self._gate(scope, later.gate),
            plea_gate=self._gate(scope, later.plea_gate),
            escalation=self._if_recorded(later.escalation),
            plea=self._if_recorded(later.plea),
            teller=None,
            unfiled=(),
        )
        if thesis.blocks_cycles and not (thesis.gate and thesis.escalation):
            # With nothing for a person to answer, its gate or its ballot is held again.
            thesis = replace(thesis, stage="ballot" if thesis.gate else "observing")
        for name in {kept.escalation, kept.plea} if kept else ():
            outdated = name not in (thesis.escalation, thesis.plea)
            if outdated and (escalation := escalations.load(self._moment, name or "")):
                escalations.withdraw(tx, escalation, "its thesis has moved on")
        theses.save(tx, scope, thesis)

    def _gate(self, scope: str, seq: int | None) -> int | None:
        """Where that gate's record is in the new ledger. It is copied there if need be."""
        record = self._found.find_record(seq, Judgement.kind, scope) if seq else None
        if record is None or self._tx.at(record.seq) == record:
            return record.seq if record else None
        with suppress(LedgerError):
            judgement = record.read(Judgement)
            window = replace(judgement.window, seq=min(judgement.window.seq, self._kept))
            return self._tx.append(replace(judgement, window=window), scope, actor=_ACTOR).seq
        return None

    def _if_recorded(self, name: str | None) -> str | None:
        return (
            name if name in self._found.questions and self._tx.last(escalations.key(name)) else None
        )


def _stand_in(name: str) -> Asked:
    return Asked(
        "question", "Its text was not carried over when the ledger was recovered.", id=name
    )
