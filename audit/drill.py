"""Under a pause that the operator has set, start the guarded jobs and see them stop."""

import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import IO, Literal, NamedTuple

from killgate.audit import disk, judging, quoting, survey
from killgate.audit.model import UNKNOWN, USER, Finding, Job, Place, Source, Step
from killgate.audit.scene import Lever
from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.lever import coverage, flags, policy_copy, spool, trees

Result = Literal["stopped", "failed", "exempt", "untested"]
PATIENCE = 20.0
_STEP = "KILLGATE_DRILL"  # marks what a step starts, so that it can be ended
_HEARD = 1_000_000  # bytes of a job's output


class Trial(NamedTuple):
    finding: Finding
    result: Result
    why: str
    ms: int | None = None  # only if it was started


def run(
    home: Home,
    named: Collection[Source] = (),
    *,
    system: bool = False,
    patience: float = PATIENCE,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[list[Trial], coverage.Drill]:
    if not flags.all_holds(home):
        raise KillgateError(
            "Nothing is paused, and a drill never sets a pause. "
            'Run `killgate pause "drill"`, then the drill, then `killgate resume`.'
        )
    findings = survey.audit(home, named, system=system)[0]
    if not named:
        findings += _unscheduled(home, findings)
    trials = []
    for finding in findings:
        trials.append(_try(home, finding, patience))
        progress(len(trials), len(findings))
    count = Counter(trial.result for trial in trials)
    drill = coverage.Drill(
        time.time(), count["stopped"], count["failed"], count["exempt"], count["untested"]
    )
    results = [{"name": t.finding.name, "result": t.result, "ms": t.ms} for t in trials]
    coverage.note_drill(home, drill, results)
    return trials, drill


def _unscheduled(home: Home, findings: list[Finding]) -> list[Finding]:
    """The policy's routines that no scheduler was seen to start."""
    lever, seen = Lever(home, policy_copy.read(home)), {f.verdict.routine for f in findings}
    place, found = Place(str(home.config)), []
    for name, routine in lever.routines.items():
        if routine.command and name not in seen:
            step = Step((*quoting.own_command(), "run", name, "--home", str(home.path)), place)
            job = Job(
                Source("crontab", USER),
                name,
                place,
                command=f"killgate run {name}",
                steps=(step,),
                environment=disk.login(None, os.defpath),
                folder="/",
            )
            found.append(Finding(name, job, judging.judge(job, lever)))
    return found


def _try(home: Home, finding: Finding, patience: float) -> Trial:
    if finding.verdict.status == "exempt":
        return Trial(finding, "exempt", finding.verdict.why)
    if why := _reason_not_to(home, finding):
        return Trial(finding, "untested", why)
    waiting, began = set(spool.names(home)), time.monotonic()
    with tempfile.TemporaryFile() as heard:
        try:
            code = _start(home, finding.job, heard, began + patience)
        except OSError as error:
            return Trial(finding, "failed", f"it cannot be started: {error.strerror}")
        ms = round((time.monotonic() - began) * 1000)
        heard.seek(0)
        said = b"[paused]" in heard.read(_HEARD)
    if code is None:
        return Trial(finding, "failed", f"still running after {patience:g}s, so it was ended", ms)
    if said:
        return Trial(finding, "stopped", "printed [paused]", ms)
    if _noted_a_skip(home, waiting, finding.verdict.routine):
        return Trial(finding, "stopped", "skipped quietly", ms)
    if code:
        return Trial(finding, "failed", f"exit code {code}, and no [paused]", ms)
    return Trial(finding, "untested", "it ended without printing [paused]", ms)


def _reason_not_to(home: Home, finding: Finding) -> str:
    """Asked just before each start, as the operator may resume at any time."""
    job, verdict = finding.job, finding.verdict
    if finding.is_gap:
        return f"not started, as it is {verdict.status}"
    if not disk.is_me(job.user):
        return f"it runs as {job.user}"
    if not any(flags.is_set(home, scope) for scope in verdict.hears):
        return "no flag that it obeys is set"
    if not any(os.path.isfile(home.flag(s)) for s in verdict.hears):
        return "the flag is a folder or a broken link, which its own test may miss"
    if unset := next((path for path in verdict.mirrors if not os.path.isfile(path)), None):
        return f"its mirror {unset} is not set"
    if any(os.path.lexists(path) for path, _ in job.absent if UNKNOWN not in path):
        return "systemd itself tests the flag"
    if verdict.waits:
        return "it waits in a loop, and would not end"
    if verdict.own:
        return "it also runs killgate's own commands"
    if any(UNKNOWN in word for step in job.steps for word in (*step.argv, job.folder)):
        return "only its scheduler knows its whole command"
    return ""


def _start(home: Home, job: Job, heard: IO[bytes], deadline: float) -> int | None:
    """Run the steps as the scheduler would. None if one outlived the deadline."""
    known = {k: v for k, v in job.environment.items() if UNKNOWN not in k + v and "=" not in k}
    known.pop(governed_env.TOKEN, None)
    for step in job.steps:
        known[_STEP] = os.urandom(8).hex()
        process = subprocess.Popen(
            step.argv,
            cwd=job.folder,
            env=known | {governed_env.MARK: governed_env.mark_for(home.path, None)},
            stdin=subprocess.PIPE,
            stdout=heard,
            stderr=heard,
            start_new_session=True,
        )
        try:
            process.communicate(disk.encoded(job.stdin), max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                trees.kill_marked(_STEP, known[_STEP], group=process.pid)
                process.wait()
        if process.returncode and "-" not in step.prefix:
            return process.returncode
    return 0


def _noted_a_skip(home: Home, earlier: set[str], routine: str) -> bool:
    """With --quiet, or its output sent to a log, a routine still spools its skip."""
    entries = (spool.read(home, name) for name in spool.names(home) if name not in earlier)
    skips = (entry.data for entry in entries if entry and entry.data.get("result") == "skipped")
    return any(skip.get("name") == routine for skip in skips)
