"""Gather what forbids something from a ledger that is being recovered.

The records come in two parts: those that are kept, and those found past the break. A later record
may add a restriction even if it fails its hash. It may end one only if it matches its hash and the
restriction, too, began past the break.
"""

import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from killgate.core.home import is_scope
from killgate.engine.records import decisions, escalations, holds, scope_totals
from killgate.engine.records.actions import Action
from killgate.engine.records.decisions import Outcome, Proposal
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Answer, Asked
from killgate.engine.records.retries import RetryState
from killgate.engine.records.scope_totals import Running, ScopeTotals, TotalsUpdate
from killgate.engine.records.theses import Thesis
from killgate.lever.flags import Hold
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader
from killgate.store.record import Record


@dataclass
class Question:
    """An escalation that is unanswered or was denied."""

    scope: str
    is_later: bool  # it was opened past the break
    asked: Asked | None = None  # None if only its denial could be read
    actor: str = "killgate"
    denial: Answer | None = None
    denied_by: str = ""
    denied_at: float = 0.0
    cases: set[str] = field(default_factory=set)  # of the actions that it holds back


@dataclass
class Unfinished:
    """An action that was authorised, and whose outcome is not known."""

    scope: str
    run: Running
    escalation: str | None = None  # that asked a person what became of it


