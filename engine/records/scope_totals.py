"""A scope's running totals. Each record that changes them carries the new value."""

import time
from decimal import Decimal
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.durations import DAY
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, checked_scope
from killgate.lever.processes import Process
from killgate.store.reader import Reader
from killgate.store.record import Body


class OpenCycle(Struct, frozen=True):
    """A cycle that has started and not ended."""

    number: int
    at: float
    session: int | None = None  # of the shell that started it


class OpenRound(Struct, frozen=True, omit_defaults=True):
    """A vote that is under way."""

    proposal: int
    cycle: int
    due: float  # by then its ruling should be on the ledger
    reserved: Decimal | None = None  # what it is expected to cost; None if that is unknown

    def is_abandoned(self, now: float) -> bool:
        """Whether its ruling is overdue, or due so far ahead that its clock was wrong."""
        return not 0 <= self.due - now <= DAY


class RoundCost(Struct, frozen=True):
    """What a round cost, as a guide to what the next one will."""

    policy: str
    day: str
    usd: Decimal
    size: int  # of the action


class Running(Struct, frozen=True):
    """An authorised action that has no outcome yet."""

    proposal: int
    cycle: int
    text: str
    at: float
    node: str
    process: Process
    wrapped: bool  # a command under the lever, which a pause freezes; else a `guard` block


class ScopeTotals(Struct, frozen=True, omit_defaults=True):
    """A scope's counts, its spending today, and all that is under way in it."""

    cycles: int = 0  # also the newest cycle's number
    halts: int = 0  # cycles with a halted action
    completed: int = 0
    completed_at: float | None = None
    completed_seq: int = 0
    day: str = ""  # in UTC, so that cron, SSH and other hosts agree on it
    spent: Decimal = Decimal(0)
    unpriced: int = 0  # votes of that day whose cost is unknown
    open_cycles: tuple[OpenCycle, ...] = ()
    rounds: tuple[OpenRound, ...] = ()
    running: tuple[Running, ...] = ()
    round_cost: RoundCost | None = None

    def on(self, now: float) -> "ScopeTotals":
        """Return the totals as of `now`: on a new day, the spending starts from nothing."""
        today = day_of(now)
        if today > self.day:
            return replace(self, day=today, spent=Decimal(0), unpriced=0)
        # Hosts' clocks may differ across midnight. A day further ahead came from a wrong clock.
        is_misdated = today < self.day and day_of(now + DAY) < self.day
        return replace(self, day=today) if is_misdated else self

    def charged(self, costs: list[Decimal | None], now: float) -> "ScopeTotals":
        """Return the totals with some votes' costs added. None is an unknown cost."""
        today, known = self.on(now), [cost for cost in costs if cost is not None]
        unpriced = today.unpriced + len(costs) - len(known)
        return replace(today, spent=sum(known, today.spent), unpriced=unpriced)

    def without_round(self, proposal: int) -> "ScopeTotals":
        """Return the totals with the vote on that proposal no longer under way."""
        return replace(self, rounds=tuple(r for r in self.rounds if r.proposal != proposal))

    def with_completion(self, seq: int, now: float) -> "ScopeTotals":
        """Return the totals with one more completed cycle."""
        return replace(self, completed=self.completed + 1, completed_at=now, completed_seq=seq)


class TotalsUpdate(Body, frozen=True):
    """Changes the totals alone. Any other record that carries them can be read as this too."""

    kind: ClassVar[str] = "tally"
    tally: ScopeTotals


_NOTHING = ScopeTotals()


class ReportedSpend(Body, frozen=True):
    """What a loop says that it has spent by itself today. Each host's newest report counts."""

    kind: ClassVar[str] = "reported_spend"
    day: str
    usd: Decimal


def day_of(now: float) -> str:
    """Return the UTC date, by which spending is counted."""
    return time.strftime("%Y-%m-%d", time.gmtime(now))


def key(scope: str) -> str:
    """Return the key of the records that carry a scope's totals."""
    return f"tally:{scope}"


def import_key(scope: str) -> str:
    """Return the key of a scope's batches of imported rows."""
    return f"import:{scope}"


def of(reader: Reader, scope: str) -> ScopeTotals:
    """Return a scope's current totals."""
    carrier = reader.newest(key(scope), TotalsUpdate)
    return carrier.tally if carrier else _NOTHING


def live_scopes(reader: Reader) -> list[str]:
    """Return the scopes in which something has been decided or has cycled."""
    return reader.keys(key(""))


def imported_scopes(reader: Reader) -> list[str]:
    """Return the scopes that hold imported history."""
    return reader.keys(import_key(""))


def running(reader: Reader) -> list[tuple[str, Running]]:
    """Return each action with no outcome yet, after its scope. Its process may have died."""
    return [(scope, run) for scope in live_scopes(reader) for run in of(reader, scope).running]


def require_live(reader: Reader, scope: str) -> None:
    """Raise KillgateError unless new work can be recorded in `scope`."""
    if checked_scope(scope) == GLOBAL:
        raise KillgateError("`global` names the flag over all scopes. Pick another scope.")
    if reader.last(import_key(scope)):
        raise KillgateError(f"Scope {scope} holds imported history, so nothing live can use it.")
