"""What has been spent today, against the caps."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from killgate.core.home import GLOBAL
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.policy.settings import Policy
from killgate.engine.records import directives, scope_totals
from killgate.engine.records.scope_totals import ReportedSpend, RoundCost, ScopeTotals
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import dollars
from killgate.store.writer import Writer

_PROMPT_SIZE = 4000  # about what a seat is sent besides the action, in characters


class Burn(Struct, frozen=True):
    """A day's spending beside its cap."""

    spent: Decimal
    unpriced: int  # votes whose cost is unknown, and so not in `spent`
    cap: Decimal | None
    reported: Decimal = Decimal(0)  # the part of `spent` that loops reported as their own

    @property
    def is_over(self) -> bool:
        """Whether the cap has been passed."""
        return self.cap is not None and self.spent > self.cap

    def __str__(self) -> str:
        return f"{dollars(self.spent)} spent today is over the cap of {dollars(self.cap)}"


class NoRoomYetError(Exception):
    """Rounds under way may use up the budget. The request is to be tried again when one ends."""


def cap(snapshot: Snapshot, policy: Policy, scope: str = GLOBAL) -> Decimal | None:
    """The lowest cap on a scope. The policy's and a global directive's are for all together."""
    caps = [one.budget_usd for one in directives.standing(snapshot.reader) if one.scope == scope]
    caps.append(policy.budget.usd_per_day if scope == GLOBAL else None)
    return min((amount for amount in caps if amount is not None), default=None)


def burn(snapshot: Snapshot, policy: Policy, scope: str = GLOBAL) -> Burn:
    """Today's spending in one scope, or in all of them."""
    today = [totals.on(snapshot.now) for totals in _totals(snapshot, scope)]
    reported = _reported(snapshot, scope)
    return Burn(
        spent=sum((totals.spent for totals in today), reported),
        unpriced=sum(totals.unpriced for totals in today),
        cap=cap(snapshot, policy, scope),
        reported=reported,
    )


def exceeded(snapshot: Snapshot, policy: Policy, scope: str) -> Burn | None:
    """The spending that has passed a cap which binds `scope`, if any has."""
    burns = (burn(snapshot, policy, name) for name in _capped(snapshot, policy, scope))
    return next((one for one in burns if one.is_over), None)


def note_reported(tx: Writer, node: str, scope: str, usd: Decimal) -> None:
    """Record a loop's own spending so far today, in place of its host's earlier report."""
    tx.append(ReportedSpend(scope_totals.day_of(tx.now), usd), scope, key=f"reported:{node}")


def reserve(snapshot: Snapshot, applied: Applied, scope: str, size: int) -> Decimal | None:
    """What a new round on an action of this size is expected to cost, or None if unknown.

    Raises NoRoomYetError if the rounds under way may pass a cap. So however many start at once,
    a cap is passed by about one round. Until one has shown its cost, they go one at a time.
    """
    for name in _capped(snapshot, applied.policy, scope):
        rounds = (one for totals in _totals(snapshot, name) for one in totals.rounds)
        reserved = [one.reserved for one in rounds if not one.is_abandoned(snapshot.now)]
        if None in reserved:
            raise NoRoomYetError
        so_far = burn(snapshot, applied.policy, name)
        if replace(so_far, spent=sum(filter(None, reserved), so_far.spent)).is_over:
            raise NoRoomYetError
    known = (totals.round_cost for totals in _totals(snapshot, GLOBAL))
    estimates = [_scaled(cost, size) for cost in known if cost and cost.policy == applied.id]
    return max(estimates, default=None)


def with_round_cost(totals: ScopeTotals, cost: RoundCost) -> ScopeTotals:
    """The totals, with a finished round's cost as the guide to the next one's."""
    before = totals.round_cost
    same_day = before is not None and (before.policy, before.day) == (cost.policy, cost.day)
    # The day's dearest round stays the guide: one in which seats failed is cheap by accident.
    if before and same_day and _scaled(before, cost.size) >= cost.usd:
        return totals
    return replace(totals, round_cost=cost)


def _scaled(cost: RoundCost, size: int) -> Decimal:
    growth = Decimal(size + _PROMPT_SIZE) / (cost.size + _PROMPT_SIZE)
    return round(cost.usd * growth, 6)


def _capped(snapshot: Snapshot, policy: Policy, scope: str) -> list[str]:
    if policy.budget.usd_per_day is None and not snapshot.reader.count_members(directives.STANDING):
        return []
    return [name for name in (GLOBAL, scope) if cap(snapshot, policy, name) is not None]


def _totals(snapshot: Snapshot, scope: str) -> list[ScopeTotals]:
    scopes = scope_totals.live_scopes(snapshot.reader) if scope == GLOBAL else [scope]
    return [scope_totals.of(snapshot.reader, name) for name in scopes]


def _reported(snapshot: Snapshot, scope: str) -> Decimal:
    total = Decimal(0)
    for node in snapshot.reader.keys("reported:"):
        record = snapshot.reader.last(f"reported:{node}")
        if record and scope in (GLOBAL, record.scope):
            report = record.read(ReportedSpend)
            if report.day == scope_totals.day_of(snapshot.now):
                total += report.usd
    return total
