"""Finding things out."""

import json
import threading
from dataclasses import replace

import pytest

from killgate.engine.notify import alarms
from killgate.engine.thesis import lifecycle, observing
from killgate.engine.views import hosts
from killgate.widgets.pages import PAGES

from support import scenes
from support.console import opened
from support.council import (
    all_but,
    all_yes,
    ballots,
    command_seat,
    external_seats,
    no,
    says,
    yes,
)

pytestmark = pytest.mark.anyio


def listed(user):
    return [one for _, one in user.app.view.state.window.found]


async def test_votes_show_as_they_come_and_halt_shows_before_the_last(make_world, tmp_path):
    def seat(name, vote):
        return command_seat(name, f"until [ -e {tmp_path}/{name} ]; do sleep 0.02; done; {vote}")

    world = make_world(seat("quick", says(no())) + seat("slow", says(yes())))
    deciding = threading.Thread(target=world.decide)
    async with opened(world) as user:
        deciding.start()
        try:
            await user.sees("VOTING", "0 of 2 in")
            world.clock.advance(12)
            await user.sees("thinking  12s")
            (tmp_path / "quick").touch()
            await user.sees(" HALT ", "too risky", "1 of 2 in", "thinking")
        finally:
            (tmp_path / "quick").touch(), (tmp_path / "slow").touch()
            deciding.join()
        await user.sees("halted: quick dissents")


async def test_a_confidence_is_never_rounded_up_to_the_floor(world):
    world.decide(votes=all_but(yes("qwen", 0.699)))
    async with opened(world) as user:
        await user.sees("0.699", " HALT ", "qwen is not confident enough")


@pytest.mark.parametrize("size", [(50, 24), (80, 24), (200, 60)])
async def test_the_one_objector_among_32_seats_is_in_sight(make_world, size):
    names = [f"seat{number}" for number in range(32)]
    world = make_world(external_seats(names))
    world.decide(votes=all_but(no("seat29"), names=names))
    async with opened(world, size) as user:
        await user.sees("seat29  BLOCK", "Needs you", "Pause and jobs", "SRE")


async def test_with_no_seats_it_says_that_the_operator_decides(make_world):
    world = make_world()
    async with opened(world) as user:
        await user.sees("Kill gate", "you are asked")
        world.decide("send the invoice")
        await user.sees("WAITING", "No vote was taken", "e1  send the invoice")
        assert "cycle" not in user.screen()


async def test_banners_last_as_long_as_their_cause(world):
    async with opened(world) as user:
        config = world.home.config.read_text()
        world.home.config.write_text(config + "# an edit\n")
        with world.workspace.write() as tx:
            alarms.sound(tx, "cron", "a new job has no guard")
        await user.sees("EDITS WAITING", "ALARM  a new job has no guard", "NO WATCH")
        await user.press("r")
        await user.sees("REPLAY", "ALARM  a new job has no guard")
        world.home.config.write_text(config)
        with world.workspace.write() as tx:
            alarms.clear(tx, "cron")
        await user.sees_no("ALARM")
        await user.sees_no("EDITS WAITING")


async def test_a_notification_that_does_not_leave_is_loud(make_world):
    world = make_world('[notify]\ncommand = ["false"]\n')
    scenes.escalate(world, "buy credits")
    world.clock.advance(120)
    async with opened(world) as user:
        await user.sees("1 notification NOT DELIVERED for 2m")


async def test_imported_readings_do_not_pass_for_live_ones(world, bare):
    bare("import", scenes.CASES / "incidents.jsonl", "--scope", "a", code=0)
    async with opened(world, (120, 40)) as user:
        await user.sees("IMPORTED", "nothing is measured here", "imported breach: council_session")
        assert "✓" not in user.screen()
        await user.press("4")
        await user.sees("was ok", "was breach", "by another system")
        world.decide(votes=all_yes())
        await user.sees_no("IMPORTED")
        assert "847ms" not in user.screen()


