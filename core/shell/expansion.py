"""Expand a word into arguments, as far as that can be done without running anything."""

import os
import re
from collections.abc import Callable

from killgate.core.shell import tree
from killgate.core.shell.tree import UNKNOWN, Part, TooComplexError, Word

# Parts the items of a value that holds several, such as an array or "$@", even inside quotes.
SEPARATOR = "\x1f"
_MOST_CHOICES = 1024
_LONGEST_VALUE = 16_000_000
# Quoted, these do not expand, so private code points stand in for them until the word is whole.
_HIDE = str.maketrans("*?[{~(", "\U0010ff00\U0010ff01\U0010ff02\U0010ff03\U0010ff04\U0010ff05")
REVEAL = {stand_in: sign for sign, stand_in in _HIDE.items()}


class Argument(str):
    """An expanded word that remembers the word it came from."""

    word: Word
    pattern = ""  # the file name pattern that gave it, or that matched nothing


class Expander:
    """Expands words with a shell's variables. `PWD` among them is its folder."""

    def __init__(
        self, variables: dict[str, str], substitute: Callable[[tree.Substitution], str]
    ) -> None:
        self.variables = variables
        self._substitute = substitute

    def value(self, word: Word) -> Argument:
        """One string, as in an assignment or a here-document."""
        return _argument(self._with_home(self._joined(word, split=False)).translate(REVEAL), word)

    def arguments(self, word: Word) -> list[Argument]:
        """After splitting, braces, `~` and file name patterns."""
        fields = self._joined(word, split=True).split(SEPARATOR)
        if len(fields) > 1 or not any(part.quoted for part in word.parts):
            fields = [field for field in fields if field]
        found = []
        for field in fields:
            for choice in map(self._with_home, choices(field)):
                pattern = choice if _is_pattern(choice) else ""
                for text in self._file_names(pattern) or [choice.translate(REVEAL)]:
                    found.append(_argument(text, word))
                    found[-1].pattern = pattern
        return found

    def set_options(self, names: list[str], *, on: bool) -> None:
        """As `shopt` does."""
        others = set(self.variables.get("BASHOPTS", "").split(":")) - set(names)
        self.variables["BASHOPTS"] = ":".join(sorted(others.union(names if on else ())))

    def _joined(self, word: Word, *, split: bool) -> str:
        pieces, length = [], 0
        for part in word.parts:
            piece = self._part(part)
            if part.quoted or self._gives_quoted_default(part):
                piece = piece.translate(_HIDE)
            elif split and not isinstance(part, tree.Characters):
                piece = re.sub(r"\s+", SEPARATOR, piece)
            pieces.append(piece)
            length += len(piece)
            if length > _LONGEST_VALUE:
                raise TooComplexError("A word in the shell text expands too far to be read.")
        return "".join(pieces)

    def _gives_quoted_default(self, part: Part) -> bool:
        """As `${UNSET:-"a b"}` does."""
        if not isinstance(part, tree.Variable) or self.variables.get(part.name):
            return False
        return any(piece.quoted for piece in part.operand.parts)

    def _part(self, part: Part) -> str:
        match part:
            case tree.Characters():
                return part.text
            case tree.Variable():
                return self._variable(part)
            case tree.Substitution():
                return self._substitute(part)
            case tree.Array():
                return SEPARATOR.join(text for item in part.items for text in self.arguments(item))
            case tree.Arithmetic():
                self.value(part.expression)  # it may hold a substitution
        return UNKNOWN

    def _variable(self, variable: tree.Variable) -> str:
        value = self.variables.get("@" if variable.name == "*" else variable.name)
        operand, operator = self.value(variable.operand), variable.operator.removeprefix(":")
        if value is not None and variable.index.isdecimal():
            items = dict(enumerate(value.split(SEPARATOR)))
            value = items.get(int(variable.index[:9]), UNKNOWN)
        if operator in ("-", "=") and not value:
            if operator == "=":
                self.variables[variable.name] = operand
            return operand or (UNKNOWN if value is None else "")
        if value is None:
            return UNKNOWN
        if variable.operator in ("", "-", ":-", "=", ":=", "?", ":?"):
            return value
        if operator == "%" and operand == "/*":
            return os.path.dirname(value)
        if operator in ("%", "%%") and not any(sign in operand for sign in "*?[\0"):
            return value.removesuffix(operand)
        return UNKNOWN

    def _with_home(self, text: str) -> str:
        """Expands a `~` at the start, or after the `=` of an assignment or option."""
        if "~" not in text or "HOME" not in self.variables:
            return text
        name, equals, path = ("", "", text) if text.startswith("~") else text.partition("=")
        if path == "~" or path.startswith("~/"):
            path = self.variables["HOME"].translate(_HIDE) + path[1:]
        elif UNKNOWN not in path:
            path = os.path.expanduser(path)
        return name + equals + path

    def _file_names(self, pattern: str) -> list[str]:
        folder = self.variables.get("PWD", UNKNOWN)
        if not pattern or UNKNOWN in folder + pattern:
            return []
        from killgate.core.shell.patterns import Matcher

        options = self.variables.get("BASHOPTS", "").split(":")
        if UNKNOWN in "".join(options):
            options = ["dotglob", "globstar", "nocaseglob"]
        if self.variables.get("GLOBIGNORE"):
            options.append("dotglob")
        return Matcher(options).paths(pattern, folder)


def _is_pattern(text: str) -> bool:
    has_sign = any(sign in text for sign in ("*", "?", "+(", "@(", "!("))
    return len(text) <= 4096 and (has_sign or ("[" in text and "]" in text))


def choices(word: str) -> list[str]:
    """`a{b,c}` stands for `ab` and `ac`. Past a limit, the last choice stands for the rest."""
    done: list[str] = []
    pending = [word]
    while pending:
        word = pending.pop()
        found = re.search(r"\{([^{},]*+,[^{}]*+)\}", word) if "{" in word else None
        if not found:
            done.append(word)
        elif len(done) + len(pending) + found[1].count(",") > _MOST_CHOICES or len(word) > 4096:
            done.append(word[: found.start()] + UNKNOWN)
        else:
            start, end = word[: found.start()], word[found.end() :]
            pending += [start + choice + end for choice in reversed(found[1].split(","))]
    return done


def _argument(text: str, word: Word) -> Argument:
    argument = Argument(text)
    argument.word = word
    return argument
