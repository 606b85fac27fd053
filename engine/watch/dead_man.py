"""The watch's care of the lever: flags that vanish, and an operator who has gone quiet."""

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

_WARNING, _TRIPPED = "dead-man:warning", "dead-man"
_AHEAD = DAY  # a sign that is dated further ahead tells of a clock that is or was wrong


def mind_dead_man(workspace: Workspace, switch: DeadMan) -> None:
    with workspace.write() as tx:
        last_seen = _last_seen(tx, workspace, switch)
    quiet = tx.now - last_seen
    trip_dead_man(workspace, switch, quiet)
    after = seconds(switch.after)
    warn = min(seconds(switch.warn), after / 2)
    seen = f"No sign of the operator for {span(quiet)}."
    what = "Everything" if switch.scope == GLOBAL else f"Scope {switch.scope}"
    resume = resume_command(switch.scope)
    warning = f"{seen} {what} will be paused in {span(after - quiet)}. To prevent that, run: "
    with workspace.write() as tx:
        if switch.enabled and after - warn <= quiet < after:
            alarms.sound(tx, _WARNING, f"{warning}killgate alive")
        elif _may_end_warning(tx, workspace, last_seen):
            alarms.clear(tx, _WARNING)
        held = {_tripped(h.scope) for h in workspace.snapshot(tx).holds() if h.kind == "dead-man"}
        for name in {_TRIPPED + rest for rest in alarms.named(tx, _TRIPPED)} - held - {_WARNING}:
            alarms.clear(tx, name)
        # Otherwise the hold is from another host's switch, and is that host's news.
        if switch.enabled and quiet >= after and _tripped(switch.scope) in held:
            tripped = f"{seen} {what} is paused by the dead-man switch. To go on, run: {resume}"
            alarms.sound(tx, _tripped(switch.scope), tripped)


def trip_dead_man(workspace: Workspace, switch: DeadMan, quiet: float) -> None:
    """Needs no ledger. It adds a hold of its own, whatever else has paused the scope."""
    if switch.enabled and quiet >= seconds(switch.after):
        standing = flags.holds_on(workspace.home, switch.scope)
        if not any(hold.kind == "dead-man" for hold in standing):
            why = f"no sign of the operator for {span(quiet)}"
            pausing.impose(workspace, switch.scope, why, "dead-man")


def _tripped(scope: str) -> str:
    """Each scope has its own alarm."""
    return _TRIPPED if scope == FLEET else f"{_TRIPPED}/{scope}"


def _may_end_warning(tx: Writer, workspace: Workspace, last_seen: float) -> bool:
    """Hosts may differ on whether it is due, and must not take turns to end it and sound it."""
    warned = alarms.record_of(tx, _WARNING)
    if warned is None or not workspace.ledger.backend.shared:
        return True
    return warned.host == workspace.author.host or last_seen > warned.at


def _last_deed(reader: Reader, now: float) -> float:
    """When the operator last left a record, as a host with no watch tells of it in no other way."""
    kinds = (holds.Resume.kind, Extension.kind, Applied.kind, Answer.kind)
    newest = (r for kind in kinds for r in reader.find(kind, limit=1, newest_first=True))
    deeds = (r for r in newest if r.kind != Answer.kind or r.read(Answer).status != "expired")
    return max((record.at for record in deeds if record.at < now + _AHEAD), default=0)


def _last_seen(tx: Writer, workspace: Workspace, switch: DeadMan) -> float:
    here = authority.last_seen(workspace.home)
    is_ahead = here > tx.now + _AHEAD  # either clock may be the wrong one, so a person is told
    text = (
        f"The last sign of the operator is dated {span(here - tx.now)} ahead, which disarms the "
        "dead-man switch. Check the clock, and run: killgate alive"
    )
    alarms.keep(tx, f"clock:{workspace.node}", text if is_ahead and switch.enabled else "")
    if not workspace.ledger.backend.shared:
        return here
    here = max(here, _last_deed(tx, tx.now))
    anywhere = tx.newest(OperatorSeen.kind, OperatorSeen) or OperatorSeen(0)
    if anywhere.at > tx.now + _AHEAD and not is_ahead:
        here, anywhere = tx.now, OperatorSeen(0)
    warned = alarms.record_of(tx, _WARNING)
    answers_warning = warned is not None and anywhere.at <= warned.at < here
    if answers_warning or here - anywhere.at > seconds(switch.after) / 200:
        tx.append(OperatorSeen(here), GLOBAL, key=OperatorSeen.kind, actor="killgate")
    return max(here, anywhere.at)
