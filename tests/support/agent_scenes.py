"""Agents at work under a support desk's rules, for the console's tests."""

from decimal import Decimal
from unittest import mock

from killgate.engine.records import actions
from killgate.engine.service.governed import Request

from support.council import all_yes, external_seats
from support.rules import SUPPORT

CONFIG = SUPPORT + external_seats()
_FOLDERS = {"support": "/srv/desk", "claude-3f9a": "/home/me/shop", "digest": "/srv/digest"}


def call(world, tool, agent="support", default="council", **args):
    return world.service.authorize_call(tool, args, scope="main", agent=agent, default=default)


def voted(world, votes, **args):
    action = actions.propose("main", "refund", tool="refund", args=args, agent="support")
    return world.service.authorize(Request(action, votes))


def fill(world):
    """For a world made with CONFIG."""

    def finished(agent, tool, **args):
        world.clock.advance(7)
        with mock.patch("os.getcwd", return_value=_FOLDERS[agent]):
            decision = call(
                world, tool, agent, "council" if agent == "support" else "allow", **args
            )
        if decision.may_run:
            world.service.finish(decision, "done")
        world.service.record_calls()

    finished("digest", "search", query="new customers this week")
    world.clock.advance(hours=3)
    finished("support", "read_ticket", id=8841)
    finished("claude-3f9a", "Bash", command="git status")
    finished("support", "refund", amount=20, currency="usd")
    for number in range(4):
        finished("support", "send_email", to=f"customer{number}@example.com", subject="Your refund")
    finished("support", "delete_user", id=8841)
    with mock.patch("os.getcwd", return_value=_FOLDERS["support"]):
        world.service.finish(voted(world, all_yes(), amount=200, currency="usd"), "done")
    world.service.spend("main", "support", usd=Decimal("0.42"))
    finished("claude-3f9a", "Edit", file_path="cart.py", old_string="a\nb", new_string="a")
    finished("support", "refund", amount=900, currency="usd", note='"wrong size", she said')
    world.clock.advance(12)
    return world
