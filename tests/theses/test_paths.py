"""Each way that a gate can go, with real processes."""

import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from killgate.engine.escalations import answering
from killgate.engine.records import escalations
from killgate.engine.thesis import observing

from support.council import ballots, command_seat, external_seats, saved
from support.shell import PROGRAM
from support.strategies import THESIS, choosing
from support.waiting import wait_until
from support.world import read_thesis


def test_a_gate_that_passes_opens_a_new_window_and_asks_no_seat(strategy):
    v1 = strategy("C")
    assert v1.judge(views=600)["status"] == "continue"
    assert v1.kg.records("ballot") == v1.verdicts() == []
    assert v1.action() == "authorized"


def test_a_floor_briefs_the_seats_and_a_second_goes_to_a_person(strategy):
    v1 = strategy(*"AAB", intervention="post at noon")
    assert (v1.judge()["status"], v1.action()) == ("floor", "authorized")
    briefing = v1.kg.records("briefing")[-1]["data"]["context"]
    assert briefing["thesis"]["intervention"] == ["post at noon"]
    assert (v1.judge()["status"], v1.action()) == ("waiting", "waiting")
    assert len(v1.verdicts()) == 2


def test_after_a_pivot_cycles_go_on_and_actions_wait_for_a_successor(strategy):
    v1 = strategy(*"BBC")
    result = v1.judge()
    assert (result["status"], v1.action()) == ("pivot", "waiting")
    assert "to pivot, 2-1" in Path(result["verdict_file"]).read_text()
    v1.kg("cycle", "start", code=0)
    v1.open("v2")
    assert v1.action() == "authorized"


def test_what_the_seats_said_is_shown_whole_within_80_columns(strategy):
    v1 = strategy(*"BB", reasoning="nobody replied to it " * 8 + "END")
    v1.judge()
    shown = v1.kg("thesis", "show", code=0).stdout.partition("Verdicts")[0]
    assert max(map(len, shown.splitlines())) <= 80 and shown.count("END") == 2


def test_a_kill_holds_until_it_is_revived(strategy):
    v1 = strategy(*"CC")
    assert v1.judge()["status"] == "kill"
    v1.kg("resume", "--scope", "main", operator=True)
    assert v1.action() == "paused"
    v1.kg("resume", "--scope", "main", "--revive", "new money", operator=True, code=0)
    assert v1.action() == "authorized"


def test_a_missing_ballot_leaves_the_choice_to_a_person_whose_kill_ends_the_waiting(strategy):
    v1 = strategy("C", "exit 1")
    assert v1.judge()["status"] == "waiting"
    v1.kg("cycle", "start", code=1)
    waiter = v1.kg.start("decide", "post", "--wait")
    assert "e1" in waiter.stderr.readline()
    v1.kg("approve", "e1", "--choice", "C", operator=True, code=0)
    assert waiter.wait(30) == 75
    assert "killed" in waiter.stdout.read()


@pytest.mark.parametrize(("answer", "then"), [("approve", "authorized"), ("deny", "paused")])
def test_a_floor_that_needs_a_person_turns_on_their_answer(strategy, answer, then):
    v1 = strategy("A", needs_person=True)
    v1.kg(answer, v1.judge()["escalation"], operator=True, code=0)
    v1.kg("check", "--scope", "main", code=int(then == "paused"))
    assert v1.action() == then


def test_a_denied_plea_also_closes_the_verdict_of_a_later_gate_that_waits(strategy):
    v1 = strategy("A", needs_person=True)
    plea = v1.judge()["escalation"]
    assert v1.judge()["status"] == "waiting"
    v1.kg("deny", plea, operator=True, code=0)
    assert [page.splitlines()[0] for page in v1.verdicts()] == ["# Thesis v1: killed"] * 2


