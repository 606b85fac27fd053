"""Escalations: in a list, and in full."""

from collections.abc import Sequence

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.inbox import EscalationView
from killgate.engine.views.words import one_line, span
from killgate.widgets import inks
from killgate.widgets.page import titled
from killgate.widgets.pane import Drawing, LazyRows
from killgate.widgets.scene import Scene
from killgate.widgets.table import Cells, Column, layout, names
from killgate.widgets.text import Fact, Piece, Row, Span, facts, joined, quiet

_SOON = 3600
_OPENING = 240
_COLUMNS = (
    Column("id"),
    Column("asks", 0),
    Column("scope", spare=2),
    Column("kind", spare=3),
    Column("standing", right=True),
)
_MOST_MEASURED = 20  # a longer list gets columns that fit any row
_LONGEST = "not seen yet; KILL"


def glance(scene: Scene, room: Size) -> Drawing:
    pending = scene.view.pending
    if not pending:
        return Drawing(titled("Needs you"), inks.advice(room.width, "Nothing waits for you."))
    return Drawing(
        titled("Needs you", len(pending)),
        listed(pending, scene.now, room.width, headed=False)[1],
        foot=offers(scene) if room.width > 50 else [],
        ids=[one.id for one in pending],
        ink="bad" if any(one.silence == "kill" for one in pending) else "warn",
    )


def offers(scene: Scene) -> Row:
    return joined((scene.offer(verb, verb) for verb in ("approve", "deny", "extend")), "  ")


def listed(
    found: Sequence[EscalationView], now: float, width: int, *, headed: bool
) -> tuple[Row, LazyRows]:
    def cells(one: EscalationView, standing: Piece = None) -> Cells:
        return [
            Span(one.id, "text bold" if one.status == "pending" else "quiet"),
            Span(one_line(one.text), "text" if one.status == "pending" else "quiet"),
            quiet(one.scope) if width > 50 else None,
            quiet(one.topic) if width > 90 else None,
            standing or timing(one, now),
        ]

    if len(found) <= _MOST_MEASURED:
        widest = [*map(cells, found)]
    else:
        scope = max({one.scope for one in found}, key=len)
        number = max([one.id for one in found], key=len)
        widest = [cells(replace(found[0], id=number, scope=scope, topic="question"), _LONGEST)]
    lay = layout(_COLUMNS, widest, width, headed=headed)
    return lay(names(_COLUMNS)), LazyRows(found, lambda one: lay(cells(one)))


def timing(one: EscalationView, now: float) -> Span:
    ink = inks.ink_of(one.status)
    if one.status == "pending":
        pressing = one.silence == "wait" or (one.deadline or now) - now < _SOON
        ink = "bad bold" if one.silence == "kill" else "warn" if pressing else "quiet"
    return Span(one.timing(now), ink)


def in_full(one: EscalationView, now: float, width: int, most: int | None = None) -> list[Row]:
    """Exactly what will run and who objected come before the rest."""
    cycle = f", cycle {one.cycle}" if one.cycle else ""
    opened = f"{span(now - one.opened_at)} ago by {one.by} on {one.host}"
    asks = "\n".join(one.text[:_OPENING].split("\n")[:3])  # or it could push the command away
    entries = [
        Fact("Asks", asks + "…" * (asks != one.text), "text bold"),
        Fact("Runs", inks.excerpt(one.command, most), "accent"),
        Fact("In", one.folder),
        *(Fact("Objection", text, "bad") for text in one.objections),
        Fact("Answer", one.answer, inks.ink_of(one.status)),
    ]
    if one.status == "pending":
        left = "" if one.deadline is None else f"in {span(one.deadline - now)}, "
        entries += [
            *(Fact(f"Choice {name}", what) for name, what in one.choices.items()),
            Fact("Approve", one.on_approve),
            Fact("Deny", one.on_deny),
            Fact("Silence", left + one.on_silence, "bad" if one.silence == "kill" else "text"),
        ]
    entries += [
        Fact("Opened", f"{opened}, in scope {one.scope}{cycle}", "quiet"),
        Fact("Payload", inks.excerpt(one.payload or "", most)),
        *(Fact("Evidence", inks.excerpt(text, most)) for text in one.evidence),
        Fact("In full", inks.excerpt(one.text, most) * (asks != one.text)),
    ]
    return facts(entries, width)
