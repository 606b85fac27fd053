"""The agents as a list, and one agent's calls: as a timeline, and in full."""

from collections import Counter
from collections.abc import Sequence

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago, counted
from killgate.engine.views.agents import AgentView, CallView
from killgate.widgets import ledger, styles
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Labelled, LazyRows, Table, facts
from killgate.widgets.text import excerpt, joined, quiet, row, styled
from killgate.widgets.text_view import Block

_FOLDER_LENGTH = 22  # characters; a longer path shows its end
_AGENT_COLUMNS = (
    Column("agent", 20),
    Column("state"),
    Column("last", right=True, drop=1),
    Column("calls", right=True, drop=3),
    Column("stopped", right=True, drop=5),
    Column("cost", right=True, drop=2),
    Column("host", 14, drop=6),
    Column("folder", _FOLDER_LENGTH, drop=4),
    Column("doing", REST, least=14),
)
_BRIEF_COLUMNS = (
    Column("agent", 20),
    Column("state"),
    Column("last", right=True, drop=1),
    Column("calls", right=True, drop=3),
    Column("cost", right=True, drop=2),
    Column("doing", REST, least=20),
)
_CALL_COLUMNS = (
    Column("time"),
    Column("result"),
    Column("rule", 18, drop=1),
    Column("call", REST),
)


def name_of(agent: str) -> str:
    """An agent's name. Callers that give none share a row."""
    return agent or "(no name)"


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane: the agents that need a person, and those that called last."""
    found, count = state.view.busiest_agents, state.view.agent_count
    if not found:
        return PaneContent("Agents")  # the overview leaves it out
    cells: list[Cells] = [
        [
            _name(one),
            styles.word(one.state),
            None if one.last_call is None else quiet(ago(state.now - one.last_call)),
            quiet(counted(one.calls, "call")),
            None if one.cost_usd is None else quiet(one.cost_text),
            _doing(one),
        ]
        for one in found
    ]
    return PaneContent(
        "Agents",
        table=Table(_BRIEF_COLUMNS, cells),
        ids=[one.name for one in found],
        detail=dotted(f"{len(found)} of {count:,}" if len(found) < count else count),
        note=row(quiet("press "), state.hint("agents", "for their calls")),
    )


def listed(found: Sequence[AgentView], state: ScreenState) -> PaneContent:
    """A row for each agent."""
    several_hosts = len({one.host for one in found if one.host}) > 1

    def cells(one: AgentView) -> Cells:
        last = "" if one.last_call is None else ago(state.now - one.last_call)
        return [
            _name(one),
            styles.word(one.state),
            quiet(last.removesuffix(" ago").rjust(5)),
            f"{one.calls:,}",
            styled(f"{one.stopped:,}", "bad") if one.stopped else None,
            quiet(one.cost_text),
            quiet(one.host) if several_hosts else None,
            quiet(_end_of(one.folder)),
            _doing(one),
        ]

    counts = Counter(one.state for one in found).items()
    return PaneContent(
        "Agents",
        table=Table(_AGENT_COLUMNS, LazyRows(found, cells), headed=True),
        detail=dotted(f"{len(found):,}"),
        note=joined(styles.word(word, f"{count:,} {word}") for word, count in counts),
        ids=[one.name for one in found],
    )


def timeline(agent: AgentView, state: ScreenState) -> PaneContent:
    """An agent's calls that pass the filter, the newest first."""

    def cells(call: CallView) -> Cells:
        return [
            quiet(styles.when(call.at, state.now)),
            styles.word(call.result, call.result_text),
            quiet(call.rule or "(default)" if call.then else ""),
            joined(
                [call.summary, styled(_ending(call), "bad"), quiet("saved" if call.save else "")]
            ),
        ]

    content = ledger.long_list(state, "Calls", "call", _CALL_COLUMNS, cells, first_step="")
    content.detail = dotted(name_of(agent.name), agent.folder)
    if agent.why:
        content.foot = styles.word(agent.state, f"{agent.state}: {agent.why}")
    return content


def call_in_full(call: CallView, most: int | None = None) -> list[Block]:
    """All that is on record of one call."""
    rule = f"{call.rule or 'none matched, so the default'}: {call.then}" if call.then else ""
    cycle = f"{call.scope}/{call.cycle}" if call.cycle else ""
    entries = [
        Labelled("Tool", call.tool, "text bold"),
        Labelled("Action", "" if call.tool else call.summary, "text bold"),
        Labelled("Arguments", excerpt(call.arguments, most), "accent"),
        Labelled("Clipped", "the record holds only their start" if call.clipped else "", "warn"),
        Labelled("Rule", rule),
        Labelled("Result", call.result_text, styles.colour_of(call.result)),
        Labelled("Why", call.why),
        Labelled("Then", call.outcome_text, "bad" if _ending(call) else "text"),
        Labelled("Saved", call.save and f"killgate undo {call.save}", "good"),
        Labelled("Question", call.escalation, "warn"),
        Labelled("Cycle", cycle),
        Labelled("Called", f"{styles.dated(call.at)}, in scope {call.scope}", "quiet"),
        Labelled("Agent", name_of(call.agent), "quiet"),
        Labelled("Folder", call.folder, "quiet"),
    ]
    return [facts(entries)]


def _name(agent: AgentView) -> Content:
    return styled(name_of(agent.name), "quiet" if agent.state == "idle" else "text bold")


def _doing(agent: AgentView) -> Content:
    return joined([styled(agent.escalation or "", "warn bold"), agent.doing], " ")


def _ending(call: CallView) -> str:
    """How it ended, if that was badly."""
    return "" if call.outcome == "done" else call.outcome_text


def _end_of(folder: str) -> str:
    return folder if len(folder) <= _FOLDER_LENGTH else f"…{folder[1 - _FOLDER_LENGTH :]}"
