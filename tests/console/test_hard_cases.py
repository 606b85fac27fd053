"""What goes wrong at 3 a.m."""

import threading

import pytest
from textual.app import App

import killgate
from killgate.console import controller, live
from killgate.core.text import span
from killgate.engine.gate import patterns
from killgate.engine.maintenance import redact
from killgate.engine.notify import alarms
from killgate.engine.records import directives
from killgate.lever import flags, switch
from killgate.lever.flags import Hold
from killgate.store import commit_signal
from killgate.store.reader import Reader
from killgate.widgets.bars import Bar
from killgate.widgets.now import Now
from killgate.widgets.text import BLANK

from support import scenes
from support.console import opened
from support.council import all_but, all_yes, no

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
    patterns.add(world.workspace, directives.Directive(short))
    scenes.escalate(world, text)
    switch.pause(world.home, Hold.new("global", f"{short} {text}"))
    with world.workspace.write() as tx:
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
        user.app.view.say(text, "bad")
        user.app.view.draw()
        await user.until(lambda: shown in "".join(user.screen().split("\n")[-5:]))
        assert user.app.is_running


async def test_typing_in_the_filter_approves_and_pauses_nothing(world):
    async with opened(world) as user:
        await user.type("/pay a")
        name = scenes.escalate(world, "pay api early?")
        await user.sees("e1 asks")
        await user.type("pi earlx\by")
        await user.sees("/  pay api early")
        assert user.app.view.screen.field.value == "pay api early"
    assert world.escalation(name).status == "pending"
    assert not flags.all_holds(world.home)


async def test_p_counts_again_once_the_filter_is_left_even_in_the_same_burst(world):
    async with opened(world) as user:
        await user.type("/pay\np")
        await user.sees("■ PAUSED")
        assert user.app.view.screen.field.value == "pay"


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
        await user.until(lambda: len(user.app.view.state.view.pending) == 3)
        await user.press("y")
        await user.sees("e1 approved by me")
    statuses = [world.escalation(name).status for name in (selected, urgent, latest)]
    assert statuses == ["approved", "pending", "pending"]


@pytest.mark.parametrize("page", "1257")
async def test_redacted_text_leaves_an_open_console(world, page):
    world.decide("mail Zanzibar", all_but(no("advocate")))
    scenes.escalate(world, "ask Zanzibar")
    async with opened(world) as user:
        await user.press(page)
        await user.settled()
        await user.sees("Zanzibar")
        redact.redact_matching(world.workspace, "Zanzibar")
        await user.sees_no("Zanzibar")
        await user.sees("redacted")


@pytest.mark.parametrize("opener", ":Pe/")
async def test_what_is_typed_in_a_field_stays_literal(world, opener):
    scenes.escalate(world, "[/] [@click=app.quit]x")
    async with opened(world) as user:
        await user.type(f"{opener}[b]x[/]")
        await user.sees("to the cycle or time [b]x[/]" if opener == ":" else "[b]x[/]")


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
    world.workspace.close()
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
    world.workspace.close()
    world.home.ledger.write_bytes(b"junk" * 2000)
    async with opened(world) as user:
        await user.sees("LEDGER UNREADABLE", "Unknown: the ledger cannot be read")
        await user.press("a")
        await user.sees("What waits for you is unknown")
        assert "Nothing waits" not in user.screen()
        await user.press("p")
        await user.sees("■ PAUSED")
        await user.press("u", "y")
        await user.sees("● not paused")


async def test_rows_that_are_added_while_a_layout_is_pending_are_shown():
    class OneBar(App):
        def compose(self):
            yield Bar()

    async with OneBar().run_test() as pilot:
        bar = pilot.app.query_one(Bar)
        bar.show([BLANK] * 2)
        bar.show([BLANK] * 5)
        await pilot.pause()
        assert bar.size.height == 5


@pytest.mark.parametrize("keys", ["/words\n", "r", "8"])
async def test_p_does_not_wait_for_a_reading_that_hangs(world, monkeypatch, keys):
    over = threading.Event()
    find = Reader.find
    monkeypatch.setattr(controller, "HANG", 0.1)
    async with opened(world) as user:
        monkeypatch.setattr(Reader, "find", lambda *a, **k: over.wait() and find(*a, **k))
        try:
            await user.type(f"{keys}p")
            await user.until(lambda: flags.is_paused(world.home, None))
        finally:
            over.set()


async def test_a_home_that_vanishes_is_never_shown_as_not_paused(world):
    async with opened(world) as user:
        world.home.marker.unlink()
        await user.sees("FLAGS UNKNOWN")
        await user.press("p")
        await user.sees("NOT PAUSED: There is no killgate home")


async def test_a_touched_flag_shows_with_no_poll_even_in_the_first_moments(world, monkeypatch):
    monkeypatch.setattr(live, "POLL", 3600)
    async with opened(world) as user:
        world.home.flag("global").touch()
        await user.sees("■ PAUSED")
        world.home.flag("fleet").touch()
        await user.sees("(also fleet)")


async def test_a_commit_whose_bell_is_lost_is_caught_by_the_poll(world, monkeypatch):
    monkeypatch.setattr(live, "POLL", 0.2)
    monkeypatch.setattr(live.LiveViews, "watch_files", lambda self: self.stopping.wait())
    monkeypatch.setattr(commit_signal, "notify_commit", lambda folder: None)
    async with opened(world) as user:
        scenes.escalate(world, "unannounced")
        await user.sees("e1  unannounced")


async def test_ages_and_countdowns_stay_true_with_no_new_reading(world, monkeypatch):
    monkeypatch.setattr(live, "POLL", 3600)
    world.decide(votes=all_yes())
    scenes.escalate(world, "buy credits", hours=1)
    world.pause("fleet")
    async with opened(world) as user:
        await user.sees("expires in 1h", "fleet  0s by", "0s ago")
        world.clock.advance(130)
        await user.sees("expires in 57m", "fleet  2m by", "2m ago")
        world.clock.advance(3600 - 131)
        await user.sees("expires in 1s")


@pytest.mark.parametrize("away", [0.25, 9.5, 30, 59.5, 60, 3599.5, 86_399.5, 86_400, 90_000.5])
def test_a_drawing_is_outdated_within_five_seconds_of_its_words_changing(away):
    grace = 5 if away >= 10 else 0
    for words in (lambda now: span(now - (7200 - away)), lambda now: span(7200 + away - now)):
        now = Now(7200)
        drawn = words(now)
        for later in (7200 + quarters / 4 for quarters in range(1, 240)):
            if words(later) != drawn:
                assert now.is_outdated(later + grace)
        assert now.is_outdated(7199)
        assert not now.is_outdated(7204 if grace else 7200.1)


async def test_a_guard_block_is_one_running_job(world):
    with killgate.Governor(home=world.home.path) as gov, gov.guard("post", votes=all_yes()):
        async with opened(world) as user:
            await user.sees("1 running")
