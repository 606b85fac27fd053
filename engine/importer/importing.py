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
from killgate.engine.importer.formats import Cutter
from killgate.engine.importer.rows import Row
from killgate.engine.parsing import times
from killgate.engine.watch.reports import Thresholds
from killgate.engine.workspace.workspace import Workspace
from killgate.store.backend import Progress, unwatched
from killgate.store.record import stamp

DEFAULT_SCOPE = "imported"
_ROWS_BETWEEN_REPORTS = 5000
_LANDMARK = 512  # bytes at each end of what was read, by which a rewritten file is noticed


class Options(Struct, frozen=True):
    scope: str = DEFAULT_SCOPE
    day_first: bool | None = None
    zone: tzinfo | None = None


class Taken(Struct, frozen=True):
    added: dict[str, int]  # by kind
    skipped: int  # the scope had them already
    bad: int
    assumed_utc: bool


class Importer:
    def __init__(
        self, workspace: Workspace, stage: staging.Stage, path: Path, options: Options
    ) -> None:
        self._workspace, self._stage, self._path, self._options = workspace, stage, path, options
        self._committer = committing.Committer(workspace, stage, options.scope, text_of(path.name))
        self._translator = Translator(options.day_first, options.zone)
        self._dated: Entry | None = None  # the row before, if it has a time
        self._looked_ahead = False
        self._bad, self._last_complaint = 0, ""

    def open(self, file: BinaryIO) -> None:
        """Read this from its start."""
        self._file = file
        self._cutter = Cutter(file.fileno())
        self._landmarks = self._ends()
        self._committer.begin_file()

    def was_rewritten(self) -> bool:
        return self._ends() != self._landmarks

    def take(
        self,
        *,
        final: bool,
        complain: Callable[[str], None] | None = None,
        checking: Progress = unwatched,
        adding: Progress = unwatched,
    ) -> Taken:
        """What the file has gained. With nobody to `complain` to, a bad row stops all of it."""
        snapshot, self._bad = self._workspace.snapshot(), 0
        policy = self._workspace.policy(snapshot.reader)
        self._translator.thresholds = Thresholds.of(policy.sre, budget.cap(snapshot, policy))
        self._stage.add(self._checked(final, complain, checking))
        self._landmarks = self._ends()
        added: Counter[str] = Counter()
        done, total = 0, self._stage.waiting
        for batch in self._stage.drain():
            added.update(entry.body.kind for entry in self._committer.commit(batch))
            adding(done := done + len(batch), total)
        return Taken(dict(added), total - added.total(), self._bad, self._translator.assumed_utc)

    def _checked(
        self, final: bool, complain: Callable[[str], None] | None, progress: Progress
    ) -> Iterator[Entry]:
        size = os.fstat(self._file.fileno()).st_size
        for count, row in enumerate(self._cutter.rows(final=final), 1):
            found, problem = self._translated(row)
            for entry in found:
                problem = problem or entry.problem
            if problem:
                self._refuse(row, problem, complain, kept=bool(found))
            for entry in found:
                if entry.at is not None:
                    self._dated = entry
                elif self._dated:
                    self._date_by_its_cycle(entry, self._dated)
                yield entry
            if count % _ROWS_BETWEEN_REPORTS == 0:
                progress(min(self._cutter.source.offset, size), size)

    def _translated(self, row: Row) -> tuple[list[Entry], str]:
        if row.problem:
            return [], row.problem
        try:
            return self._translator.entries(row.fields), ""
        except times.AmbiguousDateError as error:
            if self._learned_date_order():
                return self._translated(row)
            problem = f"{error} Or pass --dates dmy or --dates mdy."
        except KillgateError as error:
            problem = str(error)
        return entries.unreadable_objection(row.fields, problem), problem

    def _refuse(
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
            self._dated = None

    def _learned_date_order(self) -> bool:
        """Look through the file, once, for a date whose day cannot be a month."""
        if self._looked_ahead or self._translator.day_first is not None:
            return False
        self._looked_ahead = True
        for row in Cutter(self._file.fileno()).rows(final=True):
            with suppress(KillgateError):
                written = fields.time_in(entries.named(row.fields)) or ""
                if (shown := times.day_comes_first(written)) is not None:
                    self._translator.day_first = shown
                    return True
        return False

    def _ends(self) -> tuple[bytes, bytes]:
        source = self._cutter.source
        length = min(_LANDMARK, source.offset)
        return source.read(length, 0), source.read(length, source.offset - length)


@contextmanager
def importer(workspace: Workspace, path: Path, options: Options) -> Iterator[Importer]:
    committing.require_importable(workspace, workspace.read(), options.scope)
    with staging.stage() as stage:
        yield Importer(workspace, stage, path, options)


def import_file(
    workspace: Workspace,
    path: Path,
    options: Options,
    complain: Callable[[str], None] | None = None,
    checking: Progress = unwatched,
    adding: Progress = unwatched,
) -> Taken:
    with importer(workspace, path, options) as work, ExitStack() as stack:
        file: BinaryIO = stack.enter_context(open(path, "rb"))
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # a pipe cannot be read twice
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.flush()
        work.open(file)
        return work.take(final=True, complain=complain, checking=checking, adding=adding)


_POLL_SECONDS = 0.2


def follow(
    workspace: Workspace,
    path: Path,
    options: Options,
    complain: Callable[[str], None],
    *,
    strict_start: bool = True,
    checking: Progress = unwatched,
    adding: Progress = unwatched,
) -> Iterator[Taken]:
    """Yields for what the file holds, then after each look at it, for ever.

    What the file holds at first is checked as a whole. After that a bad row cannot stop the rest.
    """
    if path.exists() and not path.is_file():
        raise KillgateError(f"{path} is not a regular file, so it cannot be followed.")
    with importer(workspace, path, options) as work:
        file: BinaryIO = open(path, "rb")  # noqa: SIM115  # it changes hands at each rotation
        try:
            work.open(file)
            seen = _version(file)
            first = None if strict_start else complain
            yield work.take(final=False, complain=first, checking=checking, adding=adding)
            while True:
                if successor := _successor(path, file):
                    try:
                        yield _read_on(work, file, complain, final=True)
                    finally:
                        file.close()
                        file = successor
                    work.open(file)
                if (version := _version(file)) == seen:
                    time.sleep(_POLL_SECONDS)
                    continue
                seen = version
                yield _read_on(work, file, complain, final=False)
        finally:
            file.close()


def _read_on(
    work: Importer, file: BinaryIO, complain: Callable[[str], None], *, final: bool
) -> Taken:
    if work.was_rewritten():
        work.open(file)
    return work.take(final=final, complain=complain)


def _version(file: BinaryIO) -> tuple[int, int, int]:
    found = os.fstat(file.fileno())
    return found.st_ino, found.st_size, found.st_mtime_ns


def _successor(path: Path, file: BinaryIO) -> BinaryIO | None:
    """Until the new file has content, the program may still be writing to the old one."""
    try:
        found = path.stat()
        if found.st_size and not os.path.samestat(found, os.fstat(file.fileno())):
            return open(path, "rb")
    except FileNotFoundError:
        pass
    return None
