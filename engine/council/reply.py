"""What came back from one seat, before it is read as a vote or a ballot."""

from decimal import Decimal

from msgspec import Struct

from killgate.engine.council.votes import Fault


class Reply(Struct, frozen=True):
    seat: str
    text: str = ""
    fault: Fault | None = None
    problem: str = ""
    cost_usd: Decimal | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    latency_ms: int | None = None
