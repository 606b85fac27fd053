"""Find what a shell command may not do: govern, change a guarded file, or read the keys.

It knows the ordinary spellings. What a script file or an encoded string hides, it cannot see.
"""

import os
import re
from collections.abc import Iterable

from killgate.core import operator_commands
from killgate.core.fastpath import FLAG, SECRETS
from killgate.rules import programs, walks
from killgate.rules.places import Places, way_down
from killgate.rules.programs import cut, only_reads, operands_of, values
from killgate.rules.words import ENTER, LEAVE, UNKNOWN, Script, Simple

_DEEPEST = 8
_MOST_ARGUMENTS = 32  # that are looked at after each `killgate` in another program's words
_ONLY_SHOWING = frozenset(("--help", "-h", "--version", "--read-only"))


class Blocked(Exception):
    """Says why, to the agent."""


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
            self.reads(command.reads)
            self._command(command.words, command, depth)

    def changes(self, paths: Iterable[str], *, sweeping: bool = False) -> None:
        for path in (path for path in paths if path not in ("", "-")):
            full = self._full(path)
            inside = self._places.beneath(full).values() if sweeping else ()
            if what := self._places.named(full) or next(iter(inside), None):
                raise Blocked(f"{path[:200]} is, or holds, {what}, which only the operator changes")

    def reads(self, paths: Iterable[str]) -> None:
        if any(map(self._may_be_secret, paths)):
            raise Blocked(f"the keys in killgate's {SECRETS} are not for agents")

    def reads_whole(self, walk: walks.Walk) -> None:
        for root in walk.roots:
            way = self._places.way_to_secrets(self._full(root))
            if way and walk.reaches(way):
                raise Blocked(
                    f"{root[:200]} holds killgate's {SECRETS}, whose keys are not for agents. "
                    f"Name a narrower folder, or leave it out: tar, rsync and grep take "
                    f"--exclude={way[-1]} before the folder, and rg the glob !{way[-1]}"
                )

    def patch(self, text: str) -> None:
        headers = r"(?m)^\s*\*\*\* (?:\w+ File|Move to): *(.+)$"
        self.changes(path.strip() for path in re.findall(headers, text))

    def code(self, text: str) -> None:
        """A program in another language: look at the commands and paths that it names."""
        words = re.findall(r"""[^\s'"`,;()\[\]{}+=]+""", text)
        bases = ["", "~/", *[f"{self._places.home}/"] * ("KILLGATE_HOME" in text)]
        named = {word for word in words if "/" in word or word.startswith((".", FLAG, SECRETS))}
        paths = [base + (path.lstrip("/") if base else path) for path in named for base in bases]
        self.reads(paths)
        if SECRETS in words:  # it may be joined to any folder that is named
            self.reads(f"{path}/{SECRETS}" for path in paths)
        if re.search(programs.CHANGES_FILES, text):
            _refuse_governing(words)
            self.changes(paths)

    def _command(self, written: list[str], command: Simple, depth: int) -> None:
        words, wrappers = self._unwrapped(written)
        if not words:
            return
        program, arguments = os.path.basename(words[0]), words[1:]
        if " " in words[0] and not os.path.exists(words[0]):  # a variable that held a command
            self.script(" ".join(words), depth + 1)
        piped = self._piped_paths(command) if "xargs" in wrappers else []
        arguments += piped
        if program not in programs.LISTERS:
            self.reads(programs.named_files(written + piped))
            fed = bool(command.feeder or command.reads or command.inputs)
            self.reads_whole(walks.of(program, arguments, piped=fed))
        elif command.captured:  # the names that it prints may be read next
            self.reads(self._printed_paths(words))
        if program in ("cd", "pushd", "popd"):
            back = program == "popd" or arguments == ["-"]
            self._enter(self._variables["OLDPWD"] if back else (operands_of(arguments) or ["~"])[0])
        elif program == "read" and arguments:
            self._variables[arguments[-1]] = self._gravest(self._piped_paths(command))
        elif program == "for" and arguments:
            self._variables[arguments[0]] = self._gravest(arguments[2:])
        elif operator_commands.is_killgate(program):
            self._killgate(arguments, command, depth)
        elif program == "find":
            self._find(arguments, command, depth)
        elif program == "tar":
            self._tar(programs.options_of(program, arguments))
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

    def _gravest(self, items: list[str]) -> str:
        """One of a loop's items stands for all: a forbidden one, if there is any."""
        forbidden = (
            i for i in items if operator_commands.deed([i]) or self._places.named(self._full(i))
        )
        last = items[-1] if items else UNKNOWN
        return next(filter(self._may_be_secret, items), None) or next(forbidden, last)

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
            elif not wrappers or not programs.belongs_to_wrapper(word, words[place - 1]):
                return words[place:], wrappers
        return [], wrappers

    def _killgate(self, arguments: list[str], command: Simple, depth: int) -> None:
        own, wrapped = cut(arguments, "--")
        name, *rest = operator_commands.operands(own) or ["console"]
        if _ONLY_SHOWING.isdisjoint(own):
            _refuse_governing(["killgate", name, *own])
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
        if "-empty" in arguments and cut(arguments, "-type")[1][:1] == ["d"]:
            return []
        found = []
        for root in walks.find_roots(arguments):
            top = self._full(root)
            itself = [top] if self._places.named(top) else []
            inside = [*self._places.beneath(top)]
            folders = filter(os.path.isdir, itself + inside)
            inside += [f"{at}/{name}" for at in folders for name in (*os.listdir(at), FLAG)]
            found += [p for p in inside if walks.find_selects(arguments, root, way_down(top, p))]
            found += itself
        return found

    def _printed_paths(self, words: list[str]) -> list[str]:
        if words[:1] == ["find"]:
            return self._found(words[1:])
        return [word for word in words[1:] if word != "."]

    def _piped_paths(self, command: Simple) -> list[str]:
        return [path for feeder in _feeders(command) for path in self._printed_paths(feeder.words)]

    def _tar(self, options: programs.Options) -> None:
        if programs.tar_packs(options) or values(options, "--delete"):
            self.changes(values(options, "-f", "--file"))
            if values(options, "--remove-files"):
                self.changes(programs.tar_members(options), sweeping=True)
        elif not values(options, "-t", "--list"):
            self.changes(programs.tar_members([*options, ("", ".")]))

    def _files(self, program: str, arguments: list[str]) -> None:
        options = programs.options_of(program, arguments)
        self.changes(programs.attached_values(arguments))
        sources, target = programs.copied(options)
        if program in programs.COPIERS and sources:
            self.changes([target], sweeping="--delete" in arguments)
            self.changes(os.path.join(target, os.path.basename(path)) for path in sources)
            self.changes(sources if program in ("mv", "ln") else (), sweeping=program == "mv")
        elif program == "zip" and not values(options, "-m", "--move"):
            self.changes(values(options, "")[:1])
        else:
            shallow = program.startswith("ch") and not values(options, "-R", "--recursive")
            sweeping = program in programs.SWEEPERS and not shallow
            self.changes(operands_of(arguments), sweeping=sweeping)

    def _inner_commands(self, program: str, words: list[str], command: Simple, depth: int) -> None:
        """Any program may run what it is given: sh -c, ssh, tmux, uv run, python -m."""
        _refuse_governing(words)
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

    def _may_be_secret(self, path: str) -> bool:
        folder, name = os.path.split(self._full(path))
        return self._places.is_secret(f"{folder}/{SECRETS if name == UNKNOWN else name}")

    def _full(self, path: str) -> str:
        return os.path.join(self._variables["PWD"], os.path.expanduser(path))


def _refuse_governing(words: list[str]) -> None:
    for place, word in enumerate(words, 1):
        if operator_commands.is_killgate(word):
            arguments = words[place : place + _MOST_ARGUMENTS]
            opens_console = operator_commands.operands(arguments)[:1] == ["console"]
            if deed := "console" if opens_console else operator_commands.deed(arguments):
                raise Blocked(f"`killgate {deed}` is for the operator alone")


def _feeders(command: Simple) -> list[Simple]:
    found: list[Simple] = []
    while command.feeder and len(found) < _DEEPEST:
        found.append(command := command.feeder)
    return found
