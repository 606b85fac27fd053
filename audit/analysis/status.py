"""Gives a job its status, from what it can do during a pause."""

from collections.abc import Iterator
from dataclasses import replace

from killgate.audit import masking
from killgate.audit.analysis import flow, paths, programs
from killgate.audit.analysis.context import TOO_COMPLEX, HomeFlags, JobContext, Trace
from killgate.audit.analysis.flow import Act, Exempt, FlagCheck, Node, Unknown, Wrapped
from killgate.audit.analysis.paths import Visit
from killgate.audit.model import Assessment, JobStep, ScheduledJob
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.lever.relaunch import LaunchSpec

_PAUSED_CODES = frozenset(["1", "FAILURE"])  # the exit code of a check, as systemd may spell it


def assess(job: ScheduledJob, flags: HomeFlags) -> Assessment:
    """Whether a pause stops the job, and why."""
    if job.unreadable:
        return Assessment("unknown", job.unreadable)
    found = _assess_steps(job, flags)
    if job.stale_setting:
        why = f"its {job.stale_setting}= was edited, but adopt's drop-in still runs the old command"
        found = found._replace(status="unknown", why=why, at=None)
    elif job.busybox_command and found.status == "guarded":
        whole_line = JobStep((job.environment["SHELL"], "-c", job.busybox_command), job.place)
        if _assess_steps(replace(job, steps=(whole_line,)), flags).status == "partial":
            why = "BusyBox's cron would run what follows its % outside the guard"
            found = found._replace(status="partial", why=why, at=None)
    return found._replace(why=masking.masked(found.why, job))


def launches(job: ScheduledJob, flags: HomeFlags) -> list[LaunchSpec]:
    """How a job that can be assessed starts each of its routines."""
    context = _context_of(job, flags)
    _flow_of(job, context)
    return context.trace.launches


def _context_of(job: ScheduledJob, flags: HomeFlags) -> JobContext:
    return JobContext(
        flags=flags, environment=job.environment, folder=job.folder, translate=programs.translate
    )


def _assess_steps(job: ScheduledJob, flags: HomeFlags) -> Assessment:
    context = _context_of(job, flags)
    try:
        visits = paths.visits(_flow_of(job, context))
    except RecursionError:
        return Assessment("unknown", TOO_COMPLEX, programs=tuple(context.trace.programs[:1]))
    except UnicodeError:
        return Assessment("unknown", "it names a path that this locale cannot spell")
    except KillgateError as error:
        return Assessment("unknown", str(error))
    found = _status(visits, keeps_running=job.is_daemon or context.trace.keeps_running)
    return _with_details(found, visits, context.trace)


def _flow_of(job: ScheduledJob, context: JobContext) -> Node:
    """The job's steps, in the order and on the conditions that systemd gives them."""
    first = [flow.exit_if(context.file_test(path, at)) for path, at in job.blocking_files]
    context.trace.is_conditional = any(not context.flags.mentioned_in(c) for c in job.conditions)
    if job.overwrites:
        first.append(Act(job.place, f"overwriting the file in {job.overwrites}="))
    main: list[Node] = []
    always: list[Node] = []  # ExecStopPost= runs even after a step has failed
    for step in job.steps:
        node = context.start(step.argv, step.place)
        if step.setting == "ExecCondition" and not context.flags.mentioned_in(step.raw):
            context.trace.is_conditional = True
        # systemd waits for ExecStart= to end only in a oneshot.
        unawaited = step.setting == "ExecStart" and job.settings.get("Type") != "oneshot"
        ignored = unawaited or "-" in step.prefix or job.success_codes & _PAUSED_CODES
        on_failure = flow.EITHER if ignored else flow.Leave("process", flow.FALSE)
        (always if step.setting == "ExecStopPost" else main).append(flow.either(node, on_failure))
    return flow.in_order(*first, flow.Background(flow.in_order(*main)), *always)


def _status(visits: list[Visit], *, keeps_running: bool) -> Assessment:
    if any(map(_leaks, visits)):
        return _gap(visits)
    if routine := _exempt_routine(visits):
        return Assessment("exempt", routine.reason)
    sound = _sound_checks(visits)
    if not sound:
        own = [visit.node for visit in visits if isinstance(visit.node, Exempt)]
        otherwise = Assessment("exempt", own[0].reason) if own else None
        return _wrong_flag(visits) or otherwise or Assessment("unguarded", "no check")
    first, check = sound[0]
    checks_again = any(visit.in_endless_loop for visit, _ in sound)
    if keeps_running and not checks_again and any(map(_is_unwrapped_work, visits)):
        return Assessment("partial", "it keeps running, and checks only as it starts", check.at)
    why = "killgate starts it" if isinstance(first.node, Wrapped) else "it checks first"
    return Assessment("guarded", why, check.at)


