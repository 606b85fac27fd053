"""Reading off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from killgate.engine.workspace.workspace import FAULTS

T = TypeVar("T")


async def apart(read: Callable[[], T]) -> T:
    """In a daemon thread, so that a read which hangs cannot hold up the exit."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(read())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def in_words(error: Exception) -> str:
    """Even a bug must not take the pause key away, so it is shown like any other fault."""
    return str(error) if isinstance(error, FAULTS) else f"Internal error: {error!r}"
