"""One whole pass, from start to end: what `killgate health` does."""

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.engine.council import handed
from killgate.engine.notify import delivery
from killgate.engine.site import Site
from killgate.engine.sre import (
    checks,
    crew,
    investigating,
    lever_duties,
    probes,
    seats,
    tasks,
)
from killgate.engine.sre.records import Health, Reading
from killgate.engine.sre.repairing import Attempt, Repairer
from killgate.engine.sre.settings import SESSION


class Checkup(NamedTuple):
    readings: dict[str, Reading]  # before any repair
    attempts: list[Attempt]
    faults: list[str]  # of the duties besides


def run(site: Site, report: Health | None = None, votes: handed.Answers = ()) -> Checkup:
    """What the report gives is not probed, until it has been repaired."""
    applied = site.applied(site.read())
    policy, given = applied.policy, report.signals if report else {}
    handed.match(votes, policy.council)
    with site.write() as tx:
        lever_duties.mind_flags(tx, site)
    lever_duties.mind_dead_man(site, policy.sre.dead_man)
    gauges = probes.gauges(site, applied)
    probed: dict[str, Reading] = {}

    def probe(name: str, after_repair: bool = True) -> bool:
        if name == SESSION:
            return seats.probe(site, after_repair=after_repair)
        if name in gauges:
            probed[name] = gauges[name].measure()
        return name not in gauges or probed[name].state != "breach"

    unreported = (name for name in (SESSION, *gauges) if name not in given)
    crew.side_by_side(unreported, lambda name: probe(name, after_repair=False))
    readings = checks.check(site, probed, report=report, always=True).readings
    repairer = Repairer(site, probed.copy, probe, threading.Event(), votes, paced=False)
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
        carry_out(partial(checks.check, site, probed))
    carry_out(partial(investigating.investigate_due, site, readings))
    carry_out(partial(tasks.mind_deadlines, site))
    for task in tasks.due(site, policy, checked=True, is_running=lambda name: False):
        carry_out(task.run)
    carry_out(partial(delivery.deliver_due, site, at_once=True))
    return Checkup(readings, attempts, faults)
