"""Exactly which paths an `ls` or a `find` would hand to the command that destroys them."""

import os
import subprocess

from killgate.core.shell.command import ShellCommand, find_roots, listed_paths
from killgate.core.shell.tree import UNKNOWN

_SECONDS = 3
_RUNNING = ("-exec", "-execdir", "-ok", "-okdir")
# Only these parts of an expression are passed to the real `find`. None of them changes anything.
_WITHOUT_VALUE = (
    "( ) ! , -not -o -or -a -and -empty -prune -depth -xdev -mount -true -false -daystart -follow "
    "-readable -writable -executable -nouser -nogroup -H -L -P -E"
)
_WITH_VALUE = (
    "-name -iname -path -ipath -wholename -regex -iregex -regextype -type -xtype -size -perm -user "
    "-group -maxdepth -mindepth -mtime -mmin -atime -amin -ctime -cmin -newer -newermt -lname"
)


def listed_exactly(command: ShellCommand) -> list[str]:
    """The paths that the command lists. Where that cannot be told, they hold UNKNOWN."""
    if command.elsewhere and command.program == "find":
        return _by_name_alone(command)
    if command.elsewhere or UNKNOWN in command.folder + "".join(command.arguments):
        return listed_paths(command)
    found = _found(command) if command.program == "find" else _in_folders(command)
    if found is None:
        return listed_paths(command)
    # The shell reader takes an empty list to mean that nothing is known.
    return found or [os.devnull]


def _by_name_alone(command: ShellCommand) -> list[str]:
    arguments = command.arguments
    names = [arguments[n + 1] for n, word in enumerate(arguments[:-1]) if word == "-name"]
    if {"!", "-not"}.intersection(arguments):
        names = []
    return [f"{root}/{name}" for root in find_roots(arguments) for name in names or ["*"]]


def _in_folders(command: ShellCommand) -> list[str] | None:
    operands = [word for word in command.arguments if not word.startswith("-")] or ["."]
    flags = "".join(word for word in command.arguments if word.startswith("-")).lower()
    found = []
    for operand in operands:
        if "d" in flags or not os.path.isdir(command.path(operand)):
            found.append(operand)
            continue
        try:
            names = os.listdir(command.path(operand))
        except OSError:
            return None
        found += [f"{operand}/{name}" for name in names if "a" in flags or name[0] != "."]
    return found


def _found(command: ShellCommand) -> list[str] | None:
    arguments = _harmless(command.arguments)
    if arguments is None:
        return None
    try:
        done = subprocess.run(
            ["find", *arguments],
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            env={**os.environ, "LC_MESSAGES": "C"},
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    if any(b"No such file" not in complaint for complaint in done.stderr.splitlines()):
        return None
    return list(dict.fromkeys(os.fsdecode(done.stdout).split("\0")[:-1]))


def _harmless(arguments: list[str]) -> list[str] | None:
    """The same search, with each action replaced by printing."""
    kept: list[str] = []
    acts = False
    words = iter(arguments)
    for word in words:
        if word in (*_RUNNING, "-delete", "-print", "-print0", "-ls"):
            while word in _RUNNING and next(words, ";") not in (";", "+"):
                pass
            kept += ["-depth", "-print0"] if word == "-delete" else ["-print0"]
            acts = True
        elif word in _WITH_VALUE.split():
            kept += [word, next(words, "")]
        elif word in _WITHOUT_VALUE.split() or not word.startswith("-"):
            kept.append(word)
        else:
            return None
    start = next((n for n, word in enumerate(kept) if _starts_expression(word)), len(kept))
    roots, expression = kept[:start], kept[start:] or ["-true"]
    return [*(roots or ["."]), *(expression if acts else ["(", *expression, ")", "-print0"])]


def _starts_expression(word: str) -> bool:
    return word[:1] in "-(!" and word not in ("-H", "-L", "-P", "-E")
