"""How audits, adoptions and drills are shown."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator

from killgate.audit import masking
from killgate.audit.adopt import writer
from killgate.audit.adopt.plan import AdoptionPlan
from killgate.audit.drill import DrilledJob
from killgate.audit.model import AuditedJob
from killgate.cli import output
from killgate.core.masking import MASK, MASK_START
from killgate.core.text import counted, folded, one_line
from killgate.lever.coverage import Drill

_WIDTH = 80
_UNDER = " " * 12


def described(finding: AuditedJob) -> dict[str, object]:
    """One job as `--json` shows it."""
    name, job, assessment = finding
    return {
        "name": name,
        "command": masking.masked(job.command, job),
        "status": assessment.status,
        "why": assessment.why,
        "scheduler": job.source.kind,
        "schedule": job.schedule,
        "user": job.user,
        "file": job.place.file,
        "line": job.place.line,
        "at": assessment.at and str(assessment.at),
        "notes": assessment.notes,
        "parts": [{"file": file, "status": status} for file, status in assessment.parts],
    }


def audit(findings: list[AuditedJob], gaps_elsewhere: int) -> Iterator[str]:
    """The lines of an audit, with the gaps last."""
    for finding in sorted(findings, key=lambda finding: finding.is_gap):
        name, job, assessment = finding
        status = assessment.status.upper() if finding.is_gap else assessment.status
        yield f"{status:<12}{one_line(name)}  {short(str(job.place))}"
        if finding.is_gap and job.command:
            yield _UNDER + one_line(f"$ {masking.masked(job.command, job)}", _WIDTH - len(_UNDER))
        if assessment.status != "guarded":
            where = "" if assessment.at in (None, job.place) else f"{assessment.at}: "
            yield from _folded(short(where + assessment.why), _UNDER)
        for note in assessment.notes:
            yield from _folded(note, _UNDER)
        if assessment.is_unwatched:
            yield from _folded(f"To hear if it fails: killgate adopt {shlex.quote(name)}", _UNDER)
        yield from output.table(
            ((status, short(file)) for file, status in assessment.parts), _UNDER
        )
    if findings:
        yield ""
    yield _tally(findings)
    assessments = [finding.assessment for finding in findings]
    unfrozen = sum(each.status == "guarded" and not each.can_freeze for each in assessments)
    if unfrozen:
        yield from _folded(
            f"A pause cannot freeze the {counted(unfrozen, 'guarded job')} that killgate does not "
            "start. To wrap one, run `killgate adopt NAME`."
        )
    if gaps_elsewhere > 0:
        yield f"Earlier audits found {counted(gaps_elsewhere, 'more gap')} in other sources."


def next_step(plan: AdoptionPlan) -> Iterator[str]:
    """What `adopt` would do about an audit's gaps."""
    guarded, left = sum(len(edit.names) for edit in plan.edits), len(plan.left)
    jobs = counted(guarded, "job")
    if guarded and left:
        yield f"`killgate adopt` shows edits for {jobs}, and why it leaves {left:,} alone."
    elif guarded:
        yield f"`killgate adopt` shows the edits that would guard {jobs}."
    elif left:
        yield f"`killgate adopt` leaves {counted(left, 'job')} alone, and says why."


def adoption(
    plan: AdoptionPlan, written: dict[str, str | None], findings: list[AuditedJob]
) -> Iterator[str]:
    """The lines of `adopt`. `written` has the backup of each file that was written."""
    waiting = 0
    for edit in plan.edits:
        yield from edit.shown
        notes = list(edit.notes)
        if edit.file in written:
            backup = written[edit.file]
            notes.insert(0, f"Written. The backup is {short(backup)}" if backup else "Written.")
        elif writer.can_write(edit):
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
            yield "  Then adopt it by name: it stays exempt, and you hear if it fails."
        yield ""
    if waiting:
        yield f"Nothing was changed. With --write, this guards {counted(waiting, 'job')}."
    elif written:
        yield from (_tally(findings), "`killgate adopt --undo` takes this back.")
    else:
        yield "Nothing was changed." if plan.edits or plan.left else "There is nothing to adopt."


def adoption_json(
    plan: AdoptionPlan, written: dict[str, str | None], findings: list[AuditedJob]
) -> dict[str, object]:
    """What `adopt --json` prints."""
    edits = [
        {
            "file": edit.file,
            "routines": edit.names,
            "diff": "\n".join([*edit.shown, ""]),
            "by_hand": not writer.can_write(edit),
            "written": edit.file in written,
            "backup": written.get(edit.file),
            "notes": edit.notes,
        }
        for edit in plan.edits
    ]
    left = [entry._asdict() for entry in plan.left]
    return {"routines": list(map(described, findings)), "edits": edits, "left": left}


def drill(trials: list[DrilledJob], summary: Drill) -> Iterator[str]:
    """The lines of a drill."""
    for finding, result, why, ms in trials:
        word = result if result in ("stopped", "exempt") else result.upper()
        took = "" if ms is None else f" ({ms} ms)"
        yield from _folded(f"{word:<12}{finding.name}: {why}{took}", later=_UNDER)
        for note in finding.assessment.notes:
            yield from _folded(note, _UNDER)
    yield ""
    yield (
        f"{summary.stopped} stopped, {summary.failed} failed, {summary.exempt} exempt, "
        f"{summary.untested} untested. The drill lifts no pause."
    )


def short(text: str) -> str:
    """The text on one line, with `~` for the user's folder."""
    return output.with_tilde(one_line(text, 2000))


def _tally(findings: list[AuditedJob]) -> str:
    if not findings:
        return "Found no scheduled jobs. --system adds the machine's; --help lists other sources."
    count = Counter("gap" if finding.is_gap else finding.assessment.status for finding in findings)
    return (
        f"{counted(len(findings), 'job')}: {count['guarded']:,} guarded, "
        f"{count['exempt']:,} exempt, {count['gap']:,} not covered."
    )


def _folded(text: str, indent: str = "", later: str = "") -> list[str]:
    return folded(one_line(text, 2000), indent, later)
