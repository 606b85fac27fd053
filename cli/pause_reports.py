"""What `pause` and `resume` say once they have acted."""

import math
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from killgate.agents import reach
from killgate.cli import output
from killgate.core import agent_names
from killgate.core.home import FLEET, GLOBAL, MAIN, Home
from killgate.core.text import counted, did_you_mean, one_line, span
from killgate.engine.records import calls, scope_totals
from killgate.engine.records.holds import resume_command, revive_command
from killgate.engine.records.hosts import membership, node_of
from killgate.engine.service.governed import FAULTS, Governed
from killgate.engine.views import lever, snapshots
from killgate.engine.views.hosts import HostView, host_views
from killgate.engine.views.lever_text import hold_lines, job_text, listed, mirror_text, reach_lines
from killgate.lever import policy_copy, registry, skips, switch


def of_pause(
    home: Home, scope: str, paused: switch.Paused, as_json: bool, wait: Callable[[], None]
) -> bool:
    """Print what a pause reached. Returns whether every host has confirmed it.

    `wait` returns once no job is finishing any longer.
    """
    fault = Governed(home).record_spooled()
    view = _lever_view(home)
    ended = [one_line(job.name) for job in paused.ended]
    if not as_json:
        output.say(*(line for hold in view.holds for line in hold_lines(hold, view.now)))
        output.say(*listed("Ended", ended), *reach_lines(view))
        output.flush()  # finishing jobs and other hosts may take seconds
    if fault is None:
        Governed(home).announce_pauses()
    finished = []
    if paused.finishing:
        shown = {job.pid for job in view.finishing}
        _wait_with_countdown(wait, view.finishing)
        view = _lever_view(home)
        alive = {job.pid for job in view.jobs}
        finished = [one_line(job.name) for job in paused.finishing if job.pid not in alive]
        if not as_json:
            output.say(*_outcome_lines(view, shown, finished))
    hosts = _hosts(home) if membership(home) else ()
    is_about_agents = scope in (GLOBAL, FLEET) or agent_names.agent_of(scope)
    agents = reach.of_agents(home.path) if is_about_agents else []
    if as_json:
        output.emit(
            {
                "paused": view.holds,
                "frozen": view.frozen,
                "finished": finished,
                "ended": ended,
                "not_reached": view.not_reached,
                "still_running": view.still_running,
                "exempt": [{"name": name, "reason": why} for name, why in view.exempt.items()],
                "mirrors": view.mirrors,
                "not_covered": view.not_covered,
                "audited_at": view.audited_at,
                "drill": view.drill,
                "recorded": fault is None,
                "hosts": hosts or (),
                "coding_agents": [one._asdict() | {"covered": one.is_covered} for one in agents],
            }
        )
    else:
        output.say(*listed("Agents", [line for one in agents for line in one.lines()]))
        others = (host for host in hosts or () if not host.is_here)
        output.say(*listed("Hosts", [_host_text(host, view.now) for host in others]))
        output.say(*listed("To lift it", [resume_command(scope)]))
    if agent := agent_names.agent_of(scope):
        _mention_if_unknown(home, agent)
    elif scope not in (GLOBAL, MAIN, FLEET) and not hosts:
        _mention_if_unused(home, scope, view, paused)
    for mirror in paused.mirrors:
        if mirror.state == "missing":
            output.warn(f"Cannot write the mirror {mirror.path}: {mirror.why}.")
    for problem in paused.faults:
        output.warn(problem)
    if fault and not hosts:
        output.warn(f"The pause holds, and its record waits for the ledger. {fault}")
    if hosts is None:
        output.warn("OTHER HOSTS ARE NOT CONFIRMED as paused. Run `killgate pause` on each.")
    return hosts is not None and all(host.confirmed_pause for host in hosts)


