"""Translate one simple shell command: a builtin, a function or a program."""

import os
import re
from functools import partial, reduce
from typing import TYPE_CHECKING

from killgate.audit import flow, shell_tests
from killgate.audit.flow import EITHER, FALSE, TRUE, Act, Doubt, Frame, Leave, Node
from killgate.audit.model import EXPENDABLE, UNKNOWN, Place
from killgate.audit.scene import is_reader
from killgate.audit.shell_words import Words
from killgate.core.shell import parser, tree

if TYPE_CHECKING:
    from killgate.audit.shell import Shell

_EXPORT_ALL = "-a"  # kept among the variables, as a subshell forgets it with them
_IDLE = (
    *("umask", "ulimit", "shopt", "sleep", "wait", "alias", "hash", "type", "which", "let"),
    *("pgrep", "pidof", "mountpoint"),
)
_TALK = ("echo", "printf", "date")
# Harmless while their output only goes into a word.
_READING = (
    *("echo", "printf", "date", "dirname", "basename", "pwd", "readlink", "realpath", "cat"),
    *("hostname", "id", "whoami", "uname", "head", "tail", "tr", "cut", "grep", "wc", "nproc"),
)


def is_declaration(command: tree.Simple) -> bool:
    """Whether it only sets or unsets variables."""
    return not command.words or command.words[0].text in (*parser.DECLARING, "unset")


def translate(shell: "Shell", command: tree.Simple) -> Node:
    """What one simple command does, apart from its redirections."""
    words, at = shell.words, shell.place(command.line)
    written = [word.text for word in command.words]
    if is_declaration(command):
        _declare(words, written, command.words[1:] or command.assignments)
        return EITHER
    if written[0].startswith(("[", "((")):
        if why := shell_tests.fault(written, shell.dash):
            return Doubt(at, why, True)
        tested = [words.value(word) for word in command.words][1:]
        return shell_tests.translate(words.scene(), tested, at) if tested else EITHER
    extra = dict(map(words.assignment, command.assignments))
    return _command(shell, words.split(command.words), extra, at)


def _declare(words: Words, written: list[str], declared: list[tree.Word]) -> None:
    builtin = written[0] if written else ""
    flags = "".join(word for word in written if word.startswith("-"))
    is_local = builtin in ("local", "declare", "typeset") and "g" not in flags
    for word in declared:
        if builtin == "unset":
            words.values.pop(words.value(word), None)
            continue
        if parser.is_assignment(word.text):
            name, value = words.assignment(word)
            assigns = "="
        else:
            name, assigns, value = words.value(word).partition("=")
        if UNKNOWN in name:  # such as a whole .env file
            words.forget_loaded(word)
            name, assigns, value = "KILLGATE_HOME", "=", UNKNOWN
        if is_local:
            words.shadowed.setdefault(name, words.values.get(name, UNKNOWN))
        if assigns:
            words.values[name] = value
        if builtin == "export" or "x" in flags or words.values.get(_EXPORT_ALL):
            words.exported.add(name)


