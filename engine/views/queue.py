"""The retry queue and the directives, as the operator sees them."""

from decimal import Decimal

from msgspec import Struct

from killgate.core.text import one_line, plain
from killgate.engine import directives
from killgate.engine.deciding import retries
from killgate.engine.escalations import model
from killgate.engine.moment import Moment


class RetryView(Struct, frozen=True):
    seq: int  # of the halt
    at: float
    scope: str
    cycle: int | None
    text: str
    reason: str
    blocker: str
    attempts: int
    standing: str
    cost_usd: Decimal | None
    finding: str


class DirectiveView(Struct, frozen=True):
    id: str
    scope: str
    text: str
    match: str
    budget_usd: Decimal | None


def retry_views(moment: Moment, scope: str | None = None) -> tuple[RetryView, ...]:
    return tuple(
        RetryView(
            one.seq,
            one.at,
            one_line(one.scope),
            one.halt.cycle_id,
            one_line(one.halt.text),
            plain(one.halt.halt_reason),
            one_line(one.halt.blocking_model),
            one.case.attempts,
            _standing(moment, one.case),
            one.halt.cost_usd,
            plain(one.finding or ""),
        )
        for one in retries.queue(moment)
        if scope in (None, one.scope)
    )


def directive_views(moment: Moment, scope: str | None = None) -> tuple[DirectiveView, ...]:
    return tuple(
        DirectiveView(one.id, one.scope, plain(one.text), plain(one.match or ""), one.budget_usd)
        for one in directives.standing(moment.reader, scope)
    )


def _standing(moment: Moment, case: retries.Case) -> str:
    review = model.load(moment, case.escalations[-1]) if case.escalations else None
    if review is None:
        return "may retry"
    return f"review {review.id}" if review.status == "pending" else f"{review.id} {review.status}"
