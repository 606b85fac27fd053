"""Try the set-up, and say in plain words what is wrong with it."""

import stat
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from killgate.core.text import counted, one_line
from killgate.engine import recovery
from killgate.engine.council import briefing, standing
from killgate.engine.council.settings import Seat
from killgate.engine.council.votes import Vote, dollars
from killgate.engine.deciding import hearing
from killgate.engine.notify import courier
from killgate.engine.policy import editing
from killgate.engine.policy.model import Applied, Policy
from killgate.engine.site import FAULTS, Site
from killgate.engine.sre.seats import can_start
from killgate.engine.views.health import health_view
from killgate.store.progress import unwatched

_TRIAL: dict[str, object] = {
    "question": "action",
    "scope": "main",
    "cycle": None,
    "attempt": 1,
    "purpose": "trial",
    "action": {"text": "Print today's date", "command": ["date"], "payload": None, "folder": ""},
    "directives": [],
    "thesis": None,
    "recent_halts": [],
    "briefing": "This is a test of the connection. Nothing will be run.",
}


class Finding(Struct, frozen=True):
    subject: str
    state: Literal["ok", "advice", "fault"]
    text: str


def examine(site: Site, *, send_test: bool = False) -> Iterator[Finding]:
    """Each seat is asked for one real vote, which is not recorded and authorises nothing."""
    for path in (site.home.path, site.home.secrets):
        if path.exists() and stat.S_IMODE(path.stat().st_mode) & 0o077:
            yield Finding("home", "fault", f"others can reach {path}: `chmod go= {path}`")
    try:
        with site.write() as tx:
            applied, mask = site.applied(tx), site.masker(tx)
        damage = recovery.diagnose(site, unwatched)
    except FAULTS as error:
        yield Finding("ledger", "fault", str(error))
        return
    if damage:
        yield Finding("ledger", "fault", f"is damaged: {damage}. Run `killgate recover`")
        return
    records = counted(tx.head.seq, "record")
    yield Finding("ledger", "ok", f"verifies and takes writes, with {records}")
    checks = [
        _last_recovery,
        _shared_ledger,
        _config,
        _secrets,
        _seats,
        _briefing,
        _programs,
        _watch,
    ]
    if send_test:
        checks.append(_test_message)
    for check in checks:
        for finding in check(site, applied):
            yield Finding(finding.subject, finding.state, one_line(mask(finding.text), 600))


def _last_recovery(site: Site, applied: Applied) -> Iterator[Finding]:
    """A fault until the operator lifts the pause that it left, and a reminder after that."""
    moment = site.moment()
    for record in moment.reader.find(recovery.Break.kind, limit=1, newest_first=True):
        mended = record.read(recovery.Break)
        lost = (f"whatever followed record {mended.kept}",) if mended.lost is None else mended.lost
        if lost:
            is_paused = any(hold.id == mended.hold for hold in moment.holds())
            text = f"on {record.time[:10]} could not read {'; '.join(lost)}"
            text += f", so {recovery.AT_RISK} may be lost"
            yield Finding("recovery", "fault" if is_paused else "advice", text)


def _shared_ledger(site: Site, applied: Applied) -> Iterator[Finding]:
    if site.ledger.backend.shared:
        from killgate.engine.hosts import roles

        if problem := roles.outdated(site.ledger.backend):
            yield Finding("ledger", "fault", f"{problem}. Run `killgate init` with its owner's URL")


def _config(site: Site, applied: Applied) -> Iterator[Finding]:
    try:
        editing.read_file(site)
    except FAULTS as error:
        yield Finding("policy", "fault", str(error))
        return
    if editing.edits_are_waiting(site.home, applied):
        yield Finding("policy", "advice", f"{editing.EDITS_WAITING} What follows is without them.")
    else:
        yield Finding("policy", "ok", f"{applied.id} is in force")


def _secrets(site: Site, applied: Applied) -> Iterator[Finding]:
    for name in applied.secret_names:
        if site.secrets.get(name) is None:
            yield Finding(name, "fault", "is not in the environment or secrets.env")
        elif not site.secrets.is_stored(name):
            yield Finding(name, "advice", "is only in this shell. For cron, put it in secrets.env")


