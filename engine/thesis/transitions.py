"""The steps of a thesis's life. Each takes one state to the next, inside one transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core.home import Home
from killgate.engine.escalations import asking
from killgate.engine.notify import outbox
from killgate.engine.records import directives, escalations, holds, notices, scope_totals, verdicts
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Asked, Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Result, Thesis, Window
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.records.verdicts import Judgement, Verdict
from killgate.engine.thesis import ballots, judging
from killgate.lever.flags import Hold
from killgate.store.writer import Writer


class Transitions(NamedTuple):
    tx: Writer
    snapshot: Snapshot
    home: Home
    scope: str
    roster: tuple[str, ...]

    def opened(self, spec: Spec, by: str, before: Thesis | None) -> Thesis:
        unfiled = before.unfiled if before else ()
        return Thesis(spec, "observing", self.tx.now, by, self._window(1), unfiled=unfiled)

    def judged(self, thesis: Thesis, early: str = "") -> Thesis:
        judgement = judging.judge(self.snapshot, self.scope, thesis, early)
        thesis = replace(thesis, gate=self.tx.append(judgement, self.scope).seq, result="waiting")
        if judgement.state == "pass":
            return self._continued(thesis)
        if judgement.state == "fail":
            return replace(thesis, stage="ballot")
        asked = Asked(
            "thesis",
            f"Thesis {thesis.spec.name} lacks metrics that could change its result. Does it pass?",
            _evidence(judgement),
            silence="wait",
            on_approve="the gate passes, and a new window opens",
            on_deny="the gate fails, and the council holds its ballot",
        )
        return replace(thesis, stage="unsure", escalation=asking.ask(self.tx, asked, self.scope))

    def counted(self, thesis: Thesis) -> Thesis:
        """Act on the ballots that are in."""
        cast = ballots.cast(self.tx, thesis.gate or 0)
        result, score = ballots.count(cast, self.roster), ballots.score(cast, self.roster)
        thesis = replace(thesis, teller=None)
        if result == "waiting":
            why = f"The ballot settled nothing ({score})" if cast else "No seat has cast a ballot"
            return self._handed_over(thesis, why)
        if result == "floor" and thesis.floors:
            return self._handed_over(thesis, f"The council chose a second floor in a row ({score})")
        self._withdraw(thesis.escalation, "the ballot has settled it")
        votes = sum(ballots.RESULTS.get(ballot.choice or "") == result for ballot in cast)
        why = f"The council chose {_DEEDS[result]}, {votes}-{len(self.roster) - votes}"
        return self._carried(thesis, result, why, plead=ballots.needs_person(cast))

    def answered(self, thesis: Thesis, escalation: Escalation) -> Thesis:
        """The person has spoken on what blocked the scope."""
        thesis, answer = replace(thesis, escalation=None), escalation.answer
        if thesis.stage == "unsure":
            passes = escalation.status == "approved"
            return self._continued(thesis) if passes else replace(thesis, stage="ballot")
        assert answer and answer.choice  # it neither expires nor can be denied
        result = ballots.RESULTS[answer.choice]
        why = f"{escalation.answered_by} chose {_DEEDS[result]}"
        return self._carried(thesis, result, f"{why}: {answer.note}" if answer.note else why)

    def plea_answered(self, thesis: Thesis, plea: Escalation) -> Thesis:
        gate, thesis = thesis.plea_gate, replace(thesis, plea=None, plea_gate=None)
        if plea.status == "approved":
            why = f"{plea.answered_by} approved the intervention"
            return self._with_verdict(thesis, "floor", why, gate=gate)
        escalations.withdraw(self.tx, plea, "the deadline passed")
        who = f"{plea.answered_by} denied" if plea.status == "denied" else "Nobody answered"
        why = f"{who} the call for a person's help"
        if thesis.stage in ("ballot", "waiting"):  # a later gate has failed, and this settles it
            thesis = self._with_verdict(thesis, "kill", why, announce=False)
        return self._killed(replace(thesis, gate=gate), why)

    def _carried(self, thesis: Thesis, result: Result, why: str, *, plead: bool = False) -> Thesis:
        cast = ballots.cast(self.tx, thesis.gate or 0)
        thesis = replace(thesis, escalation=None)
        if result == "kill":
            return self._killed(thesis, why)
        if result == "pivot":
            bans = _distinct([ballot.directive for ballot in cast if ballot.choice == "B"])
            for ban in bans:
                directives.record(self.tx, Directive(ban, scope=self.scope), "killgate")
            closed = self._with_verdict(self._closed(thesis), "pivot", why, bans=bans)
            if closed.successor:
                return self.opened(closed.successor, closed.successor_by, closed)
            return replace(closed, stage="pivoted", result="pivot")
        changes = _distinct([ballot.intervention for ballot in cast if ballot.choice == "A"])
        thesis = replace(self._renewed(thesis), result="floor", intervention=changes)
        thesis = replace(thesis, floors=thesis.floors + 1)
        if plead and not thesis.plea:
            asked = Asked(
                "thesis",
                f"Thesis {thesis.spec.name} failed, and can only go on with your help. Will you?",
                (*changes, *self._gate_evidence(thesis)),
                silence="kill",
                on_approve="the thesis goes on in its new window",
                on_deny=f"scope {self.scope} is killed",
            )
            plea = asking.ask(self.tx, asked, self.scope)
            thesis = replace(thesis, plea=plea, plea_gate=thesis.gate)
            return self._with_verdict(thesis, "floor", f"{why}, if a person helps", final=False)
        return self._with_verdict(thesis, "floor", why)

    def _handed_over(self, thesis: Thesis, why: str) -> Thesis:
        if thesis.escalation:
            return replace(thesis, stage="waiting")
        cast = ballots.cast(self.tx, thesis.gate or 0)
        said = (f"{b.seat}: {b.choice or b.fault} {(b.reasoning or b.problem)[:300]}" for b in cast)
        asked = Asked(
            "thesis",
            f"Thesis {thesis.spec.name} failed its gate. {why}. What follows?",
            (*self._gate_evidence(thesis), *said),
            silence="wait",
            choices=ballots.CHOICES,
        )
        thesis = replace(thesis, stage="waiting", escalation=asking.ask(self.tx, asked, self.scope))
        return self._with_verdict(thesis, "waiting", f"{why}, so a person picks", final=False)

    def _killed(self, thesis: Thesis, why: str) -> Thesis:
        # On the ledger in the same commit, so the gate is shut even if the flag is never written.
        hold = Hold.new(self.scope, f"thesis {thesis.spec.name}: {why}", "kill", self.tx.now)
        holds.record(self.tx, hold, "killgate")
        thesis = replace(self._closed(thesis), stage="killed", result="kill", kill_hold=hold.id)
        return self._with_verdict(thesis, "kill", why)

    def _closed(self, thesis: Thesis) -> Thesis:
        for name in (thesis.escalation, thesis.plea):
            self._withdraw(name, "the thesis has closed")
        return replace(thesis, escalation=None, plea=None, teller=None, intervention=())

    def _continued(self, thesis: Thesis) -> Thesis:
        return replace(self._renewed(thesis), result="continue", floors=0, intervention=())

    def _renewed(self, thesis: Thesis) -> Thesis:
        return replace(thesis, stage="observing", window=self._window(thesis.window.number + 1))

    def _window(self, number: int) -> Window:
        completed = scope_totals.of(self.tx, self.scope).completed
        return Window(number, self.tx.head.seq, self.tx.now, completed)

    def _with_verdict(
        self,
        thesis: Thesis,
        status: Result,
        why: str,
        *,
        gate: int | None = None,
        final: bool = True,
        announce: bool = True,
        bans: tuple[str, ...] = (),
    ) -> Thesis:
        gate, name = gate or thesis.gate or 0, thesis.spec.name
        file = verdicts.file_name(self.tx, self.home, name, gate, self.tx.now)
        why = f"{why.rstrip('.')}."
        verdict = Verdict(
            name, gate, status, why, file, self.roster, final, thesis.intervention, bans
        )
        self.tx.append(verdict, self.scope, key=verdicts.key(gate), actor="killgate")
        if final and announce:  # otherwise its escalation is the message
            topic: notices.Topic = "kill" if status == "kill" else "verdict"
            outbox.post(self.tx, topic, f"Thesis {name} failed its gate. {why}", self.scope)
        return replace(thesis, unfiled=(*thesis.unfiled, gate))

    def _withdraw(self, name: str | None, why: str) -> None:
        if name and (escalation := escalations.load(self.snapshot, name)):
            escalations.withdraw(self.tx, escalation, why)

    def _gate_evidence(self, thesis: Thesis) -> tuple[str, ...]:
        record = self.tx.at(thesis.gate or 0)
        return _evidence(record.read(Judgement)) if record else ()


_DEEDS = {"floor": "a floor intervention", "pivot": "to pivot", "kill": "to kill"}


def _evidence(judgement: Judgement) -> tuple[str, ...]:
    return tuple(
        f"{leg.name}: {leg.state}, "
        + ", ".join(f"{r.observed} for {r.condition}" for r in leg.readings)
        for leg in judgement.legs
    )


def _distinct(texts: Sequence[str]) -> tuple[str, ...]:
    """Models that must fill every field write these for "nothing"."""
    blanks = ("", "none", "n/a", "null", "empty", "-")
    return tuple(dict.fromkeys(text for text in texts if text.rstrip(".").lower() not in blanks))