def test_a_shown_plea_kills_when_its_deadline_passes_with_nothing_running(strategy, monkeypatch):
    v1 = strategy("A", needs_person=True)

    def show(workspace):
        pending = [escalation.id for escalation in escalations.pending(workspace.snapshot())]
        assert answering.mark_shown(workspace, pending, "inbox")

    v1.fail_days_ago(2, show)
    assert v1.action() == "paused"
    v1.kg("check", "--scope", "main", code=1)
    v1.kg("approve", "e1", operator=True, code=1)
    assert "Nobody answered" in v1.verdicts()[0]


def test_a_plea_that_nobody_was_shown_kills_nothing(strategy):
    v1 = strategy("A", needs_person=True)
    v1.fail_days_ago(2)
    assert v1.action() == "authorized"
    assert [e["status"] for e in v1.kg.json("inbox")["escalations"]] == ["pending"]


def test_a_crash_before_the_ballot_is_in_loses_nothing_and_asks_no_seat_twice(strategy):
    stalls_once = "if mkdir asked; then while [ ! -e go ] && [ -e ledger.db ]; do sleep 0.05; done"
    v1 = strategy("B", f"{stalls_once}; else {choosing('B')}; fi")
    v1.kg("observe", "views=1", code=0)
    judge = v1.kg.start("thesis", "evaluate", "--early", "we know enough")
    try:
        wait_until(lambda: (v1.kg.home / "asked").exists() and v1.kg.records("ballot"))
        judge.kill()
        judge.wait()
    finally:
        (v1.kg.home / "go").touch()
    assert v1.action() == "waiting"
    assert [r["data"]["seat"] for r in v1.kg.records("ballot")] == ["s0", "s1"]
    assert [r["data"]["status"] for r in v1.kg.records("verdict")] == ["pivot"]
    assert len(v1.kg.records("gate")) == len(v1.verdicts()) == 1


def test_a_job_that_is_ended_by_its_own_kill_leaves_the_verdict_and_the_flag(strategy):
    v1 = strategy("C")
    v1.kg("observe", "views=1", code=0)
    script = f"{PROGRAM} thesis evaluate --early now; {sys.executable} -c 'input()'"
    job = v1.kg.start("run", "loop", "--scope", "main", "--", "sh", "-c", script, stdin=PIPE)
    assert job.wait(60) != 0
    assert "killed" in v1.verdicts()[0]
    v1.kg("check", "--scope", "main", code=1)


def test_a_ballot_that_is_handed_in_while_the_seats_think_counts(strategy):
    stalls = "touch asked; while [ ! -e go ]; do sleep 0.05; done"
    v1 = strategy(f"{stalls}; {choosing('B')}", config=external_seats(["opus"]))
    v1.kg("observe", "views=1", code=0)
    judge = v1.kg.start("thesis", "evaluate", "--early", "we know enough")
    wait_until((v1.kg.home / "asked").exists)
    v1.kg("thesis", "evaluate", "--votes", saved(Path("b.json"), ballots("B", ["opus"])), code=0)
    (v1.kg.home / "go").touch()
    assert "pivot" in judge.communicate(timeout=60)[0]


def test_ballots_that_come_before_a_gate_has_failed_are_not_dropped_in_silence(strategy):
    v1 = strategy(config=external_seats(["opus"]))
    votes = saved(Path("b.json"), ballots("B", ["opus"]))
    said = v1.kg("thesis", "evaluate", "--early", "no data", "--votes", votes, code=0)
    assert "not recorded" in said.stderr and not v1.kg.records("ballot")


def test_a_window_that_closes_during_a_vote_is_judged_before_the_ruling(make_world):
    world = make_world(command_seat("a", choosing("B")))
    Path("thesis.toml").write_text(THESIS.format("v1"))
    world.open_thesis(read_thesis(Path("thesis.toml")))
    world.clock.advance(days=6)
    observing.observe(world.workspace, "main", [("views", 1)])
    world.workspace.clock = lambda: world.clock() + 2 * 86400 * bool(world.records("vote"))
    assert world.decide().status == "waiting"