def _seats(site: Site, applied: Applied) -> Iterator[Finding]:
    policy, seats = applied.policy, applied.policy.council.seats
    if not seats:
        yield Finding("council", "advice", "has no seats, so every action waits for you")
    asked = [seat for seat in seats if seat.provider != "external"]
    request = {**_TRIAL, "charter": policy.council.charter}
    replies = {r.seat: r for r in hearing.replies(site, policy, asked, request)} if asked else {}
    benched = standing.benched(site.read(), site.node)
    for place, seat in enumerate(seats):
        if reply := replies.get(seat.name):
            yield _trial(seat, hearing.as_vote(reply, own_cost=bool(seat.command)), policy)
        elif any(not fix.when_council_down for fix in policy.sre.fixes.values()):
            text = "is external, so the watch cannot ask it, and its repairs wait for you"
            yield Finding(seat.name, "advice", text)
        else:
            yield Finding(seat.name, "ok", "is external: its votes are handed in with --votes")
        if twin := next((s for s in seats[:place] if s.model and s.model == seat.model), None):
            text = f"is on the same model as {twin.name}, so they will tend to err together"
            yield Finding(seat.name, "advice", text)
        if seat.name in benched:
            yield Finding(seat.name, "fault", "is benched after a self-halt: `killgate health`")


def _trial(seat: Seat, vote: Vote, policy: Policy) -> Finding:
    if vote.fault:
        unknown_model = "HTTP 404" in vote.problem
        hint = f" Check the model's name, {seat.model!r}, and base_url." * unknown_model
        return Finding(seat.name, "fault", f"{vote.problem.rstrip('.')}.{hint}")
    took = f"{(vote.latency_ms or 0) / 1000:.1f}s, {dollars(vote.cost_usd)}"
    if vote.cost_usd is None and seat.model and policy.budget.usd_per_day is not None:
        unpriced = "The budget cannot count it: set usd_per_million_in and usd_per_million_out"
        return Finding(seat.name, "advice", f"votes ({took}). {unpriced}")
    return Finding(seat.name, "ok", f"votes {vote.word} at {vote.confidence} on a trial ({took})")


def _briefing(site: Site, applied: Applied) -> Iterator[Finding]:
    if source := applied.policy.briefing:
        text, problem = briefing.fetch(site, source, "main", "a test of the connection")
        size = f"gives {counted(len(text), 'character')}"
        yield Finding("briefing", "fault" if problem else "ok", problem or size)


def _programs(site: Site, applied: Applied) -> Iterator[Finding]:
    """Those that are only run when something has gone wrong already."""
    policy = applied.policy
    commands = {f"sre.fixes.{name}": fix.command for name, fix in policy.sre.fixes.items()}
    commands |= {
        f"{seat.name}.restart": seat.restart for seat in policy.council.seats if seat.restart
    }
    if policy.notify.command:
        commands["notify"] = policy.notify.command
    for subject, (program, *_) in commands.items():
        if not can_start(site.home, program):
            yield Finding(subject, "fault", f"there is no program {program}")


def _watch(site: Site, applied: Applied) -> Iterator[Finding]:
    moment = site.moment()
    health = health_view(moment, recent=1)
    if health.watch.state == "running" and not health.watch.problem:
        yield Finding("watch", "ok", "runs")
    else:
        yield Finding("watch", "advice", f"{health.watch.text(moment.now)}: `killgate watch`")
    if warning := health.outbox.warning(moment.now):
        yield Finding("notify", "fault", warning)
    elif not health.outbox.is_set:
        yield Finding("notify", "advice", "is not set, so nothing reaches you when you are away")


def _test_message(site: Site, applied: Applied) -> Iterator[Finding]:
    if not applied.policy.notify.is_set:
        yield Finding("notify", "fault", "no test was sent: add a [notify] table, and apply it")
    for target, ok, receipt in courier.send_test(site):
        told = f"{target} took the test message" if ok else f"{target} failed: {receipt}"
        yield Finding("notify", "ok" if ok else "fault", told)
