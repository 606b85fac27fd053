"""Works out a shell's words, and its `test` command, as far as they are known before it runs."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import groupby

from killgate.audit.analysis import flow
from killgate.audit.analysis.context import JobContext, bounded
from killgate.audit.analysis.flow import FlagCheck, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.core.shell import tree
from killgate.core.shell.tree import Statement, Word

_KEEP_THE_VALUE = ("", "-", ":-", "=", ":=", "?", ":?")  # operators, as in `${name:-default}`


class ShellVariables:
    """One shell's variables, arguments and folder. `on_substitution` is told of each `$(...)`."""

    def __init__(
        self,
        context: JobContext,
        argv: list[str],
        *,
        on_substitution: Callable[[list[Statement]], None],
        splits_variables: bool,
    ) -> None:
        self._context = context
        self._on_substitution = on_substitution
        self._splits_variables = splits_variables  # into words, which zsh does not
        self.argv = argv
        self.values = {**context.environment, "PWD": context.folder, "BASH_SOURCE": argv[0]}
        self.exported = set(context.environment)
        # The checks whose exit codes were kept, each by the word that stands for its `$?`.
        self.exit_codes: dict[str, FlagCheck] = {}

    def context(self, extra: Mapping[str, str] | None = None) -> JobContext:
        """What a child process would inherit."""
        environment = {name: self.values[name] for name in self.exported if name in self.values}
        folder = self.values.get("PWD", UNKNOWN)
        return replace(self._context, environment={**environment, **(extra or {})}, folder=folder)

    def forget(self, names: Iterable[str]) -> None:
        """Marks these variables as set to something unknown."""
        self.values |= dict.fromkeys(names, UNKNOWN)

    def note_exit_code(self, check: FlagCheck | None) -> None:
        """Sets `$?` after a command, so that a later test can tell if it came from a check."""
        self.values["?"] = f"{UNKNOWN}?{len(self.exit_codes)}" if check else UNKNOWN
        if check:
            self.exit_codes[self.values["?"]] = check

    def split(self, words: list[Word]) -> list[str]:
        """A command's arguments. Only a word that is one unquoted expansion is split."""
        found = []
        for word in words:
            match word.parts:
                case _ if word.text in ('"$@"', "$@", '"${@}"', "$*"):
                    found += self.argv[1:]
                case [tree.Variable(quoted=False)] if not self._splits_variables:
                    pieces = self.value(word).split()
                    found += pieces if len(pieces) < 2 else [UNKNOWN]
                case [tree.Variable(quoted=False) | tree.Substitution(quoted=False)]:
                    found += self.value(word).split()
                case _:
                    found.append(self.value(word))
        return found

    def value(self, word: Word) -> str:
        """One word as one string."""
        value = bounded("".join(map(self._part, word.parts)))
        return self.context().expand_tilde(value) if word.text.startswith("~") else value

    def assignment(self, word: Word) -> tuple[str, str]:
        """The name and the value in `name=value`. Arrays and `+=` are not followed."""
        target, _, written = word.text.partition("=")
        name = target.removesuffix("+").partition("[")[0]
        value = "".join(map(self._part, word.parts)).partition("=")[2]
        if name != target:
            return name, UNKNOWN
        if written.startswith("~"):
            value = self.context().expand_tilde(value)
        return name, bounded(value)

    def _part(self, part: tree.Part) -> str:
        match part:
            case tree.Characters():
                return part.text
            case tree.Variable():
                return self._variable(part)
            case tree.Substitution():
                self._on_substitution(part.body)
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
            operand = self.context().expand_tilde(operand)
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

    def _output(self, body: list[Statement]) -> str:
        """What `$(...)` prints, for the usual ways to find a script's own folder or a program."""
        commands = [command for statement in body for command in _and_or_parts(statement)]
        simple = [command for command in commands if isinstance(command, tree.Simple)]
        redirected = any(c.redirects and not c.text.startswith("cd ") for c in commands)
        if len(commands) > 2 or simple != commands or redirected or self._context.over_limit():
            return UNKNOWN
        report, self._on_substitution = self._on_substitution, lambda _: None  # reported already
        argvs = [self.split(command.assignments + command.words) for command in simple]
        self._on_substitution = report
        match [[word for word in argv if not word.startswith("-")] for argv in argvs]:
            case [["dirname", path]]:
                return os.path.dirname(path) or "."
            case [["realpath" | "readlink", path]] | [["cd", path], ["pwd"]]:
                return self.context().path(path)
            case [["pwd"]]:
                return self.values.get("PWD", UNKNOWN)
            case [[_, program]] if commands[0].text.startswith(("which ", "command -v ")):
                return program
        return UNKNOWN


def chained(statement: Statement) -> list[Statement]:
    """The commands that `&&`, `||`, `|` and `!` join into one statement."""
    match statement:
        case tree.AndOr():
            inner = _and_or_parts(statement)
        case tree.Pipeline():
            inner = statement.stages
        case tree.Negated():
            inner = statement.body
        case _:
            return [statement]
    return [command for part in inner for command in chained(part)]


def file_tests(
    context: JobContext, words: list[str], at: Place, exit_codes: Mapping[str, FlagCheck] = {}
) -> Node:
    """`test` or `[` with these arguments, as far as it asks about flags."""

    def term(words: list[str]) -> Node:
        match words:
            case ["!", *rest] if "(" not in rest:
                return flow.negated(term(rest))
            case ["-e" | "-f", path]:
                return context.file_test(path, at)
            case [code, sign, number] if code in exit_codes:
                return flow.exit_code_test(exit_codes[code], sign, number, at)
            case ["-L" | "-h" | "-d" | "-n" | "-z", _]:
                return flow.EITHER
        # Other tests can miss a flag: an empty one fails `-s`, and another user's fails `-r`.
        if any("/" in word and context.file_test(word, at) != flow.EITHER for word in words):
            return flow.Unknown(at, "its test of the flag is not a plain `-e`", may_be_check=True)
        return flow.EITHER

    words = words[:-1] if words[-1:] in (["]"], ["]]"]) else words
    if "(" in words:
        return term(words)
    result: Node = flow.FALSE
    for alternative in _split_at(words, ("-o", "||")):
        terms: Node = flow.TRUE
        for part in _split_at(alternative, ("-a", "&&")):
            terms = flow.both(terms, term(part))
        result = flow.either(result, terms)
    return result


def _split_at(words: list[str], marks: tuple[str, ...]) -> list[list[str]]:
    return [list(group) for is_mark, group in groupby(words, marks.__contains__) if not is_mark]


def _and_or_parts(statement: Statement) -> list[Statement]:
    if isinstance(statement, tree.AndOr):
        return [statement.first, *(later for _, later in statement.rest)]
    return [statement]
