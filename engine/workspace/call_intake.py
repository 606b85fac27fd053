"""Take the calls that wait in the journal into the ledger, each exactly once."""

import msgspec
from msgspec.structs import replace

from killgate.core import agent_names
from killgate.core.home import GLOBAL, Home, is_scope
from killgate.engine.records import calls
from killgate.engine.records.calls import Call, CallResult, JournalMark
from killgate.lever import journal
from killgate.store.writer import Writer

_ENOUGH_LINES = 2000  # after these, other files are left to the next writer, so none takes long
_LATEST_TIME = 1e10


class _Heading(msgspec.Struct):
    """What a line has besides its record."""

    scope: str
    at: float
    call: str | None = None  # only a result refers to one


_HEADING = msgspec.json.Decoder(_Heading)
_CALL = msgspec.json.Decoder(Call)
_RESULT = msgspec.json.Decoder(CallResult)


def take_in(tx: Writer, home: Home, node: str) -> dict[str, int]:
    """Record what waits. Returns the files to discard once `tx` has committed, with offsets."""
    folder, key = str(home.path), f"journal:{node}"
    names = journal.seal(folder)
    mark = tx.newest(key, JournalMark) or JournalMark({})
    offsets = {name: mark.offsets[name] for name in names if name in mark.offsets}
    lines: list[bytes] = []
    for name in names:
        if len(lines) < _ENOUGH_LINES:
            fresh, offsets[name] = journal.read(folder, name, offsets.get(name, 0))
            lines += fresh
    if lines:
        for scope, body in _merged(lines):
            if isinstance(body, Call):
                calls.record(tx, body, scope)
            else:
                tx.append(body, scope, key=calls.result_key(body.call))
        tx.append(JournalMark(offsets), GLOBAL, key=key, actor="killgate")
    return offsets


def _merged(lines: list[bytes]) -> list[tuple[str, Call | CallResult]]:
    """Return the records with their scopes. A result that comes with its call is put into it."""
    entries: list[tuple[str, Call | CallResult]] = []
    unfinished: dict[str, tuple[int, Call]] = {}
    for scope, body in filter(None, map(_parsed, lines)):
        if isinstance(body, CallResult) and body.call in unfinished:
            place, call = unfinished.pop(body.call)
            entries[place] = (scope, replace(call, outcome=body.outcome, detail=body.detail))
            continue
        if isinstance(body, Call):
            unfinished[body.id] = (len(entries), body)
        entries.append((scope, body))
    return entries


def _parsed(line: bytes) -> tuple[str, Call | CallResult] | None:
    """Return None for a line that is torn or not killgate's. It must not block every writer."""
    try:
        heading = _HEADING.decode(line)
        body = _CALL.decode(line) if heading.call is None else _RESULT.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if isinstance(body, Call):
        is_sound = body.proposal is None and (not body.agent or agent_names.is_name(body.agent))
    else:
        is_sound = body.call.isprintable() and len(body.call) < 200
    if is_sound and is_scope(heading.scope) and 0 <= heading.at < _LATEST_TIME:
        return heading.scope, body
    return None