def _gap(visits: list[Visit]) -> Assessment:
    """Names the fault of a job that can do some work during a pause."""
    start = next(index for index, visit in enumerate(visits) if _leaks(visit))
    leak = visits[start]
    if isinstance(leak.node, Unknown):
        return Assessment("unknown", leak.node.why, leak.node.at)
    wrong_flag = _wrong_flag(visits)
    if not isinstance(leak.node, Act):  # then it is wrapped, but for another home
        assert wrong_flag
        return wrong_flag
    at, what = leak.node.at, leak.node.what
    if check := _late_check(leak, visits[start:]):
        return Assessment("late_check", f"{what} comes before the check at {check.at}", at)
    if wrong_flag:
        return wrong_flag
    if any(_is_work(visit) and not _leaks(visit) for visit in visits):
        return Assessment("partial", f"{what} is outside the guard", at)
    if _exempt_routine(visits):
        return Assessment("partial", f"{what} is outside the exemption", at)
    if sound := _sound_checks(visits):
        if leak.in_endless_loop and not sound[0][0].in_endless_loop:
            return Assessment("partial", f"{what} repeats in a loop that never checks again", at)
        return Assessment("unguarded", f"it asks, but {what} runs whatever the answer", at)
    for visit in visits:
        if isinstance(visit.node, Unknown) and visit.node.may_be_check:
            return Assessment("unknown", visit.node.why, visit.node.at)
    note = f" ({leak.node.note})" if leak.node.note else ""
    return Assessment("unguarded", f"no check before {what}{note}", at)


def _late_check(leak: Visit, later: list[Visit]) -> FlagCheck | None:
    """The next check by the leak's process or an ancestor, if it guards all that follows it."""
    for index, visit in enumerate(later):
        is_ancestor = visit.processes == leak.processes[: len(visit.processes)]
        if isinstance(visit.node, FlagCheck) and GLOBAL in visit.node.scopes and is_ancestor:
            return None if any(map(_leaks, later[index:])) else visit.node
    return None


def _with_details(found: Assessment, visits: list[Visit], trace: Trace) -> Assessment:
    checks = [check for _, check in _checks(visits)]
    nodes = [visit.node for visit in visits]
    exempt = [node for node in nodes if isinstance(node, Exempt)]
    routines = [node.routine for node in nodes if isinstance(node, Wrapped | Exempt)]
    scopes = [min(check.scopes - {GLOBAL}, default="") for check in checks]
    stops = [_stopped_by(visit) for visit in visits if _is_work(visit)]
    stops = stops or [check.scopes for check in checks] or [frozenset()]
    parts: dict[str, list[Visit]] = {}
    for visit in visits:
        if visit.part:
            parts.setdefault(visit.part, []).append(visit)
    notes = [check.note for check in checks if check.note] + trace.notes
    if trace.handed_to and found.status != "exempt":
        others = " and ".join(dict.fromkeys(trace.handed_to))
        notes.append(f"It hands work to {others}, which a pause cannot freeze once it has begun.")
    return found._replace(
        notes=tuple(dict.fromkeys(notes)),
        parts=tuple((p, _status(own, keeps_running=False).status) for p, own in parts.items()),
        programs=tuple(dict.fromkeys(trace.programs)),
        routine=next(filter(None, routines), ""),
        recorded_as=tuple(dict.fromkeys(trace.routines)),
        conditional=frozenset(trace.routines) - trace.certain_routines,
        stopped_by=frozenset.intersection(*stops),
        scope=next(filter(None, scopes), None),
        mirrors=tuple(check.mirror for check in checks if check.mirror),
        can_freeze=not any(map(_is_unwrapped_work, visits)),
        checks_in_loop=any(visit.in_endless_loop for visit, _ in _checks(visits)),
        obeys_other_home=any(check.other_home for check in checks),
        has_exempt_part=any(node.routine for node in exempt),
        is_unwatched=found.status == "exempt" and not all(node.is_watched for node in exempt),
        runs_killgate=any(not node.routine for node in exempt),
    )


def _checks(visits: list[Visit]) -> Iterator[tuple[Visit, FlagCheck]]:
    for visit in visits:
        if isinstance(visit.node, Wrapped):
            yield visit, visit.node.check
        elif isinstance(visit.node, FlagCheck):
            yield visit, visit.node


def _sound_checks(visits: list[Visit]) -> list[tuple[Visit, FlagCheck]]:
    """Those that would see the global pause."""
    return [(visit, check) for visit, check in _checks(visits) if GLOBAL in check.scopes]


def _wrong_flag(visits: list[Visit]) -> Assessment | None:
    faulty = next((check for _, check in _checks(visits) if check.fault), None)
    return Assessment("wrong_flag", faulty.fault, faulty.at) if faulty else None


def _exempt_routine(visits: list[Visit]) -> Exempt | None:
    nodes = (visit.node for visit in visits)
    return next((node for node in nodes if isinstance(node, Exempt) and node.routine), None)


def _is_unwrapped_work(visit: Visit) -> bool:
    return isinstance(visit.node, Act | Unknown)


def _is_work(visit: Visit) -> bool:
    return isinstance(visit.node, Act | Unknown | Wrapped)


def _stopped_by(visit: Visit) -> frozenset[str]:
    """The scopes whose flags would keep it from happening."""
    return visit.clear | visit.node.check.scopes if isinstance(visit.node, Wrapped) else visit.clear


def _leaks(visit: Visit) -> bool:
    """Whether it is work that can happen during the global pause."""
    return _is_work(visit) and GLOBAL not in _stopped_by(visit)
