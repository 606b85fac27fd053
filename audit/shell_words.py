"""Work out a shell's words, as far as they are known before it runs."""

import os
import re
from collections.abc import Callable
from dataclasses import replace

from killgate.audit.flow import Ask
from killgate.audit.model import UNKNOWN
from killgate.audit.scene import Scene, bounded
from killgate.core.shell import tree
from killgate.core.shell.tree import Statement, Word

_SELDOM_LOADED = {"HOME", "PATH", "PWD", "BASH_SOURCE"}
_KEEP_THE_VALUE = ("", "-", ":-", "=", ":=", "?", ":?")


class Words:
    """One shell's variables and folder. `substitute` is told of each `$(...)` that it meets."""

    def __init__(
        self,
        scene: Scene,
        argv: list[str],
        substitute: Callable[[list[Statement]], None],
        splits: bool,
    ) -> None:
        self._scene = scene
        self._splits = splits  # a variable into words, which zsh does only if it is told to
        self._substitute = substitute
        self.argv = argv
        self.values = {**scene.environment, "PWD": scene.folder, "BASH_SOURCE": argv[0]}
        self.exported = set(scene.environment)
        self.shadowed: dict[str, str] = {}  # by the running function's locals: the outer values
        self.at_returns: list[dict[str, str]] = []  # the values at each `return` so far

    def scene(self, extra: dict[str, str] | None = None) -> Scene:
        """What a child would inherit."""
        environment = {name: self.values[name] for name in self.exported if name in self.values}
        folder = self.values.get("PWD", UNKNOWN)
        return replace(self._scene, environment=environment | (extra or {}), folder=folder)

    def forget_changes(self, before: dict[str, str], argv: list[str]) -> None:
        """After a branch that may not have run."""
        if self.argv != argv:
            self.argv = [argv[0], UNKNOWN]
        for name in {*before, *self.values}:
            if before.get(name) != self.values.get(name):
                self.values[name] = UNKNOWN

    def forget_after_returns(self, earlier: int) -> None:
        """What follows a `return` may not have run."""
        while len(self.at_returns) > earlier:
            self.forget_changes(self.at_returns.pop(), self.argv)

    def note_exit(self, ask: Ask | None) -> None:
        """`$?` is unknown, but that of a check is a word by which a later test finds the check."""
        answers = self._scene.trail.answers
        self.values["?"] = f"{UNKNOWN}?{len(answers)}" if ask else UNKNOWN
        if ask:
            answers[self.values["?"]] = ask

    def forget_answers(self) -> None:
        """Inside a loop they grow stale."""
        stale = [name for name, word in self.values.items() if word in self._scene.trail.answers]
        self.values |= dict.fromkeys(stale, UNKNOWN)

    def forget_assigned(self, loop: Statement) -> None:
        """One turn stands for all, so what any turn assigns is not known as it begins."""
        assigned = self.values.keys() & re.findall(r"\b(\w+)=", loop.text)
        self.values |= dict.fromkeys(assigned, UNKNOWN)

    def forget_loaded(self, word: Word) -> None:
        """After `export $(cat .env)`: what the file names, or all, if no file can be read."""
        scene = self.scene()
        told, self._substitute = self._substitute, lambda _: None
        paths = [scene.path(self.value(argument)) for argument in _arguments(word)]
        self._substitute = told
        texts = [text for text in map(scene.source, paths) if text is not None]
        if texts and UNKNOWN not in "".join(paths):
            names = set(re.findall(r"\b(\w+)=", "\n".join(texts)))
        else:
            names = set(filter(str.isidentifier, self.values)) - _SELDOM_LOADED
        self.values |= dict.fromkeys(names & self.values.keys(), UNKNOWN)

    def split(self, words: list[Word]) -> list[str]:
        """A command's arguments. Only a word that is one unquoted expansion is split."""
        found = []
        for word in words:
            match word.parts:
                case _ if word.text in ('"$@"', "$@", '"${@}"', "$*"):
                    found += self.argv[1:]
                case [tree.Variable(quoted=False) | tree.Substitution(quoted=False) as part]:
                    pieces = self.value(word).split()
                    certain = self._splits or len(pieces) < 2 or isinstance(part, tree.Substitution)
                    found += pieces if certain else [UNKNOWN]
                case _:
                    found.append(self.value(word))
        return found

    def value(self, word: Word) -> str:
        """One word as one string."""
        value = bounded("".join(map(self._part, word.parts)))
        return self._with_home(value) if word.text.startswith("~") else value

    def assignment(self, word: Word) -> tuple[str, str]:
        """The name and the value in `name=value`. Arrays and `+=` are not followed."""
        target, _, written = word.text.partition("=")
        name = target.removesuffix("+").partition("[")[0]
        value = "".join(map(self._part, word.parts)).partition("=")[2]
        if name != target:
            return name, UNKNOWN
        return name, bounded(self._with_home(value) if written.startswith("~") else value)

    def _with_home(self, path: str) -> str:
        return self.scene().with_home(path)

    def _part(self, part: tree.Part) -> str:
        match part:
            case tree.Characters():
                return part.text
            case tree.Variable():
                return self._variable(part)
            case tree.Substitution():
                self._substitute(part.body)
                return UNKNOWN if part.is_file else self._output(part.body)
            case tree.Arithmetic():
                self.value(part.expression)  # for the substitutions in it
            case tree.Array():
                self.split(part.items)
        return UNKNOWN

    def _variable(self, variable: tree.Variable) -> str:
        name, operator = variable.name, variable.operator
        operand = "".join(map(self._part, variable.operand.parts))
        if variable.operand.text.startswith("~") and not variable.quoted:
            operand = self._with_home(operand)
        value = self.values.get(name)
        if re.fullmatch("[0-9]", name):
            past_the_end = UNKNOWN if self.argv[-1] == UNKNOWN else ""
            value = self.argv[int(name)] if int(name) < len(self.argv) else past_the_end
        if variable.index not in ("", "0") or name in ("@", "*"):
            return UNKNOWN
        if (operator, operand) == ("%", "/*"):
            return os.path.dirname(value) if value else UNKNOWN
        if operator not in _KEEP_THE_VALUE:
            return UNKNOWN
        if not value and operator.endswith(("-", "=")):
            value = operand
            if operator.endswith("="):
                self.values[name] = value
        return UNKNOWN if value is None else value

    def _output(self, statements: list[Statement]) -> str:
        """Only the usual ways for a script to find its own folder, or a program."""
        commands = [command for statement in statements for command in _listed(statement)]
        plain = [command for command in commands if _keeps_its_output(command)]
        simple = [command for command in plain if isinstance(command, tree.Simple)]
        if len(commands) > 2 or simple != commands or self._scene.is_spent():
            return UNKNOWN
        told, self._substitute = self._substitute, lambda _: None
        words = [[w for w in self.split(c.assignments + c.words) if w[:1] != "-"] for c in simple]
        self._substitute = told
        match words:
            case [["dirname", path]]:
                return os.path.dirname(path) or "."
            case [["realpath" | "readlink", path]] | [["cd", path], ["pwd"]]:
                return self.scene().path(path)
            case [["pwd"]]:
                return self.values.get("PWD", UNKNOWN)
            case [[_, program]] if commands[0].text.startswith(("which ", "command -v ")):
                return program
        return UNKNOWN


def chained(statement: Statement) -> list[Statement]:
    """The commands that `&&`, `||`, `|` and `!` join into one statement."""
    match statement:
        case tree.AndOr():
            inner = _listed(statement)
        case tree.Pipeline():
            inner = statement.stages
        case tree.Negated():
            inner = statement.body
        case _:
            return [statement]
    return [command for part in inner for command in chained(part)]


def _listed(statement: Statement) -> list[Statement]:
    if isinstance(statement, tree.AndOr):
        return [statement.first, *(later for _, later in statement.rest)]
    return [statement]


def _keeps_its_output(command: Statement) -> bool:
    """Only a `cd` can lose its output and still tell the same."""
    return not command.redirects or command.text.startswith("cd ")


def _arguments(word: Word) -> list[Word]:
    """Those of each command that is substituted in a word, and the files that it redirects."""
    bodies = (part.body for part in word.parts if isinstance(part, tree.Substitution))
    found = []
    for command in (c for body in bodies for statement in body for c in chained(statement)):
        found += command.words[1:] if isinstance(command, tree.Simple) else []
        found += [redirect.target for redirect in command.redirects]
    return found