class Restrictions:
    """What stands after reading the records in order. Call `read_kept`, then `read_later`."""

    def __init__(self, now: float) -> None:
        self.holds: dict[str, Hold] = {}
        self.directives: dict[tuple[bool, str], Directive] = {}  # by being later, and by id
        self.questions: dict[str, Question] = {}
        self.highest_escalation = 0
        self.cases: dict[
            str, tuple[str, RetryState, float]
        ] = {}  # with scope and time; later ones only
        self.theses: dict[str, Thesis] = {}  # by scope; later ones only
        self.tallies: dict[str, ScopeTotals] = {}
        self.unfinished: dict[tuple[str, int, float], Unfinished] = {}
        self.settled: set[str] = set()  # escalations with an answer that is believed
        self._today = time.strftime("%Y-%m-%d", time.gmtime(now))
        self._now = now
        self._sources: list[Reader] = []
        self._is_later = False
        self._is_proven = True
        self._highest_kept = 0
        self._shift = 0  # added to later escalations' numbers, if the kept ones use them too

    def read_kept(self, reader: Reader) -> None:
        """The records that the recovered ledger starts with."""
        self._read(reader, 0, ())
        self._highest_kept = self.highest_escalation

    def read_later(self, reader: Reader, after: int, unproven: Container[int]) -> None:
        """The records that were salvaged from past the break."""
        self._is_later = True
        self._read(reader, after, unproven)

    def find_record(self, seq: int, kind: str, scope: str) -> Record | None:
        """The record that a later one refers to by its `seq`, if it could be read."""
        found = (reader.at(seq) for reader in reversed(self._sources))
        return next((r for r in found if r and (r.kind, r.scope) == (kind, scope)), None)

    def action_of(self, unfinished: Unfinished) -> Action | None:
        """The action as it was proposed, if that could be read."""
        for reader in reversed(self._sources):
            record = reader.at(unfinished.run.proposal)
            if record and (record.scope, record.cycle) == (unfinished.scope, unfinished.run.cycle):
                with suppress(LedgerError):
                    return decisions.whole_action(reader, record.read(Proposal))
        return None

    def _read(self, reader: Reader, after: int, unproven: Container[int]) -> None:
        self._sources.append(reader)
        takers: dict[str, Callable[[Record], None]] = {
            holds.Pause.kind: self._take_pause,
            holds.Resume.kind: self._take_resume,
            Directive.kind: self._take_directive,
            Asked.kind: self._take_question,
            Answer.kind: self._take_answer,
            RetryState.kind: self._take_case,
            Thesis.kind: self._take_thesis,
            Outcome.kind: self._take_outcome,
        }
        for record in reader.scan(after=after):
            self._is_proven = record.seq not in unproven
            if not is_scope(record.scope):
                continue
            if record.key == scope_totals.key(record.scope):
                with suppress(LedgerError, ValueError, ArithmeticError):
                    self._take_tally(record)
            if record.kind in takers:
                with suppress(LedgerError, ValueError):
                    takers[record.kind](record)

    def _take_pause(self, record: Record) -> None:
        hold = record.read(holds.Pause).as_hold(record.scope)
        if not self._is_proven:  # its id may have rotted into something that no key can hold
            hold = hold._replace(id="".join(filter(str.isprintable, hold.id)))
        self.holds[hold.id] = hold

    def _take_resume(self, record: Record) -> None:
        """The flags are not touched, so a hold that is still on one stands whatever this says."""
        if self._is_proven:
            self.holds.pop(record.read(holds.Resume).lifted.id, None)

    def _take_directive(self, record: Record) -> None:
        directive = record.read(Directive)
        if not directive.removed:
            self.directives[self._is_later, directive.id] = replace(directive, scope=record.scope)
        elif self._is_proven:
            self.directives.pop((self._is_later, directive.id), None)

    def _take_question(self, record: Record) -> None:
        number = _number(str(record.key).removeprefix(escalations.key("")))
        if self._is_later and number <= self._highest_kept and self._is_proven:
            self._shift = self._highest_kept
        name = self._name(f"e{number}")
        if name in self.questions:
            return
        question = self.questions[name] = Question(record.scope, self._is_later)
        question.asked = replace(record.read(Asked), id=name)
        question.actor = self._actor(record)
        if question.asked.action:
            question.cases.add(question.asked.action.case)

    def _take_answer(self, record: Record) -> None:
        answer = record.read(Answer)
        name = self._name(answer.id)
        question = self.questions.setdefault(name, Question(record.scope, self._is_later))
        is_outcome = question.asked is not None and question.asked.topic == "outcome"
        if answer.status == "denied" and not is_outcome:
            question.denial = replace(answer, id=name)
            question.denied_by = self._actor(record)
            question.denied_at = self._time(record)
        elif self._is_proven and question.is_later == self._is_later:
            del self.questions[name]
            self.settled.add(name)

    def _take_case(self, record: Record) -> None:
        case, case_id = record.read(RetryState), str(record.key).removeprefix("case:")
        names = tuple(map(self._name, case.escalations))
        for name in self.questions.keys() & names:
            self.questions[name].cases.add(case_id)
        if self._is_later and case_id.isalnum():
            self.cases[case_id] = (record.scope, case, self._time(record))

    def _take_thesis(self, record: Record) -> None:
        if self._is_later:
            thesis = record.read(Thesis)
            self.theses[record.scope] = replace(
                thesis,
                escalation=thesis.escalation and self._name(thesis.escalation),
                plea=thesis.plea and self._name(thesis.plea),
            )

    def _take_tally(self, record: Record) -> None:
        found = record.read(TotalsUpdate).tally
        before = self.tallies.get(record.scope, ScopeTotals())
        # A day that has not come yet would keep its spending for ever.
        is_ahead = found.day > self._today and not self._is_proven
        spender = before if is_ahead else max(found, before, key=lambda t: (t.day, t.spent))
        self.tallies[record.scope] = replace(
            found if self._is_proven else before,
            cycles=max(found.cycles, before.cycles),
            day=spender.day,
            spent=spender.spent,
            unpriced=spender.unpriced,
        )
        for run in found.running:
            identity = (record.scope, run.proposal, run.at)
            self.unfinished.setdefault(identity, Unfinished(record.scope, run))

    def _take_outcome(self, record: Record) -> None:
        outcome = record.read(Outcome)
        for identity in [
            key for key in self.unfinished if key[:2] == (record.scope, outcome.proposal)
        ]:
            name = outcome.escalation and self._name(outcome.escalation)
            question = self.questions.get(name or "")
            if name and not (question and question.asked):
                self.unfinished[identity].escalation = name
            elif self._is_proven:
                del self.unfinished[identity]

    def _name(self, escalation_id: str) -> str:
        """Its id in the recovered ledger. Any mention of an id uses its number up."""
        number = _number(escalation_id) + self._shift
        self.highest_escalation = max(self.highest_escalation, number)
        return f"e{number}"

    def _time(self, record: Record) -> float:
        return record.at if self._is_proven else self._now

    def _actor(self, record: Record) -> str:
        return record.actor if record.actor.isprintable() else "unknown"


def _number(escalation_id: str) -> int:
    return int(escalation_id.removeprefix("e"))
