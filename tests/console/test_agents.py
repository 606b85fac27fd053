"""The agents view, and what agents' calls do to the other views."""

import pytest

from killgate.core import agent_names
from killgate.engine.records import calls
from killgate.engine.records.calls import Call
from killgate.lever import journal
from killgate.rules.saves import storage
from killgate.rules.saves.at_risk import COPY, AtRisk

from support import agent_scenes, scenes
from support.agent_scenes import call
from support.console import opened
from support.council import all_but, no

pytestmark = pytest.mark.anyio


@pytest.fixture
def quiet(make_world):
    return make_world(agent_scenes.CONFIG)


def flood(world, count, agent="crawler"):
    with world.workspace.write() as tx:
        for number in range(count):
            made = Call(
                f"{agent}{number}", tx.now, "allowed", agent, tool="read_page", args={"n": number}
            )
            calls.record(tx, made, "main")


def is_paused(world, agent):
    return agent_names.is_paused(str(world.home.path), agent)


async def test_each_agent_shows_with_its_calls_their_arguments_and_rules(at_work):
    async with opened(at_work) as user:
        await user.press("0")
        await user.sees("Agents · 3", "1 waiting", "Calls · support", "large refunds", "$0.42")
        await user.press("enter", "enter")
        await user.sees("amount: 900", 'note: "wrong size", she said', "large refunds: ask", "e1")
        assert "\\" not in user.screen()
        await user.press("escape", "shift+tab", "down")
        await user.sees("Calls · claude-3f9a", "$ git status")
        assert "large refunds" not in user.screen()


async def test_a_call_appears_with_no_watch_running(quiet):
    async with opened(quiet) as user:
        await user.press("0")
        await user.sees("No agent has made a call")
        call(quiet, "read_ticket", id=7)
        await user.sees("Calls · support", "read_ticket id=7")


async def test_a_read_only_console_records_no_call_and_says_so(quiet):
    call(quiet, "read_ticket", id=7)
    async with opened(quiet, read_only=True) as user:
        await user.sees("CALLS NOT SHOWN", "read-only")
        assert journal.is_waiting(str(quiet.home.path))
        quiet.service.record_calls()
        await user.sees_no("CALLS NOT SHOWN")


async def test_one_agent_is_paused_and_resumed_while_the_others_go_on(at_work):
    async with opened(at_work) as user:
        await user.press("0")
        await user.sees("Calls · support")
        await user.press("down", "P", "enter")
        await user.sees("Paused agent claude-3f9a.", "PAUSED agent claude-3f9a", "1 paused")
        assert call(at_work, "read_file", agent="claude-3f9a").status == "paused"
        assert call(at_work, "read_ticket").may_run
        await user.press("P")
        await user.type("supp too many refunds\n")
        await user.sees("2 paused")
        await user.press("u")
        await user.sees("Resume agent claude-3f9a?")
        await user.press("enter")  # Cancel is focused
        await user.sees_no("Resume agent")
        assert is_paused(at_work, "claude-3f9a")
        await user.press("u", "y")
        await user.sees("Resumed.")
    assert is_paused(at_work, "support")
    assert not is_paused(at_work, "claude-3f9a")


async def test_a_read_only_console_pauses_no_agent(at_work):
    async with opened(at_work, read_only=True) as user:
        await user.press("0")
        await user.sees("Calls · support")
        await user.press("P")
        await user.sees("read-only, so nothing was changed")
    assert not is_paused(at_work, "support")


async def test_the_cursor_stays_on_its_agent_as_others_overtake_it(quiet):
    call(quiet, "read_ticket")
    async with opened(quiet) as user:
        await user.press("0")
        await user.sees("Calls · support")
        await user.press("tab")
        quiet.clock.advance(5)
        flood(quiet, 1)
        await user.sees("Agents · 2")
        await user.press("P", "enter")
        await user.sees("Paused agent support.")


async def test_a_filter_narrows_the_pane_that_it_is_typed_in(at_work):
    async with opened(at_work) as user:
        await user.press("0")
        await user.sees("Agents · 3")
        await user.type("/status:waiting\n")
        await user.sees("Agents · 1", "read_ticket")
        await user.press("escape", "tab")
        await user.type("/status:halted\n")
        await user.sees("Agents · 3", "1 found", "delete_user")
        assert "read_ticket" not in user.screen()


async def test_replay_shows_agents_as_they_were(at_work):
    async with opened(at_work) as user:
        await user.press("0")
        await user.sees("Calls · support", "large refunds")
        await user.press("tab", "end", "r")
        await user.sees("REPLAY", "Calls · support", "read_ticket")
        await user.sees_no("large refunds")


async def test_thousands_of_allowed_calls_bury_no_vote_or_question(make_world, either_store):
    quiet = make_world(agent_scenes.CONFIG + either_store)
    quiet.decide("write the record", all_but(no("qwen")))
    scenes.escalate(quiet, "buy credits?")
    flood(quiet, 6000)
    async with opened(quiet, size=(120, 40)) as user:
        await user.sees("e1 asks: buy credits?", "qwen BLOCK", "n=5999")
        assert "n=5998" not in user.screen()
        await user.press("7")
        await user.sees("e1 asks: buy credits?", "allowed calls are left out")
        assert "read_page" not in user.screen()
        await user.type("/n=5998\n")
        await user.sees("read_page n=5998")
        await user.press("escape", "0", "tab")
        await user.sees("6,000", "n=5999")
        await user.press("end")
        await user.sees("read_page n=0")


async def test_a_question_shows_its_agent_tool_arguments_and_rule(at_work):
    async with opened(at_work) as user:
        await user.press("a")
        await user.sees("Approve e1?", "support", "refund", "amount: 900", "large refunds")


async def test_every_view_says_shadow_and_none_says_authorised(make_world):
    world = make_world(agent_scenes.CONFIG + '[shadow]\nscopes = ["main"]\nlasts = "1h"\n')
    assert agent_scenes.voted(world, all_but(no("qwen")), amount=200).status == "shadow"
    async with opened(world) as user:
        for key in "0123457":
            await user.press(key)
            await user.settled()
            assert "SHADOW" in user.screen().split("\n")[0], key
            assert "authori" not in user.screen(), key
        world.clock.advance(hours=2)
        scenes.escalate(world, "still there?")
        await user.until(lambda: "SHADOW" not in user.screen().split("\n")[0])


async def test_a_saved_call_is_undone_after_a_confirmation(quiet, tmp_path):
    notes = tmp_path.resolve() / "notes.md"
    notes.write_text("mine")
    what = AtRisk(str(notes.parent))
    what.paths[str(notes)] = COPY
    save_id = storage.save(quiet.home.path, what, "rm notes.md", "claude-3f9a")
    notes.unlink()
    with quiet.workspace.write() as tx:
        made = Call("1", tx.now, "allowed", "claude-3f9a", text="rm notes.md", save=save_id)
        calls.record(tx, made, "fleet")
    async with opened(quiet) as user:
        await user.press("0")
        await user.sees("Calls · claude-3f9a", "saved")
        await user.press("U")
        await user.sees("Undo this call?", "Puts back   notes.md")
        assert not notes.exists()
        await user.press("y")
        await user.sees("Undone.")
    assert notes.read_text() == "mine"


async def test_a_coding_agent_with_no_hook_is_named(quiet, tmp_path):
    (tmp_path / "user/.gemini").mkdir()
    async with opened(quiet) as user:
        await user.press("0")
        await user.sees("NOT COVERED")
