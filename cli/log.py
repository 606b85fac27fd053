"""`log` and `export`."""

import shutil
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import get_args

from killgate.cli import output
from killgate.core import agent_names
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.text import folded, one_line
from killgate.engine.parsing import times
from killgate.engine.records.calls import CallStatus
from killgate.engine.views import snapshots
from killgate.engine.views.log import FAILED, Log, LogFilter, unknown_agent
from killgate.store.export import json_lines
from killgate.store.reader import Reader
from killgate.store.record import Record

_WIDE = 140  # columns
_SHOWN = 50
_MOST = 10**15  # more than any ledger holds


def log_arguments(parser: ArgumentParser) -> None:
    """Add the options of `log`."""
    parser.add_argument(
        "-n", "--limit", type=int, metavar="N", help="default: 50; all with --since or --json"
    )
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing new records")
    export_arguments(parser)


def log(args: Namespace) -> int:
    """Print the newest records, a line each."""
    home, wanted = Home.find(args.home), _filter(args)
    records = Log(wanted)
    last = None if args.json or wanted.since is not None else _SHOWN
    if args.limit is not None:
        last = min(abs(args.limit), _MOST)

    def show(reader: Reader, last: int | None = None) -> None:
        if args.json:
            _print_json(records.records(reader, last))
        else:
            count = 0
            for line in records.lines(reader, last):
                output.say(*_fitted(line.as_text()))
                count += 1
            if count == last and args.limit is None and not args.follow:
                output.warn(f"Those are the last {last}. For more, give -n or --since.")
        output.flush()

    with snapshots.with_calls(home, output.warn) as snapshot:
        _warn_of_unknown_agent(snapshot.reader, wanted)
        show(snapshot.reader, last)
    if args.follow:
        snapshots.follow(home, show)
    return output.YES


def export_arguments(parser: ArgumentParser) -> None:
    """Add the options of `export`."""
    parser.add_argument("--agent", metavar="NAME", help="only this agent")
    parser.add_argument("--since", metavar="T", help='like 12h, 22:00 or "yesterday 18:00"')
    parser.add_argument("--until", metavar="T", help="a time, as for --since")
    parser.add_argument(
        "--result",
        choices=(*get_args(CallStatus), FAILED),
        metavar="R",
        help=f"only calls that were: {', '.join(get_args(CallStatus))}; or all that {FAILED}",
    )
    parser.add_argument(
        "--kind", type=name, action="append", default=[], metavar="K", help="only this kind"
    )
    parser.add_argument("--scope", type=name, metavar="S", help="only this scope")


def name(text: str) -> str:
    """Read a kind or a scope. argparse quotes this function's name when it refuses a value."""
    if not text.isprintable():
        raise ValueError(text)
    return text


def export(args: Namespace) -> int:
    """Print every record as JSON Lines."""
    wanted = _filter(args)
    with snapshots.with_calls(Home.find(args.home), output.warn) as snapshot:
        _warn_of_unknown_agent(snapshot.reader, wanted)
        _print_json(Log(wanted).records(snapshot.reader))
    return output.YES


def _fitted(text: str) -> list[str]:
    """On a narrow terminal the columns would leave no room for the text, so it is folded."""
    if not _on_a_terminal():
        return [text]
    width = shutil.get_terminal_size().columns
    if width >= _WIDE:
        return [one_line(text, width)]
    return folded(one_line(" ".join(text.split()), 3 * width), later="    ", width=width)


def _filter(args: Namespace) -> LogFilter:
    now = time.time()
    return LogFilter(
        kinds=tuple(args.kind),
        scope=args.scope,
        agent=None if args.agent is None else agent_names.checked(args.agent),
        result=args.result,
        since=_time("--since", args.since, now),
        until=_time("--until", args.until, now),
    )


def _time(option: str, text: str | None, now: float) -> float | None:
    try:
        return None if text is None else times.typed(text, now)
    except KillgateError as error:
        raise KillgateError(f"{option}: {error}") from None


def _warn_of_unknown_agent(reader: Reader, wanted: LogFilter) -> None:
    if wanted.agent and (warning := unknown_agent(reader, wanted.agent)):
        output.warn(warning)


def _on_a_terminal() -> bool:
    return bool(sys.stdout) and sys.stdout.isatty()  # a scheduler may have closed it


def _print_json(records: Iterable[Record]) -> None:
    """Exactly as stored, unless a terminal is reading."""
    if _on_a_terminal():
        for lines in json_lines(records):
            output.say(lines.decode().removesuffix("\n"))
    elif sys.stdout:
        sys.stdout.buffer.writelines(json_lines(records))
