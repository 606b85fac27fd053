"""One signal as the operator sees it."""

from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from killgate.core.text import one_line, span
from killgate.engine.council.votes import dollars
from killgate.engine.sre.records import Reading, State, Value
from killgate.engine.sre.settings import (
    BUDGET,
    CHROME,
    FIX_LOGGED,
    LOOP_LAG,
    MEMORY,
    SESSION,
)

MARKS: dict[State, str] = {"ok": "✓", "breach": "✗", "unknown": "?", "unset": "·"}
_LABELS = {
    LOOP_LAG: "loop lag",
    SESSION: "session",
    MEMORY: "memory",
    BUDGET: "budget",
    CHROME: "chrome",
    FIX_LOGGED: "fix logged",
}
_RULES = {SESSION: "must be UP", CHROME: "must run", FIX_LOGGED: "must be true"}


class SignalView(Struct, frozen=True):
    name: str
    state: State
    value: Value
    label: str  # `loop lag`
    text: str  # `22m`: with the label, it fits half of a narrow pane
    limit: int | float | None
    threshold: str  # `at most 30m`
    detail: str
    at: float  # when it was measured; its age is the time since
    old: bool  # a fresher reading is overdue
    reported: bool
    recent: tuple[float | None, ...]  # oldest first; without a quantity, 1 is a breach and 0 is ok
    imported: bool = False  # from another system's log, so it says nothing of now

    @property
    def mark(self) -> str:
        """An `ok` that is old or imported earns no tick."""
        return MARKS[
            "unknown" if self.state == "ok" and (self.old or self.imported) else self.state
        ]


def signal_view(
    name: str, reading: Reading, at: float, old: bool, history: Sequence[Reading]
) -> SignalView:
    value = reading.value
    limit = "" if reading.limit is None else f"at most {quantity(name, reading.limit)}"
    return SignalView(
        one_line(name),
        reading.state,
        one_line(value) if isinstance(value, str) else value,
        one_line(_LABELS.get(name, name), 20),
        one_line(short_text(name, reading), 20),
        reading.limit,
        limit or _RULES.get(name, ""),
        one_line(reading.detail),
        at,
        old,
        reading.reported,
        tuple(_height(name, one) for one in history),
    )


def short_text(name: str, reading: Reading) -> str:
    value = reading.value
    if value is None:
        if reading.state == "breach":
            return "no answer" if name == MEMORY else "gone" if name == CHROME else "failing"
        return reading.state
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, str) or (name != BUDGET and reading.limit is None):
        return str(value)
    cap = f"/{reading.limit:g}" if name == BUDGET and reading.limit is not None else ""
    in_cents = name == BUDGET and value >= 0.01 and reading.state != "breach"
    return (f"${value:,.2f}" if in_cents else quantity(name, value)) + cap


def quantity(name: str, amount: float) -> str:
    if name == BUDGET:
        return dollars(Decimal(str(amount)))
    return span(amount / 1000) if name == LOOP_LAG or amount >= 60_000 else f"{amount:.0f}ms"


def _height(name: str, reading: Reading) -> float | None:
    if name == BUDGET or reading.limit is not None:
        return float(reading.value) if isinstance(reading.value, int | float) else None
    return {"ok": 0.0, "breach": 1.0}.get(reading.state)


def sentence(name: str, reading: Reading) -> str:
    """For a message or a log: `loop_lag is in breach: 41m, over 30m (since ...)`."""
    value, limit = reading.value, reading.limit
    text = short_text(name, reading)
    if isinstance(value, int | float) and limit is not None:
        over = f", over {quantity(name, limit)}" if reading.state == "breach" else ""
        text = quantity(name, value) + over
    state = "in breach" if reading.state == "breach" else reading.state
    detail = "; ".join(filter(None, ("reported" * reading.reported, reading.detail)))
    return f"{name} is {state}{f': {text}' * (text != state)}{f' ({detail})' * bool(detail)}"
