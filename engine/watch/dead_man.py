"""The dead-man switch: warn, and then pause, when there has been no sign of the operator."""

from killgate.core.durations import DAY, seconds
from killgate.core.home import FLEET, GLOBAL
from killgate.core.text import span
from killgate.engine.notify import alarms
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.sre_settings import DeadMan
from killgate.engine.records import holds
from killgate.engine.records.escalations import Answer, Extension
from killgate.engine.records.holds import resume_command
from killgate.engine.records.watch import OperatorSeen
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import authority, flags
from killgate.store.reader import Reader
from killgate.store.writer import Writer

_WARNING_ALARM = "dead-man:warning"
_TRIPPED_ALARM = "dead-man"
_MAX_AHEAD = DAY  # a sign that is dated further ahead than this comes from a wrong clock
# On a shared ledger, a host records the operator's presence at most this often in each `after`.
_RECORDS_PER_PERIOD = 200


def check(workspace: Workspace, switch: DeadMan) -> None:
    """Pause if the operator has been away too long, and bring the switch's alarms up to date."""
    with workspace.write() as tx:
        last_seen = _last_seen(tx, workspace, switch)
    absence = tx.now - last_seen
    trip_if_due(workspace, switch, absence)

    after = seconds(switch.after)
    warn_from = after - min(seconds(switch.warn), after / 2)
    no_sign = f"No sign of the operator for {span(absence)}."
    what = "Everything" if switch.scope == GLOBAL else f"Scope {switch.scope}"
    with workspace.write() as tx:
        if switch.enabled and warn_from <= absence < after:
            text = (
                f"{no_sign} {what} will be paused in {span(after - absence)}. "
                "To prevent that, run: killgate alive"
            )
            alarms.sound(tx, _WARNING_ALARM, text)
        elif _may_clear_warning(tx, workspace, last_seen):
            alarms.clear(tx, _WARNING_ALARM)

        standing = workspace.snapshot(tx).holds()
        tripped = {_tripped_alarm(hold.scope) for hold in standing if hold.kind == "dead-man"}
        sounding = {_TRIPPED_ALARM + suffix for suffix in alarms.names_under(tx, _TRIPPED_ALARM)}
        for name in sounding - tripped - {_WARNING_ALARM}:
            alarms.clear(tx, name)
        # Announce only this host's switch. Another host announces a hold that its own switch made.
        if switch.enabled and absence >= after and _tripped_alarm(switch.scope) in tripped:
            text = (
                f"{no_sign} {what} is paused by the dead-man switch. "
                f"To go on, run: {resume_command(switch.scope)}"
            )
            alarms.sound(tx, _tripped_alarm(switch.scope), text)


def trip_if_due(workspace: Workspace, switch: DeadMan, absence: float) -> None:
    """Pause the switch's scope if `absence` seconds is too long. This needs no ledger.

    The switch adds a hold of its own, even if something else has paused the scope already.
    """
    if switch.enabled and absence >= seconds(switch.after):
        standing = flags.holds_on(workspace.home, switch.scope)
        if not any(hold.kind == "dead-man" for hold in standing):
            why = f"no sign of the operator for {span(absence)}"
            pausing.impose(workspace, switch.scope, why, "dead-man")


def _tripped_alarm(scope: str) -> str:
    return _TRIPPED_ALARM if scope == FLEET else f"{_TRIPPED_ALARM}/{scope}"


def _may_clear_warning(tx: Writer, workspace: Workspace, last_seen: float) -> bool:
    """Leave another host's warning alone unless the operator has been seen since.

    Hosts may disagree on whether it is due, and would otherwise clear and sound it in turn.
    """
    warning = alarms.record_of(tx, _WARNING_ALARM)
    if warning is None or not workspace.ledger.backend.shared:
        return True
    return warning.host == workspace.author.host or last_seen > warning.at


def _last_seen(tx: Writer, workspace: Workspace, switch: DeadMan) -> float:
    """Find when the operator was last seen on any host, and share what this host knows."""
    seen_here = authority.last_seen(workspace.home)
    is_ahead = seen_here > tx.now + _MAX_AHEAD
    clock_problem = ""
    if is_ahead and switch.enabled:  # there is no knowing which time is wrong, so tell a person
        clock_problem = (
            f"The last sign of the operator is dated {span(seen_here - tx.now)} ahead, which "
            "disarms the dead-man switch. Check the clock, and run: killgate alive"
        )
    alarms.sound_or_clear(tx, f"clock:{workspace.node}", clock_problem)
    if not workspace.ledger.backend.shared:
        return seen_here

    seen_here = max(seen_here, _last_operator_record(tx, tx.now))
    shared = tx.newest(OperatorSeen.kind, OperatorSeen)
    seen_anywhere = shared.at if shared else 0
    if seen_anywhere > tx.now + _MAX_AHEAD and not is_ahead:
        # It was recorded under a wrong clock. Start counting again from now.
        seen_here, seen_anywhere = tx.now, 0
    warning = alarms.record_of(tx, _WARNING_ALARM)
    answers_warning = warning is not None and seen_anywhere <= warning.at < seen_here
    if answers_warning or seen_here - seen_anywhere > seconds(switch.after) / _RECORDS_PER_PERIOD:
        tx.append(OperatorSeen(seen_here), GLOBAL, key=OperatorSeen.kind, actor="killgate")
    return max(seen_here, seen_anywhere)


def _last_operator_record(reader: Reader, now: float) -> float:
    """Find when the operator last wrote a record: the only sign from a host with no watch."""
    times = []
    for kind in (holds.Resume.kind, Extension.kind, Applied.kind, Answer.kind):
        if record := reader.find_last(kind):
            is_expiry = kind == Answer.kind and record.read(Answer).status == "expired"
            if not is_expiry and record.at < now + _MAX_AHEAD:
                times.append(record.at)
    return max(times, default=0)