async def test_a_host_that_has_not_confirmed_the_pause_is_named(world, monkeypatch):
    near = hosts.HostView("srv", True, world.clock(), True, True)
    far = hosts.HostView("edge", False, world.clock() - 600, False, False)
    monkeypatch.setattr(hosts, "host_views", lambda snapshot: (near, far))
    world.pause()
    async with opened(world) as user:
        await user.sees("■ PAUSED", "1/2 hosts confirm")
        await user.press("6")
        await user.sees("edge · PAUSE NOT CONFIRMED · OUT OF CONTACT, heard 10m ago")
        await user.press("4")
        await user.sees("edge · PAUSE NOT CONFIRMED")


async def test_a_ballot_shows_as_it_stands_and_its_verdict_is_read_in_place(world):
    scenes.open_thesis(world)
    observing.observe(world.workspace, "main", [("views", 9), ("bookmarks", 0), ("pinned", 1)])
    async with opened(world, (120, 40)) as user:
        await user.press("3")
        await user.sees("9 / 600", "no data")
        with world.as_operator():
            lifecycle.evaluate(world.workspace, "main", early="hopeless", answers=ballots("BBAC-"))
        await user.sees("1 keep · 2 pivot · 1 kill · 1 not cast")
        await user.press("down")
        await user.sees("v24-verdict-", "failed, and waiting for a person")


async def test_scrolling_leaves_follow_mode_and_counts_what_is_unseen(busy):
    async with opened(busy) as user:
        await user.press("7")
        await user.settled()
        await user.press(*["down"] * 30)
        selected = user.app.view.screen.page.selected("list")
        for number in range(3):
            scenes.escalate(busy, f"question {number}")
        await user.sees("3 unseen")
        assert user.app.view.screen.page.selected("list") == selected
        assert "question 2" not in user.screen()
        await user.press("f")
        await user.sees("question 2")
        await user.sees_no("unseen")


async def test_the_ledger_pages_to_its_first_record_holding_only_a_window(history):
    async with opened(history, (120, 60)) as user:
        await user.press("7")
        await user.settled()
        for _ in range(15):
            await user.press("pagedown")
            await user.settled()
        seqs = [line.seq for line in listed(user)]
        votes = [record.seq for record in reversed(history.records("vote", "import"))]
        assert seqs == [seq for seq in votes if seqs[0] >= seq >= seqs[-1]]
        assert len(seqs) <= 600 and seqs[0] < votes[0]
        await user.press("G", "enter")
        await user.sees("Record 1", '"kind": "policy"')
        await user.press("escape", "home")
        await user.sees("a/838")


@pytest.mark.parametrize(
    ("typed", "count"),
    [
        ("status:halted", 4),
        ("halted DISSENTS", 4),
        ("seat:advocate status:block", 4),
        ("scope:fleet kind:ruling", 8),
        ('"idempotency key" kind:vote', 2),
        ("kind:proposal since:1m", 3),
        ("kind:proposal until:01:10", 3),
        ("main/33 kind:vote", 5),
        ("no-such-words", 0),
    ],
)
async def test_the_ledger_is_filtered(busy, typed, count):
    async with opened(busy) as user:
        await user.type(f"/{typed}\n")
        await user.settled()
        await user.sees(f" {count} found")
        assert len(listed(user)) == count


@pytest.mark.parametrize("page", "234567")
async def test_a_filter_that_hides_all_does_not_say_that_there_is_none(busy, page):
    async with opened(busy, (120, 40)) as user:
        await user.type(f"{page}/zzz\n")
        await user.sees("None matches")
        for claim in ("No job", "No scheduled job", "None on record", "No thesis", "Nothing waits"):
            assert claim not in user.screen()


async def test_text_outside_ascii_is_found_in_any_case(world):
    scenes.escalate(world, "Überweisung an 顧客")
    async with opened(world) as user:
        await user.type("/ÜBERWEISUNG 顧客\n")
        await user.sees("1 found")


