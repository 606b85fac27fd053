"""What the console reads is what the engine's own rules give, however it saves work."""

import random
import re

import pytest

from killgate.engine.escalations import answering, asking
from killgate.engine.gate import patterns
from killgate.engine.records import directives, escalations
from killgate.engine.records.escalations import Asked
from killgate.engine.views import filters, paging
from killgate.engine.views.inbox import Backlog, escalation_view
from killgate.store.tail_reader import TailReader

from support import scenes
from support.council import all_but, no, yes


@pytest.fixture
def store(either_store):
    return either_store


def searched(world, text):
    workspace, snapshot = world.workspace, world.workspace.snapshot()
    sifting, edge = filters.parse(text, snapshot.now), snapshot.reader.head.seq + 1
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
        sifting = filters.parse(f'"{word}"', 0)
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
        lambda: operate(answering.mark_shown, ["e4"], "console"),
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


def test_a_reader_of_the_tail_finds_what_the_database_does(world):
    backend, chance, reader = world.workspace.ledger.backend, random.Random(1), None
    for step in range(6):
        world.decide(f"action {step}", all_but(no("qwen")) if step % 2 else all_but(yes("qwen")))
        scenes.escalate(world, "ok?", 1)
        records, whole = world.records(), world.workspace.read()
        tail = records[-(4 if step == 3 else 25) :]  # once, too short to show all that is new
        reader = reader.advanced(tail) if reader else TailReader(backend, tail)
        assert reader.members(escalations.PENDING) == whole.members(escalations.PENDING)
        for key in {record.key for record in records} - {None}:
            assert reader.last(key) == whole.last(key)
        for _ in range(60):
            like = chance.choice(records)
            terms = {
                "key": like.key,
                "scope": like.scope,
                "cycle": like.cycle,
                "after": chance.randrange(len(records)),
                "before": chance.randrange(len(records) + 3),
                "limit": chance.randrange(4),
                "newest_first": True,
            }
            terms = {name: value for name, value in terms.items() if chance.random() < 0.5}
            kinds = chance.choice([(), (like.kind,), ("vote", "ruling")])
            assert reader.find(*kinds, **terms) == whole.find(*kinds, **terms), (kinds, terms)
