"""Use a second core for a long read: the database fetches a page while Python works on the last."""

import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import TypeVar

T = TypeVar("T")
_tuning = Lock()


def read_ahead(pages: Iterator[T]) -> Iterator[T]:
    """Yield the same pages, each fetched on another thread while the one before it is in use.

    It gains only if a page comes as one row (see `Backend.lines_of`), as each row takes the GIL.
    """
    with ThreadPoolExecutor(1) as fetcher, _tuned_interpreter():
        coming = fetcher.submit(next, pages, None)
        while (page := coming.result()) is not None:
            coming = fetcher.submit(next, pages, None)
            yield page


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """Set the interpreter up for a long read. Of reads that overlap, the first does so."""
    if not _tuning.acquire(blocking=False):
        yield
        return
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(0.0001)  # a query needs the GIL several times, and waits this long
    gc.set_threshold(50_000)  # more than a page's objects, which are soon freed without its help
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)
        _tuning.release()
