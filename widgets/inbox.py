"""Escalations: in a list, and in full."""

from collections.abc import Collection, Sequence

from textual.content import Content
from textual.geometry import Size

from killgate.engine.views.inbox import EscalationFact, EscalationView
from killgate.engine.views.words import CALL_LABELS, one_line, span
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.styles import colour_of
from killgate.widgets.tables import REST, Cells, Column, Labelled, LazyRows, Table, facts
from killgate.widgets.text import BLANK, advice, excerpt, joined, quiet, styled
from killgate.widgets.text_view import Block

_SOON = 3600  # seconds; a deadline this near is coloured
_OPENING = 240  # characters of a question that stand above its command
_COLUMNS = (
    Column("id"),
    Column("asks", REST, least=16),
    Column("scope", drop=2),
    Column("kind", drop=3),
    Column("standing", right=True),
)
# By the role of a fact: its style, and which ones stand below the effects of an answer.
_STYLES = {"question": "text bold", "command": "accent", "objection": "bad", "origin": "quiet"}
_LATER = {"origin": 1, "payload": 2, "source": 2, "evidence": 2}


def summary(state: ScreenState, room: Size) -> PaneContent:
    """The overview's pane of what waits for the operator."""
    pending = state.view.pending
    if not pending:
        return PaneContent("Needs you", [advice("Nothing waits for you.")])
    return PaneContent(
        "Needs you",
        table=listed(pending, state.now, room.width, headed=False, marked=state.marked),
        detail=dotted(len(pending)),
        foot=hints(state) if room.width > 50 else BLANK,
        ids=[one.id for one in pending],
        alert="bad" if any(one.silence == "kill" for one in pending) else "warn",
    )


def hints(state: ScreenState) -> Content:
    """The keys that answer an escalation."""
    return joined((state.hint(verb, verb) for verb in ("approve", "deny", "extend")), "  ")


def listed(
    found: Sequence[EscalationView],
    now: float,
    width: int,
    *,
    headed: bool,
    marked: Collection[str],
) -> Table:
    """A row for each escalation."""

    def asks(one: EscalationView) -> Content:
        if one.status != "pending":
            return quiet(_asks(one))
        if one.id in marked:
            return styled(f"✓ {_asks(one)}", "accent bold")
        return styled(_asks(one), "text")

    def cells(one: EscalationView) -> Cells:
        return [
            styled(one.id, "text bold" if one.status == "pending" else "quiet"),
            asks(one),
            quiet(one.scope) if width > 50 else None,
            quiet(one.topic) if width > 90 else None,
            timing(one, now),
        ]

    return Table(_COLUMNS, LazyRows(found, cells), headed=headed)


def timing(one: EscalationView, now: float) -> Content:
    """How long it has left, coloured by how pressing that is."""
    if one.status != "pending":
        style = colour_of(one.status)
    elif one.silence == "kill":
        style = "bad bold"
    elif one.silence == "wait" or (one.deadline or now) - now < _SOON:
        style = "warn"
    else:
        style = "quiet"
    return styled(one.timing(now), style)


def in_full(one: EscalationView, now: float, most: int | None = None) -> list[Block]:
    """Everything about an escalation. What will run, and who objected, come first."""
    # A long question must not push the command off the screen, so the rest of it comes last.
    opening = "\n".join(one.text[:_OPENING].split("\n")[:3])
    is_cut = opening != one.text
    entries = []
    for fact in sorted(one.facts(now), key=_place):
        text, style = excerpt(fact.text, most), _STYLES.get(fact.role, "text")
        if fact.role == "question" and is_cut:
            text = f"{opening}…"
        elif fact.label in CALL_LABELS:
            style = "accent"
        elif fact.role == "answer":
            style = colour_of(one.status)
        elif fact.role == "silence":
            text = text if one.deadline is None else f"in {span(one.deadline - now)}, {text}"
            style = "bad" if one.silence == "kill" else "text"
        entries.append(Labelled(fact.label, text, style))
        if fact.role == "question":
            entries.append(Labelled("Agent", one.agent))
    if is_cut:
        entries.append(Labelled("In full", excerpt(one.text, most)))
    return [facts(entries)]


def in_brief(several: Sequence[EscalationView]) -> list[Block]:
    """What each of several would run and who objected, and where there is more to read."""
    entries = []
    for one in several:
        entries.append(Labelled(one.id, _asks(one)))
        entries += [Labelled("", one_line(text, 200), "bad") for text in one.objections]
        has_more = any(label not in CALL_LABELS for label, _ in one.sources)
        if has_more or one.payload is not None or "…" in one.summary:
            entries.append(Labelled("", "It has more than is shown here.", "warn"))
    return [facts(entries)]


def _asks(one: EscalationView) -> str:
    return f"{one.agent}: {one.summary}" if one.agent else one.summary


def _place(fact: EscalationFact) -> int:
    return 0 if fact.label in CALL_LABELS else _LATER.get(fact.role, 0)
