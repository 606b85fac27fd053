"""The routines' panes: a line for each, and the detail of one."""

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago, span
from killgate.engine.views.routines import RoutineDetail
from killgate.widgets import charts, styles
from killgate.widgets.page import no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Labelled, Table, facts, unwrapped
from killgate.widgets.text import BLANK, advice, joined, paragraph, quiet, row, styled
from killgate.widgets.text_view import Block

_COLUMNS = (
    Column("routine"),
    Column("schedule", drop=2),
    Column("next", right=True, drop=1),
    Column("last"),
    Column("durations", REST),
)
_SPARKLINE_RUNS = 12


def listing(state: ScreenState, room: Size) -> PaneContent:
    """Each routine's schedule, next run, last result and durations. Those in trouble come first."""
    found = [one for one in state.view.routines if _passes_filter(state, one)]
    found.sort(key=lambda one: not one.faults)
    if not found:
        step = "killgate run NAME -- COMMAND"
        return PaneContent("Routines", no_rows(state, "No scheduled job has run yet.", step))
    cells: list[Cells] = [
        [
            one.name,
            quiet(one.schedule or "unknown"),
            quiet(f"in {span(one.next_run - state.now)}" if one.next_run else ""),
            _standing(state, one),
            _durations(one, _SPARKLINE_RUNS),
        ]
        for one in found
    ]
    return PaneContent(
        "Routines",
        table=Table(_COLUMNS, cells, headed=True),
        detail=dotted(len(found)),
        ids=[one.name for one in found],
        alert="bad" if found[0].faults else "",
    )


def detail(state: ScreenState, room: Size, name: object, *, whole: bool = False) -> PaneContent:
    """One routine, with as much of its last failure's output as fits, or the `whole` of it."""
    one = next((one for one in state.view.routines if one.name == name), None)
    if one is None:
        return PaneContent("Routine", [advice("Its runs and output will show here.")])
    due = styles.when(one.next_run, state.now) if one.next_run else ""
    schedule = one.schedule or "unknown: run `killgate audit`, or set `every`"
    limit = f"timeout {one.timeout}" if one.timeout else ""
    counts = f"{one.runs:,} run, {one.failures:,} failed, {one.skips:,} skipped"
    entries = [
        Labelled("Schedule", ", ".join(filter(None, (schedule, due and f"next {due}", limit)))),
        Labelled("Last", one.last.text(state.now) if one.last else None),
        Labelled("Runs", counts),
        Labelled("Exempt", one.exempt),
        Labelled("Skipped", "it can be caught up" if one.can_catch_up else None, "warn"),
    ]
    table = facts(entries, wraps=whole)
    rows: list[Block] = [table]
    if one.last_failure:
        rows.append(styled(f"Output of the failure {ago(state.now - one.last_failure)}", "accent"))
        unknown = "Output is known only live." if state.replay else "None was kept."
        output = one.output.rstrip() or unknown
        # The end of the output is what tells why it failed.
        end = output.split("\n")[-max(1, room.height - len(table.rows) - 1) :]
        rows.append(paragraph(output) if whole else unwrapped(map(styled, end)))
    return PaneContent(one.name, rows, detail=dotted(one.scope))


def _standing(state: ScreenState, one: RoutineDetail) -> Content:
    """Its fault if it has one, else its run under way, else its last result."""
    jobs = state.view.lever.jobs if state.view.lever else ()
    job = next((job for job in jobs if job.name == one.name), None)
    if job:
        word, age = styles.word(job.state), span(state.now - job.started)
    elif one.last:
        word, age = styles.word(one.last.result), ago(state.now - one.last.at)
    else:
        word, age = quiet("no run seen"), ""
    if one.faults:
        word = styled(one.faults[-1].upper(), "bad bold")
    return row(word, quiet(f" {age}"))


def _durations(one: RoutineDetail, count: int) -> Content:
    runs = one.recent[-count:]
    colours = [styles.colour_of(run.result) for run in runs]
    took = next((run.seconds for run in reversed(runs) if run.seconds is not None), None)
    line = charts.sparkline([run.seconds for run in runs], colours)
    return joined([line, BLANK if took is None else quiet(span(took))], " ")


def _passes_filter(state: ScreenState, one: RoutineDetail) -> bool:
    last = one.last
    statuses = [last.result if last else "", *one.faults, "exempt" if one.exempt else ""]
    at = last.at if last else None
    return state.filter.admits(one.name, scope=one.scope or "", statuses=statuses, at=at)
