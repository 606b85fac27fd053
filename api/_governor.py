"""The Python way in to the kill gate."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from killgate._connection import ServiceConnection
from killgate._errors import Refused, plain_errors
from killgate._guard import BlockGuard, GovernorState, Guard, failure_of, timeout_of
from killgate._tool import Function, ToolOptions, gated
from killgate.core import agent_names
from killgate.core.home import Home
from killgate.engine.records import actions, escalations
from killgate.engine.service.governed import Request, chosen_scope

if TYPE_CHECKING:
    from killgate.engine.views.questions import Question


class Governor:
    """Gates a program's actions. Threads, tasks and forked children may share one."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        scope: str | None = None,
        agent: str | None = None,
    ) -> None:
        self.scope = chosen_scope(scope)
        self.agent = "" if agent is None else agent_names.checked(agent)
        with plain_errors:
            self._connection = ServiceConnection(Home.find(home), self.scope)
        self._cycle = ContextVar[int | None]("cycle", default=None)
        self._context = ContextVar[object]("context", default=None)
        self._caller = GovernorState(
            self._connection, self.scope, self.agent, self._cycle, self._context
        )

    def __enter__(self) -> "Governor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connections. What the program starts from now on is no longer governed."""
        self._connection.close()

    @overload
    def tool(self, function: Function, /, **options: Any) -> Function: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        on_refusal: Literal["raise", "return"] = "raise",
        wait: bool | str = False,
        ignore: Collection[str] = (),
        context: object = None,
    ) -> Callable[[Function], Function]: ...

    def tool(self, function: Any = None, /, **options: Any) -> Any:
        """A decorator: each call of the function runs only if rules, seats or a person allow it.

        A refusal raises Refused, or with `on_refusal="return"` comes back as text for the model.
        `wait` waits for a person's answer, for good or for a time such as "10m". `name` is what
        rules call the tool, and `ignore` lists parameters that are no part of the call. `context`
        is for the seats: a conversation, or a function from the arguments by name to one.
        """
        decorate = partial(gated, governor=self._caller, options=ToolOptions(**options))
        return decorate if function is None else decorate(function)

    def guard(
        self,
        text: str,
        *,
        payload: object = None,
        tool: str = "",
        args: Mapping[str, object] | None = None,
        context: object = None,
        votes: Iterable[Mapping[str, Any]] = (),
        wait: bool | str = False,
    ) -> Guard:
        """For `with` or `async with`: the block runs only if authorised, else Refused is raised.

        Rules match on `tool` and `args`. `context` tells the seats what was asked for, and `votes`
        are for the external ones. With `wait`, it waits for a person's answer.
        """
        with self._connection as service:
            action = service.propose(
                self.scope, text, payload=payload, tool=tool, args=args, agent=self.agent
            )
        request = Request(
            action=action,
            votes=tuple(votes or ()),
            context=context,
            payload_has_changed=partial(actions.has_changed, action, payload, args),
        )
        return BlockGuard(self._caller, request, timeout_of(wait))

    @contextmanager
    def context(self, conversation: object) -> Iterator[None]:
        """Within this block, seats are shown a conversation: text, or a list of messages."""
        outer = self._context.get()
        self._context.set(conversation)
        try:
            yield
        finally:
            self._context.set(outer)

    @contextmanager
    def cycle(self) -> Iterator[int]:
        """One turn of the loop. Raises Refused if the scope is paused, or a ballot binds it."""
        with self._connection as service:
            decision = service.start_cycle(self.scope)
        number = decision.cycle
        if number is None:
            raise Refused(decision)
        outer = self._cycle.get()
        pid = os.getpid()
        failure = ""
        self._cycle.set(number)
        try:
            yield number
        except Refused:
            raise
        except BaseException as error:
            failure = failure_of(error)
            raise
        finally:
            self._cycle.set(outer)
            if pid == os.getpid():  # a child that was forked in the cycle leaves it too
                self._connection.record_end(
                    lambda service: service.end_cycle(self.scope, number, failure)
                )

    def spend(
        self,
        usd: float | Decimal | str | None = None,
        *,
        model: str | None = None,
        tokens_in: int | None = None,
        tokens_out: int | None = None,
    ) -> None:
        """Count what this agent's own model has just cost, in dollars or in tokens.

        It adds to the council's spending. Past the budget, the next call is refused as paused.
        """
        with self._connection as service:
            service.spend(
                self.scope,
                self.agent,
                usd=usd,
                model=model,
                tokens_in=tokens_in,
                tokens_out=tokens_out,
            )

    def questions(self, *ids: str) -> "list[Question]":
        """Say what became of questions, without asking any again.

        With no ids, these are this agent's that are open or were settled in the last 25 hours.
        """
        from killgate.engine.views import questions

        with self._connection as service:
            snapshot = service.snapshot()
            if not ids:
                return questions.asked_by(snapshot, self.scope, self.agent)
            named = (escalations.require(snapshot, name) for name in ids)
            return [questions.question(snapshot, escalation) for escalation in named]

    def observe(self, /, **metrics: object) -> None:
        """Record metrics for the thesis, as numbers or as text like "0.30%"."""
        with self._connection as service:
            hints = service.observe(self.scope, list(metrics.items()))
        for hint in hints:
            warnings.warn(hint, stacklevel=2)

    def attach(
        self, note: str | None = None, *, file: str | os.PathLike[str] | None = None
    ) -> None:
        """Add evidence for the thesis's verdict."""
        notes = [note] if note else []
        attachments = [Path(file)] if file else []
        with self._connection as service:
            service.observe(self.scope, notes=notes, attachments=attachments)
