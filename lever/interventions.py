"""What the operator can do to one job. Each step is on the disk, in the spool, before it is taken.

Leave to run covers the holds that stand when it is given, so a later pause stops the job again.
"""

import json
import os
from contextlib import suppress

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.text import did_you_mean, one_line
from killgate.lever import control, flag_writer, job_status, registry, runs, spool
from killgate.lever.flags import Hold
from killgate.lever.registry import RunningJob
from killgate.lever.runs import PASS_VARIABLE, Step


def find(home: Home, name_or_pid: str) -> RunningJob:
    """Return the one running job that has this name or pid."""
    jobs = [seen.job for seen in job_status.all_statuses(home)]
    found = [job for job in jobs if job.name == name_or_pid]
    found = found or [job for job in jobs if name_or_pid in (str(job.pid), str(job.wrapper.pid))]
    name = one_line(name_or_pid, 80)
    if len(found) > 1:
        pids = ", ".join(str(job.pid) for job in found)
        raise KillgateError(f"{len(found)} jobs are named {name}. Give one's pid: {pids}.")
    if not found:
        hint = did_you_mean(name, [job.name for job in jobs]) or "`killgate status` lists them."
        raise KillgateError(f"No job {name} is running. {hint}")
    return found[0]


def let_finish(home: Home, job: RunningJob) -> None:
    """Let one job run to its end while the pause stays."""
    holds = control.holds_over(home, job)
    if not holds or job.exempt or job.on_pause == "finish":
        raise KillgateError(f"No pause is stopping {one_line(job.name)}.")
    if control.past_hook_timeout(home, [job]):
        raise KillgateError(
            f"{one_line(job.name)} was frozen past its hook's time-out, and would run a tool with "
            "no ruling. It can only be ended."
        )
    allowed = hold_ids(holds)
    record(home, "finish", job.name, job.scope, pid=job.pid)
    with flag_writer.flags_lock(home, timeout=5.0):
        if not registry.write_mark(home, job, "allowed", allowed):
            raise KillgateError(f"Nothing can be written in {home.jobs}, so the job stays frozen.")
        control.thaw(home, [job])


def end(home: Home, job: RunningJob) -> bool:
    """End one job, and return whether it is seen to be gone. This works with no record too."""
    with suppress(KillgateError):
        record(home, "end", job.name, job.scope, pid=job.pid)
    return bool(control.end(home, [job]))


def hold_ids(holds: list[Hold]) -> list[str]:
    """Name the holds that a job is to run in spite of. Raises if one of them is a kill."""
    for hold in holds:
        if hold.kind == "kill":
            raise KillgateError(f"Scope {hold.scope} is killed, and nothing runs until it revives.")
    return [hold.id for hold in holds]


def record(home: Home, step: Step, name: str, scope: str | None, pid: int | None = None) -> None:
    """Leave the step for the ledger's next writer, or raise."""
    data = {"step": step, "name": name, "pid": pid}
    if not spool.put(home, runs.STEP_KIND, scope or GLOBAL, data, durable=True):
        raise KillgateError(
            f"Nothing can be written in {home.spool}, and this needs a record. Free some space or "
            "mend that folder, then try again."
        )


def issue_pass(home: Home, name: str, allowed: list[str]) -> str:
    """Hand leave to run to a process that has no terminal. Returns a value for `PASS_VARIABLE`."""
    token = os.urandom(16).hex()
    files.replace(runs.new_file(home, name + token, "pass"), json.dumps(allowed).encode())
    return token


def take_pass(home: Home, name: str) -> list[str]:
    """Return the ids of the holds that this process was given leave to run under. It works once."""
    token = os.environ.pop(PASS_VARIABLE, None)
    if token is None:
        return []
    path = runs.file_of(home, name + token, "pass")
    try:
        allowed: list[str] = json.loads(path.read_bytes())
        path.unlink()
    except (OSError, ValueError):
        return []
    return allowed
