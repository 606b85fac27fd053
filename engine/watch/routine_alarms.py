"""Tell the operator once when a routine fails, overruns or is missed, and once when it recovers.

Each fault is an alarm, which sounds until a run has gone well.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.home import GLOBAL, Home
from killgate.core.text import ago, span
from killgate.engine.notify import alarms, outbox
from killgate.engine.policy.settings import RoutineConfig
from killgate.engine.records import routines
from killgate.engine.records.routines import Expected, RunHistory
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch import downtime, timetable
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import registry, unwrapped
from killgate.lever.registry import RunningJob
from killgate.store.reader import Reader
from killgate.store.writer import Writer

Fault = Literal["failed", "overlong", "missed"]
FAULTS: tuple[Fault, ...] = get_args(Fault)


class _Facts(NamedTuple):
    """All that is known of one routine."""

    config: RoutineConfig
    history: RunHistory
    expected: Expected
    jobs: Sequence[RunningJob]  # its runs that are under way


def review(workspace: Workspace, *, schedules: bool = True) -> None:
    """Bring the routines' alarms up to date. Without `schedules`, no run is found to be missed."""
    home = workspace.home
    # Jobs are listed first: one that exits meanwhile is then either listed or in the spool.
    jobs = [job for job in registry.running(home) if job.run_unrecorded] + unwrapped.running(home)
    with workspace.write() as tx:
        snapshot, configs = workspace.snapshot(tx), workspace.policy(tx).routines
        expected = timetable.update(tx, snapshot, home, configs)
        histories = {history.name: history for history in routines.histories(tx, snapshot.node)}
        if schedules and (configs or expected):
            downtime.note_sleep(home)
        for name in {*histories, *expected, *configs}:
            facts = _Facts(
                config=configs.get(name, RoutineConfig()),
                history=histories.get(name, RunHistory(name, GLOBAL)),
                expected=expected.get(name, Expected(name)),
                jobs=[job for job in jobs if job.name == name],
            )
            faults: dict[Fault, str] = {
                "failed": _failure(snapshot, facts),
                "overlong": _overrun(snapshot, home, facts),
                "missed": _miss(snapshot, home, facts) if schedules else "",
            }
            _announce(tx, snapshot.node, facts, {key: text for key, text in faults.items() if text})


def sounding(reader: Reader, node: str) -> dict[str, list[Fault]]:
    """Return, by routine, the faults whose alarms sound on a host."""
    faults: dict[str, list[Fault]] = {}
    for fault in FAULTS:
        for name in alarms.names_under(reader, _alarm(node, fault, "")):
            faults.setdefault(name, []).append(fault)
    return faults


def forget(tx: Writer, node: str, name: str) -> None:
    """Clear a routine's alarms, and stop expecting it by a schedule that no longer exists."""
    for fault in FAULTS:
        alarms.clear(tx, _alarm(node, fault, name))
    known = routines.expectations(tx, node).get(name, Expected(name))
    routines.expect(tx, node, replace(known, schedules=(), forgotten_at=tx.now))


def _announce(tx: Writer, node: str, facts: _Facts, faults: dict[Fault, str]) -> None:
    name, scope = facts.history.name, facts.history.scope
    records = {fault: alarms.record_of(tx, _alarm(node, fault, name)) for fault in FAULTS}
    for fault, text in faults.items():
        is_known = fault == "failed" and records["overlong"]  # a run that hung has now died
        alarms.sound(tx, _alarm(node, fault, name), text, scope, None if is_known else "alarm")
    sounded = [record.seq for record in records.values() if record]
    if not sounded:
        return
    last = tx.last(routines.key(node, name))
    has_run_since = last is not None and last.seq > max(sounded)
    result = facts.history.result
    went_well = result == "ran" or (result == "checked" and not facts.jobs)
    if has_run_since and went_well and not faults:
        for fault in FAULTS:
            alarms.clear(tx, _alarm(node, fault, name))
        outbox.post(tx, "recovered", f"Routine {name} has recovered: it ran again.", scope)
    is_started_again = has_run_since and result == "failed"
    if "missed" not in faults and (is_started_again or not facts.expected.schedules):
        alarms.clear(tx, _alarm(node, "missed", name))


def _failure(snapshot: Snapshot, facts: _Facts) -> str:
    history, failed_at = facts.history, facts.history.last_failure
    if not history.failing or failed_at is None or failed_at <= facts.expected.forgotten_at:
        return ""
    if history.failure_cause == "signal" and not facts.expected.schedules:
        return ""  # a service that its manager stopped
    return (
        f"Routine {history.name} failed: {routines.ending(history.failure_code)}. "
        f"For its output, run: {routines.command('routines', history.name)}"
    )


def _overrun(snapshot: Snapshot, home: Home, facts: _Facts) -> str:
    if facts.config.timeout is None:
        return ""
    name, limit = facts.history.name, seconds(facts.config.timeout)
    for job in facts.jobs:
        if job.is_wrapped and job.wrapper.is_alive():
            is_over = registry.marked_at(home, job, "overdue") is not None
        else:  # nothing has kept its time
            lost = downtime.spans(snapshot, home, job.scope or GLOBAL, after=0)
            is_over = downtime.later_by(job.started, limit, lost) < snapshot.now
        if is_over and job.started > facts.expected.forgotten_at:
            return (
                f"Routine {name} is still running past its timeout of {span(limit)}. "
                f"To end it, run: killgate job end {job.pid}"
            )
    return ""


def _miss(snapshot: Snapshot, home: Home, facts: _Facts) -> str:
    if facts.jobs:
        return ""
    history = facts.history
    scope = None if facts.config.exempt else facts.config.scope or history.scope
    due = timetable.missed(snapshot, home, facts.expected, history, scope)
    if due is None:
        return ""
    last = "no run was seen"
    if history.last_run:
        last = f"last ran {ago(snapshot.now - history.last_run)}"
    return (
        f"Routine {history.name} missed its schedule: it was due {ago(snapshot.now - due)}, and "
        f"{last}. If it is retired, run: {routines.command('job forget', history.name)}"
    )


def _alarm(node: str, fault: Fault, name: str) -> str:
    return f"routine:{node}:{fault}:{name}"
