"""What surrounded a decision: other attempts, its review, flags, signals, fixes and hashes."""

from collections.abc import Iterator

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import counted, one_line, span
from killgate.engine.history.cycles import Extent
from killgate.engine.history.rounds import Round
from killgate.engine.markdown import utc
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records import escalations, health, holds
from killgate.engine.records.decisions import Proposal
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.health import MARKS, Fix, Repair, State, short_text
from killgate.engine.records.record_summaries import happened_at, line_of
from killgate.engine.records.retries import RetryState
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.tone import Tone
from killgate.store import redaction
from killgate.store.chain import GENESIS
from killgate.store.reader import Reader
from killgate.store.record import Record

_MAX_ATTEMPTS_EACH_WAY = 8
Note = tuple[str, str, Tone]  # a label, its text (not yet made safe to show), and a tone
_MAX_LISTED = 20
_EFFECT_TEXTS = {
    "ok": ", and it helped",
    "breach": ", and it did not help",
    "unknown": ", unconfirmed",
}


class RepairView(Struct, frozen=True):
    """A fix and how it ended, with its text made safe to show."""

    seq: int
    at: float
    type: str
    trigger: str
    scope: str
    cycle: int | None
    result: str  # that of its Repair record; `begun` if there is none yet; or `imported`
    after: State | None  # the signal's state once the command had run
    text: str  # the result and what followed, in words


def attempts(reader: Reader, round_: Round) -> list[tuple[Record, RetryState]]:
    """List the retry queue's entries for this action, from its first halt to the count's end."""
    own = _retry_entry(reader, round_)
    if own is None:
        return []
    earlier = reader.find(
        key=own.key, before=own.seq, limit=_MAX_ATTEMPTS_EACH_WAY, newest_first=True
    )
    later = reader.find(key=own.key, after=own.seq, limit=_MAX_ATTEMPTS_EACH_WAY)
    entries = [(own, own.read(RetryState))]
    for record in earlier:
        state = record.read(RetryState)
        if not _leads_to(state, entries[0][1]):
            break
        entries.insert(0, (record, state))
    for record in later:
        state = record.read(RetryState)
        if not _leads_to(entries[-1][1], state):
            break
        entries.append((record, state))
    return entries


def review(snapshot: Snapshot, round_: Round) -> Escalation | None:
    """Find the escalation that put the action before a person, at this attempt or a later one."""
    if round_.ruling and round_.ruling.escalation:
        return escalations.load(snapshot, round_.ruling.escalation)
    for record, state in attempts(snapshot.reader, round_):
        if record.seq > round_.seq and state.under_review and state.escalations:
            return escalations.load(snapshot, state.escalations[-1])
    return None


def policy(snapshot: Snapshot, round_: Round) -> str:
    """Describe the policy under which a round was judged."""
    if round_.proposal is None:
        return f"the floor in force when it was imported, on {utc(round_.first.at)}"
    name = round_.proposal.policy
    for record in snapshot.reader.find(
        Applied.kind, before=round_.seq, containing=[name], limit=1, newest_first=True
    ):
        return f"{name}, applied {utc(record.at)} by {record.actor}"
    return name


def around(snapshot: Snapshot, extent: Extent, *, imported: bool) -> list[Note]:
    """Describe the flags, signals and fixes at the time of a cycle."""
    reader, scope, cycle = snapshot.reader, extent.scope, extent.cycle
    own = reader.find(
        health.Health.kind, health.Fix.kind, scope=scope, cycle=cycle, limit=_MAX_LISTED
    )
    key = health.imported_health_key(scope) if imported else health.health_key(snapshot.node)
    checks = [record for record in own if record.kind == health.Health.kind]
    checks = checks or reader.find(key=key, before=extent.first, limit=1, newest_first=True)
    began = reader.at(extent.first)
    notes = [] if imported else _flag_notes(reader, scope, extent.first, extent.last)
    notes += [_signals_note(check, happened_at(began or check)) for check in checks]
    if not checks:
        notes.append(("Signals", "no health check was on record", "quiet"))
    fixes = [record for record in own if record.kind == health.Fix.kind]
    for record in fixes or _fixes_behind(reader, scope, cycle):
        fix = repair_view(reader, record)
        notes.append(("Fix", f"{fix.type}, for {fix.trigger}, {utc(fix.at)} ({fix.text})", "warn"))
    return notes


