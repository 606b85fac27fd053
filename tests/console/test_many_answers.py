"""Answering several escalations at once, and giving and revoking grants."""

import pytest

from killgate.engine.gate.request import Request
from killgate.engine.records import actions

from support.console import opened
from support.rules import rule

pytestmark = pytest.mark.anyio


def call(world, amount, agent="support"):
    action = actions.propose("main", "refund", tool="refund", args={"amount": amount}, agent=agent)
    return world.gate.decide(Request(action))


@pytest.fixture
def asked(make_world):
    world = make_world(rule("refunds", "ask", tool="refund"))
    for amount, agent in enumerate(("support", "sales", "support")):
        call(world, amount, agent)
    return world


def statuses(world, count=3):
    return [world.escalation(str(number + 1)).status for number in range(count)]


async def test_a_group_is_answered_without_another_agents_or_a_later_question(asked):
    async with opened(asked) as user:
        await user.press("5", "D")
        await user.sees("Deny 2 questions from agent support?", "amount=2")
        call(asked, 9)
        await user.press("y")
        await user.sees("Denied 2 questions")
    assert statuses(asked, 4) == ["denied", "pending", "denied", "pending"]


async def test_only_the_marked_are_answered(asked):
    async with opened(asked) as user:
        await user.press("5", "v", "v")
        await user.sees("✓ sales")
        await user.press("A")
        await user.sees("Approve 2 questions that you marked?")
        await user.press("y")
        await user.sees("Approved 2 questions")
    assert statuses(asked) == ["approved", "approved", "pending"]


async def test_a_grant_is_given_seen_and_revoked(asked):
    async with opened(asked) as user:
        await user.press("F")
        await user.sees("The first of 3", "WHATEVER")
        assert "runs once" not in user.screen()
        await user.press("down", "y")
        await user.sees("e1 approved. For 15m, so is every further call of this tool")
        assert call(asked, 7).status == "authorized"
        await user.press("L")
        await user.sees("agent support may call refund")
        await user.press("down", "y")
        await user.sees("is revoked")
    assert call(asked, 8).status == "waiting"
