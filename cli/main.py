"""The entry point. It alone turns errors into messages and exit codes."""

import gc
import io
import os
import sys

from killgate.cli import output
from killgate.core.errors import KillgateError, TooLateError

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def program() -> int:
    """Run the command line as a whole process, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack the characters of a report
        sys.stdout.reconfigure(errors="backslashreplace")
    # Most objects come from imports and last to the end, so searching them for cycles is wasted.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    code = main()
    gc.freeze()
    is_fast_path = sys.argv[1:2] in (["check"], ["hook"]) and "threading" not in sys.modules
    if code == output.YES and is_fast_path:
        os._exit(code)  # all is flushed, and taking Python apart would add a tenth to the time
    return code


def main() -> int:
    """Run the command in `sys.argv`, and return its exit code."""
    try:
        code = _fast_path(sys.argv[1:])
        if code is None:
            from killgate.cli import parsing

            code = parsing.dispatch(sys.argv[1:])
        output.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains as it exits
        return output.CLOSED_PIPE
    except KeyboardInterrupt:
        return output.INTERRUPTED
    except Exception as error:
        output.try_to_warn(_explained(error))
        return output.NO if isinstance(error, TooLateError) else output.ERROR
    return code


def _fast_path(words: list[str]) -> int | None:
    """Run `check` or `hook` without argparse, or return None if they are not spelt as usual.

    They run hundreds of times an hour, and argparse would add half to their time.
    """
    command = words[0] if words else ""
    options = words[2:] if command == "hook" else words[1:]
    switch = next((word for word in options if word in ("--wait", "--report")), "")
    if switch and command == "hook":
        options.remove(switch)
    names, values = options[::2], options[1::2]
    if len(names) != len(values) or any(value.startswith("-") for value in values):
        return None
    given = dict(zip(names, values, strict=True))
    if command == "check" and given.keys() <= {"--home", "--scope"}:
        from killgate.cli import check

        return check.ask(given.get("--home"), given.get("--scope"))
    if command == "hook" and given.keys() <= {"--home", "--scope", "--settings", "--save-for"}:
        from killgate.cli import hook
        from killgate.rules.protected_paths import SETTINGS

        agent, home, scope = "".join(words[1:2]), given.get("--home"), given.get("--scope")
        if "--save-for" in given:
            return hook.save_late(home, given["--save-for"])
        if agent in SETTINGS and switch == "--report":
            return hook.report(agent, home, scope)
        if agent in SETTINGS:
            return hook.guard(agent, home, scope, given.get("--settings"), waits=bool(switch))
    return None


def _explained(error: Exception) -> str:
    from killgate.store.errors import LedgerError

    if isinstance(error, KillgateError | LedgerError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if os.environ.get("KILLGATE_DEBUG"):
        raise error
    return f"Internal error: {error!r}. KILLGATE_DEBUG=1 shows where."
