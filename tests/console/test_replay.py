"""Time travel, and what if."""

import pytest

from support import scenes
from support.console import opened
from support.council import all_yes, external_seats

pytestmark = pytest.mark.anyio


async def test_replay_starts_at_the_newest_cycle_and_moves_by_cycle_halt_and_name(history):
    async with opened(history) as user:
        await user.press("r")
        await user.sees("REPLAY", "cycle 838")
        await user.press("[", "[", "]")
        await user.sees("cycle 837")
        await user.press("N")
        await user.sees("cycle 802", " HALT ")
        await user.type("g417\n")
        await user.sees("cycle 417", "advocate dissents", "417 cycles")
        await user.type("g9999\n")
        await user.sees("There is no cycle 9999")
        await user.press("escape", "r")
        await user.sees("LIVE", "cycle 838")


async def test_a_cycle_replays_vote_by_vote(world):
    world.decide(votes=all_yes())
    async with opened(world) as user:
        await user.press("r", "left", "left", "left")
        await user.sees("VOTING", "3 of 5 in")
        await user.press("right")
        await user.sees("4 of 5 in")
        await user.press("+", "+", "space")
        await user.sees("CLEAR", "reached the newest record")


async def test_every_pane_shows_its_time_and_the_present_stays_in_sight(world):
    name = scenes.escalate(world, "buy credits")
    world.pause("fleet")
    world.decide("first", all_yes())
    world.clock.advance(hours=1)
    world.resume("fleet"), world.approve(name)
    world.apply(external_seats(["solo"]))
    world.decide("second", all_yes(["solo"]))
    async with opened(world) as user:
        await user.type("g1\n")
        await user.sees("■ PAUSED fleet", "e1  buy credits", "advocate", "NOW  not paused")
        world.pause()
        await user.sees("NOW  PAUSED everything")


async def test_replay_knows_what_a_pause_would_have_missed(busy):
    async with opened(busy, (120, 40)) as user:
        await user.press("r")
        await user.sees("REPLAY", "1 NOT COVERED", "jobs unknown")
        await user.press("6")
        await user.sees("NOT COVERED sync-crm")


async def test_replay_goes_to_a_time(busy):
    async with opened(busy) as user:
        await user.type("g01:35\n")
        await user.sees("2026-04-02 01:33:20", "reply to a mention #9")


async def test_replay_answers_nothing(busy):
    busy.pause()
    before = busy.records()
    async with opened(busy) as user:
        await user.press("r")
        for key in "aduew":
            await user.press(key)
            await user.sees("Replay runs nothing and answers nothing")
            await user.press("y")
    assert busy.records() == before


async def test_a_click_on_the_timeline_goes_to_what_is_marked_there(busy):
    async with opened(busy) as user:
        await user.press("r")
        await user.sees("◆━")
        await user.click("◆━")
        await user.sees("thesis v23: The council chose to pivot")


async def test_what_if_tells_what_another_floor_would_have_cost_and_writes_nothing(history, bare):
    expected = bare.json("whatif", "--min-confidence", "0.80")
    before = history.workspace.read().head
    async with opened(history) as user:
        await user.type("i0.80\n")
        await user.sees(f"12 (1.4%) → {expected['halts_after']}")
        await user.type("i0.60\n")
        await user.sees("with a floor of 0.6", "0 that were halted")
        await user.type("iwithout advocat\n")
        await user.sees("Did you mean advocate?")
    assert history.workspace.read().head == before


async def test_what_if_is_live_in_replay(history):
    async with opened(history, (120, 40)) as user:
        await user.type("g417\nxadvocate\n")
        await user.sees("417 changes to authorized", "8 of 838 judged change")
        await user.press(">")
        await user.sees("floor 0.75", "417 stays halted")
