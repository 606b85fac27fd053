"""The agents page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from textual.geometry import Size

from killgate.engine.views.agents import AgentView, CallView
from killgate.engine.views.filters import EVERYTHING, Filter
from killgate.widgets import agents
from killgate.widgets.page import EXCERPT, WIDE, Document, Draw, Page, no_rows
from killgate.widgets.pane import PaneContent
from killgate.widgets.state import ListWindow, ScreenState
from killgate.widgets.text import advice, joined, styled

_NO_AGENT = "No agent has made a call yet. Connect one:"
_FIRST_STEP = "killgate hook all --install"


class AgentsPage(Page):
    """Who is at work, and beneath them the calls of the one that is selected."""

    NAME, KEY, TITLE = "agents", "0", "Agents"
    SUMMARY = "agents and their calls"
    LAYOUT = ("agents", "list detail")
    LONG_LISTS = ("agents", "list")
    HINTS = {
        "pause_scope": "pause one",
        "undo": "undo",
        "open": "open",
        "filter": "filter",
        "replay": "replay",
    }
    FILTER_EXAMPLE = "words  status:paused  status:halted  since:2h  until:03:00"
    FIRST_PANE = "agents"
    STAYS_IN_REPLAY = True

    def __init__(self) -> None:
        super().__init__()
        self._filters_calls = False  # the filter was typed in the timeline, not among the agents

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {"agents": self._agents, "list": self._timeline, "detail": self._detail}

    def most_rows(self, room: Size) -> Mapping[str, int]:
        most = {"agents": max(1, len(self.state.view.agents or ())) + 1}
        return most if room.width >= WIDE else most | {"detail": 0}

    def lists(self) -> str:
        return "calls" if self.selected_agent() else ""

    def list_filter(self, typed: Filter) -> Filter:
        return typed if self._filters_calls else EVERYTHING

    def selected_agent(self) -> AgentView | None:
        name = self.selected("agents")
        return next((one for one in self.state.view.agents or () if one.name == name), None)

    def call_to_undo(self) -> CallView | None:
        """Among the calls it is the selected one, and among the agents the newest that is saved."""
        agent = self.selected_agent()
        calls = [call for _, call in self.state.window.found]
        candidates = calls if self.active_name == "agents" else [self._picked_call()]
        saved = (call for call in candidates if call and call.save)
        return next((call for call in saved if agent and call.agent == agent.name), None)

    def selected_seq(self) -> int | None:
        call = self._picked_call()
        return call.seq if call else None

    def opened(self) -> Document | str | None:
        call = self._picked_call()
        if self.active_name == "agents":
            return "next" if call else None
        if call is None:
            return None
        return Document(f"Call #{call.seq}", lambda: agents.call_in_full(call))

    def release(self) -> None:
        """From the timeline, the agent stays selected."""
        self.panes["list"].release()
        if self.active_name == "agents":
            self.panes["agents"].release()

    def _agents(self, state: ScreenState, room: Size) -> PaneContent:
        if state.filter == EVERYTHING:
            self._filters_calls = self.active_name != "agents"
        # They are ordered by their newest call, so an unpinned cursor would jump between them.
        self.panes["agents"].cursor.pinned = True
        warnings = [f"SHADOW in {one.text(state.now)}" for one in state.view.shadows]
        foot = joined([styled(text, "warn") for text in (*warnings, *state.unprotected)])
        if state.view.agents is None:
            return PaneContent("Agents", [advice("Reading…")])
        found = self._found()
        if not found:
            rows = no_rows(state, _NO_AGENT, _FIRST_STEP)
            return PaneContent("Agents", rows, foot=foot)
        return replace(agents.listed(found, state), foot=foot)

    def _found(self) -> Sequence[AgentView]:
        wanted, everyone = self.state.filter, self.state.view.agents or ()
        if self._filters_calls or wanted == EVERYTHING:
            return everyone
        return [
            one
            for one in everyone
            if wanted.admits(
                one.name,
                one.folder,
                one.host,
                one.doing,
                scope=one.scope,
                statuses=[one.state],
                at=one.last_call,
            )
        ]

    def _timeline(self, state: ScreenState, room: Size) -> PaneContent:
        agent = self.selected_agent()
        if agent is None:
            about = "An agent's calls show here, each with its time, arguments and rule."
            return PaneContent("Calls", [advice(about)])
        if any(call.agent != agent.name for _, call in state.window.found[:1]):
            state = replace(state, window=ListWindow())  # the cursor has only just moved
        return agents.timeline(agent, replace(state, filter=self.list_filter(state.filter)))

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        call = self._picked_call()
        if call is None:
            return PaneContent("Call", [advice("The selected call shows here in full.")])
        rows = agents.call_in_full(call, EXCERPT)
        return PaneContent("Call", rows, detail=styled(f" #{call.seq}"))

    def _picked_call(self) -> CallView | None:
        selected = self.selected("list")
        return next((call for seq, call in self.state.window.found if seq == selected), None)
