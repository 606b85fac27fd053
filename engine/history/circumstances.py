"""What stood around a cycle: its policy, the flags, the signals, and its place in the chain."""

from collections.abc import Iterator

from killgate.core.home import GLOBAL
from killgate.core.text import counted, span
from killgate.engine import holds
from killgate.engine.deciding.records import Proposal
from killgate.engine.history.cycles import Extent
from killgate.engine.history.rounds import Round
from killgate.engine.markdown import utc
from killgate.engine.moment import Moment
from killgate.engine.policy.model import Applied
from killgate.engine.sre import records as sre
from killgate.engine.views.dating import happened_at
from killgate.engine.views.health import repair_view
from killgate.engine.views.signals import MARKS, short_text
from killgate.engine.views.stream import Tone, line_of
from killgate.store import redaction
from killgate.store.chain import GENESIS
from killgate.store.reader import Reader
from killgate.store.record import Record

Note = tuple[str, str, Tone]  # a label, and text that is not yet safe to show
_MOST_LISTED = 20


def policy(moment: Moment, one: Round) -> str:
    if one.proposal is None:
        return f"the floor in force when it was imported, on {utc(one.first.at)}"
    name = one.proposal.policy
    for record in moment.reader.find(
        Applied.kind, before=one.seq, containing=[name], limit=1, newest_first=True
    ):
        return f"{name}, applied {utc(record.at)} by {record.actor}"
    return name


def around(moment: Moment, extent: Extent, *, imported: bool) -> list[Note]:
    """The flags, the signals and the cycle's fixes."""
    reader, scope, cycle = moment.reader, extent.scope, extent.cycle
    own = reader.find(sre.Health.kind, sre.Fix.kind, scope=scope, cycle=cycle, limit=_MOST_LISTED)
    key = sre.imported_health_key(scope) if imported else sre.health_key(moment.node)
    checks = [record for record in own if record.kind == sre.Health.kind]
    checks = checks or reader.find(key=key, before=extent.first, limit=1, newest_first=True)
    began = reader.at(extent.first)
    notes = [] if imported else _flags(reader, scope, extent.first, extent.last)
    notes += [_signals(check, happened_at(began or check)) for check in checks]
    if not checks:
        notes.append(("Signals", "no health check was on record", "quiet"))
    fixes = [record for record in own if record.kind == sre.Fix.kind]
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
                sre.Fix.kind, before=record.seq, containing=named, limit=1, newest_first=True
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
    signals, age = check.read(sre.Health).signals, began - happened_at(check)
    lines = [f"read {span(age)} before it began" if age >= 1 else f"read {utc(happened_at(check))}"]
    lines += [f"{MARKS[one.state]} {name} {short_text(name, one)}" for name, one in signals.items()]
    breached = any(one.state == "breach" for one in signals.values())
    return "Signals", "\n".join(lines), "bad" if breached else "plain"
