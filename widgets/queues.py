"""The retry queue and the standing directives."""

from textual.geometry import Size

from killgate.engine.views.decision import DirectiveView, RetryView
from killgate.engine.views.words import GLOBAL, dollars, one_line
from killgate.widgets import styles
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Labelled, Table, facts
from killgate.widgets.text import advice, quiet, styled
from killgate.widgets.text_view import Block


def retries(state: ScreenState, room: Size) -> PaneContent:
    """The halted actions that may be tried again."""
    queued = state.view.retries
    if not queued:
        return PaneContent("Retry queue", [advice("No halted action waits.")])
    columns = (Column("cycle"), Column(drop=1), Column(drop=2), Column("action", REST))
    cells: list[Cells] = [
        [
            quiet(f"{one.scope}/{one.cycle}"),
            styled(one.standing, "warn"),
            styled(one.blocker, "bad"),
            one.text or one_line(one.reason),
        ]
        for one in queued
    ]
    table, ids = Table(columns, cells), [one.seq for one in queued]
    return PaneContent("Retry queue", table=table, ids=ids, detail=dotted(len(queued)))


def retry_in_full(one: RetryView) -> list[Block]:
    """Why an action was halted, and what has come of it."""
    entries = [
        Labelled("Action", one.text, "text bold"),
        Labelled("Halted", f"{styles.dated(one.at)}, in cycle {one.scope}/{one.cycle}"),
        Labelled("Reason", one.reason, "bad"),
        Labelled("Blocked by", one.blocker),
        Labelled("Halts", str(one.attempts)),
        Labelled("Standing", one.standing, "warn"),
        Labelled("Cost", dollars(one.cost_usd)),
        Labelled("Finding", one.finding or "nothing yet"),
    ]
    return [facts(entries)]


def directives(state: ScreenState, room: Size) -> PaneContent:
    """The directives in force."""
    standing = state.view.directives
    if not standing:
        rows = [advice("No standing order.", 'killgate directive add "TEXT"')]
        return PaneContent("Directives", rows)
    columns = (Column("id"), Column("scope", drop=1), Column("text", REST))
    cells: list[Cells] = [
        [quiet(one.id), None if one.scope == GLOBAL else quiet(one.scope), one_line(one.text)]
        for one in standing
    ]
    table, ids = Table(columns, cells), [one.id for one in standing]
    return PaneContent("Directives", table=table, ids=ids, detail=dotted(len(standing)))


def directive_in_full(one: DirectiveView) -> list[Block]:
    """What a directive forbids, and how to lift it."""
    entries = [
        Labelled("Forbids", one.text, "text bold"),
        Labelled("Binds", "every scope" if one.scope == GLOBAL else f"scope {one.scope}"),
        Labelled("Halts on", one.match or "no pattern: the seats weigh it"),
        Labelled("Budget", None if one.budget_usd is None else f"{dollars(one.budget_usd)} a day"),
        Labelled("To lift it", f"killgate directive remove {one.id}", "accent"),
    ]
    return [facts(entries)]
