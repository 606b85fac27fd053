"""The panes for pauses, running jobs, and what a pause would miss."""

from collections.abc import Sequence

from textual.content import Content
from textual.geometry import Size

from killgate.core.text import ago
from killgate.engine.views import lever_text
from killgate.engine.views.lever import HoldView, JobView, LeverView, RoutineView
from killgate.engine.views.words import counted, scope_words, span
from killgate.widgets import health, styles
from killgate.widgets.page import no_rows
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Table, in_pairs, unwrapped
from killgate.widgets.text import advice, joined, paragraph, quiet, row, styled
from killgate.widgets.text_view import Block

_WORST_FIRST = ("still_running", "finishing", "frozen", "running", "exempt")
_MOST_IN_BRIEF = 20  # jobs and routines
_JOB_COLUMNS = (
    Column("job"),
    Column("state"),
    Column("for", right=True),
    Column("scope", drop=2),
    Column("pid", right=True, drop=3),
    Column("why", REST, drop=1),
)


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane: counts, then the holds, the jobs and the routines."""
    view = state.view.lever
    if view is None:
        return PaneContent("Pause and jobs", [advice("Unknown.")])
    counts = _counts(view)
    line = joined(counts)
    running = {job.name for job in view.jobs}
    failed_first = sorted(view.routines, key=lambda one: one.result != "failed")
    cells: list[Cells] = [[name, how] for name, how, *_ in _job_cells(view.jobs, state.now)]
    cells += [[r.name, _last_run(r, state.now)] for r in failed_first if r.name not in running]
    rows: list[Block] = [
        line if line.cell_length <= room.width else in_pairs(counts, room.width),
        unwrapped(hold_row(hold, state.now) for hold in view.holds),
        Table((Column(most=max(8, room.width // 2)), Column(most=REST)), cells[:_MOST_IN_BRIEF]),
    ]
    return PaneContent("Pause and jobs", rows, alert="bad" if view.still_running else "")


def hold_row(hold: HoldView, now: float) -> Content:
    """A hold in one line."""
    return row(
        styled("KILLED", "bad bold") if hold.kind == "kill" else styled("PAUSED", "warn bold"),
        styled(f" {scope_words(hold.scope)}", "text bold"),
        styled(" FLAG GONE", "bad bold") if hold.flag_gone else None,
        quiet(f" {span(now - hold.since)} {holder(hold)}"),
        f" {hold.reason}" if hold.reason else None,
    )


def holder(hold: HoldView) -> str:
    """Who or what set a hold."""
    return f"by {hold.who}" if hold.kind == "operator" else f"({hold.kind})"


def hold_sentence(hold: HoldView, now: float) -> str:
    """All that is known of a hold, in the command line's words."""
    return " ".join(map(str.strip, lever_text.hold_lines(hold, now)))


def holds(state: ScreenState, room: Size) -> PaneContent:
    """Every hold, and which hosts have confirmed the pause."""
    view = state.view.lever
    if view is None:
        return PaneContent("Pauses", [advice("Unknown.")])
    hosts = [health.host_row(host, state.now) for host in state.view.hosts]
    if not view.holds:
        hints = (state.hint("pause", "pause all"), state.hint("pause_scope", "one scope"))
        return PaneContent(
            "Pauses", [joined([styled("Not paused.", "good"), *hints], "  "), *hosts]
        )
    rows = []
    for hold in view.holds:
        colour = "bad" if hold.kind == "kill" or hold.flag_gone else "warn"
        rows.append(paragraph(hold_sentence(hold, state.now), colour))
    return PaneContent(
        "Pauses",
        rows + hosts,
        detail=dotted(len(view.holds)),
        foot=state.hint("resume", "resume"),
        alert="warn",
    )


