"""`killgate doctor`: try the set-up, and say in plain words what is wrong with it."""

import stat
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from killgate.core.text import counted, one_line
from killgate.engine.council import round, seat_status
from killgate.engine.maintenance import recovery
from killgate.engine.notify import delivery
from killgate.engine.policy import applied_policy
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Policy, Seat
from killgate.engine.records import recoveries
from killgate.engine.records.votes import Vote, dollars
from killgate.engine.views.agents import shadow_views
from killgate.engine.views.health import health_view
from killgate.engine.watch.probes import can_start
from killgate.engine.workspace import config_file
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever.secrets import NOT_SET
from killgate.store.backend import Progress

_TRIAL_REQUEST: dict[str, object] = {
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


class Diagnosis(Struct, frozen=True):
    """One line of the doctor's report. `text` reads on from `subject`."""

    subject: str
    state: Literal["ok", "advice", "fault"]
    text: str
    optional: bool = False  # advice on something that this user may never want


def examine(
    workspace: Workspace, progress: Progress, *, send_test: bool = False
) -> Iterator[Diagnosis]:
    """Run every check, and yield what each finds. `send_test` also sends a test notification.

    Each seat is asked for one real vote, which is not recorded and authorises nothing. The whole
    ledger is read, since damage to an old record shows nowhere else; `progress` follows that.
    """
    for path in (workspace.home.path, workspace.home.secrets):
        if path.exists() and stat.S_IMODE(path.stat().st_mode) & 0o077:
            yield Diagnosis("home", "fault", f"others can reach {path}: `chmod go= {path}`")
    try:
        with workspace.write() as tx:
            applied, mask = workspace.applied(tx), workspace.masker(tx)
        damage = recovery.diagnose(workspace, progress)
    except FAULTS as error:
        yield Diagnosis("ledger", "fault", str(error))
        return
    if damage:
        yield Diagnosis("ledger", "fault", f"is damaged: {damage}. Run `killgate recover`")
        return
    records = counted(tx.head.seq, "record")
    yield Diagnosis("ledger", "ok", f"is intact and can be written ({records})")
    checks = [
        _last_recovery,
        _shared_ledger,
        _config,
        _shadow,
        _secrets,
        _seats,
        _briefing,
        _programs,
        _watch,
    ]
    if send_test:
        checks.append(_test_message)
    for check in checks:
        for diagnosis in check(workspace, applied):
            yield structs.replace(diagnosis, text=one_line(mask(diagnosis.text), 600))


def _last_recovery(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    """Report what the last recovery lost: a fault until its pause is lifted, then advice."""
    snapshot = workspace.snapshot()
    if record := snapshot.reader.find_last(recoveries.Recovery.kind):
        recovered = record.read(recoveries.Recovery)
        lost = recovered.lost
        if lost is None:  # an earlier release did not record what was lost
            lost = (f"whatever followed record {recovered.kept}",)
        if lost:
            is_paused = any(hold.id == recovered.hold for hold in snapshot.holds())
            text = f"on {record.time[:10]} could not read {'; '.join(lost)}"
            text += f", so {recoveries.AT_RISK} may be lost"
            yield Diagnosis("recovery", "fault" if is_paused else "advice", text)


def _shared_ledger(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    if workspace.ledger.backend.shared:
        from killgate.engine.hosts import roles

        if problem := roles.outdated(workspace.ledger.backend):
            text = f"{problem}. Run `killgate init` with its owner's URL"
            yield Diagnosis("ledger", "fault", text)


def _config(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    try:
        config_file.read_file(workspace)
    except FAULTS as error:
        yield Diagnosis("policy", "fault", str(error))
        return
    if applied_policy.edits_are_waiting(workspace.home, applied):
        text = f"{applied_policy.EDITS_WAITING} What follows is without them."
        yield Diagnosis("policy", "advice", text)
    else:
        yield Diagnosis("policy", "ok", f"killgate.toml is in force ({applied.id})")


def _shadow(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    snapshot = workspace.snapshot()
    for shadow in shadow_views(snapshot):
        yield Diagnosis("SHADOW", "advice", f"in {shadow.text(snapshot.now)}")


def _secrets(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    for name in applied.secret_names:
        if workspace.secrets.get(name) is None:
            yield Diagnosis(name, "fault", NOT_SET)
        elif not workspace.secrets.is_stored(name):
            text = "is only in this shell. For cron, put it in secrets.env"
            yield Diagnosis(name, "advice", text)


def _seats(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    policy, seats = applied.policy, applied.policy.council.seats
    if not seats:
        text = "is not set up, so risky calls wait for you. To have models vote on them, add seats"
        yield Diagnosis("council", "advice", f"{text} to killgate.toml", optional=True)
    asked = policy.council.askable
    request = {**_TRIAL_REQUEST, "charter": policy.council.charter}
    arriving = round.replies(workspace, policy, asked, request) if asked else ()
    replies = {reply.seat: reply for reply in arriving}
    benched = seat_status.benched(workspace.read(), workspace.node)
    for place, seat in enumerate(seats):
        if reply := replies.get(seat.name):
            yield _trial_vote(seat, round.as_vote(reply, own_cost=bool(seat.command)), policy)
        elif any(not fix.when_council_down for fix in policy.sre.fixes.values()):
            text = "is external, so the watch cannot ask it, and its repairs wait for you"
            yield Diagnosis(seat.name, "advice", text)
        else:
            yield Diagnosis(seat.name, "ok", "is external: its votes are handed in with --votes")
        twins = [other for other in seats[:place] if seat.model and other.model == seat.model]
        if twins:
            text = f"is on the same model as {twins[0].name}, so they will tend to err together"
            yield Diagnosis(seat.name, "advice", text)
        if seat.name in benched:
            yield Diagnosis(seat.name, "fault", "is benched after a self-halt: `killgate health`")


def _trial_vote(seat: Seat, vote: Vote, policy: Policy) -> Diagnosis:
    if vote.fault:
        text = f"{vote.problem.rstrip('.')}."
        if "HTTP 404" in vote.problem:
            text += f" Check the model's name, {seat.model!r}, and base_url."
        return Diagnosis(seat.name, "fault", text)
    took = f"{(vote.latency_ms or 0) / 1000:.1f}s, {dollars(vote.cost_usd)}"
    if vote.cost_usd is None and seat.model and policy.budget.usd_per_day is not None:
        unpriced = "The budget cannot count it: set usd_per_million_in and usd_per_million_out"
        return Diagnosis(seat.name, "advice", f"votes ({took}). {unpriced}")
    return Diagnosis(seat.name, "ok", f"votes {vote.word} at {vote.confidence} on a trial ({took})")


def _briefing(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    if source := applied.policy.briefing:
        text, problem = round.fetch_briefing(workspace, source, "main", "a test of the connection")
        size = f"gives {counted(len(text), 'character')}"
        yield Diagnosis("briefing", "fault" if problem else "ok", problem or size)


def _programs(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    """Look for the programs that run only when something has gone wrong already."""
    policy = applied.policy
    commands = {f"sre.fixes.{name}": fix.command for name, fix in policy.sre.fixes.items()}
    commands |= {
        f"{seat.name}.restart": seat.restart for seat in policy.council.seats if seat.restart
    }
    if policy.notify.command:
        commands["notify"] = policy.notify.command
    for subject, (program, *_) in commands.items():
        if not can_start(workspace.home, program):
            yield Diagnosis(subject, "fault", f"there is no program {program}")


def _watch(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    snapshot = workspace.snapshot()
    health = health_view(snapshot, recent=1)
    if health.watch.state == "running" and not health.watch.problem:
        yield Diagnosis("watch", "ok", "runs")
    elif health.is_watch_optional:
        text = "is not set up. `killgate watch --install` adds background checks and reminders"
        yield Diagnosis("watch", "advice", text, optional=True)
    else:
        text = f"{health.watch.text(snapshot.now)}. For background checks, run `killgate watch`"
        yield Diagnosis("watch", "advice", text)
    if warning := health.outbox.warning(snapshot.now):
        yield Diagnosis("notify", "fault", warning)
    elif not health.outbox.is_set:
        text = "is not set up. To get questions while you are away: `killgate phone ntfy`"
        yield Diagnosis("notify", "advice", text, optional=True)


def _test_message(workspace: Workspace, applied: Applied) -> Iterator[Diagnosis]:
    if not applied.policy.notify.is_set:
        yield Diagnosis("notify", "fault", "no test was sent: add a [notify] table, and apply it")
    for target, ok, receipt, _ in delivery.send_test(workspace):
        text = f"{target} took the test message" if ok else f"{target} failed: {receipt}"
        yield Diagnosis("notify", "ok" if ok else "fault", text)
