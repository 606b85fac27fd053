"""What a reply cost. Unknown stays unknown."""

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
    """Loading the price list takes a good part of a second, so it is done while the seats think."""
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()


def cost(seat: Seat, completion: Completion, body: Mapping[str, Any]) -> Decimal | None:
    if completion.cost_usd is not None:
        return completion.cost_usd
    if seat.usd_per_million_in is not None and seat.usd_per_million_out is not None:
        if completion.tokens_in is None:
            return None
        asked = completion.tokens_in * seat.usd_per_million_in
        return (asked + (completion.tokens_out or 0) * seat.usd_per_million_out) / 1_000_000
    return cost_of(_estimate(seat, completion, body))


def _estimate(seat: Seat, completion: Completion, body: Mapping[str, Any]) -> Decimal | None:
    from genai_prices import Usage, calc_price, extract_usage

    adapter, model = ADAPTERS[seat.provider], str(seat.model)
    if adapter.PRICED_AS is None or completion.tokens_in is None:
        return None
    provider, flavour = adapter.PRICED_AS
    counted = Usage(input_tokens=completion.tokens_in, output_tokens=completion.tokens_out or 0)
    if base_url(seat) != adapter.BASE_URL:
        with suppress(*_UNPRICED):  # another company that serves the same API, at its own prices
            return calc_price(counted, model, provider_api_url=base_url(seat)).total_price
    with suppress(*_UNPRICED):
        if flavour == "chat":  # genai-prices takes it that reasoning is within this count
            body = {**body, "usage": {**body["usage"], "completion_tokens": counted.output_tokens}}
        used = extract_usage(body, provider_id=provider, api_flavor=flavour)  # knows of caching
        answered = used.model.id if used.model else model
        return calc_price(used.usage, answered, provider_id=provider).total_price
    return None
