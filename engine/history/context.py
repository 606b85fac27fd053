"""What followed a decision: other attempts at the same action, and what a person said."""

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
from killgate.engine.records.record_summaries import Tone, happened_at, line_of
from killgate.engine.records.retries import RetryState
from killgate.engine.records.snapshot import Snapshot
from killgate.store import redaction
from killgate.store.chain import GENESIS
from killgate.store.reader import Reader
from killgate.store.record import Record

_NEARBY = 8  # entries looked at on each side


def attempts(reader: Reader, one: Round) -> list[tuple[Record, RetryState]]:
    """The retry queue's entries for this action, from its first halt until the count ended."""
    own = _own_entry(reader, one)
    if own is None:
        return []
    earlier = reader.find(key=own.key, before=own.seq, limit=_NEARBY, newest_first=True)
    later = reader.find(key=own.key, after=own.seq, limit=_NEARBY)
    chain = [(own, own.read(RetryState))]
    for record in earlier:
        if not _leads_to(case := record.read(RetryState), chain[0][1]):
            break
        chain.insert(0, (record, case))
    for record in later:
        if not _leads_to(chain[-1][1], case := record.read(RetryState)):
            break
        chain.append((record, case))
    return chain


def review(snapshot: Snapshot, one: Round) -> Escalation | None:
    """Where the action came before a person, at this attempt or a later one."""
    if one.ruling and one.ruling.escalation:
        return escalations.load(snapshot, one.ruling.escalation)
    for record, case in attempts(snapshot.reader, one):
        if record.seq > one.seq and case.under_review and case.escalations:
            return escalations.load(snapshot, case.escalations[-1])
    return None


def _own_entry(reader: Reader, one: Round) -> Record | None:
    if one.proposal is None or one.ruled_at is None:
        return None
    cycle, case = one.first.cycle, one.proposal.action.case
    entries = reader.find(RetryState.kind, after=one.seq, before=one.ruled_at)
    mine = (entry for entry in reversed(entries) if entry.cycle == cycle and case in str(entry.key))
    return next(mine, None)


def _leads_to(earlier: RetryState, later: RetryState) -> bool:
    """A count that began afresh starts again at one; an authorisation ends it at none."""
    goes_on = later.attempts > earlier.attempts or later.halt == earlier.halt
    return earlier.attempts > 0 and (goes_on or later.attempts == 0)


Note = tuple[str, str, Tone]  # a label, and text that is not yet safe to show
_MOST_LISTED = 20


def policy(snapshot: Snapshot, one: Round) -> str:
    if one.proposal is None:
        return f"the floor in force when it was imported, on {utc(one.first.at)}"
    name = one.proposal.policy
    for record in snapshot.reader.find(
        Applied.kind, before=one.seq, containing=[name], limit=1, newest_first=True
    ):
        return f"{name}, applied {utc(record.at)} by {record.actor}"
    return name


def around(snapshot: Snapshot, extent: Extent, *, imported: bool) -> list[Note]:
    """The flags, the signals and the cycle's fixes."""
    reader, scope, cycle = snapshot.reader, extent.scope, extent.cycle
    own = reader.find(
        health.Health.kind, health.Fix.kind, scope=scope, cycle=cycle, limit=_MOST_LISTED
    )
    key = health.imported_health_key(scope) if imported else health.health_key(snapshot.node)
    checks = [record for record in own if record.kind == health.Health.kind]
    checks = checks or reader.find(key=key, before=extent.first, limit=1, newest_first=True)
    began = reader.at(extent.first)
    notes = [] if imported else _flags(reader, scope, extent.first, extent.last)
    notes += [_signals(check, happened_at(began or check)) for check in checks]
    if not checks:
        notes.append(("Signals", "no health check was on record", "quiet"))
    fixes = [record for record in own if record.kind == health.Fix.kind]
    for fix in (repair_view(reader, one) for one in fixes or _fixes_behind(reader, scope, cycle)):
        notes.append(("Fix", f"{fix.type}, for {fix.trigger}, {utc(fix.at)} ({fix.text})", "warn"))
    return notes