def of_resume(
    home: Home, resumed: switch.Resumed, scope: str, as_json: bool, *, catching_up: bool
) -> None:
    """Print what a resume lifted and let go, and what is still paused."""
    lifted, staying = ([*map(lever.hold_view, each)] for each in (resumed.lifted, resumed.staying))
    thawed, ended = ([*map(lever.job_view, each)] for each in (resumed.thawed, resumed.ended))
    mirrors = [lever.mirror_view(mirror) for mirror in resumed.mirrors]
    if as_json:
        report = {"lifted": lifted, "paused": staying, "thawed": thawed, "ended": ended}
        output.emit({**report, "skipped": resumed.skipped, "mirrors": mirrors})
        return
    now, scopes = time.time(), dict.fromkeys(hold.scope for hold in staying)
    skipped = [f"{name}: {counted(count, 'run')}" for name, count in resumed.skipped.items()]
    can_catch_up = not skips.waiting(home).keys().isdisjoint(resumed.skipped)
    if not (lifted or scope in scopes):
        name = agent_names.agent_of(scope) or scope
        output.say("There is no global pause." if scope == GLOBAL else f"{name} has no pause.")
    for hold in lifted:
        output.say(*hold_lines(hold, now, "Lifted: pause of"))
    output.say(
        *listed("Thawed", [job_text(job, now) for job in thawed]),
        *listed("Ended", [job_text(job, now) for job in ended]),
        *listed("Skipped", skipped),
        *listed(
            "To catch up", ["killgate job catch-up"] if can_catch_up and not catching_up else []
        ),
        *listed("Mirror", [mirror_text(mirror) for mirror in mirrors]),
    )
    for name in scopes:
        held = [hold for hold in staying if hold.scope == name]
        output.say(*(line for hold in held for line in hold_lines(hold, now, "STILL PAUSED:")))
        killed = any(hold.kind == "kill" for hold in held)
        output.say(f"  To lift it: {revive_command(name) if killed else resume_command(name)}")
    if not staying:
        output.say("Nothing is paused.")


def _mention_if_unused(
    home: Home, scope: str, view: lever.LeverView, paused: switch.Paused
) -> None:
    """Warn of a scope that may be mistyped: it is paused like any other, but stops nothing."""
    known = {MAIN, FLEET, *(routine.scope for routine in view.routines if routine.scope)}
    known.update(
        snapshots.with_any_ledger(home, lambda r: scope_totals.live_scopes(r) if r else [])
    )
    with suppress(*FAULTS):
        known.update(*(job.flags for job in (*paused.ended, *registry.running(home))))
        known.update(policy_copy.read(home).mirrors)
    if scope not in known:
        hint = did_you_mean(scope, known) or "`killgate pause` stops every scope."
        output.warn(f"Nothing is known to run in scope {scope}, so this may stop nothing. {hint}")


def _lever_view(home: Home) -> lever.LeverView:
    node = node_of(home)
    return snapshots.with_any_ledger(
        home, lambda reader: lever.lever_view(reader, home, node, time.time(), live=True)
    )


def _wait_with_countdown(wait: Callable[[], None], finishing: Sequence[lever.JobView]) -> None:
    """Count down on the terminal, if a person is looking."""
    if not (finishing and sys.stderr and sys.stderr.isatty()):
        wait()
        return
    until = max(job.frozen_by or 0 for job in finishing)
    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    try:
        while waiter.is_alive():
            left = span(math.ceil(until - time.time()))
            line = f"  Finishing: at most {left} more. Ctrl-C freezes now."
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            waiter.join(0.25)
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _outcome_lines(
    view: lever.LeverView, awaited: Collection[int | None], finished: list[str]
) -> list[str]:
    """Say what became of the jobs that were finishing, which have the `awaited` pids."""
    jobs = [job for job in view.jobs if job.pid in awaited]
    frozen = [job_text(job, view.now) for job in jobs if job.state == "frozen"]
    others = [job_text(job, view.now) for job in jobs if job.state == "still_running"]
    return [
        *listed("Finished", finished),
        *listed("Now frozen", frozen),
        *listed("STILL RUNNING", others),
    ]


def _mention_if_unknown(home: Home, agent: str) -> None:
    """Warn of an agent's name that may be mistyped, since pausing that stops nothing."""
    Governed(home).record_calls()
    known = snapshots.with_any_ledger(home, lambda r: calls.names(r) if r else [agent])
    if agent not in known:
        hint = did_you_mean(agent, known) or "`killgate pause` stops every agent."
        output.warn(f"No agent named {agent} has made a call, so this may stop nothing. {hint}")


def _hosts(home: Home) -> tuple[HostView, ...] | None:
    """How the hosts stand once they have had time to answer, or None if the ledger cannot say."""
    try:
        Governed(home).await_hosts()
        with snapshots.present(home) as snapshot:
            return host_views(snapshot)
    except FAULTS:
        return None


def _host_text(host: HostView, now: float) -> str:
    if not host.confirmed_pause:
        return f"{host.name}: NOT CONFIRMED ({host.contact(now)})"
    ended = f"{host.ended} ended, " if host.ended else ""
    jobs = f"{ended}{host.frozen} frozen, {host.still_running} still running"
    return ", ".join(filter(None, (f"{host.name}: paused", host.finishing_text(now), jobs)))
