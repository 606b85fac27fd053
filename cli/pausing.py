"""`pause` and `resume`. The engine is imported only once the flag is set and the jobs stopped."""

import time
from argparse import ArgumentParser, Namespace

from killgate.cli import output
from killgate.lever import switch
from killgate.lever.errors import KillgateError
from killgate.lever.flags import Hold
from killgate.lever.home import GLOBAL, Home
from killgate.lever.text import counted, one_line


def pause_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reason", nargs="*", metavar="REASON", help="shown wherever the pause is")
    parser.add_argument("--scope", default=GLOBAL, help="pause this scope only")
    parser.add_argument("--end", action="store_true", help="end running jobs, not freeze them")


def pause(args: Namespace) -> int:
    hold = Hold.new(args.scope, " ".join(args.reason))
    try:
        home = Home.named(args.home)
        paused = switch.pause(home, hold, end=args.end)
    except (KillgateError, OSError) as error:
        raise KillgateError(f"NOT PAUSED: {error}") from None
    try:
        _report_pause(home, paused, args.json)
    except Exception as error:  # the flag is set, and the exit code says so
        output.warn(f"PAUSED, but the report failed: {error}")
    return output.YES


def resume_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="REASON", help="why, for --revive")
    parser.add_argument("--scope", default=GLOBAL, help="lift this scope's flag")
    parser.add_argument("--thaw", action="store_true", help="let frozen jobs go on, however old")
    parser.add_argument("--end", action="store_true", help="end frozen jobs, not thaw them")
    parser.add_argument("--revive", action="store_true", help="lift a kill too; needs a reason")
    parser.add_argument("--reason", metavar="TEXT", help="the same as REASON")


def resume(args: Namespace) -> int:
    from killgate.engine import pausing

    reason = " ".join(filter(None, (args.reason, *args.words))).strip()
    if args.thaw and args.end:
        raise KillgateError("Frozen jobs are either thawed or ended. Give --thaw or --end.")
    if args.revive and not reason:
        raise KillgateError(f"A kill is lifted only with a reason: {_revival(args.scope)}")
    if args.words and not args.revive:  # `resume fleet` must not lift the global pause
        raise KillgateError(
            "Nothing was resumed: only --revive takes a reason. Name a scope with --scope."
        )
    home = Home.find(args.home)
    choice: switch.Choice | None = "end" if args.end else "thaw" if args.thaw else None
    resumed = pausing.resume(
        home, args.scope, revive=reason if args.revive else None, choice=choice
    )
    _report_resume(resumed, args.scope, args.json)
    return output.NO if any(hold.scope == args.scope for hold in resumed.staying) else output.YES


def _report_pause(home: Home, paused: switch.Paused, as_json: bool) -> None:
    from killgate.engine import pausing, storage
    from killgate.engine.views import lever, lever_text

    fault = pausing.record_spooled(home)
    node = storage.node_of(home)
    view = pausing.with_any_ledger(
        home, lambda reader: lever.lever_view(reader, home, node, time.time(), live=True)
    )
    ended = [one_line(job.name) for job in paused.ended]
    if as_json:
        output.emit(
            {
                "paused": view.holds,
                "frozen": view.frozen,
                "ended": ended,
                "still_running": view.still_running,
                "exempt": [{"name": name, "reason": why} for name, why in view.exempt.items()],
                "mirrors": view.mirrors,
                "not_covered": view.not_covered,
                "audited_at": view.audited_at,
                "drill": view.drill,
                "recorded": fault is None,
            }
        )
    else:
        output.say(*(line for hold in view.holds for line in lever_text.hold_lines(hold, view.now)))
        output.say(*lever_text.listed("Ended", ended), *lever_text.reach_lines(view))
    for mirror in paused.mirrors:
        if mirror.state == "missing":
            output.warn(f"Cannot write the mirror {mirror.path}: {mirror.why}.")
    for problem in paused.faults:
        output.warn(problem)
    if fault:
        output.warn(f"The pause holds, and its record waits for the ledger. {fault}")


def _report_resume(resumed: switch.Resumed, scope: str, as_json: bool) -> None:
    from killgate.engine.views import lever
    from killgate.engine.views.lever_text import hold_lines, job_text, listed, mirror_text

    lifted, staying = ([*map(lever.hold_view, each)] for each in (resumed.lifted, resumed.staying))
    thawed, ended = ([*map(lever.job_view, each)] for each in (resumed.thawed, resumed.ended))
    mirrors = [lever.mirror_view(mirror) for mirror in resumed.mirrors]
    if as_json:
        report = {"lifted": lifted, "paused": staying, "thawed": thawed, "ended": ended}
        output.emit({**report, "skipped": resumed.skipped, "mirrors": mirrors})
        return
    now, scopes = time.time(), dict.fromkeys(hold.scope for hold in staying)
    skipped = [f"{name}: {counted(count, 'run')}" for name, count in resumed.skipped.items()]
    if not (lifted or scope in scopes):
        output.say("There is no global pause." if scope == GLOBAL else f"{scope} has no pause.")
    for hold in lifted:
        output.say(*hold_lines(hold, now, "Lifted: pause of"))
    output.say(
        *listed("Thawed", [job_text(job, now) for job in thawed]),
        *listed("Ended", [job_text(job, now) for job in ended]),
        *listed("Skipped", skipped),
        *listed("Mirror", [mirror_text(mirror) for mirror in mirrors]),
    )
    for name in scopes:
        held = [hold for hold in staying if hold.scope == name]
        output.say(*(line for hold in held for line in hold_lines(hold, now, "STILL PAUSED:")))
        killed = any(hold.kind == "kill" for hold in held)
        output.say(f"  To lift it: {_revival(name) if killed else _resumption(name)}")
    if not staying:
        output.say("Nothing is paused.")


def _resumption(scope: str) -> str:
    return "killgate resume" + ("" if scope == GLOBAL else f" --scope {scope}")


def _revival(scope: str) -> str:
    return f'{_resumption(scope)} --revive "REASON"'
