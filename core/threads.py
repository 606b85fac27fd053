"""Run work on threads of its own, without a pool."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from typing import TypeVar

T = TypeVar("T")


def run_in_thread(work: Callable[[], T], *, daemon: bool = True) -> Future[T]:
    """Start `work` at once, with the caller's context variables, and return its Future.

    A pool would make new work queue behind work that hangs, and would wait for that at exit.
    Pass `daemon=False` for work that the process must finish before it exits.
    """
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=daemon).start()
    return future


R = TypeVar("R")


def side_by_side(items: Iterable[T], work: Callable[[T], R]) -> list[R]:
    """Work on all the items at once, and return the results in order when all have ended."""
    futures = [run_in_thread(partial(work, item)) for item in items]
    wait(futures)
    return [future.result() for future in futures]
