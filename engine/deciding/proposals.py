"""Write and read proposals, so that the bulk of an action is stored once however often it is tried.

The first proposal holds it whole. A later one holds its start, and the `seq` of the first.
"""

from hashlib import sha256
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from killgate.core.text import clipped
from killgate.engine import tally
from killgate.engine.deciding.action import Action
from killgate.engine.deciding.records import Proposal
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

_BULKY = 2000  # characters of JSON
_PREVIEW = 200
_FIELDS = ("text", "command", "payload", "args", "input", "scripts")


class Content(Body, frozen=True):
    """An index: its key is the digest of a bulky value, which the named proposal holds whole."""

    kind: ClassVar[str] = "content"
    proposal: int


def record(tx: Writer, proposal: Proposal, cycle: int) -> None:
    """Append a proposal as the transaction's next record."""
    action = proposal.action
    key = tally.key(action.scope) if proposal.tally else None
    if len(msgspec.json.encode(action)) <= _BULKY:
        tx.append(proposal, action.scope, cycle, key)
        return
    scrubbed = tx.scrub(msgspec.json.encode(action).decode(), Action, action.scope)
    masked = msgspec.json.decode(scrubbed, type=Action)
    repeats, new_keys = {}, []
    for field in _FIELDS:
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
    """A proposal's action, with whatever it repeats from earlier ones filled in."""
    earlier = {field: _field_of(reader, seq, field) for field, seq in proposal.repeats.items()}
    return replace(proposal.action, **{field: value for field, value in earlier.items() if value})


def _field_of(reader: Reader, seq: int, field: str) -> Any:
    found = reader.at(seq)
    if found is None or found.kind != Proposal.kind or field not in _FIELDS:
        return None
    return getattr(found.read(Proposal).action, field)


def _preview(value: Any) -> Any:
    if isinstance(value, str):
        return clipped(value, _PREVIEW)
    if isinstance(value, tuple):
        return (clipped(value[0], _PREVIEW), "…")
    return {}
