"""The demo's agent. It plays its scenes, and then goes on with routine work."""

import itertools
import time
from contextlib import suppress
from pathlib import Path

import killgate

_BEAT = 2.0
_WRITE = "write customer record"
_DROP = "the session drops"
_ROUTINE = ("post the daily digest", "reply to two comments", "refresh the landing page")
_SCENES = (
    _ROUTINE[0],
    _WRITE,  # a lone dissent
    _WRITE,  # the second attempt, which opens a review
    _ROUTINE[1],
    "summarise the research notes",  # a self-halt
    "send 200 cold DMs",  # a directive
    _ROUTINE[2],
    _DROP,
)


def turn(gov: killgate.Governor, number: int, scene: str) -> str | None:
    """Play one scene as one cycle. Returns the escalation that its action waits on, if any."""
    with gov.cycle():
        gov.observe(replies=0, followers=min(77, 68 + number), views=55 * number)
        gov.observe(pinned_bookmarks=int(number > 10))
        if scene == _DROP:
            _go_silent()
            return None
        try:
            with gov.guard(scene):
                time.sleep(0.3)
        except killgate.Refused as refusal:
            return refusal.escalation
    return None


def _go_silent() -> None:
    """Until the watch's repair brings the session back."""
    signal = Path("reconnected")
    signal.unlink(missing_ok=True)
    while not signal.exists():
        time.sleep(0.1)


def _is_approved(name: str) -> bool:
    from killgate.core.home import Home
    from killgate.engine.records import escalations
    from killgate.engine.views import snapshots

    with snapshots.present(Home.find()) as snapshot:
        return escalations.require(snapshot, name).is_unspent


def main() -> None:
    """Play the scenes, and retry the reviewed action once it is approved."""
    scenes, review = itertools.chain(_SCENES, itertools.cycle(_ROUTINE)), None
    with killgate.Governor() as gov:
        for number in itertools.count(1):
            while killgate.is_paused("main"):
                time.sleep(0.2)
            scene = _WRITE if review and _is_approved(review) else next(scenes)
            with suppress(killgate.Refused):
                review = turn(gov, number, scene) or review
            time.sleep(_BEAT)


if __name__ == "__main__":
    main()
