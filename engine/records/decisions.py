"""The records of one decision: proposal, votes, ruling, outcome."""

from decimal import Decimal
from hashlib import sha256
from typing import Any, ClassVar, Literal

import msgspec
from msgspec.structs import replace

from killgate.core.text import clipped
from killgate.engine.records import call_text, scope_totals
from killgate.engine.records.actions import Action
from killgate.engine.records.scope_totals import ScopeTotals
from killgate.engine.records.votes import Reason
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

# `shadow` is not authorised: it would have been stopped, and shadow mode lets it run.
Status = Literal["authorized", "halted", "paused", "waiting", "shadow"]
Purpose = Literal["action", "repair", "thesis"]
Basis = Literal["votes", "approval", "council_down", "rule"]
Result = Literal["done", "failed", "not_started", "unknown"]
_BULKY = 2000  # characters of JSON
_PREVIEW = 200  # characters
_SHAREABLE_FIELDS = ("text", "command", "payload", "args", "input", "scripts")


class Proposal(Body, frozen=True, omit_defaults=True, gc=False):
    """An action that was put to the gate, with the rules that it is judged by."""

    kind: ClassVar[str] = "proposal"
    action: Action
    policy: str
    roster: tuple[str, ...]  # empty if no vote was taken
    min_confidence: Decimal
    session: str  # the council's state before the vote
    purpose: Purpose = "action"
    attempt: int = 1
    tally: ScopeTotals | None = None  # the scope's totals, if the ruling is to come later
    repeats: dict[str, int] = {}  # the action's fields that an earlier proposal holds whole


class Ruling(Body, frozen=True, omit_defaults=True, gc=False):
    """What the gate decided about a proposal, and why."""

    kind: ClassVar[str] = "ruling"
    proposal: int
    status: Status
    reasons: tuple[Reason, ...]
    policy: str
    basis: Basis
    tally: ScopeTotals
    note: str = ""
    escalation: str | None = None
    cost_usd: Decimal | None = None
    starts: bool = False  # killgate or a guard runs it, so an outcome must follow
    rule: str = ""  # the one that matched, if any
    would_be: Status | None = None  # with the status `shadow`: what that stands in for


class Outcome(Body, frozen=True, omit_defaults=True):
    """How an authorised action ended."""

    kind: ClassVar[str] = "outcome"
    proposal: int
    result: Result
    tally: ScopeTotals
    detail: str = ""
    exit_code: int | None = None
    escalation: str | None = None  # where a person settles an unknown one

    def __str__(self) -> str:
        code = f", exit {self.exit_code}" if self.exit_code else ""
        words = call_text.outcome_text(self.result, "")
        return f"{words}{code}: {self.detail}".removesuffix(": ")


class Halt(Body, frozen=True, omit_defaults=True):
    """One halted action, live or imported, with the seat that blocked it."""

    kind: ClassVar[str] = "halt"
    halt_reason: str
    blocking_model: str
    cycle_id: int | None
    cost_usd: Decimal | None
    text: str = ""
    timestamp: str | None = None  # if imported


class HaltFinding(Body, frozen=True):
    """What the SRE found out about a halt. The next attempt's seats see it."""

    kind: ClassVar[str] = "finding"
    halt: int
    text: str


class Content(Body, frozen=True):
    """An index: its key is the digest of a bulky value, which the named proposal holds whole."""

    kind: ClassVar[str] = "content"
    proposal: int


def halts_key(scope: str) -> str:
    """Return the key under which a scope's halts are recorded."""
    return f"halts:{scope}"


def finding_key(halt: int) -> str:
    """Return the key of the finding about the halt at that `seq`."""
    return f"finding:{halt}"


def record_proposal(tx: Writer, proposal: Proposal, cycle: int) -> None:
    """Append a proposal as the transaction's next record.

    A bulky field that an earlier proposal holds already is stored as a short preview and a
    reference, so that a loop does not fill the ledger with copies. `whole_action` undoes that.
    """
    action = proposal.action
    key = scope_totals.key(action.scope) if proposal.tally else None
    if len(msgspec.json.encode(action)) <= _BULKY:
        tx.append(proposal, action.scope, cycle, key)
        return
    scrubbed = tx.scrub(msgspec.json.encode(action).decode(), Action, action.scope)
    masked = msgspec.json.decode(scrubbed, type=Action)
    repeats, new_keys = {}, []
    for field in _SHAREABLE_FIELDS:
        value = getattr(masked, field)
        encoded = msgspec.json.encode(value)
        if len(encoded) <= _BULKY:
            continue
        content_key = f"content:{field}:{sha256(encoded).hexdigest()[:32]}"
        index = tx.newest(content_key, Content)
        # Compared, because the earlier one may have been redacted since.
        if index and _field_of(tx, index.proposal, field) == value:
            repeats[field] = index.proposal
        else:
            new_keys.append(content_key)
    short = replace(masked, **{field: _preview(getattr(masked, field)) for field in repeats})
    seq = tx.append(replace(proposal, action=short, repeats=repeats), action.scope, cycle, key).seq
    for content_key in new_keys:
        tx.append(Content(seq), action.scope, key=content_key)


def whole_action(reader: Reader, proposal: Proposal) -> Action:
    """Return a proposal's action, with whatever it repeats from earlier ones filled in."""
    earlier = {field: _field_of(reader, seq, field) for field, seq in proposal.repeats.items()}
    return replace(proposal.action, **{field: value for field, value in earlier.items() if value})


def _field_of(reader: Reader, seq: int, field: str) -> Any:
    record = reader.at(seq)
    if record is None or record.kind != Proposal.kind or field not in _SHAREABLE_FIELDS:
        return None
    return getattr(record.read(Proposal).action, field)


def _preview(value: Any) -> Any:
    if isinstance(value, str):
        return clipped(value, _PREVIEW)
    if isinstance(value, tuple):
        return (clipped(value[0], _PREVIEW), "…")
    return {}
