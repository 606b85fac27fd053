"""`health`, `watch` and `alive`."""

import signal
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from killgate.cli import output
from killgate.cli.operator import operator_for
from killgate.cli.termination import exit_on
from killgate.core.home import Home
from killgate.engine.service.governed import Governed, read_votes


def health_arguments(parser: ArgumentParser) -> None:
    """Add the options of `health`."""
    parser.add_argument("--report", type=Path, metavar="F", help="values just measured elsewhere")
    parser.add_argument("--votes", type=Path, metavar="F", help="external seats' votes on a repair")


def health(args: Namespace) -> int:
    """Read the signals once, and repair. Exits 1 for a breach, or a routine in trouble."""
    from killgate.cli import watch_report

    exit_on(signal.SIGTERM)
    votes = read_votes(args.votes) if args.votes else ()
    with Governed(Home.find(args.home)) as service:
        done = service.check_health(args.report, votes)
        watch_report.show(service.snapshot(), done, as_json=args.json)
    for fault in done.faults:
        output.warn(fault)
    if not done.is_healthy:
        return output.NO
    return output.ERROR if done.faults else output.YES


def watch_arguments(parser: ArgumentParser) -> None:
    """Add the options of `watch`."""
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
    """Run the watch here, or start, stop or install it."""
    home = Home.find(args.home)
    if args.print or args.install:
        _print_or_install(home, args)
    elif args.stop:
        with operator_for(home) as operator:
            output.say("The watch has stopped." if operator.stop_watch() else "No watch runs.")
    elif args.detach:
        started = Governed(home).start_watch()
        if started.was_running:
            output.say(f"A watch already runs (pid {started.pid}).")
        else:
            output.say(f"Watching (pid {started.pid}). Its log is {started.log}.")
    elif args.deliver:
        with Governed(home) as service:
            service.deliver_notices()
    else:
        Governed(home).run_watch(_log)
    return output.YES


def alive(args: Namespace) -> int:
    """Reset the dead-man switch. It prints nothing, so that it can stand in a shell's prompt."""
    operator_for(Home.find(args.home)).require("alive")
    return output.YES


def _print_or_install(home: Home, args: Namespace) -> None:
    from killgate.engine.service import watch_unit

    unit = watch_unit.unit(home, args.manager or watch_unit.NATIVE)
    if args.print:
        output.say(unit.text.rstrip())
        return
    watch_unit.install(unit)
    output.say(f"Wrote {unit.path}", "To start it now and at every boot, run:")
    output.say(*(f"  {command}" for command in unit.enabling))


def _log(line: str) -> None:
    with suppress(OSError):  # a closed terminal or a full disk must not end the watch
        output.warn(f"{time.strftime('%m-%d %H:%M:%S')}  {line}")
