"""The ledger's account of the holds.

Flag files are what stop things. The ledger remembers them, so that a flag that vanishes is put
back, other hosts follow, and replay can show them.
"""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import msgspec

from killgate.core import agent_names
from killgate.core.home import GLOBAL, Home
from killgate.engine.records import hosts
from killgate.lever import flags, spool
from killgate.lever.flags import Hold, HoldKind
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

_STANDING = "holds"  # the set of those that have not been lifted


class Pause(Body, frozen=True, omit_defaults=True):
    """A hold was set on the record's scope."""

    kind: ClassVar[str] = "pause"
    id: str
    hold: HoldKind
    who: str
    reason: str
    since: float
    host: str
    end: bool = False  # the jobs under it are to be ended, not frozen
    at_once: bool = False  # no job is left to finish what it has in flight
    by_script: bool = False  # no person was seen to ask for it

    @classmethod
    def of(cls, hold: Hold, how: Mapping[str, object] | None = None) -> "Pause":
        """Make the record of a hold. `how` is the data of its entry in the spool, if it had one."""
        how = how or {}
        return cls(
            id=hold.id,
            hold=hold.kind,
            who=hold.who,
            reason=hold.why,
            since=hold.when,
            host=hold.host,
            end=how.get("end") is True,
            at_once=how.get("at_once") is True,
            by_script=how.get("by_script") is True,
        )

    def as_hold(self, scope: str) -> Hold:
        """Rebuild the hold, given the scope of its record."""
        return Hold(
            id=self.id,
            scope=scope,
            kind=self.hold,
            who=self.who,
            why=self.reason,
            when=self.since,
            host=self.host,
        )


class Resume(Body, frozen=True):
    """A hold was lifted."""

    kind: ClassVar[str] = "resume"
    lifted: Pause
    at: float
    reason: str = ""


class Mismatch(msgspec.Struct, frozen=True):
    """How this home's flags differed from the ledger, before they were put right."""

    restored: list[Hold]  # they had vanished without a `resume`
    dropped: list[Hold]


def record(
    tx: Writer, hold: Hold, actor: str | None = None, how: Mapping[str, object] | None = None
) -> None:
    """Record a hold. One that is on record already, even as lifted, is left as it is."""
    if tx.last(_key(hold.id)) is None:
        tx.append(Pause.of(hold, how), hold.scope, key=_key(hold.id), actor=actor)
    if not _was_lifted(tx, hold):  # a recovery may have kept its record, and not the set's
        tx.include(_STANDING, hold.id, hold.scope)


def take_pause(tx: Writer, node: str, entry: spool.Spooled) -> None:
    """Record a pause that waited in the spool."""
    record(tx, _spooled_hold(entry), entry.actor, entry.data)


def take_resume(tx: Writer, node: str, entry: spool.Spooled) -> None:
    """Record a resume that waited in the spool."""
    hold = _spooled_hold(entry)
    at = msgspec.convert(entry.data.get("at"), float)
    lift(tx, hold, at, str(entry.data.get("reason", "")), entry.actor)


def lift(tx: Writer, hold: Hold, at: float, reason: str, actor: str) -> None:
    """Record that a hold was lifted, unless that is on record already."""
    record(tx, hold)
    if hold.id in tx.members(_STANDING):
        tx.append(Resume(Pause.of(hold), at, reason), hold.scope, key=_key(hold.id), actor=actor)
        tx.exclude(_STANDING, hold.id, hold.scope)


def recorded(reader: Reader) -> list[Hold]:
    """Return the holds that stand by the ledger alone. This is what replay shows."""
    records = (reader.last(_key(name)) for name in reader.members(_STANDING))
    return [entry.read(Pause).as_hold(entry.scope) for entry in records if entry]


def standing_pause(reader: Reader, hold: Hold) -> Pause | None:
    """Return the record of how a hold was set, unless it has been lifted."""
    last = reader.last(_key(hold.id))
    return last.read(Pause) if last and last.kind == Pause.kind else None


def standing(reader: Reader, home: Home) -> list[Hold]:
    """Return the flags' holds, and the recorded ones whose flag vanished without a `resume`."""
    on_flags = flags.all_holds(home)
    return on_flags + _missing(reader, home, on_flags)


def over(reader: Reader, home: Home, scope: str | None) -> list[Hold]:
    """Return the holds that keep gated work in `scope` from starting."""
    on_flags = flags.holds_over(home, scope)
    if not reader.members(_STANDING):
        return on_flags
    obeyed = flags.obeyed(scope)
    return on_flags + [hold for hold in _missing(reader, home, on_flags) if hold.scope in obeyed]


