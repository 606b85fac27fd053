"""Everything that one frame of the console is drawn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs
from textual.content import Content

from killgate.engine.history.whatif import Variation
from killgate.engine.views.filters import EVERYTHING, Filter
from killgate.engine.views.overview import Overview, Present
from killgate.engine.views.timeline import Timeline
from killgate.widgets.now import Now
from killgate.widgets.text import BLANK, clickable, quiet, row, styled


@dataclass(frozen=True)
class ListWindow:
    """The part of a long list, of records or cycles, that is held in memory."""

    found: Sequence[tuple[int, Any]] = ()  # each with its `seq`, the newest first
    unseen: int = 0  # how many have arrived since the operator scrolled away
    searched: float | None = None  # the share of the ledger, while a search is under way
    is_whole: bool = False  # nothing older is left to find
    problem: str = ""


@dataclass(frozen=True)
class QueryState:
    """How far a query over the whole ledger, for stats or a what-if, has come."""

    result: Any = None
    at: float = 0.0  # when it began
    progress: float = 0.0
    problem: str = ""


@dataclass(frozen=True)
class ReplayState:
    """Where replay stands, and how it moves."""

    seq: int
    timeline: Timeline | None = None
    playing: bool = False
    speed: int = 1


@dataclass(frozen=True)
class Caption:
    """What the demo says about the screen beneath it."""

    title: str
    text: str
    hint: str


@dataclass(frozen=True)
class ScreenState:
    """The views that were read, and what the operator has chosen to look at."""

    view: Overview = field(default_factory=Overview)
    present: Present = field(default_factory=Present)
    clock: Now = field(default_factory=Now, compare=False)
    host: str = ""
    fault: str = ""  # why the ledger cannot be read
    read_at: float | None = None  # when it last could be
    unrecorded: str = ""  # why the newest calls are not on the ledger
    unprotected: tuple[str, ...] = ()  # the coding agents that a pause would miss, and why
    notices: tuple[str, ...] = ()  # about the console itself
    replay: ReplayState | None = None
    scope: str | None = None
    filter: Filter = EVERYTHING
    window: ListWindow = ListWindow()
    query: QueryState = QueryState()
    marked: frozenset[str] = frozenset()  # the escalations picked for one answer
    change: Variation | None = None  # the what-if
    keys: Mapping[str, str] = field(default_factory=dict)  # of the commands that can be used now
    read_only: bool = False
    demo: bool = False
    caption: Caption | None = None

    @property
    def now(self) -> float:
        """The time that the panes show: in replay, a time in the past."""
        return self.view.now if self.replay else self.clock

    @property
    def has_council(self) -> bool:
        """Whether any seat votes. For a user with none, the overview speaks of no council."""
        decision = self.view.decision
        return bool(self.view.roster or (decision and decision.seats))

    def at(self, clock: float) -> "ScreenState":
        """A copy with a `Now` of its own, for drawing one part of the screen."""
        return replace(self, clock=Now(clock))

    def only(self, fields: Iterable[str]) -> "ScreenState":
        """A copy for one pane: of all that was read, it has only these fields of the view."""
        view = Overview(**{name: getattr(self.view, name) for name in fields})
        if self.replay:
            view = structs.replace(view, now=self.view.now)
        return replace(self, view=view, present=Present(), read_at=None, window=ListWindow())

    def looks_like(self, later: "ScreenState") -> bool:
        """Whether all that was drawn from this state would be the same for a later one."""
        return not self.clock.is_outdated(later.clock) and self == later

    def hint(self, command: str, words: str) -> Content:
        """A command's key and what it does. Empty if the command cannot be used now."""
        if command not in self.keys:
            return BLANK
        key = styled(self.keys[command], "accent bold")
        return clickable(row(key, quiet(f" {words}")), command)
