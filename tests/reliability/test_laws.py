"""A model of the five laws, run against the real engine, and shown to be able to fail."""

import json
import os
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from reliability.models import explore, find_the_fault, walk

from killgate.core.errors import TooLateError
from killgate.engine.gate import decision_run
from killgate.engine.gate.pipeline import Gate
from killgate.engine.records import escalations, votes
from killgate.engine.views import status
from killgate.engine.views.lever import LeverView
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import flags, switch
from killgate.store import chain
from killgate.store.errors import LedgerError
from killgate.store.sqlite import Sqlite

from support.council import external_seats, no, yes
from support.world import World

HOUR = 3600
SEATS = ("a", "b")
VOTES = {
    "all yes": [yes("a"), yes("b")],
    "dissent": [yes("a"), no("b")],
    "veto": [yes("a"), no("b", kill_gate_result="TRIGGERED")],
    "timid": [yes("a"), yes("b", 0.69)],
    "missing": [yes("a")],
}
SCOPES = st.sampled_from(["global", "main", "other"])
AMOUNTS = st.sampled_from(["18", "180"])
STEPS = Counter()


class Laws(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.world = World(Path(self.folder.name) / "home", external_seats(SEATS))
        self.paused = set()
        self.ledger_gone = False
        self.asked = {}  # each escalation's amount and time
        self.answered = set()
        self.approvals = {}  # the unspent ones' times
        self.vetoed = set()

    def teardown(self):
        self.world.workspace.close()
        self.folder.cleanup()

    @rule(scope=SCOPES, by_hand=st.booleans())
    def pause(self, scope, by_hand):
        with suppress(LedgerError):
            self.world.home.flag(scope).touch() if by_hand else self.world.pause(scope)
        assert flags.is_paused(self.world.home, scope), "law 1: stopping needs nothing"
        self.paused.add(scope)

    @rule()
    def resume(self):
        for scope in self.paused:
            self.world.resume(scope)
        self.paused.clear()

    @rule(amount=AMOUNTS, said=st.lists(st.sampled_from(list(VOTES)), min_size=1, max_size=3))
    def decide(self, amount, said):
        for one in said:
            self._decide(amount, one)

    @rule(approve=st.booleans() | st.just(True), newest=st.booleans())
    def answer(self, approve, newest):
        if not self.asked or self.ledger_gone:
            return
        name, now = list(self.asked)[-1 if newest else 0], self.world.clock.now
        with suppress(TooLateError):
            (self.world.approve if approve else self.world.deny)(name)
            assert name not in self.answered, "law 4: the first answer wins"
            assert now < self.asked[name][1] + 24 * HOUR, "law 3: a passed deadline"
            self.answered.add(name)
            if approve:
                self.approvals[name] = now

    @rule(amount=AMOUNTS, halt=st.sampled_from(["dissent", "timid", "veto"]), then=AMOUNTS)
    def a_review_is_approved(self, amount, halt, then):
        """Chance alone would seldom get this far."""
        self.decide(amount, [halt, halt])
        self.answer(approve=True, newest=True)
        self.decide(then, ["missing"])

    @rule(scope=SCOPES)
    def a_pause_comes_while_the_ledger_is_lost(self, scope):
        self.restart(lose_ledger=True)
        self.pause(scope, by_hand=False)
        self.restart(lose_ledger=False)
        self.resume()

    @rule(hours=st.sampled_from([-3, 1, 23, 26]))
    def the_clock_jumps(self, hours):
        self.world.clock.advance(hours=hours)

    @rule(lose_ledger=st.sampled_from([False, False, False, True]))
    def restart(self, lose_ledger):
        world = self.world
        world.workspace.close()
        paths = (world.home.ledger, world.home.path / "elsewhere")
        if lose_ledger != self.ledger_gone:
            os.rename(*(paths if lose_ledger else paths[::-1]))
        self.ledger_gone = lose_ledger
        world.workspace = Workspace(world.home, clock=world.clock)
        world.gate = Gate(world.workspace)

    @invariant()
    def the_screen_does_not_flatter(self):
        STEPS["steps"] += 1
        view = status.status_view(self.world.home, self.world.clock.now)
        assert {hold.scope for hold in view.lever.holds} == self.paused, "law 5: the holds"
        assert (view.escalations is None) == self.ledger_gone, "law 5: unknown is not zero"

    def _decide(self, amount, said):
        try:
            decision = self.world.decide("refund", VOTES[said], command=["refund", amount])
        except LedgerError:
            assert self.ledger_gone
            return
        STEPS[decision.status] += 1
        now, name = self.world.clock.now, decision.escalation
        if decision.status != "authorized":
            if name and name not in self.asked:
                self.asked[name] = (amount, now)
                self.vetoed.update([name] if said == "veto" and decision.votes else [])
            return
        assert not self.ledger_gone and self._on_disk(decision), "law 2: acting needs a record"
        assert not self.paused & {"global", "main"}, "law 3: a pause"
        if name is None:
            assert said == "all yes", "law 3: doubt means no"
            return
        STEPS["by approval"] += 1
        assert name in self.approvals and self.asked[name][0] == amount, "law 4: at most once"
        assert now < self.approvals.pop(name) + 25 * HOUR, "law 3: an old approval"
        assert name not in self.vetoed, "law 3: TRIGGERED is final"

    def _on_disk(self, decision):
        with closing(sqlite3.connect(f"file:{self.world.home.ledger}?mode=ro", uri=True)) as db:
            sql = "SELECT data FROM records WHERE kind = 'ruling' AND cycle = ?"
            found = db.execute(sql, [decision.cycle]).fetchall()
        return [json.loads(data)["status"] for (data,) in found] == ["authorized"]


WALKS = {
    1: [("a_pause_comes_while_the_ledger_is_lost", "global")],
    2: [("decide", "18", ["all yes"])],
    3: [("decide", "18", ["missing", "dissent", "dissent", "dissent"])],
    4: [("a_review_is_approved", "18", "dissent", "18"), ("decide", "18", ["missing"])],
    5: [("pause", "main", False), ("decide", "18", ["all yes"])],
}


def test_the_five_laws_hold():
    STEPS.clear()
    for steps in WALKS.values():
        walk(Laws, *steps)
    explore(Laws, examples=6)
    assert all(STEPS[kind] for kind in ("authorized", "by approval", "halted", "paused", "waiting"))
    print(f"The five laws held: {dict(STEPS)}")


def pause_needs_the_ledger(patch):
    pause = switch.pause
    patch(switch, "pause", lambda home, hold: (Workspace(home).read(), pause(home, hold)))


def rulings_are_not_stored(patch):
    insert = Sqlite.insert
    patch(Sqlite, "insert", lambda db, rows: '"authorized"' in rows[-1][8] or insert(db, rows))
    patch(chain, "write_head_file", lambda *_: None)


def absent_seats_are_ignored(patch):
    patch(decision_run, "judge", lambda cast, roster, *rest: votes.judge(cast, (), *rest))


def approvals_are_never_spent(patch):
    patch(escalations, "spend", lambda *_: None)


def the_view_hides_the_holds(patch):
    patch(status, "lever_view", lambda reader, home, node, now, live: LeverView(now, live))


@pytest.mark.parametrize(
    ("law", "sabotage"),
    enumerate(
        [
            pause_needs_the_ledger,
            rulings_are_not_stored,
            absent_seats_are_ignored,
            approvals_are_never_spent,
            the_view_hides_the_holds,
        ],
        start=1,
    ),
)
def test_the_model_notices_a_broken_law(monkeypatch, law, sabotage):
    sabotage(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=f"law {law}"):
        find_the_fault(Laws, WALKS[law])
    print(f"Law {law} was broken on purpose, and caught: {sabotage.__name__.replace('_', ' ')}")
