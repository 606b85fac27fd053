"""What goes wrong at 3 a.m."""

import asyncio
import time
from functools import partial

import pytest
import watchfiles

from killgate.console import source
from killgate.engine import alarms, directives
from killgate.lever import flags, switch
from killgate.lever.flags import Hold

from support import scenes
from support.console import opened
from support.council import all_but, no

pytestmark = pytest.mark.anyio
HOSTILE = {
    "[paused]": "[paused]",
    "a [/ b": "a [/ b",
    "[@click=app.quit]x[/]": "[@click=app.quit]x[/]",
    "\x1b[2Jx": "␛[2Jx",
    "a\u202eb\x9b": "a\ufffdb\ufffd",
    "顧客レコード": "顧客レコード",
    "huge" + "x" * 900_000: "hugexxxx",
}


@pytest.mark.parametrize("text", HOSTILE, ids=lambda text: ascii(text[:12]))
async def test_text_stays_literal_in_every_pane_dialog_and_message(world, text):
    shown, short = HOSTILE[text], text[:200]
    world.decide(short, all_but(no("advocate", reasoning=text)), command=["echo", short])
    directives.add(world.site, directives.Directive(short))
    scenes.escalate(world, text)
    switch.pause(world.home, Hold.new("global", text))
    with world.site.write() as tx:
        alarms.sound(tx, "test", short)
    async with opened(world, (120, 40)) as user:

        async def is_literal(times):
            await user.until(lambda: user.screen().count(shown) >= times)
            assert not set(user.screen()) & set("\x1b\u202e\x9b")
            assert "Internal error" not in user.screen()

        await is_literal(6)  # header, banner, title, vote, inbox, ledger
        await user.click(shown)
        for page, times in (("2", 6), ("5", 4), ("6", 3), ("7", 5)):
            await user.press(page)
            await is_literal(times)
        await user.press("2", "enter")
        await user.sees("Proposal")
        await is_literal(3)
        await user.press("escape", "a")
        await user.sees("Approve e1?")
        await is_literal(1)
        await user.press("escape")
        user.app.say(text, "bad")
        user.app.stage.draw()
        await user.until(lambda: shown in "".join(user.screen().split("\n")[-5:]))
        assert user.app.is_running


async def test_typing_in_the_filter_approves_and_pauses_nothing(world):
    async with opened(world) as user:
        await user.type("/pay a")
        name = scenes.escalate(world, "pay api early?")
        await user.sees("e1 asks")
        await user.type("pi earlx\by")
        await user.sees("/  pay api early")
        assert user.app.desk.field.value == "pay api early"
    assert world.escalation(name).status == "pending"
    assert not flags.all_holds(world.home)


async def test_p_counts_again_once_the_filter_is_left_even_in_the_same_burst(world):
    async with opened(world) as user:
        await user.type("/pay\np")
        await user.sees("■ PAUSED")
        assert user.app.desk.field.value == "pay"


@pytest.mark.parametrize("select", ["5", "down"])
async def test_the_dialog_is_for_the_selected_escalation_when_another_arrives_above(world, select):
    selected = scenes.escalate(world, "buy credits", hours=6)
    async with opened(world) as user:
        await user.press(select)
        await user.sees("▌e1")
        urgent = scenes.escalate(world, "wire the money", hours=1)
        await user.sees("e2  wire the money")
        await user.press("a")
        await user.sees("Approve e1?")
        latest = scenes.escalate(world, "delete it all", hours=0.5)
        await user.until(lambda: len(user.app.stage.scene.view.pending) == 3)
        await user.press("y")
        await user.sees("e1 approved by me")
    statuses = [world.escalation(name).status for name in (selected, urgent, latest)]
    assert statuses == ["approved", "pending", "pending"]


async def test_p_pressed_twice_is_paused(world):
    async with opened(world) as user:
        await user.type("pp")
        await user.sees("■ PAUSED")
    assert world.decide().status == "paused"


async def test_p_then_q_in_one_burst_still_pauses(world):
    async with opened(world) as user:
        await user.press("p", "q")
    assert flags.is_paused(world.home, None)


@pytest.mark.parametrize("damage", ["overwritten", "removed"])
async def test_an_unreadable_ledger_shows_its_age_and_p_works_and_it_recovers(world, damage):
    scenes.escalate(world, "buy credits")
    world.site.close()
    whole = world.home.ledger.read_bytes()
    async with opened(world) as user:
        await user.sees("buy credits", "LIVE")
        if damage == "removed":
            world.home.ledger.unlink()
        else:
            world.home.ledger.write_bytes(b"?" * len(whole))
        await user.sees("LEDGER UNREADABLE", "STALE")
        world.clock.advance(180)
        await user.sees("Data is 3m old", "buy credits")
        assert "LIVE" not in user.screen()
        await user.press("p")
        await user.sees("■ PAUSED")
        assert flags.is_paused(world.home, None)
        world.home.ledger.write_bytes(whole)
        await user.sees_no("LEDGER UNREADABLE")
        scenes.escalate(world, "back again")
        await user.sees("back again", "LIVE")


async def test_with_no_ledger_from_the_start_nothing_reads_as_fine_and_the_lever_works(world):
    world.site.close()
    world.home.ledger.write_bytes(b"junk" * 2000)
    async with opened(world) as user:
        await user.sees("LEDGER UNREADABLE", "Unknown: the ledger cannot be read")
        assert "Nothing waits" not in user.screen()
        await user.press("p")
        await user.sees("■ PAUSED")
        await user.press("u", "y")
        await user.sees("● not paused")


async def test_a_home_that_vanishes_is_never_shown_as_not_paused(world):
    async with opened(world) as user:
        world.home.marker.unlink()
        await user.sees("FLAGS UNKNOWN")
        await user.press("p")
        await user.sees("NOT PAUSED: There is no killgate home")


async def test_the_file_watcher_sees_a_flag_and_does_not_hold_up_the_exit(world, monkeypatch):
    monkeypatch.setattr(watchfiles, "awatch", partial(watchfiles.awatch, rust_timeout=3_600_000))
    monkeypatch.setattr(source, "POLL", 3600)
    async with opened(world) as user:
        # With the poll put off, only the watcher can tell of the flag.
        gives_up = time.monotonic() + 30
        while "PAUSED" not in user.screen():
            assert time.monotonic() < gives_up
            world.home.flag("global").touch()
            await asyncio.sleep(0.2)
