"""Commit checked rows to an imported scope, a short transaction at a time."""

from collections.abc import Sequence
from decimal import Decimal

from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, GLOBAL, MAIN, checked_scope
from killgate.engine.importer.entries import Entry
from killgate.engine.importer.staging import StagingArea
from killgate.engine.records import health, imports, scope_totals, theses
from killgate.engine.records.decisions import Halt
from killgate.engine.records.imports import Fingerprints
from killgate.engine.records.votes import Vote, objections
from killgate.engine.workspace.workspace import Workspace
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer


class Committer:
    """Writes batches of a file's entries to a scope, leaving out those that it has already."""

    def __init__(self, workspace: Workspace, staged: StagingArea, scope: str, file: str) -> None:
        self._workspace = workspace
        self._staged = staged
        self._scope = scope
        self._file = file
        self._key = f"fingerprints:{scope}"
        self._last_counted: Record | None = None  # the newest record of fingerprints counted

    def begin_file(self) -> None:
        """Start on a file from its first row, which may repeat any row of the scope."""
        self._staged.forget_ledger()
        self._last_counted = None

    def commit(self, batch: Sequence[Entry]) -> list[Entry]:
        """Write a batch's new entries, and return them.

        If another import wrote to the scope meanwhile, the batch is compared again.
        """
        while True:
            self._catch_up()
            new, matched = self._staged.split_new(batch)
            if not new or self._try_to_write(new):
                self._staged.note_matched(matched)
                return new

    def _catch_up(self) -> None:
        """Count the rows that the scope has gained since the last look."""
        reader = self._workspace.read()
        if self._last_counted and reader.at(self._last_counted.seq) != self._last_counted:
            raise KillgateError("The ledger was replaced during the import. Run it again.")
        while page := reader.find(
            key=self._key, after=self._last_counted.seq if self._last_counted else 0, limit=50
        ):
            for record in page:
                self._staged.note_on_ledger(record.read(Fingerprints).rows)
            self._last_counted = page[-1]

    def _try_to_write(self, new: Sequence[Entry]) -> bool:
        """Write the entries, unless another import has written since `_catch_up`."""
        with self._workspace.write() as tx:
            if tx.last(self._key) != self._last_counted:
                return False
            require_importable(self._workspace, tx, self._scope)
            written = self._append(tx, new)
        # These rows came from this file, so its later rows must not be matched against them.
        self._last_counted = self._workspace.read().at(written.seq)
        return True

    def _append(self, tx: Writer, new: Sequence[Entry]) -> Record:
        """Append the batch's own record, its rows, and last their fingerprints."""
        scope, floor = self._scope, self._workspace.policy(tx).council.min_confidence
        batch = _batch_record(tx, scope, new, floor=floor, file=self._file)
        tx.append(batch, scope, key=scope_totals.import_key(scope))
        key_by_kind = {
            health.Health.kind: health.imported_health_key(scope),
            health.Fix.kind: health.imported_fix_key(scope),
        }
        halting, halted_key = set(batch.halted), imports.halted_key(scope)
        for place, entry in enumerate(new, 1):
            key = halted_key if place in halting else key_by_kind.get(entry.body.kind)
            tx.append(entry.body, scope, entry.cycle, key)
        fingerprints = Fingerprints(tuple(entry.fingerprint for entry in new))
        return tx.append(fingerprints, scope, key=self._key)


def require_importable(workspace: Workspace, reader: Reader, scope: str) -> None:
    """Raise KillgateError unless a scope may take imported rows. A live one never may."""
    if checked_scope(scope) == GLOBAL:
        raise KillgateError("`global` names the flag over all scopes. Pick another scope.")
    if scope in (MAIN, FLEET):  # anyone may import, and it would block their live use for good
        raise KillgateError(f"Scope {scope} is kept for live work. Name another with --scope.")
    routines = workspace.policy(reader).routines.values()
    in_use = reader.last(scope_totals.key(scope)) or theses.current(reader, scope)
    has_routine = any(routine.scope == scope for routine in routines)
    if in_use or (has_routine and not imports.is_imported(reader, scope)):
        raise KillgateError(
            f"Scope {scope} is live, and a scope is imported or live, never both. "
            "Name another with --scope."
        )


def _batch_record(
    tx: Writer, scope: str, new: Sequence[Entry], *, floor: Decimal, file: str
) -> imports.Batch:
    opened = _first_of_cycle(tx, scope, new)
    halted = _first_halting(tx, scope, new, floor=floor, opened=opened)
    cycles, halts = imports.imported_totals(tx, scope)
    times = [entry.at for entry in new if entry.at is not None] or [tx.now]
    decided = imports.last_decided(tx, scope)
    in_order, opened_before = True, 0
    if record := tx.last(scope_totals.import_key(scope)):
        previous = record.read(imports.Batch)
        in_order = previous.in_order and previous.latest <= min(times)
        opened_before = record.seq if previous.opened else previous.opened_before
    return imports.Batch(
        file=file,
        rows=len(new),
        min_confidence=floor,
        cycles=cycles + len(opened),
        halts=halts + len(halted),
        opened=opened,
        halted=halted,
        earliest=min(times),
        latest=max(times),
        in_order=in_order,
        opened_before=opened_before,
        decided_before=decided.seq if decided else 0,
    )


def _first_of_cycle(reader: Reader, scope: str, new: Sequence[Entry]) -> tuple[int, ...]:
    """The places of the rows that are the first of their cycle."""
    first: dict[int, int] = {}
    for place, entry in enumerate(new, 1):
        if entry.cycle is not None:
            first.setdefault(entry.cycle, place)
    if first and reader.cycle_after(scope, min(first) - 1) is None:
        # The usual case: these cycles all come after those on the ledger.
        return tuple(first.values())
    return tuple(
        place for cycle, place in first.items() if reader.cycle_after(scope, cycle - 1) != cycle
    )


def _first_halting(
    reader: Reader, scope: str, new: Sequence[Entry], *, floor: Decimal, opened: Sequence[int]
) -> tuple[int, ...]:
    """The places of the rows that are the first to halt their cycle.

    A cycle is judged by the confidence floor that was in force when its first row was imported.
    """
    floors = imports.ConfidenceFloors(reader, scope)
    places: list[int] = []
    new_cycles = {new[place - 1].cycle for place in opened}
    own_floor = dict.fromkeys(new_cycles, floor)
    halted_cycles: set[int] = set()
    for place, entry in enumerate(new, 1):
        body, cycle = entry.body, entry.cycle
        if cycle is None or cycle in halted_cycles or not isinstance(body, (Vote, Halt)):
            continue
        if cycle not in own_floor:
            earlier = reader.find(Vote.kind, Halt.kind, scope=scope, cycle=cycle, limit=1)
            own_floor[cycle] = floors.at(earlier[0].seq) if earlier else floor
        if not isinstance(body, Vote) or any(objections(body, own_floor[cycle])):
            halted_cycles.add(cycle)
            halted = imports.halted_key(scope)
            if cycle in new_cycles or not reader.find(
                key=halted, scope=scope, cycle=cycle, limit=1
            ):
                places.append(place)
    return tuple(places)
