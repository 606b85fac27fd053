"""Commit checked rows to an imported scope, a short transaction at a time."""

from collections.abc import Sequence
from decimal import Decimal

from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, GLOBAL, MAIN, checked_scope
from killgate.engine.importer.entries import Entry
from killgate.engine.importer.staging import Stage
from killgate.engine.records import health, imports, scope_totals, theses
from killgate.engine.records.decisions import Halt
from killgate.engine.records.imports import Fingerprints
from killgate.engine.records.votes import Vote, objections
from killgate.engine.workspace.workspace import Workspace
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer


def require_importable(workspace: Workspace, reader: Reader, scope: str) -> None:
    if checked_scope(scope) == GLOBAL:
        raise KillgateError("`global` names the flag over all scopes. Pick another scope.")
    if scope in (MAIN, FLEET):  # anyone may import, and it would block their live use for good
        raise KillgateError(f"Scope {scope} is kept for live work. Name another with --scope.")
    routines = workspace.policy(reader).routines.values()
    in_use = reader.last(scope_totals.key(scope)) or theses.current(reader, scope)
    named = any(routine.scope == scope for routine in routines)
    if in_use or (named and not imports.is_imported(reader, scope)):
        raise KillgateError(
            f"Scope {scope} is live, and a scope is imported or live, never both. "
            "Name another with --scope."
        )


class Committer:
    def __init__(self, workspace: Workspace, stage: Stage, scope: str, file: str) -> None:
        self._workspace, self._stage, self._scope, self._file = workspace, stage, scope, file
        self._key = f"fingerprints:{scope}"
        self._known: Record | None = None  # the last fingerprints that the stage has counted

    def begin_file(self) -> None:
        """Each row of the scope may be matched once more."""
        self._stage.forget_spare()
        self._known = None

    def commit(self, batch: Sequence[Entry]) -> list[Entry]:
        """Returns those that were new. Another import may be at work on the same scope."""
        while True:
            self._catch_up()
            new, matched = self._stage.fresh(batch)
            if not new or self._written(new):
                self._stage.note_matched(matched)
                return new

    def _catch_up(self) -> None:
        reader = self._workspace.read()
        if self._known and reader.at(self._known.seq) != self._known:
            raise KillgateError("The ledger was replaced during the import. Run it again.")
        while page := reader.find(
            key=self._key, after=self._known.seq if self._known else 0, limit=50
        ):
            for record in page:
                self._stage.note_spare(record.read(Fingerprints).rows)
            self._known = page[-1]

    def _written(self, new: Sequence[Entry]) -> bool:
        with self._workspace.write() as tx:
            if tx.last(self._key) != self._known:
                return False
            require_importable(self._workspace, tx, self._scope)
            written = self._append(tx, new)
        self._known = self._workspace.read().at(
            written.seq
        )  # the file has matched these rows itself
        return True

    def _append(self, tx: Writer, new: Sequence[Entry]) -> Record:
        scope, floor = self._scope, self._workspace.policy(tx).council.min_confidence
        heading = _heading(tx, scope, new, floor, self._file)
        tx.append(heading, scope, key=scope_totals.import_key(scope))
        keys = {
            health.Health.kind: health.imported_health_key(scope),
            health.Fix.kind: health.imported_fix_key(scope),
        }
        halting = dict.fromkeys(heading.halted, imports.halted_key(scope))
        for place, entry in enumerate(new, 1):
            tx.append(entry.body, scope, entry.cycle, halting.get(place, keys.get(entry.body.kind)))
        prints = Fingerprints(tuple(entry.fingerprint for entry in new))
        return tx.append(prints, scope, key=self._key)


def _heading(
    tx: Writer, scope: str, new: Sequence[Entry], floor: Decimal, file: str
) -> imports.Batch:
    opened = _openings(tx, scope, new)
    halted = _haltings(tx, scope, new, floor, opened)
    cycles, halts = imports.imported_totals(tx, scope)
    moments = [entry.at for entry in new if entry.at is not None] or [tx.now]
    decided, in_order, opened_before = imports.last_decided(tx, scope), True, 0
    if record := tx.last(scope_totals.import_key(scope)):
        previous = record.read(imports.Batch)
        in_order = previous.in_order and previous.latest <= min(moments)
        opened_before = record.seq if previous.opened else previous.opened_before
    return imports.Batch(
        file=file,
        rows=len(new),
        min_confidence=floor,
        cycles=cycles + len(opened),
        halts=halts + len(halted),
        opened=opened,
        halted=halted,
        earliest=min(moments),
        latest=max(moments),
        in_order=in_order,
        opened_before=opened_before,
        decided_before=decided.seq if decided else 0,
    )


def _openings(reader: Reader, scope: str, new: Sequence[Entry]) -> tuple[int, ...]:
    """The places of the rows that are the first of their cycle."""
    first: dict[int, int] = {}
    for place, entry in enumerate(new, 1):
        if entry.cycle is not None:
            first.setdefault(entry.cycle, place)
    if first and reader.cycle_after(scope, min(first) - 1) is None:  # as when a log runs forward
        return tuple(first.values())
    return tuple(at for cycle, at in first.items() if reader.cycle_after(scope, cycle - 1) != cycle)


def _haltings(
    reader: Reader, scope: str, new: Sequence[Entry], floor: Decimal, opened: Sequence[int]
) -> tuple[int, ...]:
    """The places of those that first halt theirs. A cycle keeps the floor of its first vote."""
    floors, places = imports.Floors(reader, scope), list[int]()
    fresh = {new[place - 1].cycle for place in opened}
    own_floor = dict.fromkeys(fresh, floor)
    settled: set[int] = set()
    for place, entry in enumerate(new, 1):
        body, cycle = entry.body, entry.cycle
        if cycle is None or cycle in settled or not isinstance(body, (Vote, Halt)):
            continue
        if cycle not in own_floor:
            earlier = reader.find(Vote.kind, Halt.kind, scope=scope, cycle=cycle, limit=1)
            own_floor[cycle] = floors.at(earlier[0].seq) if earlier else floor
        if not isinstance(body, Vote) or any(objections(body, own_floor[cycle])):
            settled.add(cycle)
            halted = imports.halted_key(scope)
            if cycle in fresh or not reader.find(key=halted, scope=scope, cycle=cycle, limit=1):
                places.append(place)
    return tuple(places)
