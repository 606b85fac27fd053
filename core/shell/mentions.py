"""The script files that a command would run, and other files that would become its words."""

import os
from collections.abc import Mapping, Sequence

from killgate.core.shell import interpreters, options, walk
from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN

# Programs that are not interpreters, and the options that name a file of commands for them.
_SCRIPT_OPTIONS = {
    **dict.fromkeys(("psql", "awk", "gawk", "sed", "mongosh"), "-f --file"),
    **dict.fromkeys(("make", "gmake"), "-f --file --makefile"),
    **dict.fromkeys(("kubectl", "oc"), "-f --filename"),
    **dict.fromkeys(("sqlite3", "duckdb"), "-init"),
    "sqlcmd": "-i",
}
_DEFAULT_SCRIPTS = {
    **dict.fromkeys(("make", "gmake"), ("GNUmakefile", "makefile", "Makefile")),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
    "just": ("justfile", "Justfile"),
}
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".sql")
_LONGEST_PATH = 1000
# These read a script file without running it.
_NOT_RUNNING = ("cat", "ls", "rm", "cp", "mv", "git", "grep", "chmod", "echo", "touch", "tee")


def script_files(
    command: str | Sequence[str], folder: str, environment: Mapping[str, str]
) -> list[str]:
    """The absolute paths of the scripts that a shell line or an argv would run, if they exist.

    Compiled programs are left out, and so are the scripts that those scripts run in turn.
    """
    paths = []
    search_path = inherited = environment.get("PATH", os.defpath)
    for simple in walk.commands(command, folder, environment):
        for word in simple.assignments + simple.arguments:
            if word.startswith("PATH="):  # it is searched first from here on
                search_path = f"{word.removeprefix('PATH=')[:_LONGEST_PATH]}:{inherited}"
        if not simple.elsewhere:
            paths += [os.path.normpath(simple.path(word)) for word in _scripts(simple, search_path)]
    return [path for path in dict.fromkeys(paths) if _is_text_file(path)]


def substituted_files(
    command: str | Sequence[str], folder: str, environment: Mapping[str, str]
) -> list[str]:
    """The absolute paths of the text files that a line's substitutions read, as in `$(cat x)`."""
    paths = [
        os.path.normpath(simple.path(word))
        for simple in walk.commands(command, folder, environment)
        if not simple.elsewhere
        for word in _substituted(simple)
    ]
    return [path for path in dict.fromkeys(paths) if _is_text_file(path)]


def _substituted(command: ShellCommand) -> list[str]:
    is_copied = command.captured and command.program in ("cat", "")
    return command.arguments + command.reads if is_copied else []


def _scripts(command: ShellCommand, search_path: str) -> list[str]:
    substituted = [word for word in _substituted(command) if word.endswith(_SCRIPT_ENDINGS)]
    return substituted + (_started_scripts(command, search_path) if command.argv else [])


def _started_scripts(command: ShellCommand, search_path: str) -> list[str]:
    program, arguments = command.argv[0], command.arguments
    named = [program] if "/" in program else _on_path(command, program, search_path)
    if command.launch or command.program in _NOT_RUNNING:
        return named
    # Whatever runs its input may be given a script that way: `psql < x.sql`, `cat x.sh | sh`.
    piped = [
        path for stage in command.feeders() if stage.program == "cat" for path in stage.arguments
    ]
    fed = command.reads + piped
    invocation = interpreters.invocation_of(command.argv)
    if invocation and invocation.module:
        stem = invocation.module.replace(".", "/")
        return [f"{stem}.py", f"{stem}/__main__.py"]
    if invocation:
        scripts = (invocation.script, f"{invocation.script}/__main__.py")
        return [*named, *scripts, *(fed if invocation.runs_input else [])]
    if program in ("source", "."):
        return arguments[:1]
    with_script = _SCRIPT_OPTIONS.get(command.program, "")
    given = options.values(options.anywhere(arguments, with_script), *with_script.split())
    # A script may be named inside an argument, as in sqlite3's `.read x.sql`.
    inner = [part.strip("'\";") for word in arguments + command.inputs for part in word.split()]
    by_ending = [word for word in arguments + inner + fed if word.endswith(_SCRIPT_ENDINGS)]
    return [*named, *(given or _DEFAULT_SCRIPTS.get(command.program, ())), *by_ending]


def _on_path(command: ShellCommand, program: str, search_path: str) -> list[str]:
    paths = (command.path(os.path.join(folder, program)) for folder in search_path.split(":"))
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)][:1]


def _is_text_file(path: str) -> bool:
    if UNKNOWN in path or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return b"\0" not in file.read(64)
    except OSError:
        return False
