"""Open a home's ledger for the views, which only read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from killgate.core.home import Home
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.workspace import pausing
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.lever import journal
from killgate.store.commit_signal import CommitListener
from killgate.store.errors import SuppressTemporary
from killgate.store.reader import Reader

T = TypeVar("T")
_POLL_SECONDS = 1


@contextmanager
def present(home: Home) -> Iterator[Snapshot]:
    """Give a snapshot of the ledger as it stands now, for the length of a `with` block."""
    with Workspace(home, read_only=True) as workspace:
        yield workspace.snapshot()


@contextmanager
def with_calls(home: Home, warn: Callable[[str], None]) -> Iterator[Snapshot]:
    """Like `present`, once the calls that wait in the journal are on the ledger.

    This is the one write by a reader. If it fails, `warn` is told that those calls are missing.
    """
    if fault := _record_calls(home):
        warn(f"The newest calls are missing here, as they still wait in the journal. {fault}")
    with present(home) as snapshot:
        yield snapshot


def _record_calls(home: Home) -> str | None:
    if not journal.is_waiting(str(home.path)):
        return None
    try:
        with Workspace(home) as workspace:
            workspace.record_calls()
    except FAULTS as error:
        return str(error)
    return None


def follow(home: Home, show: Callable[[Reader], None]) -> None:
    """Call `show` with the ledger as it stands, and again after each commit, for ever."""
    with Workspace(home, read_only=True) as workspace, CommitListener(home.bells) as commits:
        while True:
            _record_calls(home)
            with SuppressTemporary():
                show(workspace.read())
            commits.wait(_POLL_SECONDS)


def with_any_ledger(home: Home, read: Callable[[Reader | None], T]) -> T:
    """Call `read` with the ledger or, if that cannot be read, with None."""
    return pausing.with_optional_ledger(home, read)


def shutdown_spec(home: Home) -> tuple[str, list[str]]:
    """Write a home's shutdown spec as Markdown, and list what is still missing from it."""
    from killgate.engine.views.shutdown_spec import render

    with Workspace(home, read_only=True) as workspace:
        return render(workspace)
