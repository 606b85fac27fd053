"""Everything that one frame is drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from killgate.engine.history.whatif import Variation
from killgate.engine.views.overview import Overview, Present
from killgate.engine.views.sieve import EVERYTHING, Sieve
from killgate.engine.views.timeline import Timeline
from killgate.widgets.now import Now
from killgate.widgets.text import Row, Span, quiet


@dataclass(frozen=True)
class Listing:
    """A window on a list too long to hold."""

    found: Sequence[tuple[int, Any]] = ()  # each with its `seq`, the newest first
    unseen: int = 0
    searched: float | None = None  # the share of the ledger, while a search is under way
    is_whole: bool = False  # nothing older is left to find
    problem: str = ""


@dataclass(frozen=True)
class Study:
    """Work that reads the whole ledger."""

    result: Any = None
    at: float = 0.0
    progress: float | None = None  # while it is under way
    problem: str = ""


@dataclass(frozen=True)
class Travel:
    """Where replay stands."""

    seq: int
    timeline: Timeline | None = None
    playing: bool = False
    speed: int = 1


@dataclass(frozen=True)
class Scene:
    view: Overview = field(default_factory=Overview)
    present: Present = field(default_factory=Present)
    clock: Now = field(default_factory=Now)
    host: str = ""
    fault: str = ""  # why the ledger cannot be read
    read_at: float | None = None  # when it last could be
    notices: tuple[str, ...] = ()  # of the console's own
    travel: Travel | None = None
    scope: str | None = None
    sieve: Sieve = EVERYTHING
    listing: Listing = Listing()
    study: Study = Study()
    change: Variation | None = None
    keys: Mapping[str, str] = field(default_factory=dict)  # by command, those that can be used
    read_only: bool = False
    demo: bool = False

    @property
    def now(self) -> float:
        """The time that the panes tell."""
        return self.view.now if self.travel else self.clock

    def at(self, clock: float) -> "Scene":
        """With a `Now` of its own, for one part of the screen."""
        return replace(self, clock=Now(clock))

    def offer(self, command: str, words: str) -> Row:
        """A key and what it does, which can be clicked. Nothing, where the key would not work."""
        if command not in self.keys:
            return []
        key = Span(self.keys[command], "accent bold", command)
        return [key, quiet(f" {words}")._replace(command=command)]
