"""Health checks and fixes, live or imported.

A host's own records go under `health_key(node)` and `fix_key(node)`. Imported ones go under
`imported_health_key(scope)` and `imported_fix_key(scope)`, in that scope, with the source's
`timestamp` in ISO 8601. Nothing that repairs reads the imported keys.
"""

from decimal import Decimal
from typing import ClassVar, Literal

from msgspec import Struct

from killgate.core.text import span
from killgate.engine.records.votes import dollars
from killgate.store.record import Body

State = Literal["ok", "breach", "unknown", "unset"]
Value = int | float | str | bool | None
# The built-in signals.
LOOP_LAG, SESSION, MEMORY = "loop_lag", "council_session", "hindsight_ping"
BUDGET, CHROME, FIX_LOGGED = "budget_burn", "chrome_pid", "fix_logged"
SIGNALS = (LOOP_LAG, SESSION, MEMORY, BUDGET, CHROME, FIX_LOGGED)
MARKS: dict[State, str] = {"ok": "✓", "breach": "✗", "unknown": "?", "unset": "·"}


class Reading(Struct, frozen=True, omit_defaults=True):
    """One signal's state, with the value that was measured and the limit that it is held to."""

    state: State
    value: Value = None
    limit: int | float | None = None
    detail: str = ""
    at: float | None = None  # when it was measured, if that is not the time of its record
    reported: bool = False  # measured elsewhere
    seq: int = 0  # the ledger's head when it was reported or went stale; a later repair clears it


class Health(Body, frozen=True, omit_defaults=True):
    """The readings of all signals at one time."""

    kind: ClassVar[str] = "health"
    signals: dict[str, Reading]
    cycle: int | None = None  # as a report gave it
    timestamp: str | None = None  # if imported


class Fix(Body, frozen=True, omit_defaults=True):
    """A repair is about to be tried. It is committed before the repair is even proposed."""

    kind: ClassVar[str] = "fix"
    type: str
    trigger: str
    cycle: int | None
    timestamp: str | None
    signal: str = ""
    digest: str = ""  # of the action that is then proposed


class Repair(Body, frozen=True, omit_defaults=True):
    """How a fix ended, written with the fresh probe that followed it."""

    kind: ClassVar[str] = "repair"
    fix: int  # its record
    type: str
    result: Literal["done", "failed", "not_started", "unknown", "halted", "paused", "waiting"]
    detail: str = ""
    proposal: int | None = None
    after: State | None = None  # the signal's state once the command had run


def health_key(node: str) -> str:
    """Return the key of one host's health checks."""
    return f"health:{node}"


def fix_key(node: str) -> str:
    """Return the key of the fixes that one host has tried."""
    return f"fix:{node}"


def repair_key(fix_seq: int) -> str:
    """Return the key of the record that says how the fix at that `seq` ended."""
    return f"repair:{fix_seq}"


def imported_health_key(scope: str) -> str:
    """Return the key of a scope's imported health checks."""
    return f"imported-health:{scope}"


def imported_fix_key(scope: str) -> str:
    """Return the key of a scope's imported fixes."""
    return f"imported-fix:{scope}"


def short_text(name: str, reading: Reading) -> str:
    """Put a signal's reading into a word or two, for a status bar or a table."""
    value = reading.value
    if value is None:
        if reading.state == "breach":
            return {MEMORY: "no answer", CHROME: "gone"}.get(name, "failing")
        return reading.state
    if isinstance(value, bool):
        return "yes" if value else "NO"
    if isinstance(value, str) or (name != BUDGET and reading.limit is None):
        return str(value)
    cap = f"/{reading.limit:g}" if name == BUDGET and reading.limit is not None else ""
    in_cents = name == BUDGET and value >= 0.01 and reading.state != "breach"
    return (f"${value:,.2f}" if in_cents else quantity(name, value)) + cap


def quantity(name: str, amount: float) -> str:
    """Format an amount in its signal's unit: dollars for the budget, else a length of time."""
    if name == BUDGET:
        return dollars(Decimal(str(amount)))
    return span(amount / 1000) if name == LOOP_LAG or amount >= 60_000 else f"{amount:.0f}ms"


def sentence(name: str, reading: Reading) -> str:
    """Describe a reading in full: `loop_lag is in breach: 41m, over 30m (since ...)`."""
    value, limit = reading.value, reading.limit
    text = short_text(name, reading)
    if isinstance(value, int | float) and limit is not None:
        over = f", over {quantity(name, limit)}" if reading.state == "breach" else ""
        text = quantity(name, value) + over
    state = "in breach" if reading.state == "breach" else reading.state
    detail = "; ".join(filter(None, ("reported" if reading.reported else "", reading.detail)))
    words = f"{name} is {state}" if text == state else f"{name} is {state}: {text}"
    return f"{words} ({detail})" if detail else words
