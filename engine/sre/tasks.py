"""The recurring work that the watch and `killgate health` share."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import ClassVar, NamedTuple

from killgate.core.errors import KillgateError, TooLateError
from killgate.core.home import GLOBAL
from killgate.engine import alarms
from killgate.engine.escalations import asking
from killgate.engine.hosts import roll
from killgate.engine.moment import Moment
from killgate.engine.notify import reminders
from killgate.engine.policy.model import Policy, in_force
from killgate.engine.reading.durations import seconds
from killgate.engine.site import Site
from killgate.engine.sre import auditing
from killgate.engine.theses import course, observing, publishing, state
from killgate.store.record import Body

_HEARTBEAT_TIMEOUT = 10.0
_HEARTBEAT_TRIES = 2


class Collecting(Body, frozen=True):
    kind: ClassVar[str] = "collecting"
    name: str


class Task(NamedTuple):
    """One piece of slow work. Its name goes into the alarm if it fails."""

    name: str
    run: Callable[[], object]
    every: float = 0  # the seconds that the watch leaves between runs


def due(
    site: Site, policy: Policy, *, checked: bool, is_running: Callable[[str], bool]
) -> Iterator[Task]:
    """The tasks that are called for, in order. Start each before asking for the next.

    `checked` tells whether a health check has just gone through.
    """
    sre = policy.sre
    for name in metrics_due(site.moment(), policy):
        yield Task(f"metrics.{name}", partial(collect, site, name))
    # A gate is not judged on old figures while fresh ones are on their way.
    awaited = {one.scope for name, one in policy.metrics.items() if is_running(f"metrics.{name}")}
    for scope in theses_due(site.moment(), policy):
        if scope not in awaited:
            yield Task(f"the thesis of {scope}", partial(course.advance, site, scope))
    if policy.publish:
        yield Task("publishing", partial(publish_verdicts, site))
    yield Task("the audit", partial(auditing.repeat, site), seconds(sre.audit_every))
    if checked and sre.heartbeat_url_env:
        ping = partial(send_heartbeat, site, sre.heartbeat_url_env)
        yield Task("the heartbeat", ping, seconds(sre.remote_every))


def mind_deadlines(site: Site) -> None:
    """Expire and remind. End the alarms of duties that the policy no longer has."""
    with site.write() as tx:
        moment, policy = site.moment(tx), site.policy(tx)
        asking.expire_due(tx, moment)
        reminders.post_due(tx, moment, seconds(policy.sre.remind_every))
        prefix = f"metrics:{site.node}:"
        for name in set(alarms.named(tx, prefix)).difference(policy.metrics):
            alarms.clear(tx, prefix + name)
        if not policy.sre.heartbeat_url_env:
            alarms.clear(tx, f"heartbeat:{site.node}")


def theses_due(moment: Moment, policy: Policy) -> list[str]:
    """Their scopes. A host with no seats leaves them to any with a council that is in contact."""
    due = [scope for scope in state.scopes(moment.reader) if course.is_due(moment, scope)]
    if due and not policy.council.roster:
        ages = moment.contact_ages()
        others = (node for node, age in ages.items() if age < roll.OUT_OF_CONTACT)
        if any(in_force(moment.reader, node).policy.council.roster for node in others):
            return []
    return due


def publish_verdicts(site: Site) -> None:
    with suppress(TooLateError):  # another host, or a pause, came first: that is no fault
        publishing.publish_due(site)


def metrics_due(moment: Moment, policy: Policy) -> list[str]:
    return [
        name
        for name, source in policy.metrics.items()
        if not (last := moment.reader.last(f"collecting:{moment.node}:{name}"))
        or abs(moment.now - last.at) >= seconds(source.every)
    ]


def collect(site: Site, name: str) -> None:
    with site.write() as tx:
        if name not in metrics_due(site.moment(tx), site.policy(tx)):
            return
        tx.append(Collecting(name), GLOBAL, key=f"collecting:{site.node}:{name}", actor="killgate")
    problem = ""
    try:
        observing.collect(site, name)
    except KillgateError as error:
        problem = f"Metrics are not being collected. {error}"
    with site.write() as tx:
        alarms.keep(tx, f"metrics:{site.node}:{name}", problem)


def send_heartbeat(site: Site, url_env: str) -> None:
    """Only after a check that went through, so that silence tells of any kind of failure."""
    for _ in range(_HEARTBEAT_TRIES):
        if not (problem := _ping(site.secrets.get(url_env), url_env)):
            break
    with site.write() as tx:
        text = problem and f"The heartbeat does not get through: {problem}."
        alarms.keep(tx, f"heartbeat:{site.node}", text)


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
