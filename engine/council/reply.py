"""What came back from one seat, before it is read as a vote or a ballot."""

from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from killgate.engine.council.votes import Fault

Said = TypeVar("Said", bound=Struct)


class Reply(Struct, frozen=True):
    seat: str
    text: str = ""
    fault: Fault | None = None
    problem: str = ""
    cost_usd: Decimal | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    latency_ms: int | None = None

    def read(
        self, shape: Callable[..., Said], parse: Callable[[str, str], Said], *, own_cost: bool
    ) -> Said:
        """A program may say what its answer cost. A model's word on that is not taken."""
        if self.fault:
            said = shape(self.seat, fault=self.fault, problem=self.problem, raw=self.text)
        else:
            said = parse(self.seat, self.text)
        return said if own_cost else replace(said, cost_usd=self.cost_usd)
