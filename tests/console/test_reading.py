"""What the console reads is what the engine's own rules give, however it saves work."""

import re

import pytest

from killgate.engine.escalations import answering, asking
from killgate.engine.gate import patterns
from killgate.engine.records import directives, escalations
from killgate.engine.records.escalations import Asked
from killgate.engine.views import paging, sieve
from killgate.engine.views.inbox import Backlog, escalation_view

from support import scenes
from support.council import all_but, no, yes


@pytest.fixture
def store(either_store):
    return either_store


def searched(world, text):
    workspace, snapshot = world.workspace, world.workspace.snapshot()
    sifting, edge = sieve.parse(text, snapshot.now), snapshot.reader.head.seq + 1
    while edge > 1:
        found, edge = paging.lines(workspace.ledger.backend, snapshot, sifting, None, edge, False)
        yield from (seq for seq, _ in found)


def test_a_search_finds_every_word_that_a_line_shows(world):
    objections = (no("qwen"), yes("qwen", 0.5), yes("qwen", 88), no("qwen", self_halt=True))
    for number, vote in enumerate((*objections, yes("qwen", kill_gate_result="TRIGGERED"))):
        world.decide(f"Straße ОШИБКА 100% a_b {number % 4}", all_but(vote), command=["rm", "-r"])
    world.decide("absent", all_but(no("qwen"))[:2])
    patterns.add(world.workspace, directives.Directive("No refunds", "refund"))
    world.decide("refund", all_but(no("qwen")))
    scenes.open_thesis(world)
    scenes.mind_the_lever(world)
    world.pause(), world.resume()
    records = world.records()[::-1]
    shown = " ".join(line.text for line in map(paging.admit, records) if line)
    assert list(searched(world, "kind:r")) == [r.seq for r in records if r.kind[0] == "r"]
    for word in set(re.findall(r'[^\s"]+', shown)):
        sifting = sieve.parse(f'"{word}"', 0)
        expected = [record.seq for record in records if paging.admit(record, sifting)]
        assert list(searched(world, f'"{word}"')) == expected != [], word


@pytest.mark.parametrize("text", ["kind:pause", "scope:fleet", "until:1h", "顧客", "no-such"])
def test_a_search_leaves_the_votes_that_it_can_rule_out_unread(world, monkeypatch, text):
    world.decide(votes=all_but(no("qwen")))
    read = []
    monkeypatch.setattr(paging, "admit", lambda record, *_: read.append(record.kind))
    list(searched(world, text))
    assert "vote" not in read


def test_the_backlog_follows_every_change_to_what_is_pending(world):
    backlog = Backlog()

    def operate(action, *arguments):
        with world.as_operator():
            action(world.workspace, *arguments)

    def ask_with_a_kill():
        with world.workspace.write() as tx:
            asking.ask(tx, Asked("question", "go on?", silence="kill"), "main")

    for step in (
        lambda: [scenes.escalate(world, "ok?", hours) for hours in (3, 1, 2)],
        ask_with_a_kill,
        lambda: operate(answering.mark_shown, [world.escalation("e4")], "console"),
        lambda: operate(answering.extend, "e2", 4 * 3600),
        world.pause,
        lambda: world.clock.advance(600),
        world.resume,
        lambda: world.deny("e1"),
        lambda: world.clock.advance(hours=2),
        lambda: world.clock.advance(hours=-1),
    ):
        before = backlog.at(world.workspace.snapshot())
        step()
        snapshot = world.workspace.snapshot()
        assert backlog.at(snapshot) == tuple(map(escalation_view, escalations.pending(snapshot)))
        assert backlog.at(snapshot) != before or step in (world.pause, world.resume)


def test_a_decision_does_not_have_the_backlog_loaded_again(world, monkeypatch):
    backlog = Backlog()
    scenes.escalate(world, "ok?")
    before = backlog.at(world.workspace.snapshot())
    world.decide(votes=all_but(yes("qwen")))
    monkeypatch.delattr(escalations, "load")
    assert backlog.at(world.workspace.snapshot()) == before != ()
