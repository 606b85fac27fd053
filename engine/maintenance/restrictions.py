"""Gather what forbids something from a ledger that is being recovered.

The records come in two parts: those that are kept, and those found past the break. A later record
may add a restriction even if it fails its hash. It may end one only if it matches its hash and the
restriction, too, began past the break.
"""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from killgate.core.home import is_scope
from killgate.engine.records import decisions, escalations, holds, retries, scope_totals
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
class OpenEscalation:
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


class LaterRetries(NamedTuple):
    """How the retries of one action stood, by a record from past the break."""

    scope: str
    state: RetryState
    at: float


class Restrictions:
    """What stands after reading the records in order. Call `read_kept`, then `read_later`."""

    def __init__(self, now: float) -> None:
        self.holds: dict[str, Hold] = {}
        # By whether it is from past the break, and its id: both parts may use the same id.
        self.directives: dict[tuple[bool, str], Directive] = {}
        self.questions: dict[str, OpenEscalation] = {}  # by escalation id
        self.highest_escalation = 0
        self.retries: dict[str, LaterRetries] = {}  # by case id; later ones only
        self.theses: dict[str, Thesis] = {}  # by scope; later ones only
        self.totals: dict[str, ScopeTotals] = {}
        # By scope, proposal and time.
        self.unfinished: dict[tuple[str, int, float], Unfinished] = {}
        self.settled: set[str] = set()  # escalations with an answer that is believed
        self._today = scope_totals.day_of(now)
        self._now = now
        self._sources: list[Reader] = []
        self._is_later = False  # the record being read is from past the break
        self._is_proven = True  # and it matches its hash
        self._highest_kept = 0
        self._number_shift = 0  # added to later escalations' numbers, if kept ones use them too

    def read_kept(self, reader: Reader) -> None:
        """Read the records that the recovered ledger starts with."""
        self._read(reader, after=0, unproven=())
        self._highest_kept = self.highest_escalation

    def read_later(self, reader: Reader, after: int, unproven: Container[int]) -> None:
        """Read the records salvaged from past the break. `unproven` ones fail their hash."""
        self._is_later = True
        self._read(reader, after, unproven)

    def find_record(self, seq: int, kind: str, scope: str) -> Record | None:
        """The record that a later one refers to by its `seq`, if it could be read."""
        for reader in reversed(self._sources):
            record = reader.at(seq)
            if record and (record.kind, record.scope) == (kind, scope):
                return record
        return None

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
        readers_by_kind: dict[str, Callable[[Record], None]] = {
            holds.Pause.kind: self._take_pause,
            holds.Resume.kind: self._take_resume,
            Directive.kind: self._take_directive,
            Asked.kind: self._take_question,
            Answer.kind: self._take_answer,
            RetryState.kind: self._take_retry_state,
            Thesis.kind: self._take_thesis,
            Outcome.kind: self._take_outcome,
        }
        for record in reader.scan(after=after):
            self._is_proven = record.seq not in unproven
            if not is_scope(record.scope):
                continue
            if record.key == scope_totals.key(record.scope):
                with suppress(LedgerError, ValueError, ArithmeticError):
                    self._take_totals(record)
            if record.kind in readers_by_kind:
                with suppress(LedgerError, ValueError):
                    readers_by_kind[record.kind](record)

    def _take_pause(self, record: Record) -> None:
        hold = record.read(holds.Pause).as_hold(record.scope)
        if not self._is_proven:  # damage may have put characters in its id that no key can hold
            hold = hold._replace(id="".join(filter(str.isprintable, hold.id)))
        self.holds[hold.id] = hold

    def _take_resume(self, record: Record) -> None:
        """End a hold. One that is still on a flag is brought back when it is carried over."""
        if self._is_proven:
            self.holds.pop(record.read(holds.Resume).lifted.id, None)

    def _take_directive(self, record: Record) -> None:
        directive = record.read(Directive)
        if not directive.removed:
            self.directives[self._is_later, directive.id] = replace(directive, scope=record.scope)
        elif self._is_proven:
            self.directives.pop((self._is_later, directive.id), None)

    def _take_question(self, record: Record) -> None:
        number = _number(escalations.id_of(record))
        if self._is_later and number <= self._highest_kept and self._is_proven:
            self._number_shift = self._highest_kept
        name = self._recovered_id(f"e{number}")
        if name in self.questions:
            return
        question = self.questions[name] = OpenEscalation(record.scope, self._is_later)
        question.asked = replace(record.read(Asked), id=name)
        question.actor = self._actor(record)
        if question.asked.action:
            question.cases.add(question.asked.action.case)

    def _take_answer(self, record: Record) -> None:
        answer = record.read(Answer)
        name = self._recovered_id(answer.id)
        question = self.questions.setdefault(name, OpenEscalation(record.scope, self._is_later))
        is_outcome = question.asked is not None and question.asked.topic == "outcome"
        if answer.status == "denied" and not is_outcome:
            question.denial = replace(answer, id=name)
            question.denied_by = self._actor(record)
            question.denied_at = self._time(record)
        elif self._is_proven and question.is_later == self._is_later:
            del self.questions[name]
            self.settled.add(name)

    def _take_retry_state(self, record: Record) -> None:
        state = record.read(RetryState)
        case_id = str(record.key).removeprefix(retries.key(""))
        names = tuple(map(self._recovered_id, state.escalations))
        for name in self.questions.keys() & names:
            self.questions[name].cases.add(case_id)
        if self._is_later and re.fullmatch(r"[\w-]+", case_id):  # damage may have spoilt its key
            self.retries[case_id] = LaterRetries(record.scope, state, self._time(record))

    def _take_thesis(self, record: Record) -> None:
        if self._is_later:
            thesis = record.read(Thesis)
            self.theses[record.scope] = replace(
                thesis,
                escalation=thesis.escalation and self._recovered_id(thesis.escalation),
                plea=thesis.plea and self._recovered_id(thesis.plea),
            )

    def _take_totals(self, record: Record) -> None:
        recorded = record.read(TotalsUpdate).tally
        before = self.totals.get(record.scope, ScopeTotals())
        # A day that has not come yet would keep its spending for ever.
        is_ahead = recorded.day > self._today and not self._is_proven
        candidates = [before] if is_ahead else [recorded, before]
        highest_spending = max(candidates, key=lambda totals: (totals.day, totals.spent))
        self.totals[record.scope] = replace(
            recorded if self._is_proven else before,
            cycles=max(recorded.cycles, before.cycles),
            day=highest_spending.day,
            spent=highest_spending.spent,
            unpriced=highest_spending.unpriced,
        )
        for run in recorded.running:
            identity = (record.scope, run.proposal, run.at)
            self.unfinished.setdefault(identity, Unfinished(record.scope, run))

    def _take_outcome(self, record: Record) -> None:
        outcome = record.read(Outcome)
        finished = [key for key in self.unfinished if key[:2] == (record.scope, outcome.proposal)]
        for identity in finished:
            name = outcome.escalation and self._recovered_id(outcome.escalation)
            question = self.questions.get(name or "")
            if name and not (question and question.asked):
                self.unfinished[identity].escalation = name
            elif self._is_proven:
                del self.unfinished[identity]

    def _recovered_id(self, escalation_id: str) -> str:
        """An escalation's id in the recovered ledger. Any mention uses its number up."""
        number = _number(escalation_id) + self._number_shift
        self.highest_escalation = max(self.highest_escalation, number)
        return f"e{number}"

    def _time(self, record: Record) -> float:
        return record.at if self._is_proven else self._now

    def _actor(self, record: Record) -> str:
        return record.actor if record.actor.isprintable() else "unknown"


def _number(escalation_id: str) -> int:
    return int(escalation_id.removeprefix("e"))
