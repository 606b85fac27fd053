"""The line of theses: those that stand, then every verdict."""

from msgspec.structs import replace
from textual.geometry import Size

from killgate.engine.views.overview import Focus
from killgate.widgets import inks, markdown, theses
from killgate.widgets.page import Page, Plan, Reading, beside_or_below, no_rows, titled
from killgate.widgets.pane import Drawing
from killgate.widgets.scene import Scene
from killgate.widgets.table import Column, table
from killgate.widgets.text import Piece, Row, Span, joined, quiet

_ABOUT = (
    "A thesis is a strategy with its kill condition written in advance. When its window closes, "
    "its legs are held against the metrics that you observed, and if it fails the council votes "
    "to keep it, pivot or kill."
)


class ThesesPage(Page):
    FILTERS = "status:pivot  scope:main  since:30d  words"

    def __init__(self) -> None:
        super().__init__("theses", {"list": self._list, "detail": self._detail}, "list")

    def plan(self, room: Size) -> Plan:
        view = self.scene.view
        return beside_or_below(room, max(1, len(view.theses) + len(view.verdicts)), 0.42)

    def narrowed(self, focus: Focus) -> Focus:
        picked = self.selected("list")
        return replace(focus, gate=picked if isinstance(picked, int) else None)

    def opened(self) -> Reading | str | None:
        return Reading(self._title(), self._rows) if self.selected("list") else None

    def _list(self, scene: Scene, room: Size) -> Drawing:
        admits, cells = scene.sieve.admits, dict[str | int, list[Piece]]()
        for one in theses.foremost(scene):
            if admits(one.name, one.claim, scope=one.scope, statuses=[one.stage], at=scene.now):
                said = joined([theses.score(one), quiet(one.left)])
                name = Span(one.name, "text bold")
                cells[one.scope] = [name, quiet(one.scope), inks.word(one.stage), "now", said]
        for past in scene.view.verdicts:
            if admits(past.thesis, past.why, scope=past.scope, statuses=[past.status], at=past.at):
                when, status = quiet(inks.when(past.at, scene.now)), inks.word(past.status)
                cells[past.gate] = [past.thesis, quiet(past.scope), status, when, quiet(past.why)]
        if not cells:
            return Drawing(titled("Theses"), no_rows(scene, room.width, *theses.NO_THESIS))
        columns = (Column(""), Column("", spare=2), Column(""), Column(""), Column("", 0, spare=1))
        rows = table(columns, list(cells.values()), room.width, headed=False).rows
        return Drawing(titled("Theses and verdicts"), rows, ids=list(cells))

    def _detail(self, scene: Scene, room: Size) -> Drawing:
        return Drawing(titled(self._title()), self._rows(room.width))

    def _title(self) -> str:
        view, picked = self.scene.view, self.selected("list")
        titles = [f"Thesis {one.name}" for one in view.theses if one.scope == picked]
        titles += [one.file for one in view.verdicts if one.gate == picked]
        return next(iter(titles), "Thesis")

    def _rows(self, width: int) -> list[Row]:
        view, picked = self.scene.view, self.selected("list")
        for one in view.theses:
            if one.scope == picked:
                return theses.in_full(one, self.scene.now, width)
        if view.verdict_page and view.verdict_page[0] == picked:
            return markdown.rendered(view.verdict_page[1], width)
        return inks.advice(width, "Reading…" if picked else _ABOUT)
