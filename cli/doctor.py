"""`doctor`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import chain

from killgate.agents import installing, reach
from killgate.cli import output
from killgate.core.home import Home
from killgate.core.text import counted, folded
from killgate.engine.maintenance.doctor import Diagnosis
from killgate.engine.service.governed import Governed

_MARKS = {"ok": "✓", "advice": "!", "fault": "✗"}


def doctor_arguments(parser: ArgumentParser) -> None:
    """Add the options of `doctor`."""
    parser.add_argument("--notify", action="store_true", help="also send a test message")


def doctor(args: Namespace) -> int:
    """Try the set-up, and print each finding as it comes. Exits 1 if any is a fault."""
    findings = []
    home = Home.find(args.home)
    with Governed(home) as service, output.ProgressLine("Verifying the ledger") as progress:
        of_home = service.diagnose(progress, send_test=args.notify)
        for finding in chain(of_home, _of_coding_agents(home)):
            progress.clear()
            findings.append(finding)
            if not args.json:
                mark = "·" if finding.optional else _MARKS[finding.state]
                opening = f"{mark} {finding.subject:<10} "
                output.say(*folded(finding.text, opening, " " * 13))
    faults = sum(finding.state == "fault" for finding in findings)
    if args.json:
        output.emit({"ok": not faults, "findings": findings})
    else:
        output.say("", f"{counted(faults, 'fault')} to fix." if faults else "No fault found.")
    return output.NO if faults else output.YES


def _of_coding_agents(home: Home) -> Iterator[Diagnosis]:
    for found in reach.of_agents(home.path):
        if found.faults:
            yield Diagnosis(found.agent, "fault", found.summary())
        else:
            yield Diagnosis(found.agent, "ok" if found.installed else "advice", found.summary())
        yield from (Diagnosis(found.agent, "advice", limit) for limit in found.limits)
    yield from (Diagnosis(agent, "fault", text) for agent, text in installing.faults())