@pytest.mark.parametrize(
    "typed", ["alice", "ZOË", "zoe\u0308", "顧客", "BOB", "bob alice", '"mail --to"', '"4711"']
)
async def test_cycles_are_found_by_any_text_of_their_decisions(world, typed):
    payload = json.dumps({"to": "Alice", "cc": "Zoë", "order": 4711})
    votes = all_but(yes("qwen", reasoning="Bob and the 顧客 agreed"))
    world.decide("send it", votes, command=["mail", "--to", "x"], payload=payload)
    world.decide("another", all_yes())
    async with opened(world) as user:
        await user.type(f"2/{typed}\n")
        await user.sees(" 1 found")
        assert [row.action for row in listed(user)] == ["send it"]


async def test_a_mistyped_filter_names_the_nearest_term(world):
    async with opened(world) as user:
        await user.type("/staus:halted\n")
        await user.sees("Did you mean status?")


async def test_cycles_are_filtered_and_open_as_a_report(history):
    async with opened(history) as user:
        await user.type("2/status:halted\n")
        await user.sees("12 found")
        await user.press("escape")
        await user.type("/417\n")
        await user.sees("Cycle a/417", "advocate  BLOCK")
        await user.press("enter")
        await user.sees("Cycle a/417: halted")


async def test_one_scope_is_looked_at_without_hiding_what_needs_a_person(busy):
    async with opened(busy) as user:
        await user.type("sfleet\n")
        await user.sees("scope:fleet", "fleet/8", "8 cycles", "buy 500 API credits")


async def test_stats_give_the_published_totals(history):
    async with opened(history) as user:
        await user.press("8")
        await user.sees("838; 12 halted (1.4%)", "8 by a lone dissent", "$0.002 a halt")


async def test_the_mouse_picks_tabs_rows_and_buttons(busy):
    async with opened(busy) as user:
        await user.click("5 Inbox")
        await user.sees("Inbox · 2 waiting")
        await user.click("e2  write")
        await user.sees("e2 · review")
        await user.click("d deny")
        await user.sees("Deny e2?")
        await user.click("y Deny")
        await user.sees("e2 denied")


@pytest.mark.parametrize("size", [(20, 6), (40, 12), (72, 15), (111, 33), (170, 20), (300, 90)])
async def test_every_view_and_pane_draws_at_any_size(busy, size):
    async with opened(busy, size) as user:
        app = user.app
        for page in PAGES:
            await app.commands.run(page)
            await user.settled()
            for pane in app.view.screen.page.panes.values():
                await app.commands.run("next")
                for command in ("down", "copy"):
                    await app.commands.run(command)
                    assert "error" not in (app.view.screen.message or ("",))[0], (pane, command)
            assert len(user.screen().split("\n")) == size[1]


async def test_panes_are_drawn_again_when_a_late_read_changes_their_room(busy):
    async with opened(busy, (50, 28)) as user:
        await user.press("6")
        await user.settled()
        page = user.app.view.screen.page
        assert "backup" in user.screen()
        assert page.panes["list"].border_subtitle in (None, "")


async def test_a_list_that_was_empty_is_drawn_for_its_pane_at_once(busy):
    async with opened(busy) as user:
        await user.press("2")
        await user.settled()
        pane = user.app.view.screen.page.panes["retries"]
        content, table = pane.content, pane.query_one("TableView")
        widths = [column.width for column in table.ordered_columns]
        pane.show(replace(content, table=None))
        pane.screen.refresh(layout=True)
        await user.pilot.pause()
        pane.show(content)
        assert [column.width for column in table.ordered_columns] == widths


async def test_the_newest_shows_after_a_flood(world):
    async with opened(world) as user:
        await user.press("7")
        for number in range(60):
            world.decide(f"action {number}.", all_yes())
        await user.sees("action 59.")
        await user.press("1")
        await user.sees("cycle 60 · action 59.", "60 cycles")
