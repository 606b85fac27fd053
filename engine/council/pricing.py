"""What a reply cost. Unknown stays unknown."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from killgate.engine.council.providers.adapter import Completion
from killgate.engine.council.providers.registry import ADAPTERS
from killgate.engine.council.settings import Seat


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
    from genai_prices import calc_price, extract_usage

    provider, flavour = ADAPTERS[seat.provider].PRICED_AS
    try:
        used = extract_usage(body, provider_id=provider, api_flavor=flavour)
        model = used.model.id if used.model else str(seat.model)
        return calc_price(used.usage, model, provider_id=provider).total_price
    except (LookupError, ValueError, TypeError):
        return None
