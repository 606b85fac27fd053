"""Import a file: check all of it, then commit what is new. Following does so again and again."""

import os
import shutil
import stat
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import tzinfo
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine.council.parsing import text_of
from killgate.engine.gate import budget
from killgate.engine.importer import committing, entries, fields, staging
from killgate.engine.importer.entries import Entry, Translator
from killgate.engine.importer.formats import RowReader
from killgate.engine.importer.rows import Row
from killgate.engine.parsing import times
from killgate.engine.watch.reports import Thresholds
from killgate.engine.workspace.workspace import Workspace
from killgate.store.backend import Progress, ignore_progress
from killgate.store.record import stamp

DEFAULT_SCOPE = "imported"
_POLL_SECONDS = 0.2
_ROWS_BETWEEN_REPORTS = 5000
_LANDMARK = 512  # bytes at each end of what was read, by which a rewritten file is noticed


class ImportOptions(Struct, frozen=True):
    """Where to import a file, and how to read its times."""

    scope: str = DEFAULT_SCOPE
    day_first: bool | None = None  # None: learn the order of day and month from the file
    zone: tzinfo | None = None  # of times that name none


class ImportCounts(Struct, frozen=True):
    """The counts of what one reading of a file came to."""

    added: dict[str, int]  # by kind
    skipped: int  # the scope had them already
    bad: int  # rows that could not be read
    assumed_utc: bool  # some times had no zone, and none was given


class Importer:
    """Imports one log, and can go on as it grows or is replaced."""

    def __init__(
        self, workspace: Workspace, staged: staging.StagingArea, path: Path, options: ImportOptions
    ) -> None:
        self._workspace = workspace
        self._staged = staged
        self._path = path
        self._committer = committing.Committer(workspace, staged, options.scope, text_of(path.name))
        self._translator = Translator(options.day_first, options.zone)
        self._previous: Entry | None = None  # the row before, if it has a time
        self._looked_ahead = False
        self._bad = 0
        self._last_complaint = ""

    def open(self, file: BinaryIO) -> None:
        """Start on a file, from its beginning."""
        self._file = file
        self._row_reader = RowReader(file.fileno())
        self._landmarks = self._read_landmarks()
        self._committer.begin_file()

    def was_rewritten(self) -> bool:
        """Whether the part of the file that was read has changed since."""
        return self._read_landmarks() != self._landmarks

    def read_on(
        self,
        *,
        final: bool,
        complain: Callable[[str], None] | None = None,
        checking: Progress = ignore_progress,
        adding: Progress = ignore_progress,
    ) -> ImportCounts:
        """Import the rows that have not been read yet. `final` means that no more will come.

        `complain` is told of each bad row. Without it, a bad row raises and nothing is imported.
        `checking` and `adding` are told of the progress of those two passes.
        """
        self._bad = 0
        snapshot = self._workspace.snapshot()
        policy = self._workspace.policy(snapshot.reader)
        self._translator.thresholds = Thresholds.of(policy.sre, budget.cap(snapshot, policy))
        self._staged.add(self._checked(final, complain, checking))
        self._landmarks = self._read_landmarks()
        added: Counter[str] = Counter()
        done, total = 0, self._staged.waiting
        for batch in self._staged.drain():
            added.update(entry.body.kind for entry in self._committer.commit(batch))
            done += len(batch)
            adding(done, total)
        return ImportCounts(
            added=dict(added),
            skipped=total - added.total(),
            bad=self._bad,
            assumed_utc=self._translator.assumed_utc,
        )

    def _checked(
        self, final: bool, complain: Callable[[str], None] | None, progress: Progress
    ) -> Iterator[Entry]:
        size = os.fstat(self._file.fileno()).st_size
        for count, row in enumerate(self._row_reader.rows(final=final), 1):
            row_entries, problem = self._translated(row)
            for entry in row_entries:
                problem = problem or entry.problem
            if problem:
                self._report_bad_row(row, problem, complain, kept=bool(row_entries))
            for entry in row_entries:
                if entry.at is not None:
                    self._previous = entry
                elif self._previous:
                    self._date_by_its_cycle(entry, self._previous)
                yield entry
            if count % _ROWS_BETWEEN_REPORTS == 0:
                progress(min(self._row_reader.source.offset, size), size)

    def _translated(self, row: Row) -> tuple[list[Entry], str]:
        if row.problem:
            return [], row.problem
        try:
            return self._translator.entries(row.fields), ""
        except times.AmbiguousDateError as error:
            if self._learn_date_order():
                return self._translated(row)
            problem = f"{error} Or pass --dates dmy or --dates mdy."
        except KillgateError as error:
            problem = str(error)
        return entries.unreadable_objection(row.fields, problem), problem

    def _report_bad_row(
        self, row: Row, problem: str, complain: Callable[[str], None] | None, *, kept: bool
    ) -> None:
        masked = self._workspace.masker(self._workspace.read())(problem).removesuffix(".")
        message = f"{self._path}, line {row.line}: {masked}."
        if complain is None:
            raise KillgateError(f"{message} Nothing was imported.")
        if message != self._last_complaint:  # a broken array is met again each time it grows
            self._bad, self._last_complaint = self._bad + 1, message
            complain(f"{message} {'It is kept as an invalid vote' if kept else 'It is left out'}.")

    def _date_by_its_cycle(self, entry: Entry, before: Entry) -> None:
        """A row with no time takes that of the row before it, if they are of one cycle."""
        if before.at is not None and entry.cycle is not None and entry.cycle == before.cycle:
            entry.at, entry.body = before.at, replace(entry.body, timestamp=stamp(before.at))
        else:
            self._previous = None

    def _learn_date_order(self) -> bool:
        """Search the file, once, for a date whose day cannot be a month. True if there is one."""
        if self._looked_ahead or self._translator.day_first is not None:
            return False
        self._looked_ahead = True
        for row in RowReader(self._file.fileno()).rows(final=True):
            with suppress(KillgateError):
                written = fields.time_in(entries.respelled(row.fields)) or ""
                is_day_first = times.day_comes_first(written)
                if is_day_first is not None:
                    self._translator.day_first = is_day_first
                    return True
        return False

    def _read_landmarks(self) -> tuple[bytes, bytes]:
        source = self._row_reader.source
        length = min(_LANDMARK, source.offset)
        return source.read(length, 0), source.read(length, source.offset - length)