def jobs(state: ScreenState, room: Size) -> PaneContent:
    """The jobs that run under the lever now."""
    view, admits = state.view.lever, state.filter.admits
    found = [
        job
        for job in (view.jobs if view else ())
        if admits(job.name, scope=job.scope or "", statuses=[job.state], at=job.started)
    ]
    if not found and state.replay:
        return PaneContent("Running", no_rows(state, "Jobs are known only live."))
    if not found:
        step = "killgate run NAME -- COMMAND"
        return PaneContent("Running", no_rows(state, "No job is running.", step))
    table = Table(_JOB_COLUMNS, _job_cells(found, state.now), headed=True)
    return PaneContent("Running", [table], detail=dotted(len(found)))


def coverage(state: ScreenState, room: Size) -> PaneContent:
    """What a pause would miss, by the last audit and drill, and the mirrors."""
    view, now = state.view.lever, state.now
    if view is None:
        return PaneContent("What a pause would miss", [advice("Unknown.")])
    rows = []
    for gap in view.not_covered:
        rows.append(paragraph(f"NOT COVERED {gap.name}: {gap.status}, {gap.where}", "bad"))
    if view.audited_at is None:
        rows.append(advice("Unknown until you run", "killgate audit"))
    else:
        text = f"Audited {ago(now - view.audited_at)}: {counted(view.guarded, 'job')} guarded."
        rows.append(advice(text, "killgate adopt" if view.not_covered else ""))
    if drill := view.drill:
        text = f"Drilled {ago(now - drill.at)}: {drill.stopped} stopped, {drill.failed} failed"
        text += f", {drill.exempt} exempt, {drill.untested} untested."
        rows.append(paragraph(text, "bad" if drill.failed else "quiet"))
    else:
        rows.append(advice("During a pause, test your jobs:", "killgate drill"))
    for mirror in view.mirrors:
        text = f"Mirror {lever_text.mirror_text(mirror)}"
        rows.append(paragraph(text, styles.colour_of(mirror.state)))
    return PaneContent("What a pause would miss", rows, alert="bad" if view.not_covered else "")


def _job_cells(found: Sequence[JobView], now: float) -> list[Cells]:
    return [
        [
            job.name,
            _job_state(job, now),
            quiet(span(now - (job.frozen_since or job.started))),
            quiet(job.scope or ""),
            quiet(f"{job.pid or ''}" + (f" +{job.processes - 1}" if job.processes > 1 else "")),
            _job_note(job, now),
        ]
        for job in sorted(found, key=lambda job: _WORST_FIRST.index(job.state))
    ]


def _job_state(job: JobView, now: float) -> Content:
    if job.frozen_by is not None:
        return styles.word(job.state, f"finishing {span(job.frozen_by + 1 - now)}")
    return styles.word(job.state, "STILL RUNNING" if job.state == "still_running" else "")


def _job_note(job: JobView, now: float) -> Content:
    if job.not_reached:
        return styled(f"NOT REACHED: {', '.join(job.not_reached)}", "bad")
    if job.frozen_by is not None:
        return quiet(", ".join(job.holding))
    return quiet(lever_text.job_note(job, now))


def _counts(view: LeverView) -> list[Content]:
    counts = (
        (len(view.still_running), "STILL RUNNING", "bad bold"),
        (len(view.not_reached), "NOT REACHED", "bad bold"),
        (len(view.not_covered), "NOT COVERED", "bad bold"),
        (sum(one.state == "missing" for one in view.mirrors), "mirror NOT SET", "bad bold"),
        (len(view.finishing), "finishing", "warn bold"),
        (len(view.frozen), "frozen", "warn"),
        (len(view.running), "running", "good"),
        (sum(one.result == "failed" for one in view.routines), "failed", "bad"),
        (len(view.exempt), "exempt", "text"),
    )
    pieces = [styled(f"{count} {what}", style) for count, what, style in counts if count]
    if not view.live:
        pieces.append(quiet("jobs unknown"))
    elif not view.jobs:
        pieces.append(quiet("no job runs"))
    if view.audited_at is None:
        return pieces
    return [*pieces, quiet(f"{view.guarded} guarded")]


def _last_run(one: RoutineView, now: float) -> Content:
    if one.result is None or one.at is None:
        return quiet("no run seen")
    return row(styles.word(one.result), quiet(f" {ago(now - one.at)}"))
