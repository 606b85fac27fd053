"""Gate a function for whoever holds it already.

A framework's decorator may register the function that it is given, and hand the same one back.
With `@gov.tool` above that, the framework would call the bare function. So the function's code
moves to a private copy, and the function itself is made to call the gate.

This is done only while the function's `def` is being carried out. `gov.tool(shutil.rmtree)` leaves
that function as it is.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

Gate = Callable[[Callable[..., Any]], Callable[..., Any]]  # gives a function's gated form

# A function can take new code only if that has as many closure variables as the old.
_FORWARDER = """
def outer({cells}):
    {keyword} forward(*args, _killgate_gated, **kwargs):
        if False:
            [{cells}]
        result = _killgate_gated(*args, **kwargs)
        {finish}
    return forward
"""
_FINISH_ASYNC_GENERATOR = """try:
            async for item in result:
                yield item
        finally:
            await result.aclose()"""


def gated_for_all(function: Callable[..., Any], gate: Gate) -> Callable[..., Any]:
    """Return `gate(function)`. If the function is being defined, gate the function itself too."""
    if isinstance(function, FunctionType) and _is_being_defined(inspect.unwrap(function)):
        return _take_over(function, gate)[1]
    return gate(function)


def _take_over(function: FunctionType, gate: Gate) -> tuple[FunctionType, Callable[..., Any]]:
    """Make a function call the gate. Returns a copy that is as it was, and that copy gated."""
    # Under another decorator, what a framework holds may be the function inside.
    inner = getattr(function, "__wrapped__", None)
    cells = function.__closure__ or ()
    holding = [_holds(cell, inner) for cell in cells]
    if isinstance(inner, FunctionType) and any(holding):
        inner, _ = _take_over(inner, gate)
        cells = tuple(
            CellType(inner) if holds else cell for cell, holds in zip(cells, holding, strict=True)
        )
    bare = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    bare.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(bare, function)
    vars(bare).pop("__wrapped__")
    if inner is not None:
        vars(bare)["__wrapped__"] = inner
    gated = gate(bare)
    function.__code__ = _forwarding_code(function)
    function.__defaults__ = None
    function.__kwdefaults__ = {"_killgate_gated": gated}
    vars(function)["__wrapped__"] = bare  # where its signature is now read from
    return bare, gated


def _holds(cell: CellType, value: object) -> bool:
    try:
        return cell.cell_contents is value
    except ValueError:  # the variable is not set yet
        return False


def _forwarding_code(function: FunctionType) -> CodeType:
    if inspect.isasyncgenfunction(function):
        keyword, finish = "async def", _FINISH_ASYNC_GENERATOR
    elif function.__code__.co_flags & inspect.CO_COROUTINE:
        keyword, finish = "async def", "return await result"
    elif inspect.isgeneratorfunction(function):
        keyword, finish = "def", "return (yield from result)"
    else:
        keyword, finish = "def", "return result"
    cells = [f"cell{number}" for number in range(len(function.__closure__ or ()))]
    source = _FORWARDER.format(cells=", ".join(cells), keyword=keyword, finish=finish)
    names: dict[str, Any] = {}
    exec(compile(source, "<killgate>", "exec"), names)
    code: CodeType = names["outer"](*cells).__code__
    return code


def _is_being_defined(function: object) -> bool:
    """Whether some caller is at the function's `def`, and so is applying its decorators."""
    if not isinstance(function, FunctionType) or function.__code__.co_name == "<lambda>":
        return False
    code = function.__code__
    last_line = max(line or 0 for _, _, line in code.co_lines())
    frame: FrameType | None = sys._getframe(1)
    while frame:
        is_at_its_lines = code.co_firstlineno <= (frame.f_lineno or 0) <= last_line
        if is_at_its_lines and _defines(frame.f_code, code):
            return True
        frame = frame.f_back
    return False


def _defines(outer: CodeType, code: CodeType) -> bool:
    """A generic function's code lies one level further down than that of any other."""
    nested = (constant for constant in outer.co_consts if isinstance(constant, CodeType))
    return any(one is code or _defines(one, code) for one in nested)
