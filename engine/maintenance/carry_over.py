"""Write the restrictions that recovery found into the new ledger, and void every approval."""

from contextlib import suppress

from msgspec.structs import replace

from killgate.core.durations import DAY
from killgate.core.home import GLOBAL, Home
from killgate.engine.escalations import asking
from killgate.engine.maintenance.restrictions import OpenEscalation, Restrictions, Unfinished
from killgate.engine.records import directives, escalations, holds, retries, scope_totals, theses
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
    """Writes restrictions in one transaction on the new ledger, which has `kept` records so far."""

    def __init__(
        self, tx: Writer, snapshot: Snapshot, restrictions: Restrictions, *, kept: int
    ) -> None:
        self._tx = tx
        self._snapshot = snapshot
        self._restrictions = restrictions
        self._kept = kept
        self._blocked: dict[tuple[str, str], list[str]] = {}  # escalations, by scope and case

    def write(self, home: Home) -> None:
        """Write every restriction. `home` is for its flags, whose holds are recorded too."""
        # The order matters: old escalations get their ids back before new ones are opened.
        self._carry_holds(home)
        for directive in self._restrictions.directives.values():
            directives.record(self._tx, replace(directive, id=""), _ACTOR)
        self._carry_questions()
        self._void_approvals()
        self._carry_totals()
        self._carry_retries()
        for scope, thesis in self._restrictions.theses.items():
            self._carry_thesis(scope, thesis)

    def _carry_holds(self, home: Home) -> None:
        tx, standing = self._tx, self._restrictions.holds
        on_flags = {hold.id: hold for hold in flags.all_holds(home)}
        for hold in holds.recorded(tx):
            if hold.id not in standing and hold.id not in on_flags:
                holds.lift(tx, hold, tx.now, "it had been lifted before the recovery", _ACTOR)
        for hold in (standing | on_flags).values():
            holds.record(tx, hold)

    def _carry_questions(self) -> None:
        questions = self._restrictions.questions
        highest = f"e{self._restrictions.highest_escalation}"
        for name in sorted(questions, key=lambda name: int(name[1:])):
            self._carry_question(name, questions[name])
        # The next number follows from the newest escalation, so the highest must be on record.
        if self._restrictions.highest_escalation and not self._tx.last(escalations.key(highest)):
            key = escalations.key(highest)
            self._tx.append(_stand_in(highest), GLOBAL, key=key, actor=_ACTOR)
            closed = Answer(highest, "expired", note="it only keeps its number in use")
            self._tx.append(closed, GLOBAL, key=key, actor=_ACTOR)

    def _carry_question(self, name: str, question: OpenEscalation) -> None:
        tx, asked = self._tx, question.asked
        denial = question.denial
        is_for_thesis = asked is not None and asked.topic == "thesis"
        if denial and tx.now - question.denied_at >= DAY and not is_for_thesis:
            return  # a denial binds for a day
        if not tx.last(escalations.key(name)):
            if asked is None and denial is None:
                return
            opened = asked or _stand_in(name)
            tx.append(opened, question.scope, key=escalations.key(name), actor=question.actor)
        escalation = escalations.load(self._snapshot, name)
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
        """Void approvals and withdraw requests for them: lost records may have used them."""
        for escalation in escalations.latest(self._snapshot):
            if escalation.asked.grants and escalation.is_unspent:
                escalations.void_approval(self._tx, escalation)
            elif escalation.asked.grants:
                escalations.withdraw(self._tx, escalation, _PROPOSE_AGAIN)
            if escalation.answer:  # the break may have come between an answer and this
                self._tx.exclude(escalations.PENDING, escalation.id, escalation.scope)

    def _carry_totals(self) -> None:
        for scope, totals in self._restrictions.totals.items():
            running = []
            for unfinished in self._restrictions.unfinished.values():
                if unfinished.scope != scope:
                    continue
                if self._is_still_running(unfinished):
                    running.append(unfinished.run)
                elif unfinished.escalation not in self._restrictions.settled:
                    self._ask_outcome(unfinished)
            carried = replace(
                totals,
                completed_seq=min(totals.completed_seq, self._kept),
                rounds=tuple(begun for begun in totals.rounds if begun.proposal <= self._kept),
                running=tuple(running),
            )
            if carried != scope_totals.of(self._tx, scope):
                update = scope_totals.TotalsUpdate(carried)
                self._tx.append(update, scope, key=scope_totals.key(scope), actor=_ACTOR)

    def _is_still_running(self, unfinished: Unfinished) -> bool:
        """Whether an action can yet report its outcome: it lives, and its proposal was kept."""
        run = unfinished.run
        lives_here = run.node == self._snapshot.node and not self._snapshot.has_lost(run)
        return lives_here and run in scope_totals.of(self._tx, unfinished.scope).running

    def _ask_outcome(self, unfinished: Unfinished) -> None:
        action = self._restrictions.action_of(unfinished)
        asked = Asked(
            topic="outcome",
            text=f"Outcome unknown. Did this take effect? {unfinished.run.text}",
            evidence=(
                f"Cycle {unfinished.run.cycle} was authorised, and no outcome was recovered.",
            ),
            silence="wait",
            on_approve="it is recorded as having taken effect; nothing is run",
            on_deny="it is recorded as not having taken effect; nothing is run",
            action=action,
        )
        name = asking.ask(self._tx, asked, unfinished.scope, unfinished.run.cycle)
        cases = {action.case} if action else set()
        if unreadable := self._restrictions.questions.get(unfinished.escalation or ""):
            cases |= unreadable.cases
        for case_id in cases:
            self._blocked.setdefault((unfinished.scope, case_id), []).append(name)

    def _carry_retries(self) -> None:
        """Tie each denial and unknown outcome to its action, and keep a review in force."""
        later = self._retries_in_force()
        for scope, case_id in sorted(later.keys() | self._blocked.keys()):
            key = retries.key(case_id)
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

    def _retries_in_force(self) -> dict[tuple[str, str], RetryState]:
        """The retries from past the break that still count, by scope and case.

        Those of the last day do, and so does an older review if a question about it is open.
        """
        questioned = {
            (question.scope, case_id)
            for question in self._restrictions.questions.values()
            for case_id in question.cases
        }
        in_force = {}
        for case_id, (scope, state, at) in self._restrictions.retries.items():
            is_recent = state.attempts > 0 and self._tx.now - at < DAY
            if is_recent or (state.under_review and (scope, case_id) in questioned):
                in_force[scope, case_id] = state
        return in_force

    def _carry_thesis(self, scope: str, later: Thesis) -> None:
        tx, kept = self._tx, theses.current(self._tx, scope)
        if kept and kept.blocks_actions and not later.blocks_actions and later.stage != "killed":
            # What released the scope came past the break, so a person must release it again.
            if later.spec != kept.spec:
                theses.save(tx, scope, replace(kept, successor=later.spec, successor_by=_ACTOR))
            return
        thesis = replace(
            later,
            window=replace(later.window, seq=min(later.window.seq, self._kept)),
            gate=self._carry_gate(scope, later.gate),
            plea_gate=self._carry_gate(scope, later.plea_gate),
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
            if outdated and (escalation := escalations.load(self._snapshot, name or "")):
                escalations.withdraw(tx, escalation, "its thesis has moved on")
        theses.save(tx, scope, thesis)

    def _carry_gate(self, scope: str, seq: int | None) -> int | None:
        """The `seq` of a gate's record in the new ledger. It is copied there if need be."""
        record = self._restrictions.find_record(seq, Judgement.kind, scope) if seq else None
        if record is None or self._tx.at(record.seq) == record:
            return record.seq if record else None
        with suppress(LedgerError):
            judgement = record.read(Judgement)
            window = replace(judgement.window, seq=min(judgement.window.seq, self._kept))
            return self._tx.append(replace(judgement, window=window), scope, actor=_ACTOR).seq
        return None

    def _if_recorded(self, name: str | None) -> str | None:
        if name in self._restrictions.questions and self._tx.last(escalations.key(name)):
            return name
        return None


def _stand_in(name: str) -> Asked:
    """A question that takes the id of one whose own record could not be read."""
    return Asked(
        topic="question",
        text="Its text was not carried over when the ledger was recovered.",
        id=name,
    )
