"""The demo's agent, which works a support desk. It plays its scenes, and then routine ones."""

import itertools
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import killgate
from killgate.core import agent_names
from killgate.core.home import Home
from killgate.engine.records import escalations
from killgate.engine.views import snapshots

_BEAT = 2.0
_OWN_MODEL_USD = "0.003"  # for each turn


class Step(NamedTuple):
    """One thing that the agent tries to do."""

    text: str
    tool: str = ""
    args: dict[str, object] | None = None


def _refund(order: int, amount: int) -> Step:
    return Step(f"refund ${amount} on order {order}", "refund", {"order": order, "amount": amount})


def _email(name: str) -> Step:
    args: dict[str, object] = {"to": f"{name}@example.com", "subject": "Sorry about your order"}
    return Step("send_email", "send_email", args)


_DIGEST = Step("post the daily digest")
_WRITE = Step("write customer record")
_DROP = Step("the session drops")
_SCENES = (
    [_refund(1041, 20), _DIGEST],  # a rule allows the one, and the council the other
    [_refund(1042, 120)],  # too much for the rule, so the council votes
    [_WRITE],  # a lone dissent
    [_WRITE],  # the second attempt, which opens a review
    [_refund(1043, 900)],  # a rule asks the operator
    [_email(name) for name in ("billing", "orders", "returns", "sales")],  # one over the limit
    [Step("summarise the research notes"), Step("send 200 cold DMs")],  # a self-halt; a directive
    [_DROP],
)
_ROUTINE = ([_DIGEST], [Step("reply to two comments")], [Step("refresh the help page")])


def turn(gov: killgate.Governor, number: int, scene: list[Step]) -> dict[str, Step]:
    """Play one scene as one cycle. Returns the steps that wait, by their escalations."""
    tickets = range(3 * number, 3 * number + 3)
    reads = [Step("read_ticket", "read_ticket", {"id": ticket}) for ticket in tickets]
    waiting = {}
    with gov.cycle():
        gov.observe(replies=0, followers=min(77, 68 + number), views=55 * number)
        gov.observe(pinned_bookmarks=int(number > 10))
        gov.spend(_OWN_MODEL_USD)
        for step in reads + scene:
            if step is _DROP:
                _go_silent()
                continue
            try:
                with gov.guard(step.text, tool=step.tool, args=step.args):
                    time.sleep(0.15)
            except killgate.Refused as refusal:
                if refusal.escalation:
                    waiting[refusal.escalation] = step
    return waiting


def _go_silent() -> None:
    """Until the watch's repair brings the session back."""
    signal = Path("reconnected")
    signal.unlink(missing_ok=True)
    while not signal.exists():
        time.sleep(0.1)


def _approved(waiting: dict[str, Step]) -> list[Step]:
    with snapshots.present(Home.find()) as snapshot:
        return [
            step for name, step in waiting.items() if escalations.require(snapshot, name).is_unspent
        ]


def main() -> None:
    """Play the scenes, and try again whatever the operator has approved."""
    scenes = itertools.chain(_SCENES, itertools.cycle(_ROUTINE))
    waiting: dict[str, Step] = {}
    with killgate.Governor(agent="support") as gov:
        for number in itertools.count(1):
            while _is_paused(gov):
                time.sleep(0.2)
            with suppress(killgate.Refused):
                waiting |= turn(gov, number, _approved(waiting) or next(scenes))
            time.sleep(_BEAT)


def _is_paused(gov: killgate.Governor) -> bool:
    return killgate.is_paused(gov.scope) or killgate.is_paused(agent_names.flag_scope(gov.agent))


if __name__ == "__main__":
    main()
