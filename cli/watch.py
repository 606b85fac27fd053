"""`health`, `watch` and `alive`."""

import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from killgate.cli import output
from killgate.core.home import Home
from killgate.lever import authority


def health_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="F", help="values just measured elsewhere")
    parser.add_argument("--votes", type=Path, metavar="F", help="external seats' votes on a repair")


def health(args: Namespace) -> int:
    from killgate.cli import watch_report
    from killgate.engine import programs
    from killgate.engine.council import external
    from killgate.engine.watch import reports, signals, single_pass
    from killgate.engine.workspace.workspace import Workspace

    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:  # so that no seat is left running
        signal.signal(signal.SIGTERM, lambda caught, _: sys.exit(128 + caught))
    with Workspace(Home.find(args.home)) as workspace:
        snapshot = workspace.snapshot()
        limits = signals.thresholds(snapshot, workspace.policy(snapshot.reader))
        report = reports.read_file(args.report, limits) if args.report else None
        votes = external.read_file(args.votes) if args.votes else ()
        try:
            done = single_pass.run(workspace, report, votes)
        finally:
            programs.end_under_way()
        watch_report.show(workspace.snapshot(), done, as_json=args.json)
    for fault in done.faults:
        output.warn(fault)
    if any(reading.state == "breach" for reading in done.readings.values()):
        return output.NO
    return output.ERROR if done.faults else output.YES


def watch_arguments(parser: ArgumentParser) -> None:
    how = parser.add_mutually_exclusive_group()
    for flag, meaning in {
        "--detach": "start it as its own process, and return",
        "--stop": "stop the one that runs",
        "--print": "print its systemd user unit or launchd agent",
        "--install": "write that file, and say how to enable it",
        "--deliver": "only send the notifications that are due, and exit",
    }.items():
        how.add_argument(flag, action="store_true", help=meaning)
    parser.add_argument("--manager", choices=("systemd", "launchd"), help="default: this system's")


def watch(args: Namespace) -> int:
    from killgate.engine.service import watch_process

    home = Home.find(args.home)
    if args.print or args.install:
        unit = watch_process.unit(home, args.manager or watch_process.NATIVE)
        if args.print:
            output.say(unit.text.rstrip())
        else:
            watch_process.install(unit)
            output.say(f"Wrote {unit.path}", "To start it now and at every boot, run:")
            output.say(*(f"  {command}" for command in unit.enabling))
    elif args.detach:
        other, pid = watch_process.running(home), watch_process.start(home)
        log = f"Its log is {home.path / watch_process.LOG}."
        output.say(
            f"A watch already runs (pid {pid})." if other else f"Watching (pid {pid}). {log}"
        )
    elif args.stop:
        output.say("The watch has stopped." if watch_process.stop(home) else "No watch runs.")
    elif args.deliver:
        from killgate.engine.notify import flushing
        from killgate.engine.workspace.workspace import Workspace

        with Workspace(home) as workspace:
            flushing.run(workspace)
    else:
        watch_process.run(home, _log)
    return output.YES


def alive(args: Namespace) -> int:
    """It prints nothing, so that it can stand in a shell's prompt."""
    authority.require_operator(Home.find(args.home), "alive")
    return output.YES


def _log(line: str) -> None:
    with suppress(OSError):  # a closed terminal or a full disk must not end the watch
        output.warn(f"{time.strftime('%m-%d %H:%M:%S')}  {line}")
