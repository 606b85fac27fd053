"""Puts what has been read on the screen, and tells the readers what is being looked at."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from textual.app import App

from killgate.console import keys
from killgate.console.actions import AgentUpkeep, CallRecorder, ConsoleActions
from killgate.console.background_query import BackgroundQuery
from killgate.console.dialogs import Dialog
from killgate.console.live import HANG, LiveViews
from killgate.console.main_screen import MainScreen
from killgate.console.pager import Pager
from killgate.console.preferences import Preferences
from killgate.console.reads import EngineReads, LedgerQuery, ListQuery, explained
from killgate.core.errors import KillgateError
from killgate.engine.history.whatif import Variation
from killgate.engine.views.overview import Focus
from killgate.widgets.now import Now
from killgate.widgets.pane import Pane
from killgate.widgets.state import ReplayState, ScreenState

T = TypeVar("T")
_MESSAGE_SECONDS = 6
_PATIENCE_AFTER_FAULT = 1.0
_PATIENCE_AT_START = 0.3


class ViewController:
    """What every command works through: the state of the view, the screen, reads and actions."""

    def __init__(
        self,
        app: App[None],
        *,
        reads: EngineReads,
        actions: ConsoleActions,
        preferences: Preferences,
        initial: ScreenState,
    ) -> None:
        """`initial` has the parts of the state that never change, such as `read_only`."""
        self.app, self.reads, self.actions, self.preferences = app, reads, actions, preferences
        self.keys = keys.KeyChoices(preferences.keys)
        self.screen = MainScreen()
        self.state = initial
        self.live = LiveViews(reads, self.draw)
        self.pager = Pager(reads, self.draw)
        self.query = BackgroundQuery(reads, self.draw)
        self._calls = CallRecorder(reads.home, actions, read_only=initial.read_only)
        self._agents = AgentUpkeep(actions)
        # What the operator has chosen to look at.
        self.scope: str | None = None
        self.replay: ReplayState | None = None
        self.change: Variation | None = None
        self._has_started = False
        self._message_ends = math.inf
        self._troubles: set[str] | None = None

    @property
    def dialog(self) -> Dialog | None:
        """The dialog on top, if there is one."""
        top = self.app.screen_stack[-1] if self.app.screen_stack else None
        return top if isinstance(top, Dialog) else None

    async def start(self) -> None:
        """Start the workers that read, and draw. What the first frame does not show follows it."""
        self._direct_readers()
        for work in (self.live.run, self.pager.run, self.query.run):
            self.app.run_worker(work())
        with suppress(TimeoutError):  # then the panes say that they are still reading
            await asyncio.wait_for(self.live.has_read.wait(), _PATIENCE_AT_START)
        self._has_started = True
        with self.app.batch_update():
            self.draw()
            await self.screen.mount_first_page()
        self.screen.call_after_refresh(self.screen.mount_tabs_and_footer)
        self.screen.call_after_refresh(self._watch_files)

    async def stop(self) -> None:
        """End the workers, and finish any action that is under way."""
        self.live.stopping.set()
        workers = list(self.app.workers)
        self.app.workers.cancel_all()
        await asyncio.gather(*(worker.wait() for worker in workers), return_exceptions=True)
        await self.reads.close()
        self.actions.close()

    def allows(self, name: str) -> bool:
        """Whether a command applies as things stand."""
        replaying = self.replay is not None
        what_if = replaying or self.screen.page.NAME == "stats"
        met = {"": True, "replay": replaying, "live": not replaying, "what-if": what_if}
        return met[keys.COMMANDS[name].needs]

    def draw(self) -> None:
        """Draw the latest state, and start whatever reads it calls for."""
        if not (self._has_started and self.app.screen_stack and self.screen.is_attached):
            return
        with self._showing_faults():
            self._direct_readers()
            self.state = self._latest_state()
            self.screen.show(self.state)
            if self.dialog and self.dialog.is_mounted:
                self.dialog.show(self.state)
            self._direct_readers()  # drawing may have moved the selection
        self._ring_bell()

    def draw_page(self) -> None:
        """Draw only the page, and start no read: for a cursor that is about to be moved."""
        self.screen.show(self._latest_state())

    def draw_resized(self, pane: Pane) -> None:
        """Draw one pane for the room that Textual has given it."""
        with self._showing_faults():
            self.screen.page.draw_resized(pane)

    def tick(self) -> None:
        """Once a second: move the clocks on, and notice what no reader reports by itself."""
        if self.screen.message and time.monotonic() > self._message_ends:
            self.screen.message = None
            self.screen.show_message()
        self._calls.tick()
        if self.screen.page.NAME == "agents" and not self.state.demo:
            self._agents.tick()
        problems = (self.live.fault, self._calls.problem, self._agents.unprotected)
        is_query_ahead = self.query.state is not self.state.query
        shown = (self.state.fault, self.state.unrecorded, self.state.unprotected)
        if problems != shown or is_query_ahead:
            self.draw()
            return
        self.state = self.state.at(self.reads.clock())
        with self._showing_faults():
            self.screen.tick(self.state.clock)
            if self.dialog and self.dialog.is_mounted:
                self.dialog.tick(self.state)

    async def ask(self, dialog: Dialog, *, over: bool = False) -> None:
        """Open a dialog. It replaces any other, unless it is put `over` it."""
        if self.dialog and not over:
            self.dialog.close()
        dialog.state = self.state
        await self.app.push_screen(dialog)

    def say(self, text: str, colour: str = "accent") -> None:
        """Show a message for a few seconds. A "bad" one stays until the next key."""
        self.screen.message = (text, colour)
        self._message_ends = math.inf if colour == "bad" else time.monotonic() + _MESSAGE_SECONDS

    def report(self, action: Future[T], *, done: Callable[[T], object], failed: str) -> None:
        """When an action ends, call `done` with its result, or say `failed` and the reason."""

        async def wait() -> None:
            try:
                done(await asyncio.shield(asyncio.wrap_future(action)))
            except Exception as error:
                self.say(f"{failed}: {explained(error)}", "bad")
            self.live.reread()

        self.app.run_worker(wait())

    async def briefly(self, read: Awaitable[T], source: str = "The ledger") -> T:
        """Wait for a read, but not for long: keys queue behind it, and one may be the pause key."""
        try:
            return await asyncio.wait_for(read, _PATIENCE_AFTER_FAULT if self.live.fault else HANG)
        except TimeoutError:
            raise KillgateError(f"{source} does not answer.") from None

    def note_operator(self) -> None:
        """A key was pressed. Start the clock of each escalation in sight that kills on silence."""
        self.actions.note_key()
        state, pane = self.state, self.screen.page.escalations
        is_covered = len(self.app.screen_stack) > 1
        if pane is None or is_covered or state.read_only or state.replay or state.fault:
            return
        unseen = {e.id for e in state.view.pending if e.silence == "kill" and not e.deadline}
        shown = unseen.intersection(pane.in_sight())
        if shown:
            self.actions.mark_shown(shown)

    def _watch_files(self) -> None:
        self.app.run_worker(self.live.watch_files())

    @contextmanager
    def _showing_faults(self) -> Iterator[None]:
        """A pane that cannot be drawn must not end the console, and the pause key with it."""
        try:
            yield
        except Exception as error:
            self.say(explained(error), "bad")
            self.screen.show_message()

    def _direct_readers(self) -> None:
        page, live = self.screen.page, self.live
        upto, width = self.replay.seq if self.replay else None, self.app.size.width
        focus = Focus(page=page.NAME, scope=self.scope, upto=upto, width=width, change=self.change)
        live.look_at(page.narrowed(focus))
        listed = page.panes.get("list")
        cursor = listed.cursor.selected if listed and listed.cursor.pinned else None
        agent = page.selected_agent()
        self.pager.look_at(
            ListQuery(
                of=page.lists(),
                filter=page.list_filter(self.screen.filter),
                scope=self.scope,
                upto=live.shown.upto,
                agent=agent.name if agent else "",
            ),
            head=live.view.seq,
            cursor=cursor if isinstance(cursor, int) else None,
            rewrites=live.rewrites,
        )
        query = None
        if page.counts() == "stats":
            query = LedgerQuery(change=None, scope=self.scope, upto=upto)
        elif self.change and (self.replay or page.counts() == "what-if"):
            query = LedgerQuery(change=self.change, scope=self.scope, upto=None)
        self.query.look_at(query, live.present.seq)

    def _latest_state(self) -> ScreenState:
        live, replay = self.live, None
        # By what was read, not by what was asked for: the past must never be labelled LIVE.
        if live.shown.upto:
            replay = self.replay or ReplayState(live.shown.upto)
            replay = replace(replay, seq=live.shown.upto, timeline=live.timeline)
        barred = keys.ACTING if self.state.read_only else ()
        usable = [name for name in keys.COMMANDS if self.allows(name) and name not in barred]
        return replace(
            self.state,
            view=live.view,
            present=live.present,
            clock=Now(self.reads.clock()),
            fault=live.fault,
            read_at=live.read_at,
            unrecorded=self._calls.problem,
            unprotected=self._agents.unprotected,
            replay=replay,
            scope=self.scope,
            filter=self.screen.filter,
            window=self.pager.window,
            query=self.query.state,
            change=self.change,
            keys={name: self.keys.labels(name)[0] for name in usable},
        )

    def _ring_bell(self) -> None:
        """Once for each new thing that needs a person."""
        present, fault = self.live.present, self.live.fault
        if not (present.seq or fault):
            return
        troubles = {*present.pending, *present.alarms}
        troubles |= {hold.id for hold in present.holds if hold.kind != "operator"}
        if fault:
            troubles.add("unreadable")
        if self._troubles is not None and troubles - self._troubles and self.preferences.bell:
            self.app.bell()
        self._troubles = troubles
