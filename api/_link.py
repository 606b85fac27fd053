"""A Governor's way to its home, from whichever process it finds itself in."""

import os

from killgate._errors import plain_errors
from killgate.engine.gate import Gate
from killgate.engine.notify import courier
from killgate.engine.site import Site
from killgate.lever.home import Home
from killgate.store import forking


class Link:
    """`with link as gate:` goes round each piece of work."""

    def __init__(self, home: Home) -> None:
        self._home = home
        # A forked child has none of its parent's threads, so it needs a gate of its own.
        self._gates = {os.getpid(): self._new_gate()}

    def __enter__(self) -> Gate:
        if (pid := os.getpid()) not in self._gates:
            with plain_errors:
                self._gates.setdefault(pid, self._new_gate())
        return self._gates[pid]

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._gates[os.getpid()].site.has_posted:
            self.send_notices()
        plain_errors.__exit__(kind, error, trace)

    def send_notices(self) -> None:
        site = self._gates[os.getpid()].site
        site.has_posted = False
        courier.hurry(site)

    def close(self) -> None:
        if gate := self._gates.get(os.getpid()):
            gate.site.close()

    def _new_gate(self) -> Gate:
        site = Site(self._home)
        forking.mind(site.ledger.backend)
        return Gate(site)
