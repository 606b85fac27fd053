"""The theses page."""

from collections.abc import Mapping

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.overview import Focus
from killgate.widgets import styles, theses
from killgate.widgets.page import WIDE, Document, Draw, Page, no_rows
from killgate.widgets.pane import PaneContent
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import REST, Cells, Column, Table
from killgate.widgets.text import advice, joined, quiet, styled
from killgate.widgets.text_view import MarkdownText

_COLUMNS = (Column(), Column("scope", drop=2), Column(), Column(), Column("why", REST, drop=1))
_ABOUT = (
    "A thesis is a strategy with its kill condition written in advance. When its window closes, "
    "its legs are held against the metrics that you observed, and if it fails the council votes "
    "to keep it, pivot or kill."
)


class ThesesPage(Page):
    """The theses that stand, each known by its scope, then every verdict, known by its `seq`."""

    NAME, KEY, TITLE = "theses", "3", "Theses"
    SUMMARY = "theses and verdicts"
    LAYOUT = ("list", "detail")
    SHORT_LISTS = ("list",)
    HINTS = {"open": "read", "filter": "filter", "copy": "copy"}
    FILTER_EXAMPLE = "status:pivot  scope:main  since:30d  words"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {"list": _list, "detail": self._detail}

    def most_rows(self, room: Size) -> Mapping[str, int]:
        view = self.state.view
        return {} if room.width >= WIDE else {"list": max(1, len(view.theses) + len(view.verdicts))}

    def narrowed(self, focus: Focus) -> Focus:
        picked = self.selected("list")
        return replace(focus, judgement=picked if isinstance(picked, int) else None)

    def opened(self) -> Document | str | None:
        return self.enlarged("detail") if self.selected("list") else None

    def _detail(self, state: ScreenState, room: Size) -> PaneContent:
        view, picked = state.view, self.selected("list")
        for one in view.theses:
            if one.scope == picked:
                return PaneContent(f"Thesis {one.name}", theses.in_full(one, state.now))
        title = next((one.file for one in view.verdicts if one.gate == picked), "Thesis")
        if view.verdict_page and view.verdict_page[0] == picked:
            return PaneContent(title, [MarkdownText(view.verdict_page[1])])
        return PaneContent(title, [advice("Reading…" if picked else _ABOUT)])


def _list(state: ScreenState, room: Size) -> PaneContent:
    admits = state.filter.admits
    cells: dict[str | int, Cells] = {}
    for one in theses.most_pressing_first(state):
        if admits(one.name, one.claim, scope=one.scope, statuses=[one.stage], at=state.now):
            name, score = styled(one.name, "text bold"), theses.score(one)
            standing = joined([score, quiet(one.left)])
            cells[one.scope] = [name, quiet(one.scope), styles.word(one.stage), "now", standing]
    for past in state.view.verdicts:
        if admits(past.thesis, past.why, scope=past.scope, statuses=[past.status], at=past.at):
            when, status = quiet(styles.when(past.at, state.now)), styles.word(past.status)
            cells[past.gate] = [past.thesis, quiet(past.scope), status, when, quiet(past.why)]
    if not cells:
        return PaneContent("Theses", no_rows(state, *theses.NO_THESIS))
    table = Table(_COLUMNS, list(cells.values()))
    return PaneContent("Theses and verdicts", table=table, ids=list(cells))
