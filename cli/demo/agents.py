"""The demo's agents: one works a support desk through the API, and one codes through the hook.

Each scene of the story waits for a cue on stdin. Once the cues end, the rest play by themselves.
"""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import killgate
from killgate.cli.demo import scenery, stage
from killgate.core import agent_names
from killgate.core.home import FLEET, Home
from killgate.engine.records import escalations
from killgate.engine.views import snapshots

_BETWEEN_SCENES = 2.0  # seconds
_BETWEEN_CALLS = 0.3
_OWN_MODEL_USD = "0.003"  # for each scene


class Step(NamedTuple):
    """One thing that the support agent tries to do."""

    text: str
    tool: str = ""
    args: dict[str, object] | None = None


def _read(ticket: int) -> Step:
    return Step("read_ticket", "read_ticket", {"id": ticket})


def _refund(order: int, amount: int) -> Step:
    return Step(f"refund ${amount} on order {order}", "refund", {"order": order, "amount": amount})


def _email(name: str) -> Step:
    return Step("send_email", "send_email", {"to": f"{name}@example.com"})


_MERGE = Step("merge 4,200 customer records")
_DROP = Step("the session drops")
_STORY = (
    [_read(1), _read(2), _refund(1041, 20), _read(3), _refund(1042, 35)],
    [*map(_email, ("billing", "orders", "returns", "sales")), _refund(1043, 900)],
    [_refund(1044, 120)],  # no rule matches, so the council votes
    [_MERGE],  # a lone dissent
)
_ACCIDENT = ("ls drafts", "rm -rf drafts")
_AFTER_THE_STORY = (
    [_MERGE],  # the second attempt, which opens a review
    [Step("summarise the research notes"), Step("send 200 cold DMs")],  # a self-halt; a directive
    [_DROP],
)
_ROUTINE = (
    [Step("post the daily digest")],
    [Step("reply to two comments")],
    [Step("refresh the help page")],
)


class SupportAgent:
    """Makes its calls through a Governor, and tries again those that the operator approves."""

    def __init__(self, gov: killgate.Governor) -> None:
        self._gov = gov
        self._waiting: dict[str, Step] = {}  # by the id of the escalation

    def play(self, scene: list[Step]) -> None:
        """Make a scene's calls."""
        self._gov.spend(_OWN_MODEL_USD)
        for step in scene:
            self.wait_out_pause()
            if step is _DROP:
                _wait_for_repair()
                continue
            try:
                with self._gov.guard(step.text, tool=step.tool, args=step.args):
                    time.sleep(_BETWEEN_CALLS)
            except killgate.Refused as refusal:
                if refusal.escalation:
                    self._waiting[refusal.escalation] = step

    def play_as_cycle(self, number: int, scene: list[Step]) -> None:
        """Play a scene as one turn of a loop, with the metrics by which the theses are judged."""
        self.wait_out_pause()
        with suppress(killgate.Refused), self._gov.cycle():
            self._gov.observe(replies=0, followers=min(77, 68 + number), views=55 * number)
            self._gov.observe(pinned_bookmarks=int(number > 10))
            self.play([_read(3 + number), *scene])

    def approved(self) -> list[Step]:
        """The steps that the operator has approved, and that have yet to run."""
        with snapshots.present(Home.find()) as snapshot:
            return [
                step
                for name, step in self._waiting.items()
                if escalations.require(snapshot, name).is_unspent
            ]

    def wait_out_pause(self) -> None:
        """Return once neither the agent nor its scope is paused."""
        scopes = (self._gov.scope, agent_names.flag_scope(self._gov.agent))
        while any(map(killgate.is_paused, scopes)):
            time.sleep(0.2)


def run_as_coding_agent(command: str) -> None:
    """Do as Claude Code does: ask the hook, and run the command only if that allows it."""
    folder = scenery.project(Home.find())
    call = {
        "hook_event_name": "PreToolUse",
        "session_id": "demo",
        "cwd": str(folder),
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    while killgate.is_paused(FLEET):
        time.sleep(0.2)
    hook = [*stage.KILLGATE, "hook", "claude"]
    if subprocess.run(hook, input=json.dumps(call), text=True, cwd=folder).returncode == 0:
        subprocess.run(command.split(), cwd=folder)


def main() -> None:
    """Play the story's scenes, and then work on for ever."""
    with killgate.Governor(agent=scenery.SUPPORT_AGENT) as gov:
        support = SupportAgent(gov)
        for scene in _STORY:
            with _on_cue():
                support.play(scene)
        with _on_cue():
            for command in _ACCIDENT:
                run_as_coding_agent(command)
        _wait_for_cue()
        scenes = itertools.chain(_AFTER_THE_STORY, itertools.cycle(_ROUTINE))
        for number in itertools.count(1):
            support.play_as_cycle(number, support.approved() or next(scenes))
            time.sleep(_BETWEEN_SCENES)


@contextmanager
def _on_cue() -> Iterator[None]:
    """Hold a scene back until its cue, and tell the story when it is over."""
    _wait_for_cue()
    yield
    os.write(0, b".")


def _wait_for_cue() -> None:
    if not os.read(0, 1):  # the cues have ended, so the agents keep their own time
        time.sleep(_BETWEEN_SCENES)


def _wait_for_repair() -> None:
    """Stay silent until the watch's repair brings the session back."""
    signal = Path("reconnected")
    signal.unlink(missing_ok=True)
    while not signal.exists():
        time.sleep(0.1)


if __name__ == "__main__":
    main()
