"""Looks into each halt in the retry queue. The seats are shown the finding at the next attempt."""

from collections.abc import Iterator

import msgspec

from killgate.core.durations import seconds
from killgate.core.locks import Lock
from killgate.core.text import clipped
from killgate.engine import programs
from killgate.engine.records import decisions, holds, retries
from killgate.engine.records.decisions import Halt, HaltFinding, Proposal, Ruling, finding_key
from killgate.engine.records.health import sentence
from killgate.engine.records.retries import QueuedHalt
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.watch.signals import Readings
from killgate.engine.workspace.workspace import Workspace

_RECENT_HALTS = 20
_MAX_OUTPUT = 4000  # characters that are kept from the `sre.investigate` command


def investigate_due(workspace: Workspace, readings: Readings) -> bool:
    """Record a finding for each of this host's halts that has none, oldest first.

    Return False if any was put off, because of a pause or because another process is at it.
    """
    with Lock(workspace.home.path / "investigate.lock", 0) as held:
        if not held:
            return False
        due = [queued for queued in retries.queue(workspace.snapshot()) if queued.finding is None]
        finished = [_investigate(workspace, queued, readings) for queued in reversed(due)]
    return all(finished)


def _investigate(workspace: Workspace, queued: QueuedHalt, readings: Readings) -> bool:
    snapshot = workspace.snapshot()
    reader = snapshot.reader
    record, sre = reader.at(queued.seq), workspace.policy(reader).sre
    if record is None or (workspace.ledger.backend.shared and record.host != workspace.author.host):
        return True
    sentences = list(_ledger_facts(snapshot, queued, readings))
    if sre.investigate:
        if holds.over(reader, workspace.home, queued.scope):
            return False  # the command may well start an agent, which a pause forbids
        result = programs.run(
            workspace.home,
            sre.investigate,
            timeout=seconds(sre.investigate_timeout),
            scope=queued.scope,
            stdin=_command_input(snapshot, queued, readings),
        )
        output = result.stdout.strip()
        if result.problem:
            output = f"The investigation failed: {result.problem}."
        sentences.insert(0, clipped(workspace.masker(reader)(output), _MAX_OUTPUT))
    key = finding_key(queued.seq)
    with workspace.write() as tx:
        if not tx.last(key):
            finding = HaltFinding(queued.seq, " ".join(filter(None, sentences)))
            tx.append(finding, queued.scope, cycle=record.cycle, key=key, actor="killgate")
    return True


def _ledger_facts(snapshot: Snapshot, queued: QueuedHalt, readings: Readings) -> Iterator[str]:
    """Say what killgate itself can tell: who caused the recent halts, and what is in breach."""
    seat = queued.halt.blocking_model
    earlier = snapshot.reader.find(
        Halt.kind, scope=queued.scope, before=queued.seq, limit=_RECENT_HALTS, newest_first=True
    )
    if earlier:
        same = sum(record.read(Halt).blocking_model == seat for record in earlier)
        yield f"Recent halts before this one: {len(earlier)}, of which {seat} caused {same}."
    else:
        yield f"No halt came before cycle {queued.halt.cycle_id} in scope {queued.scope}."
    breaches = [
        sentence(name, reading) for name, reading in readings.items() if reading.state == "breach"
    ]
    yield f"At the check after it, {'; '.join(breaches) or 'no signal was in breach'}."


def _command_input(snapshot: Snapshot, queued: QueuedHalt, readings: Readings) -> bytes:
    """Build the line of JSON that the `sre.investigate` command reads."""
    reader, halt = snapshot.reader, queued.halt
    rulings = reader.find(
        Ruling.kind, scope=queued.scope, cycle=halt.cycle_id, after=queued.seq, limit=1
    )
    proposal = reader.at(rulings[0].read(Ruling).proposal) if rulings else None
    request = {
        **msgspec.structs.asdict(halt),
        "scope": queued.scope,
        "attempt": queued.case.attempts,
        "action": decisions.whole_action(reader, proposal.read(Proposal)) if proposal else None,
        "reasons": queued.case.objections,
        "signals": {
            name: {"state": reading.state, "value": reading.value}
            for name, reading in readings.items()
        },
    }
    return msgspec.json.Encoder(decimal_format="number").encode(request) + b"\n"