def chain(reader: Reader, scope: str, cycle: int) -> tuple[list[Note], bool]:
    """Describe a cycle's place in the ledger, and tell whether its records match their hashes."""
    records = reader.find(scope=scope, cycle=cycle)
    hashes = {0: GENESIS.hash} | {record.seq: record.hash for record in records}
    redacted = redaction.listed(reader.backend)
    broken = []
    for record in records:
        previous = hashes.get(record.seq - 1) or reader.as_of(record.seq - 1).head.hash
        if not redaction.is_intact(record, previous, redacted):
            broken.append(record.seq)
    first, last = records[0], records[-1]
    place = (
        f"{counted(len(records), 'record')}, from {first.seq} to {last.seq} of {reader.head.seq}"
    )
    check: Note = ("Hashes", "each matches its record and the one before", "good")
    if changed := [record for record in records if record.seq in redacted]:
        check = ("Hashes", f"each matches, with {counted(len(changed), 'record')} redacted", "good")
    if broken:
        check = ("Hashes", f"BROKEN at record {broken[0]}. Run `killgate verify`.", "bad")
    return [("Place", place, "plain"), check, ("Last record", last.head, "quiet")], not broken


def repair_view(reader: Reader, record: Record) -> RepairView:
    """Build the view of a fix record, with the result that was recorded for it."""
    fix, repair = record.read(Fix), reader.newest(health.repair_key(record.seq), Repair)
    if record.key == health.imported_fix_key(record.scope):
        result, text = "imported", "imported"
    elif repair is None:
        result, text = "begun", "begun; no result on record"
    else:
        result = repair.result
        effect = _EFFECT_TEXTS.get(str(repair.after), "") if result == "done" else ""
        text = f"{result.replace('_', ' ')}{effect}: {repair.detail}".removesuffix(": ")
    return RepairView(
        seq=record.seq,
        at=happened_at(record),
        type=one_line(fix.type),
        trigger=one_line(fix.trigger),
        scope=one_line(record.scope),
        cycle=fix.cycle,
        result=result,
        after=repair.after if repair else None,
        text=one_line(text),
    )


def _retry_entry(reader: Reader, round_: Round) -> Record | None:
    if round_.proposal is None or round_.ruled_at is None:
        return None
    cycle, case = round_.first.cycle, round_.proposal.action.case
    entries = reader.find(RetryState.kind, after=round_.seq, before=round_.ruled_at)
    matching = (
        entry for entry in reversed(entries) if entry.cycle == cycle and case in str(entry.key)
    )
    return next(matching, None)


def _leads_to(earlier: RetryState, later: RetryState) -> bool:
    """Tell whether two entries belong to one count. A new count starts at 1; a yes makes it 0."""
    goes_on = later.attempts > earlier.attempts or later.halt == earlier.halt
    return earlier.attempts > 0 and (goes_on or later.attempts == 0)


def _fixes_behind(reader: Reader, scope: str, cycle: int) -> Iterator[Record]:
    """Find a live cycle's fix records by the action's digest: they predate the cycle's number."""
    for record in reader.find(Proposal.kind, scope=scope, cycle=cycle, limit=_MAX_LISTED):
        proposal = record.read(Proposal)
        if proposal.purpose == "repair":
            named = [proposal.action.digest]
            yield from reader.find(
                health.Fix.kind, before=record.seq, containing=named, limit=1, newest_first=True
            )


def _flag_notes(reader: Reader, scope: str, first: int, last: int) -> list[Note]:
    notes: list[Note] = []
    for hold in holds.recorded(reader.as_of(first)):
        if hold.scope in (GLOBAL, scope):
            text = f"{hold.scope} paused since {utc(hold.when)} by {hold.who}: {hold.why}"
            notes.append(("Flags", text.removesuffix(": "), "warn"))
    changes = (holds.Pause.kind, holds.Resume.kind)
    for record in reader.find(*changes, after=first, before=last, limit=_MAX_LISTED):
        if record.scope in (GLOBAL, scope):
            line = line_of(record)
            notes.append(("Flags", f"{utc(line.at)}: {record.scope} {line.text}", line.tone))
    return notes or [("Flags", "no pause was on record", "quiet")]


def _signals_note(check: Record, began: float) -> Note:
    signals, age = check.read(health.Health).signals, began - happened_at(check)
    lines = [f"read {span(age)} before it began" if age >= 1 else f"read {utc(happened_at(check))}"]
    lines += [
        f"{MARKS[reading.state]} {name} {short_text(name, reading)}"
        for name, reading in signals.items()
    ]
    breached = any(reading.state == "breach" for reading in signals.values())
    return "Signals", "\n".join(lines), "bad" if breached else "plain"
