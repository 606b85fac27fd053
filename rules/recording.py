"""What is recorded of a call: its arguments, clipped and masked, as one line of the journal."""

import os

from killgate.core import quick_json
from killgate.lever import journal
from killgate.rules.tool_call import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from killgate.core.masking import Masker
    from killgate.lever.lazy_masker import LazyMasker
    from killgate.rules.rulebook import RuleMatch

# In characters. A command line is kept nearly always whole, so that other rules can be tried on it.
_LONGEST_TEXT = 200
_LONGEST_COMMAND = 4000
_COMMAND_BESIDE_PROPOSAL = 300
_LONGEST_NAME = 100
_LONGEST_FOLDER = 1000
_ALL_ARGUMENTS = 700  # apart from a command line
_DEEPEST = 8
_COMMAND_KEYS = ("command", "cmd")
_CUT = "…"


def new_id() -> str:
    """An id for a call, by which its result can refer to it."""
    return os.urandom(6).hex()


def describe(
    call: ToolCall,
    mask: "Masker | LazyMasker",
    *,
    text: str = "",
    payload: str | None = None,
    has_proposal: bool = False,
) -> "dict[str, Any]":
    """The fields of a call's record that say what the call was. A proposal has it whole."""
    clipper = _Clipper(_COMMAND_BESIDE_PROPOSAL if has_proposal else _LONGEST_COMMAND)
    parts = {
        "folder": clipper.text(call.folder, _LONGEST_FOLDER),
        "tool": clipper.text(call.tool, _LONGEST_NAME),
        "args": clipper.arguments(call.input),
        "command": clipper.words(call.argv),
        "text": clipper.text(text, _LONGEST_TEXT),
        "payload": clipper.text(payload or "", _LONGEST_TEXT),
    }
    fields = {name: value for name, value in parts.items() if value}
    if mask.suspects(quick_json.dumps(fields)):
        fields = {name: mask.data(value) for name, value in fields.items()}
    if clipper.has_clipped:
        from hashlib import sha256  # slow to import, and most calls are short

        whole = [call.tool, call.input, call.argv, text, payload]
        fields["digest"] = sha256(encoded(whole)).hexdigest()
    return fields


def is_short(arguments: bytes) -> bool:
    """Whether arguments with this JSON are surely recorded as they are, apart from any secret."""
    is_shallow = arguments.count(b"{") + arguments.count(b"[") <= _DEEPEST
    return len(arguments) <= _LONGEST_TEXT and is_shallow


def judged(
    result: str, agent: str, at: float, match: "RuleMatch | None" = None, default: str = "council"
) -> "dict[str, Any]":
    """The fields of a call's record that say who made it, and what came of it."""
    fields = {"id": new_id(), "at": round(at, 3), "result": result, "agent": agent}
    if match:
        fields |= {"rule": match.rule, "then": match.then, "default": default}
    return fields


def write_call(home: str, scope: str, fields: "dict[str, Any]") -> None:
    """Put a call in the journal. Raises KillgateError if it cannot: then it must not run."""
    journal.append(home, encoded({"scope": scope, **fields}))


def write_result(
    home: str, call: str, scope: str, outcome: str, at: float, detail: str = ""
) -> None:
    """Put in the journal how the call with that id ended. The `detail` must be masked already."""
    fields = {"call": call, "scope": scope, "outcome": outcome, "at": round(at, 3)}
    journal.append(home, encoded({**fields, "detail": detail} if detail else fields))


def short(text: str, mask: "Masker | LazyMasker") -> str:
    """A reason or a detail, as a call's record keeps it."""
    return mask(_Clipper().text(text, _LONGEST_TEXT + _LONGEST_NAME))


def encoded(value: object) -> bytes:
    """JSON data as one line of UTF-8."""
    return quick_json.dumps(value).encode(errors="replace")


class _Clipper:
    """Cuts a call down to a bounded size, in bounded time, and notes whether anything was lost."""

    def __init__(self, longest_command: int = _LONGEST_COMMAND) -> None:
        self.has_clipped = False
        self._longest_command = longest_command
        self._room = _ALL_ARGUMENTS

    def text(self, text: str, limit: int) -> str:
        if len(text) <= limit:
            return text
        from killgate.core.text import clipped  # most calls of the hook need not load it

        self.has_clipped = True
        return clipped(text, limit)

    def words(self, argv: "tuple[str, ...] | list[Any]") -> list[str]:
        kept: list[str] = []
        room = self._longest_command
        for word in argv:
            if room <= 1:
                self.has_clipped = True
                return [*kept, _CUT]
            kept.append(self.text(str(word), room))
            room -= len(str(word)) + 3
        return kept

    def arguments(self, given: dict[str, object]) -> object:
        """They stay JSON of the same shape, so that conditions can be tried on them."""
        key = next((key for key in _COMMAND_KEYS if given.get(key)), None)
        line = given[key] if key else None
        if key is None or not isinstance(line, str | list):
            return self._value(given, 0)
        kept = self.text(line, self._longest_command) if isinstance(line, str) else self.words(line)
        rest = {name: item for name, item in given.items() if name != key}
        return {key: kept, **self._table(rest, 0)}

    def _value(self, value: object, depth: int) -> object:
        self._room -= 5
        if isinstance(value, str):
            kept = self.text(value, _LONGEST_TEXT if self._room > 0 else _LONGEST_NAME // 2)
            self._room -= len(kept)
            return kept
        if isinstance(value, int | float):
            # Not every database and JSON reader can hold NaN, or a number of any size.
            return value if abs(value) < 1e200 else self.text(str(value), _LONGEST_NAME)
        if value is None:
            return None
        if depth < _DEEPEST and isinstance(value, dict):
            return self._table(value, depth)
        if depth < _DEEPEST and isinstance(value, list):
            return self._list(value, depth)
        self.has_clipped = True
        return _CUT

    def _table(self, table: dict[str, object], depth: int) -> dict[str, object]:
        kept: dict[str, object] = {}
        for name, item in table.items():
            # At the top there is more room, so that a long body does not crowd out an amount.
            if self._room < (0 if depth else -_ALL_ARGUMENTS):
                self.has_clipped = True
                return {**kept, _CUT: _CUT}
            key = self.text(name, _LONGEST_NAME)
            self._room -= len(key)
            kept[key] = self._value(item, depth + 1)
        return kept

    def _list(self, items: list[object], depth: int) -> list[object]:
        kept: list[object] = []
        for item in items:
            if self._room < 0:
                self.has_clipped = True
                return [*kept, _CUT]
            kept.append(self._value(item, depth + 1))
        return kept
