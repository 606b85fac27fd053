"""A call in words: the one source for the log, the inbox, notifications and the console.

Nothing here is escaped, so a front end still passes it through `plain` or `one_line`.
"""

import shlex
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from killgate.engine.records.tone import Tone

if TYPE_CHECKING:
    from killgate.engine.records.calls import Call
    from killgate.rules.tool_call import ToolCall

_COMMAND_KEYS = ("command", "cmd")
_INDENT = "    "
_LONGEST_IN_BRIEF = 80  # characters of one value, so that it cannot crowd out the others
_RESULT_TEXTS = {"authorized": "authorised", "shadow": "SHADOW"}
_TONES: dict[str, Tone] = {"allowed": "quiet", "authorized": "good", "halted": "bad"}


def arguments_text(args: Mapping[str, object], *, brief: bool = False) -> str:
    """Write arguments as a person would read them, named as a rule's `when` names them.

    In full there is one to a line, and nothing is left out. In brief they share one line.
    """
    pairs = (pair for name, value in args.items() for pair in _flattened(_name(name), value))
    if brief:
        return " ".join(f"{name}={_in_brief(value)}" for name, value in pairs)
    return "\n".join(f"{name}:{_in_full(value)}" for name, value in pairs)


def in_one_line(call: "ToolCall", text: str = "") -> str:
    """Say what is called: `refund amount=20`, or `Bash $ git push`. `text` is the caller's own."""
    line = call.command if call.is_shell else ""
    others = call.without_commentary().items()
    shown = {name: value for name, value in others if not (line and name in _COMMAND_KEYS)}
    line = line or shlex.join(call.argv)
    parts = (call.tool, arguments_text(shown, brief=True), line and f"$ {line}")
    return " · ".join(filter(None, (text, " ".join(filter(None, parts)))))


def summary(call: "Call") -> str:
    """Say in one line what a recorded call was."""
    return in_one_line(call.tool_call(), call.text)


def result_text(call: "Call") -> str:
    """Say what killgate did with a call: `allowed`, `halted`, `authorised`."""
    return _RESULT_TEXTS.get(call.result, call.result)


def outcome_text(outcome: str | None, detail: str) -> str:
    """Say how a call ended, or return "" if that is not on record."""
    words = "outcome unknown" if outcome == "unknown" else (outcome or "").replace("_", " ")
    return f"{words}: {detail}".removesuffix(": ")


def tone(result: str, outcome: str | None = None) -> Tone:
    """Say how good or bad the result of a call or a decision is, with its outcome if known."""
    return _TONES.get(result, "warn") if outcome in (None, "done") else "bad"


def account(call: "Call", outcome: str | None, detail: str) -> str:
    """Say in one line what was done with a call and why, what it was, and how it ended."""
    rule = f" by rule {call.rule}" if call.rule and call.result == "allowed" else ""
    why = "" if call.result == "allowed" else call.why.removesuffix(".")
    asked = call.escalation if call.escalation and call.escalation not in why else ""
    remarks = "; ".join(filter(None, (why, asked, outcome_text(outcome, detail))))
    return f"{result_text(call)}{rule}: {summary(call)}" + (f"  ({remarks})" if remarks else "")


def _flattened(path: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flattened(f"{path}.{_name(name)}", item)
    elif isinstance(value, list) and not all(map(_is_one_word, value)):
        for place, item in enumerate(value):
            yield from _flattened(f"{path}.{place}", item)
    else:
        yield path, value


def _name(name: str) -> str:
    """Quote an odd name, which could otherwise pass for a path or for another argument."""
    is_plain = name.replace("_", "").replace("-", "").isalnum() or name == "…"
    return name if is_plain else _quoted(" ".join(name.splitlines()))


def _in_full(value: object) -> str:
    if isinstance(value, str) and "\n" in value:
        # Indented, so that no line of it can pass for another argument.
        return "".join(f"\n{_INDENT}{line}" for line in value.split("\n"))
    is_clear = isinstance(value, str) and value and value == value.strip()
    return f" {value if is_clear else _word(value)}"


def _in_brief(value: object) -> str:
    if isinstance(value, str):
        value = _shortened(value).replace("\n", " ")
    return _shortened(_word(value)) if isinstance(value, list) else _word(value)


def _shortened(text: str) -> str:
    """Cut at a space, since half of a secret would no longer be recognised and masked."""
    if len(text) <= _LONGEST_IN_BRIEF:
        return text
    next_space = text.find(" ", _LONGEST_IN_BRIEF)
    return text if next_space < 0 else text[:next_space] + " …"


def _word(value: object) -> str:
    if isinstance(value, str):
        return value if _is_one_word(value) else _quoted(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_word, value))}]"
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _is_one_word(value: object) -> bool:
    if isinstance(value, str):
        return value.split() == [value]
    return not isinstance(value, dict | list)


def _quoted(text: str) -> str:
    """Put text between quotation marks of a sort that it does not hold, so none needs escaping."""
    marks = next((pair for pair in ('""', "''", "“”") if pair[1] not in text), "«»")
    return f"{marks[0]}{text}{marks[1]}"