def chain(reader: Reader, scope: str, cycle: int) -> tuple[list[Note], bool]:
    """The cycle's place in the ledger, and whether each of its records still matches its hash."""
    records = reader.find(scope=scope, cycle=cycle)
    known = {0: GENESIS.hash} | {record.seq: record.hash for record in records}
    redacted = redaction.listed(reader.backend)
    bad = []
    for record in records:
        previous = known.get(record.seq - 1) or reader.as_of(record.seq - 1).head.hash
        if not redaction.is_intact(record, previous, redacted):
            bad.append(record.seq)
    first, last = records[0], records[-1]
    place = (
        f"{counted(len(records), 'record')}, from {first.seq} to {last.seq} of {reader.head.seq}"
    )
    check: Note = ("Hashes", "each matches its record and the one before", "good")
    if changed := [record for record in records if record.seq in redacted]:
        check = ("Hashes", f"each matches, with {counted(len(changed), 'record')} redacted", "good")
    if bad:
        check = ("Hashes", f"BROKEN at record {bad[0]}. Run `killgate verify`.", "bad")
    return [("Place", place, "plain"), check, ("Last record", last.head, "quiet")], not bad


def _fixes_behind(reader: Reader, scope: str, cycle: int) -> Iterator[Record]:
    """A live fix is recorded before its proposal has a cycle, and names the action's digest."""
    for record in reader.find(Proposal.kind, scope=scope, cycle=cycle, limit=_MOST_LISTED):
        proposal = record.read(Proposal)
        if proposal.purpose == "repair":
            named = [proposal.action.digest]
            yield from reader.find(
                health.Fix.kind, before=record.seq, containing=named, limit=1, newest_first=True
            )


def _flags(reader: Reader, scope: str, first: int, last: int) -> list[Note]:
    notes: list[Note] = []
    for hold in holds.recorded(reader.as_of(first)):
        if hold.scope in (GLOBAL, scope):
            text = f"{hold.scope} paused since {utc(hold.when)} by {hold.who}: {hold.why}"
            notes.append(("Flags", text.removesuffix(": "), "warn"))
    changes = (holds.Pause.kind, holds.Resume.kind)
    for record in reader.find(*changes, after=first, before=last, limit=_MOST_LISTED):
        if record.scope in (GLOBAL, scope):
            line = line_of(record)
            notes.append(("Flags", f"{utc(line.at)}: {record.scope} {line.text}", line.tone))
    return notes or [("Flags", "no pause was on record", "quiet")]


def _signals(check: Record, began: float) -> Note:
    signals, age = check.read(health.Health).signals, began - happened_at(check)
    lines = [f"read {span(age)} before it began" if age >= 1 else f"read {utc(happened_at(check))}"]
    lines += [f"{MARKS[one.state]} {name} {short_text(name, one)}" for name, one in signals.items()]
    breached = any(one.state == "breach" for one in signals.values())
    return "Signals", "\n".join(lines), "bad" if breached else "plain"


_AFTER = {"ok": ", and it helped", "breach": ", and it did not help", "unknown": ", unconfirmed"}


class RepairView(Struct, frozen=True):
    seq: int
    at: float
    type: str
    trigger: str
    scope: str
    cycle: int | None
    result: str  # a Repair's, or `begun` with none on record, or `imported`
    after: State | None
    text: str  # the result and what followed, in words


def repair_view(reader: Reader, record: Record) -> RepairView:
    fix, ended = record.read(Fix), reader.newest(health.repair_key(record.seq), Repair)
    if record.key == health.imported_fix_key(record.scope):
        result, text = "imported", "imported"
    elif ended is None:
        result, text = "begun", "begun; no result on record"
    else:
        result = ended.result
        effect = _AFTER.get(str(ended.after), "") if result == "done" else ""
        text = f"{result.replace('_', ' ')}{effect}: {ended.detail}".removesuffix(": ")
    return RepairView(
        record.seq,
        happened_at(record),
        one_line(fix.type),
        one_line(fix.trigger),
        one_line(record.scope),
        fix.cycle,
        result,
        ended.after if ended else None,
        one_line(text),
    )
