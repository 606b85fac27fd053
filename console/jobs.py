"""Acting on one job or routine: let it finish, end it, run it now, catch up, clear its alarms."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from killgate.console.controller import ViewController
from killgate.console.dialogs import Choices, ConfirmDialog, PickerDialog
from killgate.core.errors import KillgateError
from killgate.engine.views import lever_text
from killgate.engine.views.lever import JobView
from killgate.widgets.page import Document
from killgate.widgets.tables import Labelled, facts
from killgate.widgets.text import quiet, row, styled


class _Offer(NamedTuple):
    """One thing that can be done now."""

    verb: str
    name: str  # of the job or routine
    note: str
    ask: Callable[[], Awaitable[None]]


class JobCommands:
    """Each step is picked from a list, and then confirmed."""

    def __init__(self, view: ViewController) -> None:
        self._view, self._actions = view, view.actions

    async def pick(self) -> None:
        """Offer what can be done. Among the routines, that is for the selected one."""
        self._actions.require_writable()
        page = self._view.screen.page
        among_routines = page.NAME == "lever" and page.active_name == "list"
        selected = page.selected("list") if among_routines else None
        offers = [offer for offer in self._offers() if selected in (None, offer.name)]
        if not offers:
            self._view.say("No job runs, and no routine is known.")
            return

        def choices(typed: str) -> Choices:
            return [
                (str(place), row(styled(f"{offer.verb} {offer.name}"), quiet(f"  {offer.note}")))
                for place, offer in enumerate(offers)
                if typed.lower() in f"{offer.verb} {offer.name}".lower()
            ]

        async def chosen(place: str) -> None:
            await offers[int(place)].ask()

        example = "a name, or: finish, end, run, catch up"
        await self._view.ask(
            PickerDialog("One job", offer=choices, on_answer=chosen, example=example)
        )

    def _offers(self) -> Iterator[_Offer]:
        view = self._view.state.view
        for job in view.lever.jobs if view.lever else ():
            about = f"{job.state.replace('_', ' ')}, pid {job.pid}"
            if job.state in ("frozen", "finishing"):
                yield _Offer("Let finish", job.name, about, partial(self._let_finish, job))
            yield _Offer("End", job.name, about, partial(self._end, job))
        faults = {one.name: one.faults for one in view.routines}
        for routine in view.lever.routines if view.lever else ():
            name = routine.name
            if routine.result == "skipped":
                yield _Offer("Catch up", name, "after a resume", partial(self._catch_up, name))
            yield _Offer("Run", name, "now, paused or not", partial(self._run, name))
        for name in (name for name in faults if faults[name]):
            yield _Offer("Forget", name, "clear its alarms", partial(self._forget, name))

    async def _let_finish(self, job: JobView) -> None:
        await self._confirm(
            "Let finish",
            job.name,
            [self._about(job), Labelled("Then", "It runs to its end. The pause stays.")],
            act=lambda: self._actions.let_finish(str(job.pid)),
            said=lambda _: f"{job.name} goes on until it ends.",
        )

    async def _end(self, job: JobView) -> None:
        await self._confirm(
            "End",
            job.name,
            [self._about(job), Labelled("Then", "It gets SIGTERM, and SIGKILL 3 seconds later.")],
            act=lambda: self._actions.end_job(str(job.pid)),
            said=lambda is_gone: f"Ended {job.name}." if is_gone else f"{job.name} STILL RUNS.",
        )

    async def _run(self, name: str) -> None:
        planning = asyncio.wrap_future(self._actions.plan_run(name))
        launch = await self._view.briefly(planning, "Its scheduler")
        await self._confirm(
            "Run",
            name,
            [Labelled("Runs", str(launch)), Labelled("When", "Now, even if it is paused.", "warn")],
            act=lambda: self._actions.start_run(launch),
            said=lambda _: f"Started {name}.",
        )

    async def _catch_up(self, name: str) -> None:
        plan = self._actions.plan_catch_up(name)
        if plan.obstacles:
            raise KillgateError(plan.obstacles[0])
        await self._confirm(
            "Catch up",
            name,
            [Labelled("Runs", str(plan.launches[0])), Labelled("When", "Now, once.")],
            act=lambda: self._actions.catch_up(plan.launches),
            said=lambda _: f"Started {name}.",
        )

    async def _forget(self, name: str) -> None:
        await self._confirm(
            "Forget",
            name,
            [Labelled("Then", "Its alarms are cleared, until it goes wrong again.")],
            act=lambda: self._actions.forget_routine(name),
            said=lambda _: f"Cleared the alarms of {name}.",
        )

    def _about(self, job: JobView) -> Labelled:
        return Labelled("Job", lever_text.job_text(job, self._view.reads.clock()))

    async def _confirm(
        self,
        verb: str,
        name: str,
        entries: list[Labelled],
        *,
        act: Callable[[], Future[Any]],
        said: Callable[[Any], str],
    ) -> None:
        view = self._view

        async def confirmed(_: str) -> None:
            view.report(act(), done=lambda result: view.say(said(result)), failed="Not done")

        document = Document(f"{verb}: {name}?", lambda: [facts(entries)])
        await view.ask(ConfirmDialog(document, verb=verb, on_yes=confirmed))
