"""How audits, adoptions and drills are shown."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator

from killgate.audit import rewriting, secrecy
from killgate.audit.adoption import Plan
from killgate.audit.drill import Trial
from killgate.audit.model import Finding
from killgate.cli import output
from killgate.core.masking import MASK, MASK_START
from killgate.core.text import counted, one_line
from killgate.lever.coverage import Drill

_WIDTH = 80
_UNDER = " " * 12


def described(finding: Finding) -> dict[str, object]:
    name, job, verdict = finding
    return {
        "name": name,
        "command": secrecy.hidden(job.command, job),
        "status": verdict.status,
        "why": verdict.why,
        "scheduler": job.source.kind,
        "schedule": job.schedule,
        "user": job.user,
        "file": job.place.file,
        "line": job.place.line,
        "at": verdict.at and str(verdict.at),
        "notes": verdict.notes,
        "parts": [{"file": file, "status": status} for file, status in verdict.parts],
    }


def audit(findings: list[Finding], gaps_elsewhere: int) -> Iterator[str]:
    for finding in sorted(findings, key=lambda finding: finding.is_gap):
        name, job, verdict = finding
        status = verdict.status.upper() if finding.is_gap else verdict.status
        yield f"{status:<12}{one_line(name)}  {short(str(job.place))}"
        if finding.is_gap and job.command:
            yield _UNDER + one_line(f"$ {secrecy.hidden(job.command, job)}", _WIDTH - len(_UNDER))
        if verdict.status != "guarded":
            elsewhere = verdict.at and verdict.at != job.place
            yield from _folded(short(f"{verdict.at}: " * bool(elsewhere) + verdict.why), _UNDER)
        for note in verdict.notes:
            yield from _folded(note, _UNDER)
        yield from output.table(((status, short(file)) for file, status in verdict.parts), _UNDER)
    if findings:
        yield ""
    yield _tally(findings)
    if gaps_elsewhere > 0:
        yield f"Earlier audits found {counted(gaps_elsewhere, 'more gap')} in other sources."


def next_step(plan: Plan) -> Iterator[str]:
    """What `adopt` would do about an audit's gaps."""
    guarded, left = sum(len(edit.names) for edit in plan.edits), len(plan.left)
    jobs = counted(guarded, "job")
    if guarded and left:
        yield f"`killgate adopt` shows edits for {jobs}, and why it leaves {left:,} alone."
    elif guarded:
        yield f"`killgate adopt` shows the edits that would guard {jobs}."
    elif left:
        yield f"`killgate adopt` leaves {counted(left, 'job')} alone, and says why."


def adoption(plan: Plan, written: dict[str, str | None], findings: list[Finding]) -> Iterator[str]:
    waiting = 0
    for edit in plan.edits:
        yield from edit.shown
        notes = list(edit.notes)
        if edit.file in written:
            backup = written[edit.file]
            notes.insert(0, f"Written. The backup is {short(backup)}" if backup else "Written.")
        elif rewriting.can_write(edit):
            waiting += len(edit.names)
        else:
            has_masks = any(MASK_START in line for line in edit.shown)
            masked = f", with the real values for {MASK}" if has_masks else ""
            notes.insert(0, f"killgate does not edit this file. Apply this by hand{masked}.")
        for note in notes:
            yield from _folded(note)
        yield ""
    for name, where, reason, exemption in plan.left:
        yield f"Left alone: {one_line(name)}  {short(where)}"
        yield from _folded(reason, "  ")
        if exemption:
            yield "  To exempt it, add this to killgate.toml and run `killgate apply`:"
            yield textwrap.indent(exemption, "    ")
            if MASK_START in exemption:
                yield f"  Put the real value in place of each {MASK}."
        yield ""
    if waiting:
        yield f"Nothing was changed. With --write, this guards {counted(waiting, 'job')}."
    elif written:
        yield from (_tally(findings), "`killgate adopt --undo` takes this back.")
    else:
        yield "Nothing was changed." if plan.edits or plan.left else "There is nothing to adopt."


def adoption_json(
    plan: Plan, written: dict[str, str | None], findings: list[Finding]
) -> dict[str, object]:
    edits = [
        {
            "file": edit.file,
            "routines": edit.names,
            "diff": "\n".join([*edit.shown, ""]),
            "by_hand": not rewriting.can_write(edit),
            "written": edit.file in written,
            "backup": written.get(edit.file),
            "notes": edit.notes,
        }
        for edit in plan.edits
    ]
    left = [entry._asdict() for entry in plan.left]
    return {"routines": list(map(described, findings)), "edits": edits, "left": left}


def drill(trials: list[Trial], summary: Drill) -> Iterator[str]:
    for finding, result, why, ms in trials:
        word = result if result in ("stopped", "exempt") else result.upper()
        took = f" ({ms} ms)" * (ms is not None)
        yield from _folded(f"{word:<12}{finding.name}: {why}{took}", later=_UNDER)
        for note in finding.verdict.notes:
            yield from _folded(note, _UNDER)
    yield ""
    yield (
        f"{summary.stopped} stopped, {summary.failed} failed, {summary.exempt} exempt, "
        f"{summary.untested} untested. The drill lifts no pause."
    )


def short(text: str) -> str:
    """With `~` for the user's folder."""
    user = os.path.expanduser("~").rstrip("/")
    spaced = f" {one_line(text, 2000)}"
    return (spaced.replace(f" {user}/", " ~/") if user else spaced)[1:]


def _tally(findings: list[Finding]) -> str:
    if not findings:
        return "Found no scheduled jobs. --system adds the machine's; --help lists other sources."
    count = Counter("gap" if finding.is_gap else finding.verdict.status for finding in findings)
    return (
        f"{counted(len(findings), 'job')}: {count['guarded']:,} guarded, "
        f"{count['exempt']:,} exempt, {count['gap']:,} not covered."
    )


def _folded(text: str, indent: str = "", later: str = "") -> list[str]:
    return output.folded(one_line(text, 2000), indent, later)
