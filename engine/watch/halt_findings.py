"""Look into each halt in the retry queue. The seats see the finding at the next attempt."""

from collections.abc import Iterator

import msgspec

from killgate.core.durations import seconds
from killgate.core.locks import Lock
from killgate.engine import programs
from killgate.engine.records import decisions, holds, retries
from killgate.engine.records.decisions import Halt, HaltFinding, Proposal, Ruling, finding_key
from killgate.engine.records.health import sentence
from killgate.engine.records.retries import QueuedHalt
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch.signals import Readings
from killgate.engine.workspace.workspace import Workspace

_RECENT_HALTS = 20
_LONGEST = 4000


def investigate_due(workspace: Workspace, readings: Readings) -> bool:
    """This host's halts, oldest first. Tells whether none had to be put off."""
    with Lock(workspace.home.path / "investigate.lock", 0) as held:
        if not held:
            return False
        unseen = [
            queued for queued in retries.queue(workspace.snapshot()) if queued.finding is None
        ]
        done = [_investigate(workspace, queued, readings) for queued in reversed(unseen)]
    return all(done)


def _investigate(workspace: Workspace, queued: QueuedHalt, readings: Readings) -> bool:
    snapshot = workspace.snapshot()
    record, sre = snapshot.reader.at(queued.seq), workspace.policy(snapshot.reader).sre
    if record is None or (workspace.ledger.backend.shared and record.host != workspace.author.host):
        return True
    found = list(_facts(snapshot, queued, readings))
    if sre.investigate:
        if holds.over(snapshot.reader, workspace.home, queued.scope):
            return False  # it may well be an agent, and a pause stops those
        ran = programs.run(
            workspace.home,
            sre.investigate,
            timeout=seconds(sre.investigate_timeout),
            scope=queued.scope,
            stdin=_request(snapshot, queued, readings),
        )
        said = f"The investigation failed: {ran.problem}." if ran.problem else ran.stdout.strip()
        found.insert(0, workspace.masker(snapshot.reader)(said)[:_LONGEST])
    with workspace.write() as tx:
        if not tx.last(key := finding_key(queued.seq)):
            finding = HaltFinding(queued.seq, " ".join(filter(None, found)))
            tx.append(finding, queued.scope, record.cycle, key, "killgate")
    return True


def _facts(snapshot: Snapshot, queued: QueuedHalt, readings: Readings) -> Iterator[str]:
    seat = queued.halt.blocking_model
    earlier = snapshot.reader.find(
        Halt.kind, scope=queued.scope, before=queued.seq, limit=_RECENT_HALTS, newest_first=True
    )
    if earlier:
        same = sum(record.read(Halt).blocking_model == seat for record in earlier)
        yield f"Recent halts before this one: {len(earlier)}, of which {seat} caused {same}."
    else:
        yield f"No halt came before cycle {queued.halt.cycle_id} in scope {queued.scope}."
    breaches = [sentence(name, one) for name, one in readings.items() if one.state == "breach"]
    yield f"At the check after it, {'; '.join(breaches) or 'no signal was in breach'}."


def _request(snapshot: Snapshot, queued: QueuedHalt, readings: Readings) -> bytes:
    reader, halt = snapshot.reader, queued.halt
    rulings = reader.find(
        Ruling.kind, scope=queued.scope, cycle=halt.cycle_id, after=queued.seq, limit=1
    )
    proposed = reader.at(rulings[0].read(Ruling).proposal) if rulings else None
    request = {
        **msgspec.structs.asdict(halt),
        "scope": queued.scope,
        "attempt": queued.case.attempts,
        "action": decisions.whole_action(reader, proposed.read(Proposal)) if proposed else None,
        "reasons": queued.case.objections,
        "signals": {name: {"state": r.state, "value": r.value} for name, r in readings.items()},
    }
    return msgspec.json.Encoder(decimal_format="number").encode(request) + b"\n"
