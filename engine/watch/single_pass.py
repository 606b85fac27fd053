"""One whole pass, from start to end: what `killgate health` does."""

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from killgate.core import threads
from killgate.core.errors import KillgateError
from killgate.engine.council import external
from killgate.engine.notify import delivery
from killgate.engine.records.health import SESSION, Health, Reading
from killgate.engine.watch import dead_man, flag_repair, halt_findings, health_check, probes, tasks
from killgate.engine.watch.repairs import Attempt, Repairer
from killgate.engine.workspace.workspace import Workspace


class PassResult(NamedTuple):
    readings: dict[str, Reading]  # before any repair
    attempts: list[Attempt]
    faults: list[str]  # of the duties besides


def run(
    workspace: Workspace, report: Health | None = None, votes: external.Answers = ()
) -> PassResult:
    """What the report gives is not probed, until it has been repaired."""
    applied = workspace.applied(workspace.read())
    policy, given = applied.policy, report.signals if report else {}
    external.match(votes, policy.council)
    with workspace.write() as tx:
        flag_repair.restore_flags(tx, workspace)
    dead_man.mind_dead_man(workspace, policy.sre.dead_man)
    gauges = probes.configured(workspace, applied)
    probed: dict[str, Reading] = {}

    def probe(name: str, after_repair: bool = True) -> bool:
        if name == SESSION:
            return probes.probe_seats(workspace, after_repair=after_repair)
        if name in gauges:
            probed[name] = gauges[name].measure()
        return name not in gauges or probed[name].state != "breach"

    unreported = (name for name in (SESSION, *gauges) if name not in given)
    threads.side_by_side(unreported, lambda name: probe(name, after_repair=False))
    readings = health_check.check(workspace, probed, report=report, always=True).readings
    repairer = Repairer(workspace, probed.copy, probe, threading.Event(), votes, paced=False)
    attempts: list[Attempt] = []
    breaches = [name for name, reading in readings.items() if reading.state == "breach"]
    faults: list[str] = []

    def carry_out(duty: Callable[[], object]) -> None:
        try:
            duty()
        except (KillgateError, OSError) as error:
            faults.append(str(error))

    # The session first, as the other repairs need its votes.
    for name in sorted(breaches, key=lambda name: name != SESSION):
        carry_out(partial(attempts.extend, repairer.mend(name)))
    if attempts:  # alarms follow what the repairs left
        carry_out(partial(health_check.check, workspace, probed))
    carry_out(partial(halt_findings.investigate_due, workspace, readings))
    carry_out(partial(tasks.mind_deadlines, workspace))
    for task in tasks.due(workspace, policy, checked=True, is_running=lambda name: False):
        carry_out(task.run)
    carry_out(partial(delivery.deliver_due, workspace, at_once=True))
    return PassResult(readings, attempts, faults)
