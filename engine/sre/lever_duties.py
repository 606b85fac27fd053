"""The watch's care of the lever: flags that vanish, and an operator who has gone quiet."""

from typing import ClassVar

from killgate.core.home import FLEET, GLOBAL
from killgate.core.text import span
from killgate.engine import alarms, holds, pausing
from killgate.engine.escalations.model import Answer, Extension
from killgate.engine.policy.model import Applied
from killgate.engine.reading.durations import DAY, seconds
from killgate.engine.site import Site
from killgate.engine.sre.settings import DeadMan
from killgate.engine.theses import state
from killgate.engine.views.hints import resumption, revival
from killgate.lever import authority, flags
from killgate.lever.flags import Hold
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

_WARNING, _TRIPPED = "dead-man:warning", "dead-man"
_AHEAD = DAY  # a sign that is dated further ahead tells of a clock that is or was wrong


class OperatorSeen(Body, frozen=True):
    """On a shared ledger, a sign of life on one host counts on all."""

    kind: ClassVar[str] = "operator_seen"
    at: float


def mind_flags(tx: Writer, site: Site) -> list[str]:
    """Make flags and ledger agree. Returns the scopes whose flag had to be put back."""
    prefix = f"vanished:{site.node}:"
    gone = [hold for hold in holds.reconcile(tx, site.home).restored if not _is_new_kill(tx, hold)]
    vanished = list(dict.fromkeys(hold.scope for hold in gone))
    for scope in vanished:
        killed = any((hold.scope, hold.kind) == (scope, "kill") for hold in gone)
        lifting = revival(scope) if killed else resumption(scope)
        text = f"The flag {site.home.flag(scope).name} vanished without a resume, and was put back."
        alarms.sound(tx, prefix + scope, f"{text} To lift it, run: {lifting}", scope)
    for scope in alarms.named(tx, prefix):
        if not flags.is_set(site.home, scope):
            alarms.clear(tx, prefix + scope)
    return vanished


def mind_dead_man(site: Site, switch: DeadMan) -> None:
    with site.write() as tx:
        last_seen = _last_seen(tx, site, switch)
    quiet = tx.now - last_seen
    trip_dead_man(site, switch, quiet)
    after = seconds(switch.after)
    warn = min(seconds(switch.warn), after / 2)
    seen = f"No sign of the operator for {span(quiet)}."
    what = "Everything" if switch.scope == GLOBAL else f"Scope {switch.scope}"
    resume = resumption(switch.scope)
    warning = f"{seen} {what} will be paused in {span(after - quiet)}. To prevent that, run: "
    with site.write() as tx:
        if switch.enabled and after - warn <= quiet < after:
            alarms.sound(tx, _WARNING, f"{warning}killgate alive")
        elif _may_end_warning(tx, site, last_seen):
            alarms.clear(tx, _WARNING)
        held = {_tripped(h.scope) for h in site.moment(tx).holds() if h.kind == "dead-man"}
        for name in {_TRIPPED + rest for rest in alarms.named(tx, _TRIPPED)} - held - {_WARNING}:
            alarms.clear(tx, name)
        # Otherwise the hold is from another host's switch, and is that host's news.
        if switch.enabled and quiet >= after and _tripped(switch.scope) in held:
            tripped = f"{seen} {what} is paused by the dead-man switch. To go on, run: {resume}"
            alarms.sound(tx, _tripped(switch.scope), tripped)


def trip_dead_man(site: Site, switch: DeadMan, quiet: float) -> None:
    """Needs no ledger. It adds a hold of its own, whatever else has paused the scope."""
    if switch.enabled and quiet >= seconds(switch.after):
        standing = flags.holds_on(site.home, switch.scope)
        if not any(hold.kind == "dead-man" for hold in standing):
            why = f"no sign of the operator for {span(quiet)}"
            pausing.impose(site, switch.scope, why, "dead-man")


def _is_new_kill(reader: Reader, hold: Hold) -> bool:
    """A kill is recorded before its flag is written, so for a moment it has none."""
    thesis = state.current(reader, hold.scope)
    return bool(thesis and thesis.kill_hold == hold.id and thesis.unfiled)


def _tripped(scope: str) -> str:
    """Each scope has its own alarm."""
    return _TRIPPED if scope == FLEET else f"{_TRIPPED}/{scope}"


def _may_end_warning(tx: Writer, site: Site, last_seen: float) -> bool:
    """Hosts may differ on whether it is due, and must not take turns to end it and sound it."""
    warned = alarms.record_of(tx, _WARNING)
    if warned is None or not site.ledger.backend.shared:
        return True
    return warned.host == site.author.host or last_seen > warned.at


def _last_deed(reader: Reader, now: float) -> float:
    """When the operator last left a record, as a host with no watch tells of it in no other way."""
    kinds = (holds.Resume.kind, Extension.kind, Applied.kind, Answer.kind)
    newest = (r for kind in kinds for r in reader.find(kind, limit=1, newest_first=True))
    deeds = (r for r in newest if r.kind != Answer.kind or r.read(Answer).status != "expired")
    return max((record.at for record in deeds if record.at < now + _AHEAD), default=0)


def _last_seen(tx: Writer, site: Site, switch: DeadMan) -> float:
    here = authority.last_seen(site.home)
    is_ahead = here > tx.now + _AHEAD  # either clock may be the wrong one, so a person is told
    text = (
        f"The last sign of the operator is dated {span(here - tx.now)} ahead, which disarms the "
        "dead-man switch. Check the clock, and run: killgate alive"
    )
    alarms.keep(tx, f"clock:{site.node}", text if is_ahead and switch.enabled else "")
    if not site.ledger.backend.shared:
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