def reconcile(tx: Writer, home: Home) -> Mismatch:
    """Record flags that were set by hand, put back what vanished, and drop what was lifted."""
    from killgate.lever import flag_writer, switch  # rarely needed, and slow to load

    with flag_writer.flags_lock(home) as held:
        if not held:
            return Mismatch([], [])
        on_flags = flags.all_holds(home)
        # A pause may have come since the spool was taken in, and its flag does not say `--end`.
        spooled = _spooled(home, "pause") if on_flags else {}
        for hold in on_flags:
            record(tx, hold, hold.who if hold.who.isprintable() else None, spooled.get(hold.id))
        missing = _missing(tx, home, on_flags)
        lifted = [hold for hold in on_flags if _was_lifted(tx, hold)]
        switch.follow(home, restore=missing, drop=lifted)
    return Mismatch([hold for hold in missing if _was_here(tx, home, hold)], lifted)


def pauses(
    reader: Reader, now_standing: Iterable[Hold], scope: str, after: int, now: float
) -> list[tuple[float, float]]:
    """Return when `scope` was paused, as (start, end) pairs in order and without overlaps.

    Pauses that were lifted by the record `after` are left out. Those that stand end at `now`.
    """
    spans = [(hold.when, now) for hold in now_standing if hold.scope in (GLOBAL, scope)]
    for entry in reader.scan(Resume.kind, after=after):
        if entry.scope in (GLOBAL, scope):
            resume = entry.read(Resume)
            spans.append((resume.lifted.since, resume.at))
    return merged(spans)


def merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Put (start, end) pairs in order, and join those that overlap."""
    joined: list[tuple[float, float]] = []
    for began, ended in sorted(spans):
        if joined and began <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(ended, joined[-1][1]))
        else:
            joined.append((began, ended))
    return joined


def resume_command(scope: str) -> str:
    """Return the command that lifts a pause on `scope`."""
    return "killgate resume" + ("" if scope == GLOBAL else f" {agent_names.option(scope)}")


def revive_command(scope: str) -> str:
    """Return the command that lifts a kill on `scope`."""
    return f'{resume_command(scope)} --revive "REASON"'


def why_paused(held: list[Hold]) -> str:
    """Describe the gravest of some holds, for the caller that they stopped."""
    hold = min(held, key=lambda hold: hold.kind != "kill")
    what = "everything" if hold.scope == GLOBAL else agent_names.label(hold.scope)
    how = "killed" if hold.kind == "kill" else f"paused by {hold.who}"
    return f"{what} is {how}" + (f": {hold.why}" if hold.why else "")


def _missing(reader: Reader, home: Home, on_flags: list[Hold]) -> list[Hold]:
    """Return the recorded holds whose flag is gone, though nobody lifted them."""
    flagged = {hold.scope for hold in on_flags}
    present = {hold.id for hold in on_flags}
    # Touching a hand-made flag again changes its hold's id, yet the flag has not gone.
    absent = [
        hold
        for hold in recorded(reader)
        if hold.id not in present and not (hold.by_hand and hold.scope in flagged)
    ]
    lifted = _spooled(home, "resume") if absent else {}
    return [hold for hold in absent if hold.id not in lifted]


def _was_lifted(reader: Reader, hold: Hold) -> bool:
    last = reader.last(_key(hold.id))
    return last is not None and last.kind == Resume.kind


def _was_here(reader: Reader, home: Home, hold: Hold) -> bool:
    """Whether this host has had the hold's flag. If not, it is arriving from another host."""
    joined, paused = hosts.membership(home), reader.last(_key(hold.id))
    if joined is None or (paused and paused.host == joined.host):
        return True
    return hold.id in hosts.acknowledged(reader, joined.node).holds


def _spooled(home: Home, kind: str) -> dict[str, dict[str, object]]:
    """Return the data of the waiting pauses or resumes, by the id of the hold."""
    entries = spool.waiting(home, kind)
    return {str(entry.data.get("hold", {}).get("id")): entry.data for entry in entries}


def _spooled_hold(entry: spool.Spooled) -> Hold:
    fields = msgspec.convert(entry.data.get("hold"), dict[str, object])
    hold = msgspec.convert([fields.get(name) for name in Hold._fields], Hold)
    return hold._replace(scope=entry.scope, id="".join(hold.id.split()))


def _key(hold_id: str) -> str:
    return f"hold:{hold_id}"
