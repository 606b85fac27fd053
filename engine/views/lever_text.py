"""The lever's view as lines of text, for `pause`, `resume` and `status`."""

from collections.abc import Sequence
from textwrap import wrap

from killgate.core.home import GLOBAL
from killgate.core.text import counted, span
from killgate.engine.views.lever import HoldView, JobView, LeverView, MirrorView

_MOST_LISTED = 8
_WIDTH = 79
_LABEL = 16


def lever_lines(view: LeverView) -> list[str]:
    """The holds, or that there is none, then what a pause reaches and misses."""
    held = [line for hold in view.holds for line in hold_lines(hold, view.now)]
    return (held or ["Not paused."]) + reach_lines(view)


def hold_lines(hold: HoldView, now: float, opening: str = "") -> list[str]:
    where = "everything" if hold.scope == GLOBAL else f"scope {hold.scope}"
    by = f"by {hold.who}" if hold.kind == "operator" else f"({hold.kind})"
    opening = opening or ("KILLED" if hold.kind == "kill" else "PAUSED")
    line = f"{opening} {where}, {span(now - hold.since)} ago {by}"
    line += f": {hold.reason}" if hold.reason else ""
    line += " (ITS FLAG IS GONE: routines do not see this pause)" if hold.flag_gone else ""
    return _wrapped(line, "", "  ")


def reach_lines(view: LeverView) -> list[str]:
    now = view.now
    exempt = [f"{name}: {why}" for name, why in view.exempt.items()]
    failing = [
        f"{routine.name}: {_ending(routine.code)}, {span(now - routine.at)} ago"
        for routine in view.routines
        if routine.result == "failed" and routine.at is not None
    ]
    frozen = [job_text(job, now) for job in view.frozen]
    return [
        *listed("Frozen", frozen or ["no job"] * bool(view.holds and view.live)),
        *listed("STILL RUNNING", [job_text(job, now) for job in view.still_running]),
        *listed("Running", [job_text(job, now) for job in view.running]),
        *listed("Exempt", exempt),
        *listed("Failed", failing),
        *listed("Mirror", [mirror_text(mirror) for mirror in view.mirrors]),
        *_coverage_lines(view),
    ]


def job_text(job: JobView, now: float) -> str:
    facts = [f"pid {job.pid}"] if job.pid else []
    facts += [f"{job.processes} processes"] if job.processes > 1 else []
    facts += [span(now - (job.frozen_since or job.started))]
    return f"{job.name} ({', '.join(facts)})" + (f": {job.why}" if job.why else "")


def mirror_text(mirror: MirrorView) -> str:
    words = {"set": "set", "missing": "NOT SET", "removed": "removed", "left": "STILL SET"}
    return f"{words[mirror.state]} {mirror.path}" + (f": {mirror.why}" if mirror.why else "")


def listed(label: str, items: Sequence[str]) -> list[str]:
    """A labelled block, cut short so that the report fits a small screen."""
    if len(items) > _MOST_LISTED + 1:
        items = [*items[:_MOST_LISTED], f"and {len(items) - _MOST_LISTED:,} more (see --json)"]
    return [
        line
        for place, item in enumerate(items)
        for line in _wrapped(item, f"  {'' if place else label}".ljust(_LABEL + 1), " " * 19)
    ]


def _coverage_lines(view: LeverView) -> list[str]:
    gaps = [f"{gap.name}: {gap.status}, {gap.where}" for gap in view.not_covered]
    audit = "never, so what a pause misses is unknown: `killgate audit`"
    if view.audited_at is not None:
        audit = f"{span(view.now - view.audited_at)} ago: {counted(view.guarded, 'job')} guarded, "
        audit += f"{len(gaps):,} not covered"
    drilled = "never"
    if drill := view.drill:
        drilled = f"{span(view.now - drill.at)} ago: {drill.stopped} stopped, "
        drilled += f"{drill.failed} failed, {drill.exempt} exempt, {drill.untested} untested"
    return listed("NOT COVERED", gaps) + listed("Audited", [audit]) + listed("Drilled", [drilled])


def _ending(code: int | None) -> str:
    return f"signal {-code}" if code and code < 0 else f"exit {code}"


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    return wrap(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
