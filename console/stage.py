"""Puts what has been read on the screen, and tells the readers what is being looked at."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from killgate.console.keys import COMMANDS
from killgate.console.pager import Pager, Query
from killgate.console.source import HANG, Source
from killgate.console.studies import Studies, Subject
from killgate.console.threads import apart, in_words
from killgate.core.errors import KillgateError
from killgate.engine.history.whatif import Variation
from killgate.engine.views.overview import Focus
from killgate.engine.workspace.workspace import Workspace
from killgate.widgets.now import Now
from killgate.widgets.scene import Scene, Travel

if TYPE_CHECKING:
    from killgate.console.app import Console

T = TypeVar("T")
_AFTER_FIRST_PAINT = 0.3
_BRIEFLY = 1.0


class Stage:
    def __init__(self, app: "Console", clock: Callable[[], float]) -> None:
        self._app = app
        self.workspace = Workspace(app.home, clock=clock, read_only=True, patience=0.25)
        # Searches and studies have their own connection, so that the news never waits for them.
        self._slow = Workspace(app.home, clock=clock, read_only=True, patience=0.25)
        self.source = Source(self.workspace, self.draw)
        self.pager = Pager(self._slow, self.draw)
        self.studies = Studies(self._slow, self.draw)
        self.scene = Scene()
        self.scope: str | None = None
        self.travel: Travel | None = None
        self.change: Variation | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._troubles: set[str] | None = None
        self._marking: Future[bool] | None = None

    def start(self) -> None:
        async def watch_files() -> None:
            await asyncio.sleep(_AFTER_FIRST_PAINT)
            await self.source.watch_files()

        self.draw()
        works = (self.source.run(), watch_files(), self.pager.run(), self.studies.run())
        self._tasks = [asyncio.create_task(work) for work in works]

    async def stop(self) -> None:
        self.source.stopping.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with suppress(TimeoutError):  # a read that hangs holds its connection
            await asyncio.wait_for(
                asyncio.gather(apart(self.workspace.close), apart(self._slow.close)), 1
            )

    async def for_a_key(self, reading: Awaitable[T]) -> T:
        """The next key waits for it, and may be `p`. So a reading that hangs is given up."""
        try:
            return await asyncio.wait_for(reading, _BRIEFLY if self.source.fault else HANG)
        except TimeoutError:
            raise KillgateError("The ledger does not answer.") from None

    def allows(self, name: str) -> bool:
        """Whether a command applies as things stand."""
        replaying = self.travel is not None
        what_if = replaying or self._app.desk.page_name == "flips"
        met = {"": True, "replay": replaying, "live": not replaying, "what-if": what_if}
        return met[COMMANDS[name].needs]

    def draw(self) -> None:
        app = self._app
        if not app.screen_stack or not app.desk.is_attached:
            return
        with self._showing_faults():
            self._aim()
            self.scene = self._composed()
            app.desk.show(self.scene)
            if app.dialog:
                app.dialog.show(self.scene)
            self._aim()  # drawing may have moved the selection
        self._ring()

    def tick(self) -> None:
        """A reading that hangs and a study's progress send no word, so they are looked at."""
        if self.source.fault != self.scene.fault or self.studies.study is not self.scene.study:
            self.draw()
        else:
            self.scene = self.scene.at(self.workspace.clock())
            with self._showing_faults():
                self._app.desk.tick(self.scene.clock)
                if dialog := self._app.dialog:
                    dialog.tick(self.scene)

    def redraw_page(self) -> None:
        self._app.desk.page.show(self._composed())

    @contextmanager
    def _showing_faults(self) -> Iterator[None]:
        """A pane that cannot be drawn must not take `p` with it."""
        try:
            yield
        except Exception as error:
            self._app.desk.show_fault(in_words(error))

    def _aim(self) -> None:
        desk, source = self._app.desk, self.source
        name, upto = desk.page_name, self.travel.seq if self.travel else None
        focus = Focus(name, self.scope, upto, self._app.size.width, change=self.change)
        source.look_at(desk.page.narrowed(focus))
        listed = desk.page.panes.get("list")
        held = listed.selected if listed and listed.pinned else None
        cursor = held if isinstance(held, int) else None
        query = Query(desk.page.lists(), desk.sieve, self.scope, source.shown.upto)
        self.pager.look_at(query, source.view.seq, cursor)
        subject = Subject(None, self.scope, upto) if name == "stats" else None
        if self.change and name != "stats" and (self.travel or name == "flips"):
            subject = Subject(self.change, self.scope, None)
        self.studies.look_at(subject, source.present.seq)

    def _composed(self) -> Scene:
        app, source, travel = self._app, self.source, self.travel
        usable = (
            n for n, c in COMMANDS.items() if self.allows(n) and not (c.acts and app.read_only)
        )
        # The label follows the data: the past is never shown as LIVE, nor the present as REPLAY.
        shown = source.shown.upto
        pace = (travel.playing, travel.speed) if travel else ()
        return Scene(
            view=source.view,
            present=source.present,
            clock=Now(self.workspace.clock()),
            host=self.workspace.author.host,
            fault=source.fault,
            read_at=source.read_at,
            notices=app.notices,
            travel=Travel(shown, source.timeline, *pace) if shown else None,
            scope=self.scope,
            sieve=app.desk.sieve,
            listing=self.pager.listing,
            study=self.studies.study,
            change=self.change,
            keys={name: app.keymap.labels(name)[0] for name in usable},
            read_only=app.read_only,
            demo=app.demo,
        )

    def _ring(self) -> None:
        """Once for each new thing that needs a person."""
        present, fault = self.source.present, self.source.fault
        if not (present.seq or fault):
            return
        troubles = {*present.pending, *present.alarms, *["unreadable"] * bool(fault)}
        troubles |= {hold.id for hold in present.holds if hold.kind != "operator"}
        if self._troubles is not None and troubles - self._troubles and self._app.preferences.bell:
            self._app.bell()
        self._troubles = troubles

    def mark_shown(self) -> None:
        """The clock of an escalation whose silence kills starts at a key press while it shows."""
        app, scene = self._app, self.scene
        unseen = {
            one.id for one in scene.view.pending if one.silence == "kill" and not one.deadline
        }
        if not unseen or app.read_only or app.dialog or scene.travel or scene.fault:
            return
        if self._marking and not self._marking.done():
            return
        page = app.desk.page
        in_sight = (one for name in page.placed for one in page.panes[name].in_sight())
        shown = unseen.intersection(in_sight) if page.id in ("overview", "inbox") else None
        if shown:
            self._marking = app.deeds.mark_shown(shown)
