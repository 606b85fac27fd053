"""All of the watch's work, done once from start to end. This is `killgate health`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from killgate.core import threads
from killgate.core.errors import KillgateError
from killgate.engine.council import external
from killgate.engine.notify import delivery
from killgate.engine.records.health import SESSION, Health, Reading
from killgate.engine.watch import (
    dead_man,
    flag_repair,
    halt_findings,
    health_check,
    routine_alarms,
    tasks,
)
from killgate.engine.watch.probes import Probes
from killgate.engine.watch.repairs import Attempt, Repairer
from killgate.engine.workspace.workspace import Workspace


class PassResult(NamedTuple):
    """What one pass found and did."""

    readings: dict[str, Reading]  # as they were before any repair
    attempts: list[Attempt]
    faults: list[str]  # the errors of the steps that failed
    troubled: list[str]  # the routines that have failed, overrun or been missed

    @property
    def is_healthy(self) -> bool:
        """Whether no signal was in breach, and no routine is in trouble."""
        is_breached = any(reading.state == "breach" for reading in self.readings.values())
        return not (is_breached or self.troubled)


def run(
    workspace: Workspace, report: Health | None = None, votes: external.Answers = ()
) -> PassResult:
    """Check health, repair what is in breach, and do the recurring work that is due.

    A signal that `report` gives is not probed, except after a repair. `votes` are those of the
    external seats, for any repair.
    """
    applied = workspace.applied(workspace.read())
    policy = applied.policy
    external.match(votes, policy.council)  # refuse bad votes before anything is changed
    with workspace.write() as tx:
        flag_repair.restore_flags(tx, workspace)
    dead_man.check(workspace, policy.sre.dead_man)

    probes = Probes(workspace, applied)
    reported = report.signals if report else {}
    threads.side_by_side(
        [name for name in probes.intervals if name not in reported], probes.measure
    )
    readings = health_check.check(workspace, probes.readings(), report=report, always=True).readings

    attempts: list[Attempt] = []
    faults: list[str] = []
    repairer = Repairer(workspace, probes, stopping=threading.Event(), votes=votes, paced=False)
    breaches = [name for name, reading in readings.items() if reading.state == "breach"]
    # The council's session comes first, since the other repairs need its votes.
    for name in sorted(breaches, key=lambda name: name != SESSION):
        with _collecting(faults):
            attempts.extend(repairer.repair(name))
    if attempts:  # check again, so that the alarms show what the repairs left
        with _collecting(faults):
            health_check.check(workspace, probes.readings())

    with _collecting(faults):
        halt_findings.investigate_due(workspace, readings)
    with _collecting(faults):
        tasks.handle_deadlines(workspace)
    for task in tasks.due(workspace, policy, checked=True, is_running=lambda name: False):
        with _collecting(faults):
            task.run()
    with _collecting(faults):
        delivery.deliver_due(workspace, at_once=True)
    troubled = sorted(routine_alarms.sounding(workspace.read(), workspace.node))
    return PassResult(readings, attempts, faults, troubled)


@contextmanager
def _collecting(faults: list[str]) -> Iterator[None]:
    """Add a step's error to `faults`, so that the steps after it still run."""
    try:
        yield
    except (KillgateError, OSError) as error:
        faults.append(str(error))
