"""The recurring work that the watch and `killgate health` share."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from killgate.core.durations import seconds
from killgate.core.errors import KillgateError, TooLateError
from killgate.core.home import GLOBAL
from killgate.core.text import counted
from killgate.engine.notify import alarms, outbox
from killgate.engine.policy.applied_policy import in_force
from killgate.engine.policy.settings import Policy
from killgate.engine.records import escalations, hosts, theses
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.watch import Collecting, KnownGaps
from killgate.engine.thesis import lifecycle, observing, publishing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import coverage
from killgate.lever.coverage import Gap

_HEARTBEAT_TIMEOUT = 10.0
_HEARTBEAT_TRIES = 2


class Task(NamedTuple):
    """One piece of slow work. Its name goes into the alarm if it fails."""

    name: str
    run: Callable[[], object]
    every: float = 0  # the seconds that the watch leaves between runs


def due(
    workspace: Workspace, policy: Policy, *, checked: bool, is_running: Callable[[str], bool]
) -> Iterator[Task]:
    """The tasks that are called for, in order. Start each before asking for the next.

    `checked` tells whether a health check has just gone through.
    """
    sre = policy.sre
    for name in metrics_due(workspace.snapshot(), policy):
        yield Task(f"metrics.{name}", partial(collect, workspace, name))
    # A gate is not judged on old figures while fresh ones are on their way.
    awaited = {one.scope for name, one in policy.metrics.items() if is_running(f"metrics.{name}")}
    for scope in theses_due(workspace.snapshot(), policy):
        if scope not in awaited:
            yield Task(f"the thesis of {scope}", partial(lifecycle.advance, workspace, scope))
    if policy.publish:
        yield Task("publishing", partial(publish_verdicts, workspace))
    yield Task("the audit", partial(repeat_audit, workspace), seconds(sre.audit_every))
    if checked and sre.heartbeat_url_env:
        ping = partial(send_heartbeat, workspace, sre.heartbeat_url_env)
        yield Task("the heartbeat", ping, seconds(sre.remote_every))


def mind_deadlines(workspace: Workspace) -> None:
    """Expire and remind. End the alarms of duties that the policy no longer has."""
    with workspace.write() as tx:
        snapshot, policy = workspace.snapshot(tx), workspace.policy(tx)
        escalations.expire_due(tx, snapshot)
        outbox.post_reminders(tx, snapshot, seconds(policy.sre.remind_every))
        prefix = f"metrics:{workspace.node}:"
        for name in set(alarms.named(tx, prefix)).difference(policy.metrics):
            alarms.clear(tx, prefix + name)
        if not policy.sre.heartbeat_url_env:
            alarms.clear(tx, f"heartbeat:{workspace.node}")


def theses_due(snapshot: Snapshot, policy: Policy) -> list[str]:
    """Their scopes. A host with no seats leaves them to any with a council that is in contact."""
    due = [scope for scope in theses.scopes(snapshot.reader) if lifecycle.is_due(snapshot, scope)]
    if due and not policy.council.roster:
        ages = snapshot.contact_ages()
        others = (node for node, age in ages.items() if age < hosts.OUT_OF_CONTACT)
        if any(in_force(snapshot.reader, node).policy.council.roster for node in others):
            return []
    return due


def publish_verdicts(workspace: Workspace) -> None:
    with suppress(TooLateError):  # another host, or a pause, came first: that is no fault
        publishing.publish_due(workspace)


def metrics_due(snapshot: Snapshot, policy: Policy) -> list[str]:
    return [
        name
        for name, source in policy.metrics.items()
        if not (last := snapshot.reader.last(f"collecting:{snapshot.node}:{name}"))
        or abs(snapshot.now - last.at) >= seconds(source.every)
    ]


def collect(workspace: Workspace, name: str) -> None:
    with workspace.write() as tx:
        if name not in metrics_due(workspace.snapshot(tx), workspace.policy(tx)):
            return
        tx.append(
            Collecting(name), GLOBAL, key=f"collecting:{workspace.node}:{name}", actor="killgate"
        )
    problem = ""
    try:
        observing.collect(workspace, name)
    except KillgateError as error:
        problem = f"Metrics are not being collected. {error}"
    with workspace.write() as tx:
        alarms.keep(tx, f"metrics:{workspace.node}:{name}", problem)


def send_heartbeat(workspace: Workspace, url_env: str) -> None:
    """Only after a check that went through, so that silence tells of any kind of failure."""
    for _ in range(_HEARTBEAT_TRIES):
        if not (problem := _ping(workspace.secrets.get(url_env), url_env)):
            break
    with workspace.write() as tx:
        text = problem and f"The heartbeat does not get through: {problem}."
        alarms.keep(tx, f"heartbeat:{workspace.node}", text)


def _ping(url: str | None, url_env: str) -> str:
    from killgate.engine import web

    if not url:
        return f"{url_env} is not in the environment or secrets.env"
    try:
        answer = web.fetch("GET", url, timeout=_HEARTBEAT_TIMEOUT).strip()
    except KillgateError as error:
        return str(error)
    # Healthchecks answers 200 to a ping that it ignores.
    return f"the answer was {answer[:40]}" if answer.startswith("OK (") else ""


_MOST_NAMED = 5


def repeat_audit(workspace: Workspace) -> None:
    from killgate.audit import survey

    before = coverage.read(workspace.home)
    now = survey.repeat(workspace.home)
    gaps = {_identity(gap): gap for gap in now.gaps}
    key, prefix = f"gaps:{workspace.node}", f"unguarded:{workspace.node}:"
    with workspace.write() as tx:
        recorded = tx.newest(key, KnownGaps)
        at_first = now.gaps if before.audited_at is None else before.gaps
        known = recorded.alarms if recorded else dict.fromkeys(map(_identity, at_first), "")
        # The record's keys are masked, so the gaps are looked up in the same form.
        gaps = {workspace.masker(tx)(name): gap for name, gap in gaps.items()}
        alarm = str(tx.head.seq)
        if new := [gap for name, gap in gaps.items() if name not in known]:
            alarms.sound(tx, prefix + alarm, _announcement(new))
        standing = KnownGaps({name: known.get(name, alarm) for name in gaps})
        for over in set(alarms.named(tx, prefix)).difference(standing.alarms.values()):
            alarms.clear(tx, prefix + over)
        if standing != (recorded or KnownGaps({})) or (recorded is None and now.audited_at):
            tx.append(standing, GLOBAL, key=key, actor="killgate")


def _identity(gap: Gap) -> str:
    """Without its line, which moves whenever one is added above it."""
    return f"{gap.name} in {re.sub(r':[0-9]+$', '', gap.where)}"


def _announcement(new: list[Gap]) -> str:
    named = "; ".join(f"{gap.name} ({gap.status}, {gap.where})" for gap in new[:_MOST_NAMED])
    more = f"; and {len(new) - _MOST_NAMED} more" * (len(new) > _MOST_NAMED)
    jobs = counted(len(new), "newly scheduled job")
    return f"A pause may not reach {jobs}: {named}{more}. See: killgate adopt"
