"""Pauses and jobs as lines of text, for `pause`, `resume` and `status`."""

import math
from collections.abc import Sequence

from killgate.core.text import ago, folded, span
from killgate.engine.records.routines import ending
from killgate.engine.views.lever import HoldView, JobView, LeverView, MirrorView
from killgate.engine.views.words import scope_words

_MAX_LISTED = 8
_MAX_HELD = 3
_WIDTH = 79
_LABEL_WIDTH = 16


def pause_lines(view: LeverView) -> list[str]:
    """Describe the holds, or say that there is none."""
    return [line for hold in view.holds for line in hold_lines(hold, view.now)] or ["Not paused."]


def hold_lines(hold: HoldView, now: float, opening: str = "") -> list[str]:
    """Describe one hold. `opening` replaces the first word, PAUSED or KILLED."""
    by = f"by {hold.who}" if hold.kind == "operator" else f"({hold.kind})"
    opening = opening or ("KILLED" if hold.kind == "kill" else "PAUSED")
    line = f"{opening} {scope_words(hold.scope)}, {ago(now - hold.since)} {by}"
    if hold.reason:
        line += f": {hold.reason}"
    if hold.flag_gone:
        line += " (ITS FLAG IS GONE: routines do not see this pause)"
    return folded(line, later="  ", width=_WIDTH)


def reach_lines(view: LeverView) -> list[str]:
    """Describe what a pause reaches and misses: jobs, routines, mirrors, the audit, the drill."""
    now = view.now
    exempt = [f"{name}: {why}" for name, why in view.exempt.items()]
    failing = [
        f"{routine.name}: {ending(routine.code)}, {ago(now - routine.at)}"
        for routine in view.routines
        if routine.result == "failed" and routine.at is not None
    ]
    frozen = [job_text(job, now) for job in view.frozen]
    if not frozen and view.holds and view.live and not view.finishing:
        frozen = ["no job"]
    return [
        *listed("Frozen", frozen),
        *listed("Finishing", [job_text(job, now) for job in view.finishing]),
        *listed("NOT REACHED", [not_reached_text(job) for job in view.not_reached]),
        *listed("STILL RUNNING", [job_text(job, now) for job in view.still_running]),
        *listed("Running", [job_text(job, now) for job in view.running]),
        *listed("Exempt", exempt),
        *listed("Failed", failing),
        *listed("Mirror", [mirror_text(mirror) for mirror in view.mirrors]),
        *_coverage_lines(view),
    ]


def job_text(job: JobView, now: float) -> str:
    """Describe a job in one line."""
    facts = [f"pid {job.pid}"] if job.pid else []
    if job.processes > 1:
        facts.append(f"{job.processes} processes")
    facts.append(span(now - (job.frozen_since or job.started)))
    note = job_note(job, now)
    return f"{job.name} ({', '.join(facts)})" + (f": {note}" if note else "")


def job_note(job: JobView, now: float) -> str:
    """Say why a job still runs, or how long it has left and what it holds."""
    held = ", ".join(job.holding[:_MAX_HELD])
    if len(job.holding) > _MAX_HELD:
        held += f" and {len(job.holding) - _MAX_HELD:,} more"
    if job.frozen_by is not None:
        countdown = f"frozen within {span(math.ceil(job.frozen_by - now))}"
        return f"{countdown}; has {held}" if held else countdown
    return f"still holds {held}" if held else job.why


def not_reached_text(job: JobView) -> str:
    """Say which of a paused job's work may go on."""
    return f"{job.name}: the work that it handed to {' and '.join(job.not_reached)} may go on"


def mirror_text(mirror: MirrorView) -> str:
    """Describe a mirror in one line."""
    words = {"set": "set", "missing": "NOT SET", "removed": "removed", "left": "STILL SET"}
    return f"{words[mirror.state]} {mirror.path}" + (f": {mirror.why}" if mirror.why else "")


def listed(label: str, items: Sequence[str]) -> list[str]:
    """Lay items out under a label, cut short so that the report fits a small screen."""
    if len(items) > _MAX_LISTED + 1:
        items = [*items[:_MAX_LISTED], f"and {len(items) - _MAX_LISTED:,} more (see --json)"]
    lines: list[str] = []
    for item in items:
        lead = "" if lines else f"  {label}"
        lines += folded(item, lead.ljust(_LABEL_WIDTH + 1), " " * (_LABEL_WIDTH + 3), _WIDTH)
    return lines


def _coverage_lines(view: LeverView) -> list[str]:
    gaps = [f"{gap.name}: {gap.status}, {gap.where}" for gap in view.not_covered]
    if view.audited_at is None:
        audit = ["unknown until `killgate audit` looks for any that a pause would miss"]
    else:
        when = ago(view.now - view.audited_at)
        audit = [f"{view.guarded:,} guarded, {len(gaps):,} not covered (audited {when})"]
    if gaps:
        audit.append("`killgate adopt` shows how to guard them")
    drills = ["never: `killgate drill` proves that a pause stops them"] if view.guarded else []
    if drill := view.drill:
        drills = [
            f"{ago(view.now - drill.at)}: {drill.stopped} stopped, {drill.failed} failed, "
            f"{drill.exempt} exempt, {drill.untested} untested"
        ]
    return listed("NOT COVERED", gaps) + listed("Scheduled jobs", audit) + listed("Drilled", drills)
