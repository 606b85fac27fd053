"""Find what a shell command may not do: govern, or change a guarded file.

It knows the ordinary spellings. What a script file or an encoded string hides, it cannot see.
"""

import os
import re
from collections.abc import Iterable

from killgate.lever.hook import programs
from killgate.lever.hook.places import Places
from killgate.lever.hook.programs import (
    Blocked,
    cut,
    is_option,
    killgate_operands,
    only_reads,
    operands_of,
    refuse_governing,
)
from killgate.lever.hook.shell import ENTER, LEAVE, Script, Simple

_DEEPEST = 8


class Inspector:
    def __init__(self, places: Places, folder: str) -> None:
        self._places = places
        self._variables = {
            "KILLGATE_HOME": places.home,
            **os.environ,
            "PWD": folder,
            "OLDPWD": folder,
        }

    def script(self, text: str, depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise Blocked("the command is nested too deeply to be checked")
        folders = []
        for command in Script(text, self._variables).commands():
            if command is ENTER:
                folders.append(self._variables["PWD"])
            elif command is LEAVE and folders:
                self._variables["PWD"] = folders.pop()
            self.changes(command.writes)
            self.reads([*command.reads, *command.words])
            self._command(command.words, command, depth)

    def changes(self, paths: Iterable[str], *, sweeping: bool = False) -> None:
        for path in filter(None, paths):
            full = self._full(path)
            inside = self._places.beneath(full).values() if sweeping else ()
            if what := self._places.named(full) or next(iter(inside), None):
                raise Blocked(f"{path[:200]} is, or holds, {what}, which only the operator changes")

    def reads(self, paths: Iterable[str]) -> None:
        if any(self._places.is_secret(self._full(path)) for path in paths):
            raise Blocked("the keys in killgate's secrets.env are not for agents")

    def patch(self, text: str) -> None:
        headers = r"(?m)^\s*\*\*\* (?:\w+ File|Move to): *(.+)$"
        self.changes(path.strip() for path in re.findall(headers, text))

    def code(self, text: str) -> None:
        """A program in another language: look at the commands and paths that it names."""
        words = re.findall(r"""[^\s'"`,;()\[\]{}+=]+""", text)
        if re.search(programs.CHANGES_FILES, text):
            refuse_governing(words)
            bases = ("", "~/", f"{self._places.home}/")[: 3 if "KILLGATE_HOME" in text else 2]
            paths = {word for word in words if "/" in word or word.startswith((".", "PAUSED"))}
            self.changes(base + path.lstrip("/" * bool(base)) for path in paths for base in bases)

    def _command(self, words: list[str], command: Simple, depth: int) -> None:
        words, wrappers = self._unwrapped(words)
        if not words:
            return
        program, arguments = os.path.basename(words[0]), words[1:]
        if " " in words[0] and not os.path.exists(words[0]):  # a variable that held a command
            self.script(" ".join(words), depth + 1)
        if "xargs" in wrappers:
            arguments = arguments + self._piped_paths(command)
        if program in ("cd", "pushd", "popd"):
            back = program == "popd" or arguments == ["-"]
            self._enter(self._variables["OLDPWD"] if back else (operands_of(arguments) or ["~"])[0])
        elif program == "read" and arguments:
            self._variables[arguments[-1]] = self._gravest(self._piped_paths(command))
        elif program == "for" and arguments:
            self._variables[arguments[0]] = self._gravest(arguments[2:])
        elif programs.is_killgate(program):
            self._killgate(words, command, depth)
        elif program == "find":
            self._find(arguments, command, depth)
        elif program == "git":
            if programs.GIT_WRITES.intersection(operands_of(arguments)[:2]):
                self.changes(operands_of(arguments))
        elif program.endswith("awk") and only_reads(program, arguments):
            self.changes(re.findall(r'>\s*"([^"]+)"', " ".join(arguments)))
        elif not only_reads(program, arguments):
            self._files(program, arguments)
            if program not in programs.FILE_TOOLS:
                self._inner_commands(program, arguments, command, depth)

    def _enter(self, folder: str) -> None:
        self._variables |= {"OLDPWD": self._variables["PWD"], "PWD": self._full(folder)}

    def _gravest(self, values: list[str]) -> str:
        """One of a loop's values stands for all: a forbidden one, if there is any."""
        for value in values:
            if value in programs.OPERATOR_COMMANDS or self._places.named(self._full(value)):
                return value
        return values[-1] if values else "_"

    def _unwrapped(self, words: list[str]) -> tuple[list[str], list[str]]:
        """Without assignments, and without the programs that only run the rest."""
        wrappers: list[str] = []
        for place, word in enumerate(words):
            name, equals, value = word.partition("=")
            if equals and name.isidentifier():
                self._variables[name] = value
            elif wrappers[-1:] == ["env"] and words[place - 1] == "-C":
                self._enter(word)
            elif word == "-v" and wrappers[-1:] == ["command"]:
                break
            elif (bare := os.path.basename(word)) in programs.WRAPPERS:
                wrappers.append(bare)
            elif not wrappers or not is_option(word, words[place - 1]):
                return words[place:], wrappers
        return [], wrappers

    def _killgate(self, words: list[str], command: Simple, depth: int) -> None:
        own, wrapped = cut(words, "--")
        refuse_governing(["killgate", *own[1:]], is_program=True)
        name, *rest = killgate_operands(own[1:]) or [""]
        if name == "backup":
            self.changes(rest)
        self._command(wrapped, command, depth)

    def _find(self, arguments: list[str], command: Simple, depth: int) -> None:
        if "-delete" in arguments:
            self.changes(self._found(arguments))
        for action in {"-exec", "-execdir", "-ok"}.intersection(arguments):
            run = cut(cut(cut(arguments, action)[1], ";")[0], "+")[0]
            self._command([*(w for w in run if w != "{}"), *self._found(arguments)], command, depth)

    def _found(self, arguments: list[str]) -> list[str]:
        """The guarded files that a `find` could come upon."""
        from fnmatch import fnmatch
        from itertools import pairwise, takewhile

        if "-empty" in arguments and ("-type", "d") in pairwise(arguments):
            return []
        roots = [
            *takewhile(lambda word: word[:1] not in "-(!", cut(arguments, "-L")[1] or arguments)
        ]
        names = [name for test, name in pairwise(arguments) if test in ("-name", "-iname")]
        inside = [path for root in roots or "." for path in self._places.beneath(self._full(root))]
        inside += [f"{at}/{name}" for at in inside if os.path.isdir(at) for name in _contents(at)]
        found = [
            path
            for path in inside
            if not names or any(fnmatch(os.path.basename(path).lower(), n.lower()) for n in names)
        ]
        return found + [root for root in roots or "." if self._places.named(self._full(root))]

    def _piped_paths(self, command: Simple) -> list[str]:
        paths = []
        for feeder in _feeders(command):
            found = self._found(feeder.words[1:]) if feeder.words[:1] == ["find"] else None
            paths += [w for w in feeder.words[1:] if w != "."] if found is None else found
        return paths

    def _files(self, program: str, arguments: list[str]) -> None:
        operands = operands_of(arguments)
        self.changes(programs.attached_values(arguments))
        if program in programs.COPIERS and len(operands) > 1:
            while len(operands) > 2 and cut(arguments[::-1], operands[-1])[1][:1] == ["--exclude"]:
                operands.pop()
            target = (cut(arguments, "-t")[1] or operands[-1:])[0]
            sources = [path for path in operands if path != target]
            self.changes([target], sweeping="--delete" in arguments)
            self.changes(os.path.join(target, os.path.basename(path)) for path in sources)
            self.changes(sources if program in ("mv", "ln") else (), sweeping=program == "mv")
            return
        recursive = any(re.fullmatch(r"-\w*R\w*|--recursive", w) for w in arguments if w[:1] == "-")
        sweeping = program in programs.SWEEPERS and (recursive or not program.startswith("ch"))
        self.changes(operands, sweeping=sweeping)

    def _inner_commands(self, program: str, words: list[str], command: Simple, depth: int) -> None:
        """Any program may run what it is given: sh -c, ssh, tmux, uv run, python -m."""
        refuse_governing(words)
        if {"uninstall", "remove"}.intersection(words[:3]) and "killgate" in words:
            raise Blocked("without killgate, this hook could not run")
        fed = [*command.inputs, *(t for f in _feeders(command) for t in (*f.inputs, *f.words[1:]))]
        if program.endswith("patch"):
            self.patch("\n".join(words + fed))
        elif any(
            os.path.basename(w).startswith(programs.INTERPRETERS) for w in (program, *words[:2])
        ):
            self.code("\n".join([word for word in words if not os.path.exists(word)] + fed))
        else:
            folder = self._variables["PWD"]
            texts = [word for word in words if " " in word or ">" in word or "\n" in word]
            for text in texts + (fed if program in programs.SHELLS else []):
                self.script(text, depth + 1)
                self._variables["PWD"] = folder

    def _full(self, path: str) -> str:
        return os.path.join(self._variables["PWD"], os.path.expanduser(path))


def _feeders(command: Simple) -> list[Simple]:
    found: list[Simple] = []
    while command.feeder and len(found) < _DEEPEST:
        found.append(command := command.feeder)
    return found


def _contents(folder: str) -> list[str]:
    return [*os.listdir(folder), "PAUSED"]