def import_file(
    workspace: Workspace,
    path: Path,
    options: ImportOptions,
    complain: Callable[[str], None] | None = None,
    checking: Progress = ignore_progress,
    adding: Progress = ignore_progress,
) -> ImportCounts:
    """Import a whole file or pipe. The last three arguments are as in `Importer.read_on`."""
    with _open_importer(workspace, path, options) as importer, ExitStack() as stack:
        file: BinaryIO = stack.enter_context(open(path, "rb"))
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # a pipe cannot be read twice
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.flush()
        importer.open(file)
        return importer.read_on(final=True, complain=complain, checking=checking, adding=adding)


def follow(
    workspace: Workspace,
    path: Path,
    options: ImportOptions,
    complain: Callable[[str], None],
    *,
    strict_start: bool = True,
    checking: Progress = ignore_progress,
    adding: Progress = ignore_progress,
) -> Iterator[ImportCounts]:
    """Import a file, and then whatever it gains, for ever. Yields the counts of each reading.

    With `strict_start`, a bad row in what the file holds at first stops the import. Later bad rows
    only go to `complain`.
    """
    if path.exists() and not path.is_file():
        raise KillgateError(f"{path} is not a regular file, so it cannot be followed.")
    with _open_importer(workspace, path, options) as importer:
        file: BinaryIO = open(path, "rb")  # noqa: SIM115  # replaced at each rotation
        try:
            importer.open(file)
            seen = _version(file)
            at_first = None if strict_start else complain
            yield importer.read_on(final=False, complain=at_first, checking=checking, adding=adding)
            while True:
                if rotated := _open_if_rotated(path, file):
                    try:
                        yield _import_changes(importer, file, complain, final=True)
                    finally:
                        file.close()
                        file = rotated
                    importer.open(file)
                version = _version(file)
                if version == seen:
                    time.sleep(_POLL_SECONDS)
                    continue
                seen = version
                yield _import_changes(importer, file, complain, final=False)
        finally:
            file.close()


@contextmanager
def _open_importer(workspace: Workspace, path: Path, options: ImportOptions) -> Iterator[Importer]:
    committing.require_importable(workspace, workspace.read(), options.scope)
    with staging.open_area() as staged:
        yield Importer(workspace, staged, path, options)


def _import_changes(
    importer: Importer, file: BinaryIO, complain: Callable[[str], None], *, final: bool
) -> ImportCounts:
    if importer.was_rewritten():
        importer.open(file)
    return importer.read_on(final=final, complain=complain)


def _version(file: BinaryIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns


def _open_if_rotated(path: Path, file: BinaryIO) -> BinaryIO | None:
    """Open the new file at `path`, if the log was rotated and the new file has content.

    Until it has, the program may still be writing to the old one.
    """
    try:
        status = path.stat()
        if status.st_size and not os.path.samestat(status, os.fstat(file.fileno())):
            return open(path, "rb")
    except FileNotFoundError:
        pass
    return None
