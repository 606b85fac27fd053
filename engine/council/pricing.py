"""Work out what a model's reply cost. An unknown cost is None, never zero."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from killgate.engine.council.parsing import cost_of
from killgate.engine.council.providers.adapter import Completion
from killgate.engine.council.providers.registry import ADAPTERS, base_url
from killgate.engine.policy.settings import Seat

_UNPRICED = (LookupError, ValueError, TypeError)  # an unknown model, or counts that make no sense


def warm_up() -> None:
    """Load the price list while the seats think, since that takes a good part of a second."""
    from killgate.engine.council.list_prices import get_snapshot

    get_snapshot()


def cost(seat: Seat, completion: Completion, body: Mapping[str, Any]) -> Decimal | None:
    """The dollars that a reply cost: the provider's figure, the seat's prices, or list prices."""
    if completion.cost_usd is not None:
        return completion.cost_usd
    if seat.usd_per_million_in is not None and seat.usd_per_million_out is not None:
        if completion.tokens_in is None:
            return None
        cost_in = completion.tokens_in * seat.usd_per_million_in
        cost_out = (completion.tokens_out or 0) * seat.usd_per_million_out
        return (cost_in + cost_out) / 1_000_000
    return cost_of(_estimate(seat, completion, body))


def forecast(seat: Seat, tokens_in: int, tokens_out: int) -> Decimal | None:
    """The dollars that a vote of that size would cost. A command's cost is not known beforehand."""
    if seat.provider not in ADAPTERS:
        return None
    completion = Completion(tokens_in=tokens_in, tokens_out=tokens_out)
    return cost(seat, completion, {})


def _estimate(seat: Seat, completion: Completion, body: Mapping[str, Any]) -> Decimal | None:
    """The cost at the list prices that genai-prices knows."""
    from killgate.engine.council.list_prices import Usage, calc_price, extract_usage

    adapter, model = ADAPTERS[seat.provider], str(seat.model)
    if adapter.PRICED_AS is None or completion.tokens_in is None:
        return None
    provider, flavour = adapter.PRICED_AS
    tokens = Usage(input_tokens=completion.tokens_in, output_tokens=completion.tokens_out or 0)
    if base_url(seat) != adapter.BASE_URL:
        with suppress(*_UNPRICED):  # another company that serves the same API, at its own prices
            return calc_price(tokens, model, provider_api_url=base_url(seat)).total_price
    with suppress(*_UNPRICED):
        if flavour == "chat":  # genai-prices expects this count to include the reasoning
            body = {**body, "usage": {**body["usage"], "completion_tokens": tokens.output_tokens}}
        # The body shows which tokens were cached, and those are cheaper.
        used = extract_usage(body, provider_id=provider, api_flavor=flavour)
        answering_model = used.model.id if used.model else model
        return calc_price(used.usage, answering_model, provider_id=provider).total_price
    if not body:
        with suppress(*_UNPRICED):
            return calc_price(tokens, model, provider_id=provider).total_price
    return None
