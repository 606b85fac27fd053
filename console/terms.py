"""The words and marks that the help explains. docs/glossary.md says more of each word."""

import re
from typing import NamedTuple

_MOST_SEARCHED = 30_000  # characters; a dialog may hold a very long text


class Term(NamedTuple):
    """A word or a mark, and what it means."""

    name: str
    meaning: str
    pattern: str = ""  # finds it on the screen, if its name alone would not


WORDS = (
    Term("agent", "a program, or a coding agent's conversation, that makes calls"),
    Term("call", "one use of a tool by an agent"),
    Term("rule", "says whether a call runs, goes to a vote, needs you or is denied"),
    Term("council", "the seats that vote on an action; with none, you decide"),
    Term("seat", "one voter: a model, or a program of your own"),
    Term("kill gate", "turns votes into a ruling: one objection halts the action"),
    Term("halt", "the refusal of one action; other work goes on", r"\bhalt"),
    Term("TRIGGERED", "a seat says that the action breaks a directive or the charter"),
    Term("floor", "the lowest confidence at which a seat's yes counts", r"\bfloor"),
    Term("cycle", "one numbered turn of a loop, such as main/417", r"\bcycles?\b|\bmain/\d"),
    Term(
        "scope",
        "work that can be paused by itself; coding agents are in fleet",
        r"\bscopes?\b|\bfleet\b",
    ),
    Term("directive", "a standing order that every seat is told"),
    Term("job", "a command that is running under killgate"),
    Term("routine", "a named job, usually a scheduled one"),
    Term("freeze", "to stop a job so that it can go on later", r"\bfrozen\b|\bfreezes?\b"),
    Term("audit", "a search for scheduled jobs that a pause would miss", r"\baudit"),
    Term("mirror", "another program's pause file, which killgate sets too"),
    Term("SRE", "site reliability engineering: signals and repairs"),
    Term("signal", "one measure of health; past its threshold, it is in breach"),
    Term("watch", "the background process that checks signals and deadlines"),
    Term("thesis", "a strategy with a test, made of legs, and a deadline"),
    Term("ballot", "a seat's choice of what to do about a thesis that failed"),
    Term("shadow mode", "killgate records what it would stop, and lets it run", r"\bshadow\b"),
    Term("save", "a copy of what an agent was about to destroy", r"· saved\b|\bundo\b"),
    Term("ledger", "the database of everything that happened"),
)
MARKS = (
    Term("CLEAR", "every seat said a confident yes", r"(?-i:\bCLEAR\b)"),
    Term("BLOCK", "this seat dissents: it votes no", r"(?-i:\bBLOCK\b)|\bdissent"),
    Term("SILENT", "its process was lost before the ruling"),
    Term("━━━╋─", "a seat's confidence; a yes counts only past the cross", "[╋┼]"),
    Term("▁▁█▁", "the last cycles; a tall block is a halt", r"Ledger [▁-█·]+"),
    Term("✓ ✗ ? ○", "ok, breach or failed, unknown or overdue, not reached yet", "[✓✗○]"),
    Term("$0.12+", "some votes have no known price", r"\$[\d.]+\+"),
    Term("~$0.12", "an estimate; a cost of ? is unknown", r"~\$|\bCALLS\b.*\bCOST\b"),
    Term("alone", "how often its no was the only one; upheld, if you agreed", r"(?-i:\bALONE\b)"),
    Term("guarded", "obeys a pause; NOT COVERED does not", r"\bguarded\b|NOT COVERED"),
    Term("exempt", "allowed to run during a pause"),
    Term("drill", "a test that each routine really stops for a pause", r"\bdrill"),
    Term("IMPORTED", "from another system's log, and not live"),
    Term("STALE", "the ledger cannot be read, so this is the last that could be"),
)


def found_in(text: str) -> list[Term]:
    """The terms that occur in a screen's text."""
    text = text[:_MOST_SEARCHED]
    return [
        term
        for term in (*WORDS, *MARKS)
        if re.search(term.pattern or rf"\b{term.name}s?\b", text, re.IGNORECASE)
    ]
