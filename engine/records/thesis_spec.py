"""A thesis as it is written: a claim, a window, and the legs of its test."""

import re
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from killgate.core import numbers
from killgate.core.errors import KillgateError
from killgate.engine.parsing.values import Duration
from killgate.rules.conditions import NAME, Condition

_Conditions = Annotated[tuple[str, ...], Meta(max_length=32)]


class MetricCondition(Condition):
    """A condition that compares one metric with a number, such as `views >= 600`."""

    def __init__(self, text: str) -> None:
        super().__init__(text.strip()[:300])
        assert isinstance(self.value, Decimal)
        self.metric = metric_name(self.name)
        self.threshold = self.value

    def _read_value(self, written: str) -> Decimal:
        if self.test == "~" or not any(map(str.isdigit, written)):
            raise KillgateError(
                f"{self.text[:80]!r} does not compare a metric with a number. Write it like "
                '"views >= 600".'
            )
        return numbers.parse(written)


class Leg(Struct, frozen=True, omit_defaults=True):
    """One part of a thesis's test. It passes if any, or all, of its conditions hold."""

    name: Annotated[str, Meta(min_length=1, max_length=64)]
    any: _Conditions = ()
    all: _Conditions = ()

    def __post_init__(self) -> None:
        if bool(self.any) == bool(self.all):
            raise ValueError("give either `any` or `all`, as a list of conditions")
        try:
            self.conditions()
        except KillgateError as error:
            raise ValueError(str(error)) from None

    def conditions(self) -> list[MetricCondition]:
        """Return its conditions, parsed."""
        return [MetricCondition(text) for text in self.any or self.all]


class Spec(Struct, frozen=True, omit_defaults=True):
    """A thesis file. The thesis passes its gate if at least `need` legs pass."""

    name: str
    claim: Annotated[str, Meta(min_length=1, max_length=2000)]
    need: int
    legs: Annotated[tuple[Leg, ...], Meta(min_length=1, max_length=32)]
    window: Duration | None = None
    cycles: Annotated[int, Meta(ge=1, le=10**9)] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .-]{0,49}", self.name):
            raise ValueError("name goes into a file's name: up to 50 letters, digits, . _ and -")
        if (self.window is None) == (self.cycles is None):
            raise ValueError('give either window = "7d" or cycles = 1')
        if not 1 <= self.need <= len(self.legs):
            raise ValueError(f"need must be from 1 to {len(self.legs)}, the number of legs")
        names = [leg.name.casefold() for leg in self.legs]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two legs are named {twice}")

    def metrics(self) -> list[str]:
        """Return the names of the metrics that its legs test, each once."""
        return list(dict.fromkeys(c.metric for leg in self.legs for c in leg.conditions()))


def metric_name(text: str) -> str:
    """Return a metric's name as it is stored, or raise KillgateError if it is not valid."""
    if not re.fullmatch(NAME, text.strip()):
        raise KillgateError(f"{text[:80]!r} is not a metric's name. Use letters, digits and _.")
    return text.strip().casefold()
