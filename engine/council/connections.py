"""The connections to model servers, kept open from one round to the next.

httpx's own pool looks at all its connections for every request, so that hundreds of calls at once
take time that grows with their square. Here each call borrows a client that has just one.
"""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from killgate.engine import web

# Rounds can be minutes apart. After four, some routers silently forget a connection.
_LIMITS = httpx.Limits(keepalive_expiry=200)


class Connections:
    """Lends out HTTP clients. It keeps at most `most_idle` that nobody is using."""

    def __init__(self, most_idle: int) -> None:
        self._idle: defaultdict[str, list[httpx.AsyncClient]] = defaultdict(list)
        self._most_idle = most_idle

    @asynccontextmanager
    async def to(self, url: str) -> AsyncIterator[httpx.AsyncClient]:
        """Borrow a client for a server. Raises KillgateError if none can be made."""
        idle = self._idle[url]
        client = idle.pop() if idle else _new_client(url)
        try:
            yield client
        finally:
            idle.append(client)
            if sum(map(len, self._idle.values())) > self._most_idle:
                await max(self._idle.values(), key=len).pop(0).aclose()

    async def close(self) -> None:
        """Close the connections that were kept open."""
        while self._idle:
            for client in self._idle.popitem()[1]:
                await client.aclose()


def _new_client(url: str) -> httpx.AsyncClient:
    with web.explaining_environment_errors():
        return httpx.AsyncClient(
            timeout=None,
            limits=_LIMITS,
            headers=web.UNCOMPRESSED,
            verify=web.tls_context(),
            trust_env=not web.is_loopback(url),
        )
