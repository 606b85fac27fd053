"""The lever's panes: holds, jobs, routines, and what a pause would miss."""

from collections.abc import Sequence

from textual.geometry import Size

from killgate.engine.views import lever_text
from killgate.engine.views.lever import HoldView, JobView, LeverView, RoutineView
from killgate.engine.views.words import counted, scope_words, span
from killgate.widgets import health, inks
from killgate.widgets.page import no_rows, titled
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene
from killgate.widgets.table import Column, Table, table
from killgate.widgets.text import Piece, Row, Span, joined, quiet, row, width_of, wrapped

_PAST = "Jobs are known only live."
_GRAVITY = ("still_running", "frozen", "running", "exempt")


def glance(scene: Scene, room: Size) -> Drawing:
    view = scene.view.lever
    if view is None:
        return Drawing(titled("Lever"), inks.advice(room.width, "Unknown."))
    rows = _packed(_counts(view), room.width)
    rows += [hold_row(hold, scene.now) for hold in view.holds][: max(0, room.height - len(rows))]
    jobs = job_table(view.jobs, scene.now, room.width, headed=False).rows
    rows += jobs[: max(0, room.height - len(rows))]
    return Drawing(titled("Lever"), rows, ink="bad" if view.still_running else "")


def hold_row(hold: HoldView, now: float) -> Row:
    killed = hold.kind == "kill"
    return row(
        Span("KILLED" if killed else "PAUSED", "bad bold" if killed else "warn bold"),
        Span(f" {scope_words(hold.scope)}", "text bold"),
        Span(" FLAG GONE", "bad bold") if hold.flag_gone else None,
        quiet(f" {span(now - hold.since)} {holder(hold)}"),
        f" {hold.reason}" if hold.reason else None,
    )


def holder(hold: HoldView) -> str:
    return f"by {hold.who}" if hold.kind == "operator" else f"({hold.kind})"


def hold_sentence(hold: HoldView, now: float) -> str:
    return " ".join(map(str.strip, lever_text.hold_lines(hold, now)))


def holds(scene: Scene, room: Size) -> Drawing:
    view = scene.view.lever
    if view is None:
        return Drawing(titled("Holds"), inks.advice(room.width, "Unknown."))
    hosts = [health.host_row(host, scene.now) for host in scene.view.hosts]
    if not view.holds:
        offers = (scene.offer("pause", "pause all"), scene.offer("pause_scope", "one scope"))
        return Drawing(
            titled("Holds"), [joined([Span("Not paused.", "good"), *offers], "  "), *hosts]
        )
    rows = [
        line
        for hold in view.holds
        for line in wrapped(
            hold_sentence(hold, scene.now),
            room.width,
            "bad" if hold.kind == "kill" or hold.flag_gone else "warn",
        )
    ]
    foot = scene.offer("resume", "resume")
    return Drawing(titled("Holds", len(view.holds)), rows + hosts, foot=foot, ink="warn")


def jobs(scene: Scene, room: Size) -> Drawing:
    view = scene.view.lever
    found = [
        job
        for job in (view.jobs if view else ())
        if scene.sieve.admits(job.name, scope=job.scope or "", statuses=[job.state], at=job.started)
    ]
    if not found:
        said = ("No job runs under the lever.", "killgate run NAME -- COMMAND")
        rows = no_rows(scene, room.width, *((_PAST,) if scene.travel else said))
        return Drawing(titled("Jobs"), rows)
    head, rows = job_table(found, scene.now, room.width, headed=True)
    return Drawing(titled("Jobs", len(found)), rows, head=head)


def job_table(found: Sequence[JobView], now: float, width: int, *, headed: bool) -> Table:
    columns = (
        Column("job"),
        Column("state"),
        Column("for", right=True),
        Column("scope", spare=2),
        Column("pid", right=True, spare=3),
        Column("why", 0, spare=1),
    )
    cells: list[list[Piece]] = [
        [
            job.name,
            inks.word(job.state, "STILL RUNNING" * (job.state == "still_running")),
            quiet(span(now - (job.frozen_since or job.started))),
            quiet(job.scope or ""),
            quiet(f"{job.pid or ''}" + f" +{job.processes - 1}" * (job.processes > 1)),
            quiet(job.why),
        ]
        for job in sorted(found, key=lambda job: _GRAVITY.index(job.state))
    ]
    return table(columns, cells, width, headed=headed)


