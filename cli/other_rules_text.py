"""`whatif --policy` for a terminal."""

import time
from collections import Counter
from collections.abc import Iterator

from killgate.cli import output
from killgate.core.text import counted, folded, one_line
from killgate.engine.history.other_rules import ChangeGroup, RulesReplay
from killgate.engine.history.past_calls import Treatment

_WORDS: dict[Treatment, str] = {
    "allow": "allowed",
    "save": "saved, then run",
    "council": "put to a vote",
    "ask": "put to you",
    "limited": "over a limit",
    "deny": "denied",
}
_MOST_NAMED = 3


def lines(found: RulesReplay, file_name: str, width: int) -> Iterator[str]:
    """The totals, then a few lines for each sort of change, then what the report cannot know."""
    if found.first is None or found.last is None:
        yield "The rules have judged no call yet, so there is nothing to replay."
        return
    yield f"Under {file_name}, {found.changed:,} of {counted(found.calls, 'call')} would change."
    yield f"They were made from {_when(found.first)} to {_when(found.last)}."
    rows = [
        (words.capitalize(), f"{found.before[name]:,}", "→", f"{found.after[name]:,}")
        for name, words in _WORDS.items()
        if found.before[name] or found.after[name]
    ]
    yield from ("", *output.table(rows, "  "))
    for group in found.groups:
        yield from ("", *(one_line(line, width) for line in _group_lines(group)))
    if notes := list(_notes(found)):
        yield ""
    for note in notes:
        yield from folded(note, width=width)


def _group_lines(group: ChangeGroup) -> Iterator[str]:
    cause = f"by rule {group.rule}" if group.rule else "as no rule matches"
    yield f"{group.calls:,} would be {_WORDS[group.would_be]}, not {_WORDS[group.was]}, {cause}"
    facts = [
        _commonest(group.tools, "no tool"),
        f"from {_commonest(group.agents, 'no named agent')}",
        f"{group.shadow:,} ran only in SHADOW" if group.shadow else "",
        f"{group.uncertain:,} uncertain" if group.uncertain else "",
    ]
    yield "  " + "; ".join(filter(None, facts))
    for call in group.listed:
        words = (_when(call.at), call.agent, ("? " if call.uncertain else "") + call.call)
        yield "    " + "  ".join(filter(None, words))


def _commonest(counts: Counter[str], nameless: str) -> str:
    if len(counts) == 1:
        return next(iter(counts)) or nameless
    named = [f"{name or nameless} {count:,}" for name, count in counts.most_common(_MOST_NAMED)]
    others = len(counts) - len(named)
    return ", ".join(named) + (f" and {others:,} more" if others else "")


def _notes(found: RulesReplay) -> Iterator[str]:
    if found.changed > sum(len(group.listed) for group in found.groups):
        yield "Those are examples. --all lists every call that would change."
    if found.uncertain:
        yield (
            f"Uncertain: {counted(found.uncertain, 'call')}, changed or not. A rule looks at an "
            "argument that was clipped or masked for the record, so it may decide otherwise."
        )
    if found.unused_rules:
        yield f"Rules that would decide no call: {', '.join(found.unused_rules)}."
    if found.settled_earlier:
        yield (
            f"Left out: {counted(found.settled_earlier, 'call')} that no rule could change, being "
            "malformed or stopped by a pause, a directive, a denial or self-protection."
        )
    if not found.has_seats and (found.before["council"] or found.after["council"]):
        yield "The council has no seats, so what is put to a vote comes to you."
    if found.council_differs:
        yield "The file's [council] is not tried. For that, use --min-confidence or --without."


def _when(at: float) -> str:
    return time.strftime("%m-%d %H:%M", time.localtime(at))
