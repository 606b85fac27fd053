"""`routines` and `job`: look at the scheduled work, and act on one piece of it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import ago, did_you_mean, folded, one_line, span
from killgate.engine.service.operator import Operator
from killgate.engine.views import snapshots
from killgate.engine.views.routines import RoutineDetail, routine_details
from killgate.lever import coverage, job_status
from killgate.lever.job_status import JobStatus

_UNSEEN = (
    "No audited job starts {} with `killgate run`, so failures may go unheard. Check the name "
    "against `killgate audit`, and wrap the job with `killgate adopt NAME`."
)


def routines_arguments(parser: ArgumentParser) -> None:
    """Add the options of `routines`."""
    parser.add_argument("name", nargs="?", metavar="NAME", help="show its last failure's output")


def routines(args: Namespace) -> int:
    """List the routines, or show one with the output of its last failure."""
    home = Home.find(args.home)
    under_way = {s.job.name: s for s in job_status.all_statuses(home) if s.job.run_unrecorded}
    with snapshots.present(home) as snapshot:
        details, now = routine_details(snapshot, under_way), snapshot.now
    chosen = [detail for detail in details if args.name in (None, detail.name)]
    if args.name and not chosen:
        hint = did_you_mean(args.name, [detail.name for detail in details])
        raise KillgateError(f"No routine is named {one_line(args.name, 80)}. {hint}".strip())
    if args.json:
        output.emit({"routines": chosen})
    elif not chosen:
        output.say("No routine has run yet. Start one with: killgate run NAME -- COMMAND")
    else:
        header = ("routine", "schedule", "next", "last", "took", "")
        rows = (_row(detail, under_way.get(detail.name), now) for detail in chosen)
        output.say(*output.table([header, *rows]))
        places = {routine.name: routine.where for routine in coverage.scheduled(home)}
        unseen = [d.name for d in chosen if not (d.last or d.name in places or d.name in under_way)]
        if unseen:
            output.say("", *folded(_UNSEEN.format(", ".join(unseen))))
        if args.name and chosen[0].last_failure:
            output.say("", f"It last failed {ago(now - chosen[0].last_failure)}. Its output ended:")
            output.say(chosen[0].output.rstrip() or _no_output(places.get(args.name)))
    return output.YES


def job_arguments(parser: ArgumentParser) -> None:
    """Add the options of `job`."""
    parser.add_argument(
        "step",
        choices=("finish", "end", "catch-up", "forget"),
        help="let a paused job finish; end a job; run what a pause skipped; clear a routine's "
        "alarms",
    )
    parser.add_argument("name", nargs="?", metavar="NAME", help="its name or, if it runs, its pid")


def job(args: Namespace) -> int:
    """Act on one job or routine, on the record."""
    if args.name is None and args.step != "catch-up":
        raise KillgateError(f"`job {args.step}` needs a name. `killgate status` lists them.")
    with operator_for(Home.find(args.home)) as operator:
        if args.step == "catch-up":
            return catch_up(operator, [args.name] if args.name else [])
        if args.step == "forget":
            operator.forget_routine(args.name)
            output.say(f"Cleared the alarms of {args.name}.")
        elif args.step == "finish":
            name = operator.let_finish(args.name)
            output.say(f"{name} goes on until it ends. The pause stays, and a new one stops it.")
        elif operator.end_job(args.name):
            output.say(f"Ended {args.name}.")
        else:
            output.say(f"{args.name} was told to end, and is STILL RUNNING.")
            return output.NO
    return output.YES


def catch_up(operator: Operator, names: Sequence[str]) -> int:
    """Run skipped routines one after another. Exits 1 if one failed or could not be started."""
    plan = operator.plan_catch_up(names)
    if not (plan.launches or plan.obstacles):
        output.say("No skipped run waits.")
    for obstacle in plan.obstacles:
        output.warn(f"Not caught up: {obstacle}")

    def announce(text: str) -> None:
        output.say(text)
        output.flush()  # the run prints to the same stream

    codes = operator.catch_up(plan.launches, announce=announce)
    return output.NO if plan.obstacles or any(codes) else output.YES


def _no_output(place: str | None) -> str:
    command = f"its command at {one_line(place)}" if place else "its command"
    return f"(none: it printed nothing, or {command} redirects it)"


def _row(detail: RoutineDetail, under_way: JobStatus | None, now: float) -> tuple[str, ...]:
    last = detail.last
    notes = [fault.upper() for fault in detail.faults]
    standing = last.text(now) if last else "no run seen"
    if under_way:
        state = "frozen" if under_way.state == "frozen" else "running"
        if last:
            notes.append(state)
        else:
            standing = state
    return (
        detail.name,
        detail.schedule or "unknown",
        f"in {span(detail.next_run - now)}" if detail.next_run else "",
        standing,
        span(last.seconds) if last and last.seconds is not None else "",
        ", ".join([*notes, "can catch up"] if detail.can_catch_up else notes),
    )