def routines(scene: Scene, room: Size) -> Drawing:
    view = scene.view.lever
    found = [one for one in (view.routines if view else ()) if _admits(scene, one)]
    if not found:
        said = "None has run yet. One shows here once it asks the lever."
        return Drawing(titled("Routines"), no_rows(scene, room.width, said))
    begun = {job.name for job in view.jobs} if view else set()
    columns = (
        Column("routine"),
        Column("scope", spare=2),
        Column("last"),
        Column("runs", right=True, spare=1),
        Column("skips", right=True, spare=1),
        Column("fails", right=True, spare=1),
        Column("exempt", 0),
    )
    cells: list[list[Piece]] = [
        [
            one.name,
            quiet(one.scope or ""),
            _last(one, scene.now) or quiet("under way" if one.name in begun else "never ran"),
            f"{one.runs:,}",
            f"{one.skips:,}",
            Span(f"{one.failures:,}", "bad" if one.failures else "text"),
            quiet(one.exempt or ""),
        ]
        for one in found
    ]
    head, rows = table(columns, cells, room.width)
    return Drawing(titled("Routines", len(found)), rows, head=head)


def coverage(scene: Scene, room: Size) -> Drawing:
    view, now, width = scene.view.lever, scene.now, room.width
    if view is None:
        return Drawing(titled("Reach"), inks.advice(width, "Unknown."))
    rows = [
        line
        for gap in view.not_covered
        for line in wrapped(f"NOT COVERED {gap.name}: {gap.status}, {gap.where}", width, "bad")
    ]
    if view.audited_at is None:
        rows += inks.advice(width, "What a pause misses is unknown.", "killgate audit")
    else:
        audit = (
            f"Audited {span(now - view.audited_at)} ago: {counted(view.guarded, 'job')} guarded."
        )
        rows += inks.advice(width, audit, "killgate adopt" * bool(view.not_covered))
    if drill := view.drill:
        text = f"Drilled {span(now - drill.at)} ago: {drill.stopped} stopped, {drill.failed} failed"
        text += f", {drill.exempt} exempt, {drill.untested} untested."
        rows += wrapped(text, width, "bad" if drill.failed else "quiet")
    else:
        rows += inks.advice(width, "Never drilled. Under a pause:", "killgate drill")
    for mirror in view.mirrors:
        text = f"Mirror {lever_text.mirror_text(mirror)}"
        rows += wrapped(text, width, inks.ink_of(mirror.state))
    return Drawing(titled("Reach"), rows, ink="bad" if view.not_covered else "")


def _counts(view: LeverView) -> list[Span]:
    failing = [one for one in view.routines if one.result == "failed"]
    unset = [one for one in view.mirrors if one.state == "missing"]
    counts = (
        (len(view.still_running), "STILL RUNNING", "bad bold"),
        (len(view.not_covered), "NOT COVERED", "bad bold"),
        (len(unset), "mirror NOT SET", "bad bold"),
        (len(view.frozen), "frozen", "warn"),
        (len(view.running), "running", "good"),
        (len(failing), "failed", "bad"),
        (len(view.exempt), "exempt", "text"),
    )
    spans = [Span(f"{count} {what}", ink) for count, what, ink in counts if count]
    if not view.live:
        spans.append(quiet("jobs unknown"))
    elif not view.jobs:
        spans.append(quiet("no job runs"))
    if view.audited_at is None:
        return [*spans, Span("never audited", "warn")]
    return [*spans, quiet(f"{view.guarded} guarded")]


def _packed(spans: list[Span], width: int) -> list[Row]:
    rows: list[Row] = []
    for one in spans:
        if rows and width_of(longer := joined([rows[-1], one])) <= width:
            rows[-1] = longer
        else:
            rows.append([one])
    return rows


def _last(one: RoutineView, now: float) -> Row:
    if one.result is None or one.at is None:
        return []
    return [inks.word(one.result), quiet(f" {span(now - one.at)} ago")]


def _admits(scene: Scene, one: RoutineView) -> bool:
    statuses = [one.result or "", "exempt" * bool(one.exempt)]
    return scene.sieve.admits(one.name, scope=one.scope or "", statuses=statuses, at=one.at)
