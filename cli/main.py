"""The entry point. It alone turns errors into messages and exit codes."""

import gc
import io
import os
import sys

from killgate.cli import output
from killgate.core.errors import KillgateError, TooLateError
from killgate.store.errors import LedgerError

_WITH_VALUE = ("--home", "--scope")
_LEVER_ONLY = ("check", "hook", "pause", "reader", "run")
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # starting up makes about that many, and no garbage


def program() -> int:
    """`main` as a whole process, which loops start often."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack the characters of a report
        sys.stdout.reconfigure(errors="backslashreplace")
    code = main()
    if code == output.YES and sys.modules.keys().isdisjoint(("atexit", "threading")):
        os._exit(code)  # all is flushed, and Python would only take its modules apart
    gc.freeze()
    return code


def main() -> int:
    try:
        quick = _without_parser(sys.argv[1:])
        code = _dispatch(sys.argv[1:]) if quick is None else quick
        output.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains as it exits
        return output.CLOSED_PIPE
    except KeyboardInterrupt:
        return output.INTERRUPTED
    except Exception as error:
        from killgate.cli.output import last_words

        last_words(_explained(error))
        return output.NO if isinstance(error, TooLateError) else output.ERROR
    return code


def _explained(error: Exception) -> str:
    if isinstance(error, KillgateError | LedgerError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if os.environ.get("KILLGATE_DEBUG"):
        raise error
    return f"Internal error: {error!r}. KILLGATE_DEBUG=1 shows where."


def _without_parser(words: list[str]) -> int | None:
    """The commands that are polled, in their usual spellings. argparse takes 4 ms to start."""
    start = 2 if words[:1] == ["hook"] or words[:2] == ["status", "--json"] else 1
    names, values = words[start::2], words[start + 1 :: 2]
    if len(names) != len(values) or any(value.startswith("-") for value in values):
        return None
    options = dict(zip(names, values, strict=True))
    home = options.pop("--home", None)
    if words[:1] == ["status"] and not options:
        _load_msgspec()
        from killgate.cli import status

        return status.report(home, as_json=start == 2)
    scope = options.pop("--scope", None)
    if words[:1] == ["check"] and not options:
        from killgate.cli import check

        return check.ask(home, scope)
    settings = options.pop("--settings", None)
    if words[:1] == ["hook"] and words[1:] and not options:
        from killgate.cli import hook
        from killgate.rules.protected_paths import SETTINGS

        return hook.guard(words[1], home, scope, settings) if words[1] in SETTINGS else None
    return None


def _dispatch(words: list[str]) -> int:
    from killgate.cli import parsing
    from killgate.cli.commands import COMMANDS

    name, words = _split_command(words)
    if name == "help":
        name, words = (words[0] if words else None), ["--help"]
    if name is None and {"-h", "--help"} & set(words):
        print(parsing.overview())
        return output.YES
    if name is None and "--version" in words:
        from importlib.metadata import version

        print("killgate", version("killgate"))
        return output.YES
    name = name or "console"
    if name not in COMMANDS:
        raise parsing.unknown_command(name)
    wrapped: list[str] | None = None
    if COMMANDS[name].wraps and "--" in words:
        cut = words.index("--")
        words, wrapped = words[:cut], words[cut + 1 :]
        if not wrapped:
            raise KillgateError("Nothing follows `--`. Name the command to run.")
    if name not in _LEVER_ONLY:
        _load_msgspec()
    parser = parsing.parser_for(name)
    args, astray = parser.parse_known_args(words)
    if astray:  # as when an option stands between two positional arguments
        args = parser.parse_args(words) if "--" in words else parser.parse_intermixed_args(words)
    args.wrapped = wrapped
    code: int = args.handler(args)
    return code


def _load_msgspec() -> None:
    """It prefers typing_extensions where it finds it, and on Python 3.11 needs nothing from it.

    With `inspect`, which that brings along, it would be an eighth of a whole `decide`.
    """
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]  # so its import fails
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]


def _split_command(words: list[str]) -> tuple[str | None, list[str]]:
    """Options may stand before the command, as in `killgate --home DIR status`."""
    for place, word in enumerate(words):
        if not word.startswith("-") and (place == 0 or words[place - 1] not in _WITH_VALUE):
            return word, words[:place] + words[place + 1 :]
    return None, words
