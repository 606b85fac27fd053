import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from killgate.engine.views.stats import stats
from killgate.store.errors import LedgerError

from support.council import CASES, NAMES, all_but, all_yes, ballots, external_seats, no, saved, yes
from support.logs import load, vote


def test_the_published_totals(kg):
    kg("import", CASES / "history-838.jsonl", code=0)
    kg("import", CASES / "incidents.jsonl", "--scope", "incidents", code=0)
    found = kg.json("stats", "--scope", "imported")
    assert (found["cycles"], found["halts"], found["single_dissent_halts"]) == (838, 12, 8)
    assert found["halt_rate"] == pytest.approx(12 / 838)
    assert found["mean_block_confidence"] == pytest.approx(0.71)
    assert (found["median_halt_cost_usd"], found["uptime"]) == (0.002, None)
    assert sum(point["cost_usd"] for point in found["series"]) == pytest.approx(1.678)
    assert kg.json("stats")["halts_by_cause"] == {"dissent": 13, "triggered": 1}
    assert max(map(len, kg("stats").stdout.splitlines())) <= 80
    assert "Did you mean imported?" in kg("stats", "--scope", "import", code=2).stderr


def test_with_nothing_to_count_the_rates_are_unknown(kg):
    found = kg.json("stats")
    assert (found["cycles"], found["halt_rate"], found["cost_usd"]) == (0, None, None)
    assert "No cycle" in kg("stats").stdout


def test_paused_cycles_do_not_flatter_the_rate_and_count_against_uptime(world):
    world.decide("a", all_yes())
    world.decide("b", all_but(no("gpt")))
    world.clock.advance(hours=30)
    world.pause()
    for _ in range(8):
        world.decide("c", all_yes())
    world.clock.advance(hours=10)
    found = stats(world.workspace.snapshot())
    assert (found.cycles, found.judged, found.halt_rate) == (10, 2, 0.5)
    assert found.uptime == pytest.approx(0.75, abs=0.01)


def test_the_scorecard_tells_how_people_ruled_on_lone_dissents(world):
    for text, answer in (("a", world.approve), ("b", world.deny)):
        world.decide(text, all_but(no("gpt")))
        answer(world.decide(text, all_but(no("gpt"))).escalation)
    world.decide("c", all_but(no("gpt")))
    world.decide("b", all_yes())
    world.decide("d", all_but(no("gpt"), yes("qwen", 88))[1:])
    found = stats(world.workspace.snapshot())
    seats = {seat.seat: seat for seat in found.seats}
    assert (seats["gpt"].lone_dissents, seats["gpt"].upheld, seats["gpt"].overruled) == (5, 2, 2)
    assert (seats["opus"].unavailable, seats["qwen"].invalid, seats["opus"].votes) == (1, 1, 6)
    assert found.halts_by_cause == {"dissent": 6, "operator": 1}
    assert (found.escalations.approved, found.escalations.denied) == (1, 1)


def test_a_seat_that_never_comes_near_the_floor_gets_a_remark(world):
    rows = [vote(n, "sure", confidence=0.9 + n % 2 / 20, latency_ms=n) for n in range(30)]
    load(world, rows + [vote(n, "tested", confidence=0.72 + n % 2 / 4) for n in range(30)])
    sure, tested = stats(world.workspace.snapshot()).seats
    assert ("never came within" in sure.remark, tested.remark) == (True, "")
    assert (sure.median_latency_ms, sure.cost_usd, sure.unpriced) == (15, None, 30)
    assert (tested.lowest_confidence, tested.histogram[14]) == (Decimal("0.72"), 15)


def test_a_record_that_cannot_be_read_is_named(world):
    world.decide("post", all_yes())
    seq = world.records("vote")[2].seq
    with closing(sqlite3.connect(world.home.ledger)) as db, db:
        db.execute("DROP TRIGGER no_update")
        db.execute("UPDATE records SET data = '{}' WHERE seq = ?", [seq])
    with pytest.raises(LedgerError, match=f"Record {seq} .vote. cannot be read"):
        stats(world.workspace.snapshot())


def test_a_long_span_is_plotted_in_few_points(world):
    load(world, [vote(n, timestamp=f"{1990 + n}-01-01") for n in range(30)])
    series = stats(world.workspace.snapshot()).series
    assert (len(series) <= 120, sum(point.cycles for point in series)) == (True, 30)


def test_a_pivot_is_counted(bare, tmp_path):
    kg = bare.init(external_seats(NAMES))
    kg("thesis", "open", CASES / "thesis-v23.toml", operator=True, code=0)
    kg("observe", "replies=0", "followers=77", code=0)
    votes = saved(tmp_path / "ballots.json", ballots("BBBBB"))
    kg("thesis", "evaluate", "--early", "it is plain", "--votes", votes, operator=True)
    counts = {"gates": 1, "fires": 1, "floors": 0, "pivots": 1, "kills": 0}
    assert kg.json("stats")["theses"] == counts
