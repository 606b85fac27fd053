"""The recurring work that the watch and `killgate health` share.

It covers deadlines, metrics, theses, publishing, the audit of scheduled jobs and the heartbeat.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from killgate.core.durations import seconds
from killgate.core.errors import KillgateError, TooLateError
from killgate.core.home import GLOBAL
from killgate.core.text import counted
from killgate.engine.gate import estimates, shadow_notices
from killgate.engine.notify import alarms, outbox
from killgate.engine.policy.applied_policy import in_force
from killgate.engine.policy.settings import Policy
from killgate.engine.records import escalations, hosts, theses
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import Collecting, KnownGaps
from killgate.engine.thesis import lifecycle, observing, publishing
from killgate.engine.watch import pause_notices, routine_alarms
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import coverage
from killgate.lever.coverage import Gap
from killgate.rules.saves import storage

_HEARTBEAT_TIMEOUT = 10.0
_HEARTBEAT_TRIES = 2
_MAX_GAPS_NAMED = 5


class Task(NamedTuple):
    """One piece of slow work. Its name goes into the alarm if it fails."""

    name: str
    run: Callable[[], object]
    every: float = 0  # the seconds that the watch leaves between runs


def due(
    workspace: Workspace, policy: Policy, *, checked: bool, is_running: Callable[[str], bool]
) -> Iterator[Task]:
    """Yield the tasks that are called for, in order. Start each before asking for the next.

    `checked` says whether a health check has just succeeded.
    """
    sre = policy.sre
    for name in _metrics_due(workspace.snapshot(), policy):
        yield Task(f"metrics.{name}", partial(_collect_metrics, workspace, name))
    # A thesis is not judged on old figures while fresh ones are being collected.
    collecting_for = {
        source.scope for name, source in policy.metrics.items() if is_running(f"metrics.{name}")
    }
    for scope in _theses_due(workspace.snapshot(), policy):
        if scope not in collecting_for:
            yield Task(f"the thesis of {scope}", partial(lifecycle.advance, workspace, scope))
    if policy.publish:
        yield Task("publishing", partial(_publish_verdicts, workspace))
    yield Task("the audit", partial(_repeat_audit, workspace), every=seconds(sre.audit_every))
    yield Task("agents' costs", partial(estimates.update, workspace), every=60)
    yield Task("old saves", partial(storage.prune, workspace.home.path), every=3600)
    # No heartbeat is sent without a health check, so any kind of failure shows as silence.
    if checked and sre.heartbeat_url_env:
        send = partial(_send_heartbeat, workspace, sre.heartbeat_url_env)
        yield Task("the heartbeat", send, every=seconds(sre.remote_every))


def handle_deadlines(workspace: Workspace) -> None:
    """Expire overdue escalations, and post reminders and the notice that shadow mode is ending.

    It also clears the alarms of any metric source or heartbeat that has left the policy, and
    reports on the routines and on any pause that a script has set.
    """
    with workspace.write() as tx:
        snapshot, policy = workspace.snapshot(tx), workspace.policy(tx)
        escalations.expire_due(tx, snapshot)
        outbox.post_reminders(tx, snapshot, seconds(policy.sre.remind_every))
        shadow_notices.warn_of_end(tx, snapshot)
        prefix = f"metrics:{workspace.node}:"
        for name in set(alarms.names_under(tx, prefix)).difference(policy.metrics):
            alarms.clear(tx, prefix + name)
        if not policy.sre.heartbeat_url_env:
            alarms.clear(tx, f"heartbeat:{workspace.node}")
    routine_alarms.review(workspace)
    pause_notices.post_due(workspace)


def _metrics_due(snapshot: Snapshot, policy: Policy) -> list[str]:
    names = []
    for name, source in policy.metrics.items():
        last = snapshot.reader.last(_collecting_key(snapshot.node, name))
        if last is None or abs(snapshot.now - last.at) >= seconds(source.every):
            names.append(name)
    return names


def _collect_metrics(workspace: Workspace, name: str) -> None:
    # Claim the run on the ledger first, so that two processes do not both make it.
    with workspace.write() as tx:
        if name not in _metrics_due(workspace.snapshot(tx), workspace.policy(tx)):
            return
        key = _collecting_key(workspace.node, name)
        tx.append(Collecting(name), GLOBAL, key=key, actor="killgate")
    problem = ""
    try:
        observing.collect(workspace, name)
    except KillgateError as error:
        problem = f"Metrics are not being collected. {error}"
    with workspace.write() as tx:
        alarms.sound_or_clear(tx, f"metrics:{workspace.node}:{name}", problem)


def _collecting_key(node: str, name: str) -> str:
    return f"collecting:{node}:{name}"


def _theses_due(snapshot: Snapshot, policy: Policy) -> list[str]:
    """List the scopes whose thesis needs attention from this host.

    A host with no seats leaves them all to another that has seats and is in contact.
    """
    reader = snapshot.reader
    scopes = [scope for scope in theses.scopes(reader) if lifecycle.is_due(snapshot, scope)]
    if scopes and not policy.council.roster:
        ages = snapshot.contact_ages()
        in_contact = (node for node, age in ages.items() if age < hosts.OUT_OF_CONTACT)
        if any(in_force(reader, node).policy.council.roster for node in in_contact):
            return []
    return scopes


def _publish_verdicts(workspace: Workspace) -> None:
    with suppress(TooLateError):  # another host or a pause came first, which is not a failure
        publishing.publish_due(workspace)


def _send_heartbeat(workspace: Workspace, url_env: str) -> None:
    for _ in range(_HEARTBEAT_TRIES):
        problem = _ping(workspace, url_env)
        if not problem:
            break
    text = f"The heartbeat does not get through: {problem}." if problem else ""
    with workspace.write() as tx:
        alarms.sound_or_clear(tx, f"heartbeat:{workspace.node}", text)


def _ping(workspace: Workspace, url_env: str) -> str:
    """Send one heartbeat. Return what went wrong, or "" if it was accepted."""
    from killgate.engine import web

    try:
        url = workspace.secrets.required(url_env)
        answer = web.fetch("GET", url, timeout=_HEARTBEAT_TIMEOUT).strip()
    except KillgateError as error:
        return str(error)
    # Healthchecks answers 200, with a reason in brackets, to a ping that it ignores.
    return f"the answer was {answer[:40]}" if answer.startswith("OK (") else ""


def _repeat_audit(workspace: Workspace) -> None:
    """Audit the scheduled jobs again, and sound an alarm for new ones that a pause would miss.

    The jobs that one audit finds share an alarm, which ends when none of them is a gap any more.
    """
    from killgate.audit import survey

    previous = coverage.read(workspace.home)
    current = survey.repeat(workspace.home)
    key, prefix = f"gaps:{workspace.node}", f"unguarded:{workspace.node}:"
    with workspace.write() as tx:
        recorded = tx.newest(key, KnownGaps)
        if recorded:
            alarm_of = recorded.alarms
        else:  # the gaps that the very first audit found sound no alarm
            first_audit = current if previous.audited_at is None else previous
            alarm_of = dict.fromkeys(map(_gap_id, first_audit.gaps), "")
        # The ledger masks secrets in what it records, so look the gaps up in that same form.
        mask = workspace.masker(tx)
        gaps = {mask(_gap_id(gap)): gap for gap in current.gaps}
        new_gaps = [gap for name, gap in gaps.items() if name not in alarm_of]
        new_alarm = str(tx.head.seq)
        if new_gaps:
            alarms.sound(tx, prefix + new_alarm, _new_gaps_text(new_gaps))
        known = KnownGaps({name: alarm_of.get(name, new_alarm) for name in gaps})
        for ended in set(alarms.names_under(tx, prefix)).difference(known.alarms.values()):
            alarms.clear(tx, prefix + ended)
        is_first_record = recorded is None and current.audited_at
        if is_first_record or known != (recorded or KnownGaps({})):
            tx.append(known, GLOBAL, key=key, actor="killgate")


def _gap_id(gap: Gap) -> str:
    """Name a gap without its line number, which changes when a line is added above it."""
    return f"{gap.name} in {re.sub(r':[0-9]+$', '', gap.where)}"


def _new_gaps_text(gaps: list[Gap]) -> str:
    names = [f"{gap.name} ({gap.status}, {gap.where})" for gap in gaps[:_MAX_GAPS_NAMED]]
    if len(gaps) > _MAX_GAPS_NAMED:
        names.append(f"and {len(gaps) - _MAX_GAPS_NAMED} more")
    jobs = counted(len(gaps), "newly scheduled job")
    return f"A pause may not reach {jobs}: {'; '.join(names)}. See: killgate adopt"