def _command(shell: "Shell", argv: list[str], extra: dict[str, str], at: Place) -> Node:
    words, scene = shell.words, shell.words.scene(extra)
    name, rest = (argv[0], argv[1:]) if argv else (":", [])
    if name in shell.functions:
        return _call(shell, name, rest, at)
    if shell.reader and name in ("exit_if_paused", "is_paused"):
        ask = scene.ask_reader(shell.reader, rest[name != "is_paused" :][:1], at)
        return ask if name == "is_paused" else flow.If(ask, Leave("process", TRUE), TRUE)
    system = re.sub(r"^(/usr)?/bin/", "", name)  # a script may share a tool's name
    match system:
        case ":" | "true" | "false":
            return FALSE if name == "false" else TRUE
        case "exit" | "return":
            code = rest[0] if rest else UNKNOWN
            zero = code.isdecimal() and int(code) % 256 == 0
            value: Node = EITHER if UNKNOWN in code else TRUE if zero else FALSE
            if code in scene.trail.answers:
                value = flow.negated(scene.trail.answers[code])
            if name == "return":
                words.at_returns.append(dict(words.values))
            return Leave("process" if name == "exit" else "function", value)
        case "break" | "continue" if rest:
            return Doubt(at, f"its `{name}` leaves several loops")
        case "break" | "continue":
            return Leave("loop" if name == "break" else "turn", TRUE)
        case "exec":
            return Leave("process", scene.start(scene, rest, at)) if rest else TRUE
        case "command" | "builtin":
            return EITHER if rest[:1] in (["-v"], ["-V"]) else _command(shell, rest, extra, at)
        case "cd" | "pushd" | "popd":
            target = rest[-1] if rest else words.values.get("HOME", UNKNOWN)
            words.values["PWD"] = UNKNOWN if target == "-" or name == "popd" else scene.path(target)
        case "set":
            _set(shell, rest)
        case "shopt" if "errexit" in rest:
            shell.strict = False
        case "shift":
            words.argv = [words.argv[0], *([UNKNOWN] if rest else words.argv[2:])]
        case "read" | "getopts":
            words.values |= dict.fromkeys((word for word in rest if word.isidentifier()), UNKNOWN)
        case "source" if shell.dash:
            return Doubt(at, shell_tests.LACKING.format(name))
        case "." | "source":
            return source(shell, rest[0] if rest else UNKNOWN, at)
        case "eval" | "trap":
            code = " ".join(rest if name == "eval" else rest[:1]).removeprefix("-")
            if UNKNOWN in code:
                return Doubt(at, f"its `{name}` runs code that is put together as it runs")
            body = shell.script(code, at, inline=True)
            if name == "trap":
                shell.trapped.update(shell.functions)
            # A trap fires on any exit.
            return body if name == "eval" else flow.Aside(flow.series(flow.Mishap(), body))
        case "date" if any(word.startswith(("-s", "--set")) for word in rest):
            return Act(at, "setting the clock")
        case _ if system in _IDLE or (shell.captured and (system in _READING or argv == ["xargs"])):
            pass
        case "tee" if all(word == "-a" or EXPENDABLE.search(word) for word in rest):
            pass
        case "cat" | "logger":  # these may fail
            return flow.series(Act(at, system, talk=not shell.feeding), EITHER)
        case _ if system in _TALK:
            return Act(at, system, talk=not shell.feeding)
        case _:
            return scene.start(scene, argv, at)
    return EITHER


def _call(shell: "Shell", name: str, arguments: list[str], at: Place) -> Node:
    if name in shell.calling:
        return Doubt(at, f"{name} calls itself")
    shell.calling.add(name)
    words = shell.words
    outer = words.argv, words.shadowed
    words.argv, words.shadowed = [words.argv[0], *arguments], {}
    returns = len(words.at_returns)
    bodies = (translated() for translated in shell.functions[name])
    body = reduce(partial(flow.If, EITHER), bodies)
    words.forget_after_returns(returns)
    words.values |= words.shadowed
    words.argv, words.shadowed = outer
    shell.calling.discard(name)
    return Frame("function", body)


def _set(shell: "Shell", arguments: list[str]) -> None:
    rest = iter(arguments)
    for word in rest:
        if word == "--" or not word.startswith(("-", "+")):
            first = [] if word == "--" else [word]
            shell.words.argv = [shell.words.argv[0], *first, *rest]
            return
        on, named = word.startswith("-"), next(rest, "") if "o" in word else ""
        if "e" in word or named == "errexit":
            shell.strict = on
        if "a" in word or named == "allexport":
            shell.words.values[_EXPORT_ALL] = "on" if on else ""


def source(shell: "Shell", word: str, at: Place) -> Node:
    """What `. FILE` does."""
    scene = shell.words.scene()
    path = scene.path(word)
    code = None if path in shell.calling else scene.source(path)
    if code is None:
        return Doubt(at, f"it sources {os.path.basename(word)}, which cannot be read")
    if is_reader(code):
        shell.reader = code
        return TRUE
    shell.calling.add(path)
    outer = shell.words.values.get("BASH_SOURCE", UNKNOWN)
    shell.words.values["BASH_SOURCE"] = path
    returns = len(shell.words.at_returns)
    body = shell.script(code, Place(path), inline=False)
    shell.words.forget_after_returns(returns)
    shell.words.values["BASH_SOURCE"] = outer
    shell.calling.discard(path)
    return Frame("function", body)
