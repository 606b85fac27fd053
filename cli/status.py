"""`status`: the console's first screen, as text."""

import time
from argparse import Namespace
from itertools import zip_longest

import msgspec

from killgate.cli import output
from killgate.core.home import Home
from killgate.core.text import ago, counted, one_line
from killgate.engine.policy import applied_policy
from killgate.engine.views.agents import ShadowView
from killgate.engine.views.health import HealthView
from killgate.engine.views.lever_text import listed, pause_lines, reach_lines
from killgate.engine.views.status import StatusView, status_view


def status(args: Namespace) -> int:
    """Say whether anything is paused, unhealthy or waiting for the operator."""
    now = time.time()
    view = status_view(Home.find(args.home), now)
    if args.json:
        output.emit({"paused": view.lever.holds, **msgspec.structs.asdict(view)})
        return output.YES
    if view.health is None:
        output.say(*pause_lines(view.lever), *reach_lines(view.lever), "")
        output.say("The ledger cannot be used, so gated actions are refused.", view.ledger_fault)
        return output.YES
    asking = [f"{e.id} {one_line(e.text, 80)} ({e.timing(now)})" for e in view.escalations or ()]
    theses = [
        f"{t.name} in {t.scope}: {t.stage}, {t.passed} of {len(t.legs)} legs pass, needs {t.need}"
        + (f", {t.left}" if t.left else "")
        for t in view.theses
    ]
    output.say(
        *pause_lines(view.lever),
        f"{counted(len(asking), 'escalation')} for you." if asking else "Nothing waits for you.",
        *listed("NEEDS YOU", asking),
        *listed("SHADOW", [ShadowView(*one).text(now) for one in view.shadow.items()]),
        *listed("ALARM", [*view.alarms, *filter(None, [view.health.outbox.warning(now)])]),
        *listed("POLICY", [applied_policy.EDITS_WAITING] if view.edits_waiting else []),
        "",
        *reach_lines(view.lever),
        *listed("Council", _council(view, now)),
        *listed("Thesis", theses),
        *listed("Signals", _signals(view.health, now)),
        *listed("Watch", [view.health.watch.text(now)]),
        *listed("Hosts", _hosts(view, now)),
    )
    return output.YES


def _council(view: StatusView, now: float) -> list[str]:
    seats = counted(len(view.seats), "seat") if view.seats else "no seats, so you decide"
    lines = [f"{seats}; {counted(view.cycles or 0, 'cycle')}, {view.halts:,} halted"]
    if last := view.decision:
        what = one_line(last.action, 80) or "imported votes"
        lines.append(f"{last.gate} {ago(now - last.at)}, cycle {last.name}: {what}")
        lines += [f"at the time: {last.why}"] if last.why else []
    return lines


def _hosts(view: StatusView, now: float) -> list[str]:
    if not view.hosts:
        return []
    from killgate.cli.hosts import host_lines

    return host_lines(view.hosts, now)


def _signals(health: HealthView, now: float) -> list[str]:
    told = [f"{s.mark} {s.label} {s.text}" for s in health.in_use()]
    pairs = output.table(zip_longest(told[::2], told[1::2], fillvalue=""))
    return [*pairs, "; ".join(filter(None, [health.caption(now), health.not_set_up()]))]
