"""Split shell text into simple commands, with words expanded as far as can be told.

It never runs anything, and it accepts broken syntax: a shell runs the lines before an error.
"""

import os
import re
from collections.abc import Iterator

_PLAIN = re.compile(r"""[^\s;&|()<>'"`$\\]+""")
UNKNOWN = "_"  # stands for a value that cannot be told
_REDIRECTS = ("<<<", "<<-", "&>>", "<<", ">>", ">|", "&>", ">&", "<&", "<>", ">", "<")
# Quoted, these do not expand, so private code points stand in for them until the word is whole.
_QUOTED = str.maketrans("*?[{~", "\ue000\ue001\ue002\ue003\ue004")
_UNQUOTED = {mark: letter for letter, mark in _QUOTED.items()}
_MOST_EXPANSIONS = 256


class Simple:
    def __init__(self, feeder: "Simple | None" = None) -> None:
        self.words: list[str] = []
        self.writes: list[str] = []  # by redirection
        self.reads: list[str] = []
        self.inputs: list[str] = []  # here-documents and here-strings
        self.feeder = feeder  # what is piped into it
        self.captured = False  # its output goes into a word


# These stand round the commands of a subshell, whose `cd` ends with it.
ENTER, LEAVE = Simple(), Simple()


class Script:
    """Yields each command as it is reached, so the caller can follow `cd` and assignments."""

    def __init__(self, text: str, variables: dict[str, str]) -> None:
        self._text, self._at, self._variables = text, 0, variables
        self._documents: list[tuple[Simple, str, bool]] = []
        self._inner: list[Simple] = []

    def commands(self, until: str = "") -> Iterator[Simple]:
        text, command, depth = self._text, Simple(), 0
        waiting: list[Simple] = []  # for their here-documents, which follow the line
        while self._at < len(text):
            letter = text[self._at]
            if letter == until and not (depth and until == ")"):
                self._at += 1
                break
            if letter == "#":
                self._until("\n")
            elif text.startswith(("<(", ">("), self._at):
                self._at += 2
                command.words.append(self._substitution(")"))
            elif letter in "<>" or text.startswith("&>", self._at):
                self._redirect(command)
            elif letter in ";&|()\n":
                piped = letter == "|" and not text.startswith("||", self._at)
                self._at += 2 if text.startswith(("||", "|&"), self._at) else 1
                depth = max(0, depth + (letter == "(") - (letter == ")"))
                if letter == "\n":
                    self._read_documents()
                waiting += [*self._taken(), command, *{"(": [ENTER], ")": [LEAVE]}.get(letter, [])]
                feeder = command if piped else None if command.words else command.feeder
                command = Simple(feeder)
                if not self._documents:
                    yield from waiting
                    waiting = []
            elif letter.isspace() or text.startswith("\\\n", self._at):
                self._at += 1 + (letter == "\\")
            elif (word := self._word(until)).isdecimal() and text.startswith(("<", ">"), self._at):
                continue  # the number of a descriptor
            else:
                command.words += self._expanded(word)
        yield from (*waiting, *self._taken(), command)

    def _taken(self) -> list[Simple]:
        inner, self._inner = self._inner, []
        return inner

    def _redirect(self, command: Simple) -> None:
        sign = next(sign for sign in _REDIRECTS if self._text.startswith(sign, self._at))
        self._at += len(sign)
        while self._text.startswith((" ", "\t"), self._at):
            self._at += 1
        start, word = self._at, self._word("")
        if sign == "<<<":
            command.inputs.append(word.translate(_UNQUOTED))
        elif sign.startswith("<<"):
            self._documents.append((command, word, word == self._text[start : self._at]))
        elif not (sign.endswith("&") and (word.isdecimal() or word == "-")):
            (command.writes if ">" in sign else command.reads).extend(self._expanded(word))

    def _read_documents(self) -> None:
        documents, self._documents = self._documents, []
        for command, end, expands in documents:
            lines = []
            while self._at < len(self._text) and (line := self._until("\n", 1)).strip() != end:
                lines.append(line)
            body = Script("\n".join(lines), self._variables)
            command.inputs.append(body._in_quotes("") if expands else body._text)
            self._inner += body._inner

    def _word(self, until: str) -> str:
        text, parts = self._text, []
        while self._at < len(text) and (letter := text[self._at]) != until:
            if plain := _PLAIN.match(text, self._at):
                parts.append(plain[0])
                self._at = plain.end()
                continue
            if letter not in "'\"`$\\":
                break
            self._at += 1
            if letter in "`$":
                parts.append(self._value(letter))
            elif letter == "\\":
                parts.append(text[self._at : self._at + 1].strip("\n").translate(_QUOTED))
                self._at += 1
            else:
                quoted = self._until("'", 1) if letter == "'" else self._in_quotes('"')
                parts.append(quoted.translate(_QUOTED))
        return "".join(parts)

    def _in_quotes(self, closing: str) -> str:
        text, parts = self._text, []
        while self._at < len(text):
            letter = text[self._at]
            self._at += 1
            if letter == closing:
                break
            if letter == "\\" and text.startswith(tuple('"$`\\\n'), self._at):
                letter = text[self._at].strip("\n")
                self._at += 1
            elif letter in "`$" and not text.startswith("'", self._at):
                letter = self._value(letter)
            parts.append(letter)
        return "".join(parts)

    def _value(self, sign: str) -> str:
        """Of what follows a `$` or a backquote."""
        if sign == "`":
            return self._substitution("`")
        opening = self._text[self._at : self._at + 1]
        self._at += opening in ("(", "{", "'")
        if opening == "(":
            return self._substitution(")")
        if opening == "'":
            return self._until("'", 1).replace("\\n", "\n")
        if opening == "{":
            name, *default = re.split(r":?[-=?]|[%#]", self._until("}", 1), maxsplit=1)
            fallback = Script("".join(default), self._variables)
            value = self._variables.get(name) or fallback._in_quotes("") or UNKNOWN
            self._inner += fallback._inner
            return value
        start = self._at
        while (letter := self._text[self._at : self._at + 1]).isalnum() or letter == "_":
            self._at += 1
        name = self._text[start : self._at]
        return self._variables.get(name, UNKNOWN) if name else "$"

    def _substitution(self, closing: str) -> str:
        """Its output, for the few programs whose first operand tells it."""
        earlier = self._taken()
        inner = list(self.commands(closing))
        self._inner = [*earlier, ENTER, *inner, LEAVE]
        for command in inner:
            command.captured = True
        words = next((command.words for command in inner if command.words), [])
        program = words[0] if words else ""
        operand = next((word for word in words[1:] if not word.startswith("-")), UNKNOWN)
        if program in ("find", "ls") and not os.path.isfile(operand):
            return f"{'.' if operand == UNKNOWN else operand}/{UNKNOWN}"
        if program in ("echo", "printf", "which", "command", "type", "realpath", "readlink", "ls"):
            return operand
        return self._variables["PWD"] if program == "pwd" else UNKNOWN

    def _until(self, end: str, skip: int = 0) -> str:
        stop = self._text.find(end, self._at)
        stop = len(self._text) if stop < 0 else stop
        piece, self._at = self._text[self._at : stop], stop + skip
        return piece

    def _expanded(self, word: str) -> list[str]:
        words = []
        for choice in choices(word):
            name, equals, value = choice.partition("=")
            if equals and value.startswith("~"):
                choice = f"{name}={os.path.expanduser(value)}"
            choice = os.path.expanduser(choice)
            words += self._matches(choice) or [choice]
        return [word.translate(_UNQUOTED) for word in words]

    def _matches(self, word: str) -> list[str]:
        if word in ("[", "[[") or not any(sign in word for sign in "*?[") or "\0" in word:
            return []
        import glob

        return glob.glob(word, root_dir=self._variables["PWD"])


def choices(word: str) -> list[str]:
    """`a{b,c}` stands for `ab` and `ac`."""
    done: list[str] = []
    pending = [word]
    while pending and len(done) + len(pending) < _MOST_EXPANSIONS:
        word = pending.pop(0)
        if "{" in word and (found := re.search(r"\{([^{},]*+,[^{}]*+)\}", word)):
            start, end = word[: found.start()], word[found.end() :]
            pending += [start + choice + end for choice in found[1].split(",")]
        else:
            done.append(word)
    return done + pending
