"""`status`: what needs the operator, and then how things stand."""

import time
from argparse import Namespace
from itertools import zip_longest

import msgspec

from killgate.cli import output
from killgate.core.home import FLEET, Home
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
    needs, paused = _needs_you(view, view.health, now), pause_lines(view.lever)
    if not needs:
        output.say(*paused, "Nothing waits for you.")
    elif view.lever.holds:
        output.say(*paused, *needs)
    else:
        output.say(*needs, *paused)
    output.say(
        *listed("SHADOW", [ShadowView(*one).text(now) for one in view.shadow.items()]),
        "",
        *reach_lines(view.lever),
        *listed("Council" if view.seats else "Decisions", _decisions(view, now)),
        *listed("Thesis", _theses(view)),
        *listed("Health", _signals(view.health, now)),
        *listed("Watch", [] if view.health.is_watch_optional else [view.health.watch.text(now)]),
        *listed("Hosts", _hosts(view, now)),
        *listed("Optional", _not_set_up(view, view.health)),
    )
    return output.YES


def _needs_you(view: StatusView, health: HealthView, now: float) -> list[str]:
    asking = [f"{e.id} {one_line(e.text, 80)} ({e.timing(now)})" for e in view.escalations or ()]
    count = f"{counted(len(asking), 'question')} for you: see `killgate inbox`."
    return [
        *([count] if asking else []),
        *listed("NEEDS YOU", asking),
        *listed("ALARM", [*view.alarms, *filter(None, [health.outbox.warning(now)])]),
        *listed("SETTINGS", [applied_policy.EDITS_WAITING] if view.edits_waiting else []),
    ]


def _decisions(view: StatusView, now: float) -> list[str]:
    last = view.decision
    # With no council, a coding agent's decisions are its questions, which are listed already.
    if not view.seats and (last is None or last.scope == FLEET):
        return []
    seats = counted(len(view.seats), "seat") if view.seats else "no council, so you decide"
    lines = [f"{seats}; {counted(view.cycles or 0, 'cycle')}, {view.halts:,} halted"]
    if last:
        what = one_line(last.action, 80) or "imported votes"
        lines.append(f"{last.gate} {ago(now - last.at)}, cycle {last.name}: {what}")
        lines += [f"at the time: {last.why}"] if last.why else []
    return lines


def _theses(view: StatusView) -> list[str]:
    return [
        f"{t.name} in {t.scope}: {t.stage}, {t.passed} of {len(t.legs)} legs pass, needs {t.need}"
        + (f", {t.left}" if t.left else "")
        for t in view.theses
    ]


def _hosts(view: StatusView, now: float) -> list[str]:
    if not view.hosts:
        return []
    from killgate.cli.hosts import host_lines

    return host_lines(view.hosts, now)


def _signals(health: HealthView, now: float) -> list[str]:
    readings = [f"{s.mark} {s.label} {s.text}" for s in health.in_use()]
    pairs = output.table(zip_longest(readings[::2], readings[1::2], fillvalue=""))
    is_checked = health.checked_at is not None or health.needs_watch
    return [*pairs, health.caption(now)] if readings and is_checked else pairs


def _not_set_up(view: StatusView, health: HealthView) -> list[str]:
    is_missing = {
        "a council of models": not view.seats,
        "notifications": not health.outbox.is_set,
        "background checks": health.is_watch_optional,
    }
    missing = ", ".join(name for name in is_missing if is_missing[name])
    return [f"not set up: {missing}. `killgate doctor` says how"] if missing else []
