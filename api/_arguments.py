"""Turn the arguments of a Python call into the JSON data that rules, seats and people see."""

import dataclasses
import inspect
import math
import os
import sys
import typing
from collections import deque
from collections.abc import Callable, Collection, Mapping, Set
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from types import SimpleNamespace, UnionType
from typing import Any
from uuid import UUID

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine.parsing.limits import MAX_BYTES, MAX_DEPTH
from killgate.engine.records.actions import Concealed

# What frameworks hand to a tool beside the model's arguments, as (package, class). These hold
# clients, whole conversations and ids that are new with each try, so no approval would match twice.
_CONTEXTS = {
    ("pydantic_ai", "RunContext"),
    ("agents", "RunContextWrapper"),
    ("langchain_core", "RunnableConfig"),
    ("langchain_core", "BaseCallbackManager"),
    ("langchain_core", "InjectedToolArg"),
    ("langgraph", "Runtime"),
    ("langgraph", "ToolRuntime"),
    ("mcp", "Context"),
    ("fastmcp", "Context"),
}
# Modules whose values are addresses and the like, which `str` spells out.
_TEXT_MODULES = ("ipaddress", "fractions", "pydantic.networks", "pydantic.types", "pydantic_core")
_AS_THEY_ARE = frozenset((str, int, bool, bytes, type(None)))


class Parameters:
    """A function's parameters, and which of them are the call's."""

    def __init__(self, function: Callable[..., Any], ignore: Collection[str]) -> None:
        self._function = function
        self._signature = inspect.signature(function)
        self._ignored = set(ignore)
        parameters = self._signature.parameters
        self._rest = next((n for n, p in parameters.items() if p.kind is p.VAR_KEYWORD), None)
        unknown = sorted(self._ignored - parameters.keys())
        if unknown and not self._rest:
            raise KillgateError(f"`ignore` names {unknown[0]}, which is no parameter of the tool.")
        self._ignored.update(name for name in list(parameters)[:1] if name in ("self", "cls"))
        self._defaults = {name: parameter.default for name, parameter in parameters.items()}
        self._required = {name for name, p in parameters.items() if p.default is p.empty}
        self._positional = [n for n, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
        self._is_simple = all(
            p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters.values()
        )

    def by_name(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        """All that the function would get, defaults included. Raises TypeError as it would."""
        if self._is_simple:  # `bind` would take a tenth of an allowed call's whole time
            named = dict(zip(self._positional, args, strict=False), **kwargs)
            is_each_named_once = len(named) == len(args) + len(kwargs)
            if is_each_named_once and self._required <= named.keys() <= self._defaults.keys():
                return self._defaults | named
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        if self._rest:
            rest = given.pop(self._rest)
            # A keyword may have the name of a positional-only parameter, and must not hide it.
            given.update({self._rest: rest} if rest.keys() & given.keys() else rest)
        return given

    def as_data(self, given: dict[str, object]) -> dict[str, object]:
        """A copy of the call's arguments as JSON data, or KillgateError if one cannot be read."""
        data: dict[str, object] = {}
        left_out = self._left_out
        for name, value in given.items():
            if name in left_out:
                continue
            if type(value) in _AS_THEY_ARE:
                data[name] = value
            elif not _is_context_class(value.__class__):
                try:
                    data[name] = _ValueCopier().copy(value)
                except TypeError as error:
                    raise KillgateError(
                        f"The argument {name} cannot be judged: {error}. If it is no part of the "
                        f'call, leave it out with @gov.tool(ignore=["{name}"]).'
                    ) from None
        return data

    @cached_property
    def _left_out(self) -> set[str]:
        # Not sooner than the first call, since an annotation may name what is defined later.
        names = getattr(inspect.unwrap(self._function), "__globals__", {})
        left_out = set(self._ignored)
        for name, parameter in self._signature.parameters.items():
            holder = SimpleNamespace(__annotations__={name: parameter.annotation})
            with suppress(Exception):  # it may name what only a type checker imports
                if _is_context(typing.get_type_hints(holder, names, include_extras=True)[name]):
                    left_out.add(name)
        return left_out


class _ValueCopier:
    """Copies one value, and gives up early on one that is endless or far over the limit."""

    def __init__(self) -> None:
        self._items_left = MAX_BYTES

    def copy(self, value: Any, depth: int = 0) -> object:
        self._items_left -= 1
        if self._items_left < 0:
            raise TypeError("it is over the limit of 1 MB")
        if depth > MAX_DEPTH:
            raise TypeError(f"it is nested more than {MAX_DEPTH} deep")
        if type(value) in _AS_THEY_ARE:
            return value
        if isinstance(value, Enum):
            return self.copy(value.value, depth + 1)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)  # JSON would say null
        if hasattr(type(value), "get_secret_value"):  # as pydantic's SecretStr has
            return Concealed(self.copy(value.get_secret_value(), depth + 1))
        fields = _fields_of(value)
        if fields is not None:
            table = {str(self.copy(k)): self.copy(item, depth + 1) for k, item in fields.items()}
            if len(table) < len(fields):
                raise TypeError("two of its keys are the same as text")
            return table["root"] if getattr(value, "__pydantic_root_model__", False) else table
        if isinstance(value, list | tuple | deque | range | Set):
            items = [self.copy(item, depth + 1) for item in value]
            return sorted(items, key=repr) if isinstance(value, Set) else items
        return _single(value)


def _fields_of(value: Any) -> Mapping[Any, object] | None:
    """The parts of a mapping or a record. A model's own serialiser could hide some of them."""
    if isinstance(value, Mapping):
        return value
    pydantic = sys.modules.get("pydantic")
    if pydantic and isinstance(value, pydantic.BaseModel):
        declared = getattr(type(value), "model_fields", vars(value))
        fields = {name: item for name, item in vars(value).items() if name in declared}
        return fields | (getattr(value, "model_extra", None) or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def _single(value: object) -> object:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal | UUID) or type(value).__module__.startswith(_TEXT_MODULES):
        return str(value)
    raise TypeError(f"a {type(value).__name__} is not data")


def _is_context(annotation: object) -> bool:
    """Whether an annotation is a framework's context, or is marked as injected by one."""
    origin = typing.get_origin(annotation)
    if origin in (typing.Annotated, typing.Union, UnionType):
        return any(map(_is_context, typing.get_args(annotation)))
    kind = origin or annotation
    return _is_context_class(kind if isinstance(kind, type) else type(kind))


def _is_context_class(kind: type) -> bool:
    names = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return not _CONTEXTS.isdisjoint(names)
