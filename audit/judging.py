"""Decide whether a pause reaches one job."""

from killgate.audit import flow, programs, proof, secrecy, verdict
from killgate.audit.flow import EITHER, FALSE, Act, Leave, Node
from killgate.audit.model import Job, Step, Verdict
from killgate.audit.scene import TOO_INTRICATE, Lever, Scene, Trail
from killgate.core.errors import KillgateError

_PAUSED_CODES = frozenset(["1", "FAILURE"])


def judge(job: Job, lever: Lever) -> Verdict:
    if job.unreadable:
        return Verdict("unknown", job.unreadable)
    scene = Scene(lever, job.environment, job.folder, programs.translate, Trail())
    try:
        events = proof.events(_program(job, scene))
    except RecursionError:
        met = tuple(scene.trail.programs[:1])
        return Verdict("unknown", TOO_INTRICATE, programs=met)
    except UnicodeError:
        return Verdict("unknown", "it names a path that this locale cannot spell")
    except KillgateError as error:
        return Verdict("unknown", str(error))
    daemon = job.schedule == "service" and job.settings.get("Restart", "no") != "no"
    found = verdict.of(events, keeps_running=job.restarts or daemon, programs=scene.trail.programs)
    notes = tuple(dict.fromkeys((*found.notes, *scene.trail.notes)))
    return found._replace(why=secrecy.hidden(found.why, job), notes=notes)


def _program(job: Job, scene: Scene) -> Node:
    conditions = [flow.exit_if(scene.exists(path, at)) for path, at in job.absent]
    steps = [_step(job, scene, step) for step in job.steps if step.setting != "ExecStopPost"]
    # systemd runs ExecStopPost= even after a failed ExecCondition= or ExecStartPre=.
    always = [_step(job, scene, step) for step in job.steps if step.setting == "ExecStopPost"]
    opened = [Act(job.place, f"overwriting the file in {job.overwrites}=")] * bool(job.overwrites)
    return flow.series(*conditions, *opened, flow.Aside(flow.series(*steps)), *always)


def _step(job: Job, scene: Scene, step: Step) -> Node:
    node = scene.start(scene, step.argv, step.place)
    # systemd waits for ExecStart= to end only in a oneshot.
    unawaited = step.setting == "ExecStart" and job.settings.get("Type") != "oneshot"
    ignored = unawaited or "-" in step.prefix or job.passing & _PAUSED_CODES
    return flow.either(node, EITHER if ignored else Leave("process", FALSE))
