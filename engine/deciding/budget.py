"""What the council has cost today, against the caps."""

from decimal import Decimal

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.engine import directives, tally
from killgate.engine.council.votes import dollars
from killgate.engine.moment import Moment
from killgate.engine.policy.model import Policy


class Burn(Struct, frozen=True):
    spent: Decimal
    unpriced: int  # votes whose cost is unknown, and so not in `spent`
    cap: Decimal | None

    @property
    def is_over(self) -> bool:
        return self.cap is not None and self.spent > self.cap

    def __str__(self) -> str:
        return f"{dollars(self.spent)} spent today is over the cap of {dollars(self.cap)}"


def cap(moment: Moment, policy: Policy, scope: str = GLOBAL) -> Decimal | None:
    """The policy's cap and a global directive's are for all scopes together."""
    caps = [one.budget_usd for one in directives.standing(moment.reader) if one.scope == scope]
    caps.append(policy.budget.usd_per_day if scope == GLOBAL else None)
    return min((amount for amount in caps if amount is not None), default=None)


def burn(moment: Moment, policy: Policy, scope: str = GLOBAL) -> Burn:
    scopes = tally.live_scopes(moment.reader) if scope == GLOBAL else [scope]
    today = [tally.of(moment.reader, name).on(moment.now) for name in scopes]
    spent = sum((totals.spent for totals in today), Decimal(0))
    return Burn(spent, sum(totals.unpriced for totals in today), cap(moment, policy, scope))


def exceeded(moment: Moment, policy: Policy, scope: str) -> Burn | None:
    capped = (name for name in (GLOBAL, scope) if cap(moment, policy, name) is not None)
    return next((b for name in capped if (b := burn(moment, policy, name)).is_over), None)
