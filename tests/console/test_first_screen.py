"""What a newcomer sees: their own things, every view's name, and the words explained."""

import re
from pathlib import Path

import pytest

from killgate.console import terms
from killgate.engine.views import agents
from killgate.widgets.pages import PAGES

from support.agent_scenes import call
from support.console import opened

pytestmark = pytest.mark.anyio


async def test_a_coding_agents_user_sees_the_agents_and_the_next_step(make_world):
    world = make_world()
    async with opened(world) as user:
        await user.sees("Kill gate", "Health (SRE)", "not paused", "killgate hook all --install")
        assert user.screen().count("Not set up") == 1
        assert "Thesis" not in user.screen()
        call(world, "Bash", "claude-3f9a", "allow", command="git status")
        await user.sees("Agents · 1", "claude-3f9a  active", "(killgate audit)")
        await user.press("?")
        await user.sees("add [notify] to killgate.toml")


async def test_every_view_is_named_on_80_columns(busy):
    async with opened(busy) as user:
        for key in "18":
            await user.press(key)
            await user.sees(*(f"{page.KEY} {page.TITLE}" for page in PAGES.values()))


async def test_the_merged_views_keep_their_keys(busy):
    async with opened(busy) as user:
        await user.press("R")
        await user.sees("▸ Routines", "backup")
        await user.press("9", ">")
        await user.sees("with a floor of 0.75", "Rulings that change")
        await user.press("8")
        await user.sees("Halts by cause")


async def test_help_explains_the_terms_on_the_screen_and_no_others(busy):
    async with opened(busy, (120, 60)) as user:
        await user.press("?")
        await user.sees("one objection halts the action", "a strategy with a test")
        assert "allowed to run during a pause" in user.screen()
        await user.press("escape", "8")
        await user.sees("Halts by cause")
        await user.press("?")
        await user.sees("how often its no was the only one")
        assert "one objection halts the action" not in user.screen()


def test_each_word_that_help_explains_is_in_the_glossary():
    glossary = (Path(__file__).parents[2] / "docs/glossary.md").read_text()
    assert [one.name for one in terms.WORDS if not re.search(rf"\b{one.name}\b", glossary)] == []


def test_the_overviews_agents_are_the_first_of_the_whole_list(at_work):
    for number in range(14):
        at_work.clock.advance(1)
        call(at_work, "search", f"bot-{number}", "allow")
        at_work.service.record_calls()
    snapshot = at_work.workspace.snapshot()
    first, count = agents.busiest(snapshot, None, {"e1": "support"})
    assert (first, count) == (agents.agent_views(snapshot)[:10], 17)
    assert first[0].state == "waiting"
