"""The panes that tell which past rulings another floor or other seats would change."""

from textual.geometry import Size

from killgate.engine.history.whatif import Sweep, Variation
from killgate.engine.views.words import dollars
from killgate.widgets import styles
from killgate.widgets.pane import PaneContent, dotted
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Labelled, Table, facts
from killgate.widgets.text import advice, joined, quiet, row
from killgate.widgets.text_view import Block

_ABOUT = "Judge the votes on record under another confidence floor, or without a seat."


def summary(state: ScreenState, room: Size) -> PaneContent:
    """How many halts there would have been."""
    query = state.query
    if state.change is None:
        hints = [state.hint("what_if", "type a change"), state.hint("higher", "raise the floor")]
        rows: list[Block] = [advice(_ABOUT), joined(hints)]
    elif not isinstance(query.result, Sweep):
        rows = [advice(query.problem or f"Judging… {query.progress:.0%}")]
    elif not query.result.judged:
        rows = [advice("No cycle has been judged yet.")]
    else:
        rows = _totals(query.result, state.change)
    foot = quiet("calls no model, and writes nothing")
    return PaneContent("What if", rows, detail=dotted(state.change), foot=foot)


def _totals(sweep: Sweep, change: Variation) -> list[Block]:
    before, after = (
        f"{halts:,} ({halts / sweep.judged:.1%})"
        for halts in (sweep.halts_before, sweep.halts_after)
    )
    saved = dollars(sweep.saved_usd).removeprefix("cost ")
    entries = [
        Labelled("Halts", f"{before} → {after}, of {sweep.among}", "text bold"),
        Labelled("Stopped", f"{sweep.newly_halted:,} that were authorised"),
        Labelled("Let through", f"{sweep.released:,} that were halted"),
        Labelled("Sent to you", f"{sweep.to_a_person:,}" if sweep.to_a_person else None),
        Labelled(
            "Objectors", ", ".join(f"{seat} {count:,}" for seat, count in sweep.objectors[:8])
        ),
        Labelled("Votes saved", saved if change.without else None),
    ]
    return [facts(entries)]


def changed(state: ScreenState, room: Size) -> PaneContent:
    """The cycles whose ruling would be another."""
    sweep = state.query.result
    if not isinstance(sweep, Sweep):
        return PaneContent("Rulings that change", [])
    if not sweep.flipped:
        return PaneContent("Rulings that change", [advice("None.")])
    flipped = {f"{one.scope}/{one.cycle}": one for one in reversed(sweep.flipped)}
    cells: list[Cells] = [
        [name, row(quiet("→ "), styles.word(one.would_be)), one.why]
        for name, one in flipped.items()
    ]
    count = f"{sweep.flips:,}"
    if sweep.flips > len(flipped):
        count = f"the last {len(flipped)} of {count}"
    return PaneContent(
        "Rulings that change",
        table=Table((Column(), Column(), Column(most=REST)), cells),
        detail=dotted(count),
        foot=state.hint("open", "replay it"),
        ids=list(flipped),
    )
