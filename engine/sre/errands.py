"""The watch's smaller duties: deadlines, gates, metrics and the heartbeat."""

from contextlib import suppress
from typing import ClassVar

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
from killgate.engine.theses import course, observing, publishing, state
from killgate.store.record import Body

_HEARTBEAT_TIMEOUT = 10.0
_HEARTBEAT_TRIES = 2


class Collecting(Body, frozen=True):
    kind: ClassVar[str] = "collecting"
    name: str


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


def advance_theses(site: Site) -> None:
    moment = site.moment()
    for scope in theses_due(moment, site.policy(moment.reader)):
        course.advance(site, scope)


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
