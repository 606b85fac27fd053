"""The steps of a thesis's life. Each takes one state to the next, inside one transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core.home import Home
from killgate.core.text import clipped
from killgate.engine.escalations import asking
from killgate.engine.notify import outbox
from killgate.engine.records import directives, escalations, holds, notices, scope_totals, verdicts
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Asked, Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.theses import Result, Thesis, Window
from killgate.engine.records.thesis_spec import Spec
from killgate.engine.records.verdicts import Ballot, Judgement, Verdict
from killgate.engine.thesis import ballots, judging
from killgate.lever.flags import Hold
from killgate.store.writer import Writer

_RESULT_WORDS = {"floor": "a floor intervention", "pivot": "to pivot", "kill": "to kill"}
# What models write for "nothing" when they must fill every field.
_BLANKS = ("", "none", "n/a", "null", "empty", "-")


class Transitions(NamedTuple):
    """The steps that a scope's thesis can take.

    Each writes its side effects to `tx`, and returns the new state for the caller to save.
    """

    tx: Writer
    snapshot: Snapshot
    home: Home
    scope: str
    roster: tuple[str, ...]

    def opened(self, spec: Spec, by: str, before: Thesis | None) -> Thesis:
        """A new thesis in its first window. It takes over the unwritten verdicts of `before`."""
        return Thesis(
            spec=spec,
            stage="observing",
            opened_at=self.tx.now,
            opened_by=by,
            window=self._new_window(1),
            unfiled=before.unfiled if before else (),
        )

    def judged(self, thesis: Thesis, early: str = "") -> Thesis:
        """Judge the window: go on if it passes, hold a ballot if it fails, or else ask a person."""
        judgement = judging.judge(self.snapshot, self.scope, thesis, early)
        gate = self.tx.append(judgement, self.scope).seq
        thesis = replace(thesis, gate=gate, result="waiting")
        if judgement.state == "pass":
            return self._continued(thesis)
        if judgement.state == "fail":
            return replace(thesis, stage="ballot")
        name = thesis.spec.name
        asked = Asked(
            topic="thesis",
            text=f"Thesis {name} lacks metrics that could change its result. Does it pass?",
            evidence=_legs_in_words(judgement),
            silence="wait",
            on_approve="the gate passes, and a new window opens",
            on_deny="the gate fails, and the council holds its ballot",
        )
        return replace(thesis, stage="unsure", escalation=asking.ask(self.tx, asked, self.scope))

    def counted(self, thesis: Thesis) -> Thesis:
        """Count the ballots that are in, and carry out the result or leave it to a person."""
        cast = ballots.cast(self.tx, thesis.gate or 0)
        result, score = ballots.count(cast, self.roster), ballots.score(cast, self.roster)
        thesis = replace(thesis, teller=None)
        if result == "waiting":
            why = f"The ballot settled nothing ({score})" if cast else "No seat has cast a ballot"
            return self._left_to_person(thesis, why)
        if result == "floor" and thesis.floors:
            return self._left_to_person(
                thesis, f"The council chose a second floor in a row ({score})"
            )
        self._withdraw(thesis.escalation, "the ballot has settled it")
        votes = sum(ballots.RESULTS.get(ballot.choice or "") == result for ballot in cast)
        why = f"The council chose {_RESULT_WORDS[result]}, {votes}-{len(self.roster) - votes}"
        return self._carried_out(thesis, result, why, needs_person=ballots.needs_person(cast))

    def answered(self, thesis: Thesis, escalation: Escalation) -> Thesis:
        """Act on a person's answer to the escalation that blocked the scope."""
        thesis, answer = replace(thesis, escalation=None), escalation.answer
        if thesis.stage == "unsure":
            passes = escalation.status == "approved"
            return self._continued(thesis) if passes else replace(thesis, stage="ballot")
        assert answer and answer.choice  # it neither expires nor can be denied
        result = ballots.RESULTS[answer.choice]
        why = f"{escalation.answered_by} chose {_RESULT_WORDS[result]}"
        return self._carried_out(thesis, result, f"{why}: {answer.note}" if answer.note else why)

    def help_answered(self, thesis: Thesis, call_for_help: Escalation) -> Thesis:
        """Go on if a person agreed to help with the intervention, and otherwise kill the scope."""
        gate = thesis.plea_gate
        thesis = replace(thesis, plea=None, plea_gate=None)
        if call_for_help.status == "approved":
            why = f"{call_for_help.answered_by} approved the intervention"
            return self._with_verdict(thesis, "floor", why, gate=gate)
        escalations.withdraw(self.tx, call_for_help, "the deadline passed")
        if call_for_help.status == "denied":
            why = f"{call_for_help.answered_by} denied the call for a person's help"
        else:
            why = "Nobody answered the call for a person's help"
        if thesis.stage in ("ballot", "waiting"):  # a later gate has failed, and this settles it
            thesis = self._with_verdict(thesis, "kill", why, announce=False)
        return self._killed(replace(thesis, gate=gate), why)

    def _carried_out(
        self, thesis: Thesis, result: Result, why: str, *, needs_person: bool = False
    ) -> Thesis:
        """Carry out what the council or a person chose for a failed gate."""
        thesis = replace(thesis, escalation=None)
        if result == "kill":
            return self._killed(thesis, why)
        if result == "pivot":
            return self._pivoted(thesis, why)
        return self._given_floor(thesis, why, needs_person=needs_person)

    def _pivoted(self, thesis: Thesis, why: str) -> Thesis:
        """Close the thesis, bind later work by the seats' directives, and open any successor."""
        cast = ballots.cast(self.tx, thesis.gate or 0)
        prohibitions = _meaningful([ballot.directive for ballot in cast if ballot.choice == "B"])
        for text in prohibitions:
            directives.record(self.tx, Directive(text, scope=self.scope), "killgate")
        closed = self._with_verdict(self._closed(thesis), "pivot", why, prohibitions=prohibitions)
        if closed.successor:
            return self.opened(closed.successor, closed.successor_by, closed)
        return replace(closed, stage="pivoted", result="pivot")

    def _given_floor(self, thesis: Thesis, why: str, *, needs_person: bool) -> Thesis:
        """Keep the thesis for one more window, and call for help if its intervention needs it."""
        cast = ballots.cast(self.tx, thesis.gate or 0)
        changes = _meaningful([ballot.intervention for ballot in cast if ballot.choice == "A"])
        thesis = replace(
            self._in_next_window(thesis),
            result="floor",
            intervention=changes,
            floors=thesis.floors + 1,
        )
        if not needs_person or thesis.plea:
            return self._with_verdict(thesis, "floor", why)
        asked = Asked(
            topic="thesis",
            text=f"Thesis {thesis.spec.name} failed, and can only go on with your help. Will you?",
            evidence=(*changes, *self._gate_evidence(thesis)),
            silence="kill",
            on_approve="the thesis goes on in its new window",
            on_deny=f"scope {self.scope} is killed",
        )
        call_for_help = asking.ask(self.tx, asked, self.scope)
        thesis = replace(thesis, plea=call_for_help, plea_gate=thesis.gate)
        return self._with_verdict(thesis, "floor", f"{why}, if a person helps", final=False)

    def _left_to_person(self, thesis: Thesis, why: str) -> Thesis:
        """Ask a person to choose, unless one has been asked already."""
        if thesis.escalation:
            return replace(thesis, stage="waiting")
        cast = ballots.cast(self.tx, thesis.gate or 0)
        positions = map(_ballot_in_words, cast)
        asked = Asked(
            topic="thesis",
            text=f"Thesis {thesis.spec.name} failed its gate. {why}. What follows?",
            evidence=(*self._gate_evidence(thesis), *positions),
            silence="wait",
            choices=ballots.CHOICES,
        )
        thesis = replace(thesis, stage="waiting", escalation=asking.ask(self.tx, asked, self.scope))
        return self._with_verdict(thesis, "waiting", f"{why}, so a person picks", final=False)

    def _killed(self, thesis: Thesis, why: str) -> Thesis:
        # The hold is recorded in this commit, so actions halt even if its flag is never written.
        hold = Hold.new(self.scope, f"thesis {thesis.spec.name}: {why}", "kill", self.tx.now)
        holds.record(self.tx, hold, "killgate")
        thesis = replace(self._closed(thesis), stage="killed", result="kill", kill_hold=hold.id)
        return self._with_verdict(thesis, "kill", why)

    def _closed(self, thesis: Thesis) -> Thesis:
        for escalation_id in (thesis.escalation, thesis.plea):
            self._withdraw(escalation_id, "the thesis has closed")
        return replace(thesis, escalation=None, plea=None, teller=None, intervention=())

    def _continued(self, thesis: Thesis) -> Thesis:
        return replace(self._in_next_window(thesis), result="continue", floors=0, intervention=())

    def _in_next_window(self, thesis: Thesis) -> Thesis:
        return replace(thesis, stage="observing", window=self._new_window(thesis.window.number + 1))

    def _new_window(self, number: int) -> Window:
        completed = scope_totals.of(self.tx, self.scope).completed
        return Window(number=number, seq=self.tx.head.seq, at=self.tx.now, completed=completed)

    def _with_verdict(
        self,
        thesis: Thesis,
        status: Result,
        why: str,
        *,
        gate: int | None = None,
        final: bool = True,
        announce: bool = True,
        prohibitions: tuple[str, ...] = (),
    ) -> Thesis:
        """Record a verdict on a gate, by default the last, and note that its file is to write."""
        gate, name = gate or thesis.gate or 0, thesis.spec.name
        file = verdicts.file_name(self.tx, self.home, name, gate, self.tx.now)
        why = f"{why.rstrip('.')}."
        verdict = Verdict(
            thesis=name,
            gate=gate,
            status=status,
            why=why,
            file=file,
            roster=self.roster,
            final=final,
            intervention=thesis.intervention,
            directives=prohibitions,
        )
        self.tx.append(verdict, self.scope, key=verdicts.key(gate), actor="killgate")
        if final and announce:  # otherwise its escalation is the message
            topic: notices.Topic = "kill" if status == "kill" else "verdict"
            outbox.post(self.tx, topic, f"Thesis {name} failed its gate. {why}", self.scope)
        return replace(thesis, unfiled=(*thesis.unfiled, gate))

    def _withdraw(self, escalation_id: str | None, why: str) -> None:
        if escalation_id and (escalation := escalations.load(self.snapshot, escalation_id)):
            escalations.withdraw(self.tx, escalation, why)

    def _gate_evidence(self, thesis: Thesis) -> tuple[str, ...]:
        record = self.tx.at(thesis.gate or 0)
        return _legs_in_words(record.read(Judgement)) if record else ()


def _legs_in_words(judgement: Judgement) -> tuple[str, ...]:
    lines = []
    for leg in judgement.legs:
        readings = (f"{reading.observed} for {reading.condition}" for reading in leg.readings)
        lines.append(f"{leg.name}: {leg.state}, {', '.join(readings)}")
    return tuple(lines)


def _ballot_in_words(ballot: Ballot) -> str:
    why = ballot.reasoning or ballot.problem
    return f"{ballot.seat}: {ballot.choice or ballot.fault} {clipped(why, 300)}"


def _meaningful(texts: Sequence[str]) -> tuple[str, ...]:
    """The distinct texts that say something."""
    return tuple(dict.fromkeys(text for text in texts if text.rstrip(".").lower() not in _BLANKS))
