"""The agents as a list, and one agent's calls: as a timeline, and in full."""

from collections import Counter
from collections.abc import Sequence

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.views.agents import AgentView, CallView
from killgate.widgets import ledger, styles
from killgate.widgets.columns import REST, Cells, Column, ColumnLayout
from killgate.widgets.line_view import LazyRows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.text import BLANK, Labelled, excerpt, facts, joined, quiet, styled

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
    Column("doing", REST),
)
_CALL_COLUMNS = (
    Column("time"),
    Column("result"),
    Column("rule", 18, drop=1),
    Column("call", REST),
)
_MOST_MEASURED = 12  # agents whose cells set the widths of the columns


def name_of(agent: str) -> str:
    """An agent's name. Callers that give none share a row."""
    return agent or "(no name)"


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane. With little room, the columns go without their names."""
    found = state.view.busiest_agents
    if not found:
        return PaneContent("Agents", [])  # the overview leaves it out
    content = listed(found, state, room.width)
    if len(found) < state.view.agent_count:
        content.detail = dotted(f"{len(found)} of {state.view.agent_count:,}")
    if len(found) >= room.height:
        content.header = BLANK
    return content


def listed(found: Sequence[AgentView], state: ScreenState, width: int) -> PaneContent:
    """A row for each agent."""
    several_hosts = len({one.host for one in found if one.host}) > 1

    def cells(one: AgentView) -> Cells:
        last = "" if one.last_call is None else ago(state.now - one.last_call)
        return [
            styled(name_of(one.name), "quiet" if one.state == "idle" else "text bold"),
            styles.word(one.state),
            quiet(last.removesuffix(" ago").rjust(5)),
            f"{one.calls:,}",
            styled(f"{one.stopped:,}", "bad") if one.stopped else None,
            quiet(one.cost_text),
            quiet(one.host) if several_hosts else None,
            quiet(_end_of(one.folder)),
            joined([styled(one.escalation or "", "warn bold"), one.doing], " "),
        ]

    measured = list(found[:_MOST_MEASURED])
    if len(found) > _MOST_MEASURED:  # of the rest, only those that have the longest cells
        measured += [
            max(found, key=lambda one: len(one.name)),
            max(found, key=lambda one: one.calls),
            max(found, key=lambda one: one.stopped),
            max(found, key=lambda one: one.cost_usd or 0),
            found[-1],
        ]
    samples = [cells(one) for one in measured]
    layout = ColumnLayout(_AGENT_COLUMNS, samples, width, headed=True)
    counts = Counter(one.state for one in found).items()
    return PaneContent(
        "Agents",
        LazyRows(found, lambda one: layout.line(cells(one))),
        detail=dotted(f"{len(found):,}"),
        note=joined(styles.word(word, f"{count:,} {word}") for word, count in counts),
        header=layout.header(),
        ids=[one.name for one in found],
    )


def timeline(agent: AgentView, state: ScreenState, room: Size) -> PaneContent:
    """An agent's calls that pass the filter, the newest first."""
    calls: list[CallView] = [call for _, call in state.window.found]

    def cells(call: CallView) -> Cells:
        return [
            quiet(styles.when(call.at, state.now)),
            styles.word(call.result, call.result_text),
            quiet(call.rule or "(default)" if call.then else ""),
            joined(
                [call.summary, styled(_ending(call), "bad"), quiet("saved" if call.save else "")]
            ),
        ]

    # One of each sort is enough to measure.
    sorts = {(one.result, one.rule, one.then): one for one in calls}
    samples = [cells(call) for call in (*sorts.values(), *calls[:1], *calls[-1:])]
    layout = ColumnLayout(_CALL_COLUMNS, samples, room.width, headed=False)
    content = ledger.long_list(
        state, room, "Calls", "call", lambda call: layout.line(cells(call)), first_step=""
    )
    content.detail = dotted(name_of(agent.name), agent.folder)
    if agent.why:
        content.foot = styles.word(agent.state, f"{agent.state}: {agent.why}")
    return content


def call_in_full(call: CallView, width: int, most: int | None = None) -> list[Content]:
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
    return facts(entries, width)


def _ending(call: CallView) -> str:
    """How it ended, if that was badly."""
    return "" if call.outcome == "done" else call.outcome_text


def _end_of(folder: str) -> str:
    return folder if len(folder) <= _FOLDER_LENGTH else f"…{folder[1 - _FOLDER_LENGTH :]}"
