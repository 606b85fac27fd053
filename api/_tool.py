"""Wrap a function so that each call of it goes through the kill gate."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeVar, cast

from killgate._arguments import Parameters
from killgate._connection import warn
from killgate._errors import Refused
from killgate._guard import GovernorState, Guard, timeout_of
from killgate._in_place import gated_for_all
from killgate.core.errors import KillgateError
from killgate.engine.records import actions
from killgate.engine.service.governed import Decision, Governed
from killgate.engine.views import refusals

Function = TypeVar("Function", bound=Callable[..., Any])
_NOT_RUN = (Refused, KillgateError)


@dataclass(frozen=True, kw_only=True)
class ToolOptions:
    """The options of `Governor.tool`, which describes them."""

    name: str | None = None
    on_refusal: Literal["raise", "return"] = "raise"
    wait: bool | str = False
    ignore: Collection[str] = ()
    context: object = None


def gated(function: Function, governor: GovernorState, options: ToolOptions) -> Function:
    """Return a function of the same kind, signature and docstring that asks before it runs."""
    if isinstance(function, staticmethod | classmethod):
        return cast(Function, type(function)(gated(function.__func__, governor, options)))
    named = replace(options, name=options.name or getattr(function, "__name__", None))
    return cast(
        Function, gated_for_all(function, partial(_wrapped, governor=governor, options=named))
    )


def _wrapped(
    function: Callable[..., Any], governor: GovernorState, options: ToolOptions
) -> Callable[..., Any]:
    tool = _Tool(function, governor, options)
    if inspect.isasyncgenfunction(function):
        wrapper = _async_generator(function, tool)
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator(function, tool)
    elif inspect.iscoroutinefunction(function):
        wrapper = _coroutine(function, tool)
    else:
        wrapper = _plain(function, tool)
    wrapper.__name__ = wrapper.__qualname__ = tool.name  # unless the function has its own
    return functools.update_wrapper(wrapper, function)


class _Tool:
    """What all the calls of one function share."""

    def __init__(
        self, function: Callable[..., Any], governor: GovernorState, options: ToolOptions
    ) -> None:
        name = options.name
        if not (callable(function) and isinstance(name, str)):
            raise KillgateError(
                f"@gov.tool cannot wrap this {type(function).__name__}. Put it directly above "
                "`def`, below any framework's decorator. A callable with no name needs name=."
            )
        if len(name) > actions.MAX_TOOL_LENGTH:
            raise KillgateError(f"A tool's name has up to {actions.MAX_TOOL_LENGTH} characters.")
        if options.on_refusal not in ("raise", "return"):
            raise KillgateError(f'on_refusal is "raise" or "return", not {options.on_refusal!r}.')
        ignore = [options.ignore] if isinstance(options.ignore, str) else options.ignore
        self.name = name
        self.governor = governor
        self.options = options
        self.timeout = timeout_of(options.wait)
        self.parameters = Parameters(function, ignore)

    def guard(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Guard:
        """The guard for one call. A call that cannot be read is recorded as that, and raises."""
        try:
            given = self.parameters.by_name(args, kwargs)
            data = self.parameters.as_data(given)
        except (TypeError, KillgateError) as error:
            self._record_malformed(error)
            raise
        return _CallGuard(self, given, data)

    def refusal(self, error: Refused | KillgateError) -> str:
        """The text to return in place of a result. Raises the error if that was not asked for."""
        if self.options.on_refusal == "raise":
            raise error
        if isinstance(error, Refused):
            return refusals.for_agent(error.decision)
        warn(f"{self.name} did not run. {error}")
        return refusals.of_fault(error)

    def _record_malformed(self, error: Exception) -> None:
        governor = self.governor
        with governor.connection as service:
            service.record_malformed(governor.scope, governor.agent, self.name, {}, str(error))


class _CallGuard(Guard):
    """Guards one call. The gate judges a copy of the arguments, and the function gets its own."""

    def __init__(self, tool: _Tool, given: dict[str, object], data: dict[str, object]) -> None:
        super().__init__(tool.governor, tool.timeout)
        self._tool = tool
        self._given = given
        self._data = data

    def _allow_at_once(self, service: Governed) -> Decision | None:
        governor = self._governor
        return service.try_call(
            self._tool.name, self._data, scope=governor.scope, agent=governor.agent
        )

    def _authorize(self, service: Governed, given_up: Callable[[], bool]) -> Decision:
        governor, context = self._governor, self._tool.options.context
        if callable(context):
            context = partial(context, self._given)
        return service.authorize_call(
            self._tool.name,
            self._data,
            scope=governor.scope,
            agent=governor.agent,
            cycle=governor.cycle.get(),
            context=governor.context.get() if context is None else context,
            wait=self._timeout > 0,
            given_up=given_up,
            on_wait=warn,
            is_cancelled=self._is_cancelled,
        )

    def _what_changed(self) -> str:
        try:
            return "" if self._tool.parameters.as_data(self._given) == self._data else "arguments"
        except (KillgateError, RuntimeError):  # the latter if it changes while it is being read
            return "arguments"


# Only a refusal of the call itself is turned into text. One from inside the function passes
# through, since the function has then run in part.


def _plain(function: Callable[..., Any], tool: _Tool) -> Callable[..., Any]:
    def call(*args: object, **kwargs: object) -> object:
        try:
            guard = tool.guard(args, kwargs)
            guard.__enter__()
        except _NOT_RUN as error:
            return tool.refusal(error)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            guard.leave(error)
            raise
        if inspect.iscoroutine(result):  # an async function under a decorator that is not
            return _awaited(result, guard)
        guard.leave(None)
        return result

    return call


def _coroutine(function: Callable[..., Any], tool: _Tool) -> Callable[..., Any]:
    async def call(*args: object, **kwargs: object) -> object:
        try:
            guard = tool.guard(args, kwargs)
            await guard.__aenter__()
        except _NOT_RUN as error:
            return tool.refusal(error)
        return await _awaited(function(*args, **kwargs), guard)

    return call


async def _awaited(work: Coroutine[Any, Any, object], guard: Guard) -> object:
    try:
        result = await work
    except BaseException as error:
        await guard.leave_async(error)
        raise
    await guard.leave_async(None)
    return result


def _generator(function: Callable[..., Any], tool: _Tool) -> Callable[..., Any]:
    def call(*args: object, **kwargs: object) -> Generator[object, object, object]:
        try:
            guard = tool.guard(args, kwargs)
            guard.__enter__()
        except _NOT_RUN as error:
            yield tool.refusal(error)
            return None
        try:
            result = yield from function(*args, **kwargs)
        except BaseException as error:
            guard.leave(error)
            raise
        guard.leave(None)
        return result

    return call


def _async_generator(function: Callable[..., Any], tool: _Tool) -> Callable[..., Any]:
    async def call(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        try:
            guard = tool.guard(args, kwargs)
            await guard.__aenter__()
        except _NOT_RUN as error:
            yield tool.refusal(error)
            return
        # This is `yield from`, which async generators lack.
        inner = function(*args, **kwargs)
        try:
            item = await anext(inner)
            while True:
                try:
                    sent = yield item
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:
                    item = await inner.athrow(thrown)
                else:
                    item = await inner.asend(sent)
        except StopAsyncIteration:
            await guard.leave_async(None)
        except BaseException as error:
            await guard.leave_async(error)
            raise

    return call
