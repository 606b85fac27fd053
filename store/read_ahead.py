"""Use a second core for a long read: the database fetches a page while Python works on the last."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_SHORT_INTERVAL = 0.0001  # seconds


def read_ahead(pages: Iterator[T]) -> Iterator[T]:
    """Yield the same pages, each fetched on another thread while the one before it is in use.

    It gains only if a page comes as one row (see `Backend.lines_of`), as each row takes the GIL.
    """
    with ThreadPoolExecutor(1) as fetcher, _short_switch_interval():
        coming = fetcher.submit(next, pages, None)
        while (page := coming.result()) is not None:
            coming = fetcher.submit(next, pages, None)
            yield page


@contextmanager
def _short_switch_interval() -> Iterator[None]:
    """Switch threads often. A query needs the GIL several times, and would wait 5 ms each time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SHORT_INTERVAL)
    try:
        yield
    finally:
        if usual > 2 * _SHORT_INTERVAL:  # otherwise another read was under way, and restores it
            sys.setswitchinterval(usual)
