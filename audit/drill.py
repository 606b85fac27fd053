"""Under a pause that the operator has set, starts the guarded jobs and sees them stop."""

import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import IO, Literal, NamedTuple

from killgate.audit import disk, quoting, survey
from killgate.audit.analysis import status
from killgate.audit.analysis.context import HomeFlags
from killgate.audit.model import UNKNOWN, USER, AuditedJob, JobSource, JobStep, Place, ScheduledJob
from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.fastpath import PAUSED
from killgate.core.home import Home
from killgate.lever import coverage, flags, runs, spool, trees

DrillOutcome = Literal["stopped", "failed", "exempt", "untested"]
TIMEOUT = 20.0
_MOST_OUTPUT = 1_000_000  # bytes of a job's output


class DrilledJob(NamedTuple):
    """What happened to one job in a drill."""

    finding: AuditedJob
    result: DrillOutcome
    why: str
    ms: int | None = None  # only if it was started


def run(
    home: Home,
    named: Collection[JobSource] = (),
    *,
    system: bool = False,
    timeout: float = TIMEOUT,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[list[DrilledJob], coverage.Drill]:
    """Drills every job, and saves and returns the results with their sums."""
    if not flags.all_holds(home):
        raise KillgateError(
            "Nothing is paused, and a drill never sets a pause. "
            'Run `killgate pause "drill"`, then the drill, then `killgate resume`.'
        )
    findings = survey.audit(home, named, system=system)[0]
    if not named:
        findings += _unscheduled(home, findings)
    results = []
    for finding in findings:
        results.append(_drill_one(home, finding, timeout))
        progress(len(results), len(findings))
    count = Counter(each.result for each in results)
    drill = coverage.Drill(
        at=time.time(),
        stopped=count["stopped"],
        failed=count["failed"],
        exempt=count["exempt"],
        untested=count["untested"],
    )
    recorded = [{"name": t.finding.name, "result": t.result, "ms": t.ms} for t in results]
    coverage.note_drill(home, drill, recorded)
    return results, drill


def _unscheduled(home: Home, findings: list[AuditedJob]) -> list[AuditedJob]:
    """The policy's routines that no scheduler was seen to start."""
    home_flags, seen = HomeFlags(home), {f.assessment.routine for f in findings}
    place, found = Place(str(home.config)), []
    for name, routine in home_flags.routines.items():
        if routine.command and name not in seen:
            step = JobStep((*quoting.own_command(), "run", name, "--home", str(home.path)), place)
            job = ScheduledJob(
                source=JobSource("crontab", USER),
                name=name,
                place=place,
                command=f"killgate run {name}",
                steps=(step,),
                environment=disk.login(None, os.defpath),
                folder="/",
            )
            found.append(AuditedJob(name, job, status.assess(job, home_flags)))
    return found


def _drill_one(home: Home, finding: AuditedJob, timeout: float) -> DrilledJob:
    if finding.assessment.status == "exempt":
        return DrilledJob(finding, "exempt", finding.assessment.why)
    why = _reason_not_to(home, finding)
    if why:
        return DrilledJob(finding, "untested", why)
    runs.take_drilled(home)  # an interrupted drill may have left a mark
    waiting, began = set(spool.names(home)), time.monotonic()
    with tempfile.TemporaryFile() as output:
        try:
            code = _start(home, finding.job, output, began + timeout)
        except OSError as error:
            return DrilledJob(finding, "failed", f"it cannot be started: {error.strerror}")
        ms = round((time.monotonic() - began) * 1000)
        output.seek(0)
        said = PAUSED.encode() in output.read(_MOST_OUTPUT)
    skipped = runs.take_drilled(home) or _noted_a_skip(home, waiting, finding.assessment.routine)
    if code is None:
        return DrilledJob(
            finding, "failed", f"still running after {timeout:g}s, so it was ended", ms
        )
    if said:
        return DrilledJob(finding, "stopped", "printed [paused]", ms)
    if skipped:
        return DrilledJob(finding, "stopped", "skipped quietly", ms)
    if code:
        return DrilledJob(finding, "failed", f"exit code {code}, and no [paused]", ms)
    return DrilledJob(finding, "untested", "it ended without printing [paused]", ms)


def _reason_not_to(home: Home, finding: AuditedJob) -> str:
    """Why it is not safe or useful to start the job. Asked each time, as a pause can end."""
    job, assessment = finding.job, finding.assessment
    if finding.is_gap:
        return f"not started, as it is {assessment.status}"
    if not disk.is_me(job.user):
        return f"it runs as {job.user}"
    if not any(flags.is_set(home, scope) for scope in assessment.stopped_by):
        return "no flag that it obeys is set"
    if not any(os.path.isfile(home.flag(s)) for s in assessment.stopped_by):
        return "the flag is a folder or a broken link, which its own test may miss"
    unset = next((path for path in assessment.mirrors if not os.path.isfile(path)), None)
    if unset:
        return f"its mirror {unset} is not set"
    if any(os.path.lexists(path) for path, _ in job.blocking_files if UNKNOWN not in path):
        return "systemd itself tests the flag"
    if assessment.checks_in_loop:
        return "it waits in a loop, and would not end"
    if assessment.runs_killgate:
        return "it also runs killgate's own commands"
    if any(UNKNOWN in word for step in job.steps for word in (*step.argv, job.folder)):
        return "only its scheduler knows its whole command"
    return ""


def _start(home: Home, job: ScheduledJob, output: IO[bytes], deadline: float) -> int | None:
    """Run the steps as the scheduler would. None if one outlived the deadline."""
    known = {k: v for k, v in job.environment.items() if UNKNOWN not in k + v and "=" not in k}
    known.pop(governed_env.TOKEN, None)
    for step in job.steps:
        mark = known[runs.DRILL_VARIABLE] = os.urandom(8).hex()  # so that it can be ended
        process = subprocess.Popen(
            step.argv,
            cwd=job.folder,
            env=known | {governed_env.MARK: governed_env.mark_for(home.path, None)},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.communicate(disk.encoded(job.stdin), max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                trees.kill_marked(runs.DRILL_VARIABLE, mark, group=process.pid)
                process.wait()
        if process.returncode and "-" not in step.prefix:
            return process.returncode
    return 0


def _noted_a_skip(home: Home, earlier: set[str], routine: str) -> bool:
    """A job that clears its environment cannot tell a drill, and spools its skip as usual."""
    entries = (spool.read(home, name) for name in spool.names(home) if name not in earlier)
    skips = (entry.data for entry in entries if entry and entry.data.get("result") == "skipped")
    return any(skip.get("name") == routine for skip in skips)
