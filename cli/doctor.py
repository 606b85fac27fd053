"""`doctor`."""

from argparse import ArgumentParser, Namespace
from itertools import chain

from killgate.agents import installing
from killgate.cli import output
from killgate.core.home import Home
from killgate.core.text import counted
from killgate.engine.maintenance.doctor import Diagnosis, examine
from killgate.engine.workspace.workspace import Workspace

_MARKS = {"ok": "✓", "advice": "!", "fault": "✗"}


def doctor_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--notify", action="store_true", help="also send a test message")


def doctor(args: Namespace) -> int:
    findings = []
    hooks = (Diagnosis(agent, "fault", text) for agent, text in installing.faults())
    with Workspace(Home.find(args.home)) as workspace:
        for finding in chain(examine(workspace, send_test=args.notify), hooks):
            findings.append(finding)
            if not args.json:
                opening = f"{_MARKS[finding.state]} {finding.subject:<10} "
                output.say(*output.folded(finding.text, opening, " " * 13))
    faults = sum(finding.state == "fault" for finding in findings)
    if args.json:
        output.emit({"ok": not faults, "findings": findings})
    else:
        output.say("", f"{counted(faults, 'fault')} to mend." if faults else "No fault found.")
    return output.NO if faults else output.YES
