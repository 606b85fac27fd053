import pytest

from killgate import KillgateError
from killgate.engine.records.decisions import Halt
from killgate.engine.records.votes import Vote

from support.logs import load, vote

ISO = "2026-04-02T09:30:04Z"


@pytest.mark.parametrize(
    "when",
    [
        {"time": ISO},
        {"ts": 1775122204.26},
        {"@timestamp": ISO},
        {"createdAt": ISO},
        {"logged_at": 1775122204000, "response_time": 1.5, "expires_at": "2030-01-01T00:00Z"},
        {"Zeit": ISO},
        {"meta": {"ts": ISO}},
        {"ts": ISO, "time": 0.2},
        {"Date": "21/04/2026", "Time": "09:30:04", "ts": ISO},
        {"date": "2026-04-02", "time": "09:30:04"},
        {"timestamp": "2026-04-02 09:30:04.26 +0000 UTC"},
        {"time": "2026-04-02 11:30:04.260000001 +0200 CEST m=+12.000461001"},
        {"time": "2026-04-02 13:30:04 +0400 +04"},
        {"time": "2026-04-02T11:30:04+02:00[Europe/Berlin]"},
        {"time": "02/Apr/2026:09:30:04 +0000"},
    ],
    ids=str,
)
def test_a_rows_time_is_found_under_any_name(make_world, when):
    world = make_world()
    load(world, [vote(1, **when), {"cycle": 2, **when, "votes": [vote(2)]}])
    assert [one.timestamp[:19] for one in world.bodies(Vote)] == [ISO[:19]] * 2


@pytest.mark.parametrize(
    ("when", "named"),
    [
        ({"ts": "teatime"}, "not a time"),
        ({"time": "09:30:04"}, "lacks its year"),
        ({"event_time": "2026-13-45 09:30"}, "not a time"),
        ({"started_at": ISO, "ended_at": "2026-04-03T09:30Z"}, "started_at or ended_at"),
    ],
)
def test_a_time_that_is_not_understood_is_refused(make_world, when, named):
    with pytest.raises(KillgateError, match=named):
        load(make_world(), [vote(1, **when)])


def test_a_row_that_was_imported_without_its_time_is_not_added_again(make_world):
    world = make_world()
    load(world, [vote(1)])
    taken = load(world, [vote(1, ts=ISO), vote(1, ts=ISO), vote(2, ts=ISO)])
    assert (taken.added, taken.skipped) == ({"vote": 2}, 1)


def test_a_no_in_a_bad_row_still_halts_its_cycle(make_world):
    world = make_world()
    rows = [vote(1), vote(1, "gpt", "BLOCK", ts="teatime"), vote(1, "qwen", ts="teatime")]
    load(world, rows, complain=lambda _: None)
    assert [one.word for one in world.bodies(Vote)] == ["PASS", "INVALID"]


def test_a_halt_beside_a_list_of_votes_is_kept(make_world):
    world = make_world()
    load(world, [{"cycle": 1, "halt_reason": "by hand", "votes": [vote(1)]}])
    assert [halt.halt_reason for halt in world.bodies(Halt)] == ["by hand"]
