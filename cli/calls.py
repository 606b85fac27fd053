"""`explain` and `spend`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from json import JSONDecodeError
from pathlib import Path

from killgate.cli import output
from killgate.cli.decide import named_agent, read_args
from killgate.core import numbers
from killgate.core.errors import KillgateError
from killgate.core.home import FLEET, MAIN, Home
from killgate.core.text import did_you_mean, one_line
from killgate.engine.parsing import limits, strict_json
from killgate.engine.policy.applied_policy import EDITS_WAITING
from killgate.engine.records.votes import dollars
from killgate.engine.service.governed import Explanation, Governed, chosen_scope
from killgate.rules import tool_call
from killgate.rules.tool_call import ToolCall

_KEYS = ("tool", "args", "command")
_MEANINGS = {
    "save": "it runs, once what it would destroy is saved for `killgate undo`",
    "council": "your models vote on it; with none set up, it waits for your answer",
}


def explain_arguments(parser: ArgumentParser) -> None:
    """Add the options of `explain`."""
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--tool", metavar="NAME", help="a tool call, judged as `decide` would")
    what.add_argument("--command", metavar="LINE", help="a shell line, judged as the hook would")
    what.add_argument("--calls", metavar="FILE", help="JSON Lines of tool and args, or command")
    parser.add_argument("--args", metavar="JSON", help="the tool's arguments")
    parser.add_argument("--scope", metavar="S", help="default: main, or fleet for a command")


def explain(args: Namespace) -> int:
    """Say what would be done with each call, and why."""
    if args.args is not None and args.tool is None:
        raise KillgateError("--args goes with --tool.")
    if args.calls is not None:
        calls = list(_read_calls(Path("/dev/stdin" if args.calls == "-" else args.calls)))
        if not calls:
            raise KillgateError(f"{args.calls}: it holds no calls.")
    else:
        given = {"tool": args.tool, "args": read_args(args.args), "command": args.command}
        calls = [_call_of(given)]
    with Governed(Home.find(args.home)) as service:
        if service.edits_are_waiting():
            output.warn(EDITS_WAITING)
        for call, in_hook in calls:
            scope = chosen_scope(args.scope, FLEET if in_hook else MAIN)
            explanation = service.explain(call, scope, in_hook=in_hook)
            if args.json:
                output.emit(explanation)
            elif args.calls is None:
                output.say(_in_words(explanation))
                if meaning := _MEANINGS.get(explanation.then):
                    output.say(f"({explanation.then}: {meaning}.)")
            else:
                output.say(
                    f"{one_line(call.command or call.tool, 60)}  ->  {_in_words(explanation)}"
                )
    return output.YES


def spend_arguments(parser: ArgumentParser) -> None:
    """Add the options of `spend`."""
    parser.add_argument("usd", metavar="USD", help="what has just been spent, in dollars")
    parser.add_argument("--agent", metavar="NAME", help="who spent it")
    parser.add_argument("--scope", metavar="S", help="default: main")


def spend(args: Namespace) -> int:
    """Count an agent's own model spend against the budget."""
    if any(mark in args.usd for mark in "%€£"):
        raise KillgateError(f"{args.usd[:40]!r} is not in dollars. Write it like 0.25.")
    usd = numbers.parse(args.usd)
    with Governed(Home.find(args.home)) as service:
        spent, burn = service.spend(chosen_scope(args.scope), named_agent(args), usd=usd)
    if args.json:
        output.emit({"usd": spent.usd, "total_usd": spent.total_usd, "paused": burn is not None})
    else:
        output.say(f"{dollars(spent.usd)} is counted.")
    if burn:
        output.warn(f"PAUSED: {burn}.")
    return output.YES


def _read_calls(path: Path) -> Iterator[tuple[ToolCall, bool]]:
    with open(path, "rb") as file:
        lines = iter(lambda: file.readline(tool_call.MAX_BYTES + 1), b"")
        for number, line in enumerate(lines, 1):
            try:
                if len(line) > tool_call.MAX_BYTES:
                    raise ValueError(f"it is over the limit of {tool_call.MAX_BYTES:,} bytes")
                text = limits.as_text(line, path)
                if text.strip():
                    yield _call_of(strict_json.loads_data(text))
            except JSONDecodeError as error:
                raise KillgateError(
                    f"{path}, line {number}: it is not JSON ({error.msg}, column {error.colno}). "
                    "Give one call on each line."
                ) from None
            except (ValueError, KillgateError) as error:
                cause = str(error).removeprefix(f"{path}: ").removesuffix(".")
                raise KillgateError(f"{path}, line {number}: {cause}.") from None


def _call_of(given: object) -> tuple[ToolCall, bool]:
    """A call, and whether it is judged as the hook would."""
    if not isinstance(given, dict):
        raise KillgateError('A call is a JSON object, like {"command": "git push"}.')
    tool, arguments, command = (given.get(key) for key in _KEYS)
    if isinstance(command, str) and tool is None and arguments is None:
        return ToolCall("Bash", {"command": command}, os.getcwd()), True
    if not (isinstance(tool, str) and tool and command is None):
        hint = next(
            filter(None, (did_you_mean(key, _KEYS) for key in given if key not in _KEYS)), ""
        )
        raise KillgateError(f"Give either a tool's name or a command line. {hint}".strip())
    if not isinstance(arguments, dict | None):
        raise KillgateError('The arguments must be a JSON object, like {"amount": 20}.')
    return ToolCall(tool, arguments or {}, os.getcwd()), False


def _in_words(explanation: Explanation) -> str:
    by = f"by {explanation.rule}" if explanation.rule else "by default"
    text = f"{explanation.then}, {by}: {explanation.why}"
    if explanation.shadow:
        text += " [SHADOW: it would run all the same]"
    if explanation.granted_to:
        text += f" [but a grant lets it run for {', '.join(explanation.granted_to)}]"
    if explanation.paused:
        text += f" [but just now {explanation.paused}]"
    return one_line(text, 2000)
