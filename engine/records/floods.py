"""Keep one asker's many questions from becoming as many messages.

An asker is an agent, or all in a scope that give no name. A question raises its level by one,
and the level sinks with time. While it is high, questions are only counted, and a digest
now and then reports them.
"""

from typing import ClassVar, Literal

from msgspec.structs import replace

from killgate.core.durations import HOUR
from killgate.core.text import counted
from killgate.store.record import Body

Stream = Literal["escalation", "reminder"]  # counted apart, so that neither uses up the other
MOST_SINGLY = 5  # up to this level, each question gets its own message
# All of a scope's agents are also counted together, so that ever new names are no way to flood.
EVERY_AGENT = "*"
SHARE_OF_AN_AGENT = 1 / (2 * MOST_SINGLY)  # what one of its messages adds to that count
_SINKS_EVERY = 120.0  # seconds for the level to sink by one
_HIGHEST = 2 * MOST_SINGLY  # so that even a large flood is over after a short quiet
_FIRST_GAP, _LONGEST_GAP = 600.0, 6 * HOUR


class Flood(Body, frozen=True, omit_defaults=True):
    """How fast someone has been asking, and how many questions await a digest."""

    kind: ClassVar[str] = "flood"
    level: float = 0.0
    asked_at: float = 0.0
    untold: int = 0  # questions since the last digest that got no message
    digest_at: float = 0.0
    gap: float = 0.0  # from the last digest to the next

    @property
    def is_high(self) -> bool:
        """Whether questions are now only counted, and not sent singly."""
        return self.level > MOST_SINGLY

    def with_question(self, now: float, weight: float = 1.0) -> "Flood":
        """Return the state after one more question."""
        quiet = abs(now - self.asked_at)  # the clock may have been set back
        level = max(0.0, self.level - quiet / _SINKS_EVERY)
        if level == 0 and (not self.untold or quiet > self.gap):  # the flood is over
            return Flood(level=weight, asked_at=now)
        raised = replace(self, level=round(min(level + weight, _HIGHEST), 3), asked_at=now)
        return replace(raised, untold=self.untold + 1) if raised.is_high else raised

    def is_digest_due(self, now: float) -> bool:
        """Whether some questions got no message, and it is time to report them."""
        return self.untold > 0 and abs(now - self.digest_at) >= self.gap

    def with_digest(self, now: float) -> "Flood":
        """Return the state after a digest. Each doubles the wait for the next."""
        gap = min(max(2 * self.gap, _FIRST_GAP), _LONGEST_GAP)
        return replace(self, untold=0, digest_at=now, gap=gap)

    def digest(self, stream: Stream, scope: str, agent: str = "") -> str:
        """Return the text that stands in for the messages that were not sent."""
        things = counted(self.untold, "more reminder" if stream == "reminder" else "more question")
        who, option = f"Scope {scope}", f"--scope {scope}"
        if agent not in ("", EVERY_AGENT):
            who, option = f"Agent {agent}", f"--agent {agent}"
        return (
            f"{who} asks too much for a message each: {things}, and others may follow. "
            f"See them with killgate inbox, or stop it with killgate pause {option}"
        )


def key(stream: Stream, scope: str, agent: str = "") -> str:
    """Return the key under which one asker's state is kept."""
    return f"flood:{stream}:{scope}:{agent}" if agent else f"flood:{stream}:{scope}"
