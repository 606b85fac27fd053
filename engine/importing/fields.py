"""Read the numbers in a row, as JSON gives them or as people write them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from killgate.core.errors import KillgateError
from killgate.engine.council.parsing import cost_of, text_of
from killgate.engine.importing.batches import HIGHEST_CYCLE
from killgate.engine.reading import numbers

Fields = Mapping[str, Any]
_GROUPED = r"([1-9][0-9]{0,2})[,.]([0-9]{3})"  # in a whole number, the mark can only group


def cycle(given: Fields) -> int | None:
    found = whole(given, "cycle") if "cycle" in given else None
    if "cycle_id" not in given:
        return found
    cycle_id = whole(given, "cycle_id")
    if found not in (None, cycle_id):
        raise KillgateError("cycle and cycle_id disagree.")
    return cycle_id


def cost(given: Fields) -> Decimal | None:
    if (value := given.get("cost_usd")) is None:
        return None
    dollars = cost_of(number("cost_usd", value) if isinstance(value, str) else value)
    if dollars is None:
        raise KillgateError(f"cost_usd must be dollars from 0 up, not {text_of(value)[:60]}.")
    return dollars


def whole(given: Fields, name: str) -> int:
    value = given[name]
    if type(value) is int:
        found: int | Decimal = value
    elif isinstance(value, str) and value.isdecimal() and len(value) < 40:
        found = int(value)
    elif name == "latency_ms":
        found = _latency(value, given)
    elif isinstance(value, str) and (grouped := re.fullmatch(_GROUPED, value)):
        if value.endswith(".000"):
            raise KillgateError(f"{name}: {value!r} is ambiguous. Write it with digits alone.")
        found = int(grouped[1] + grouped[2])
    else:
        found = number(name, value)
    if not 0 <= found <= HIGHEST_CYCLE or found % 1:
        raise KillgateError(f"{name} must be a whole number from 0 up, not {text_of(value)[:60]}.")
    return int(found)


def _latency(value: object, given: Fields) -> int:
    """It may have a fraction, so `1.250` is read by the decimal mark of the row's confidence."""
    if isinstance(value, str) and re.fullmatch(_GROUPED, value):
        confidence = str(given.get("confidence") or given.get("confidence_score"))
        if decimal_mark := re.search("[,.]", confidence):
            value = value.replace(value[-4], "." if value[-4] == decimal_mark[0] else "")
    return round(number("latency_ms", value))


def number(name: str, value: object) -> Decimal:
    text = str(value)
    if len(text) < 40 and text.replace(".", "", 1).isdecimal():  # plain, as most are
        return Decimal(text)
    try:
        return numbers.parse(text)
    except KillgateError as error:
        raise KillgateError(f"{name}: {error}") from None
