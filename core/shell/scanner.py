"""Read the words of shell text: quotes, escapes, variables, substitutions and here-documents."""

import re

from killgate.core.shell.tree import (
    Arithmetic,
    Array,
    Characters,
    Part,
    Redirect,
    Source,
    Span,
    Statement,
    Substitution,
    TooComplexError,
    Variable,
    Word,
    encodable,
)

MAX_DEPTH = 50
MAX_WORDS = 100_000
_LONGEST_ARITHMETIC = 4096
PLAIN = re.compile(r"""[^ \t\r\n;&|()<>'"`$\\]*""")
# Few commands need these, so they are compiled on first use.
_PLAIN_IN_QUOTES = r'[^"`$\\}]*'
_NAME = r"[A-Za-z_]\w*|[\d@*#?$!-]|"
_IN_BRACES = r"([#!](?=\w))?(\w+|[@*#?$!-]|)(?:\[([^]$`}]*)\])?(:?[-=?+]|%%?|##?|[^}$`'\"\\]?)"
_C_ESCAPE = r"\\(?:x[\da-fA-F]{1,2}|u[\da-fA-F]{4}|[0-7]{1,3}|[abfnrtv\\'\"])"


class Scanner:
    """A position in shell text. `Parser` adds the grammar, which substitutions call back into."""

    def __init__(self, source: Source, depth: int = 0) -> None:
        self.source = source
        self.text = source.text
        self.at = 0
        self.depth = depth
        self.words_read = 0
        self.errors: list[int] = []  # the positions of syntax errors
        self.awaiting_bodies: list[Redirect] = []  # here-documents, which follow their line

    def block(self) -> list[Statement]:
        """The statements up to a closing word or bracket."""
        raise NotImplementedError

    def script(self) -> list[Statement]:
        """The statements up to the end of the text."""
        raise NotImplementedError

    def sees(self, *signs: str) -> bool:
        """Whether one of these comes next."""
        return self.text.startswith(signs, self.at)

    def take(self, *signs: str) -> str:
        """Pass over the first of these that comes next, and return it."""
        for sign in signs:
            if self.text.startswith(sign, self.at):
                self.at += len(sign)
                return sign
        return ""

    def expect(self, sign: str) -> None:
        """Pass over a sign, or note a syntax error."""
        if not self.take(sign):
            self.errors.append(self.at)

    def mark(self, span: Span, start: int) -> None:
        """Note that a node runs from `start` to here."""
        span.source, span.start, span.end = self.source, start, self.at

    def descend(self) -> None:
        """Count one more level of nesting. The caller lowers `depth` again."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise TooComplexError(f"The shell text is nested more than {MAX_DEPTH} levels deep.")

    def skip_blanks(self, *, lines: bool = False) -> None:
        """Pass over spaces and a comment, and with `lines` over line breaks too."""
        while self.sees(" ", "\t", "\r", "\\\n", "#") or (lines and self.sees("\n")):
            start = self.at
            if self.sees("#"):
                self.at = self._next("\n")
                self.source.comments.append((start, self.at))
            elif self.take(" ", "\n", "\t", "\r", "\\\n") == "\n":
                self._read_here_documents()

    def word(self) -> Word:
        """The next word. It has no parts if an operator or the end comes first."""
        self.words_read += 1
        if self.words_read > MAX_WORDS:
            raise TooComplexError(f"The shell text has more than {MAX_WORDS:,} words.")
        start, parts = self.at, list[Part]()
        groups = 0  # the open brackets of a pattern such as !(*.log|*.md)
        while True:
            if plain := self._match(PLAIN)[0]:
                parts.append(Characters(plain, quoted=False))
            if self.sees("'", '"', "\\", "$", "`"):
                parts += self._special(quoted=False)
            elif self.take("<(", ">("):
                parts.append(Substitution(self._substituted(), quoted=True, is_file=True))
            elif self.sees("(") and plain.endswith("="):
                parts.append(self._array())
            elif (groups and self.at < len(self.text)) or (
                self.sees("(") and plain.endswith(("?", "*", "+", "@", "!"))
            ):
                groups += self.sees("(") - self.sees(")")
                parts.append(Characters(self.take(self.text[self.at]), quoted=False))
            else:
                if groups:
                    self.errors.append(self.at)
                return self._word_from(start, parts)

    def arithmetic(self) -> Word | None:
        """The `((expression))` that starts here, unless those brackets open two subshells."""
        if not self.sees("(("):
            return None
        start, unclosed = self.at + 2, 0
        for end in range(start, min(len(self.text), start + _LONGEST_ARITHMETIC)):
            unclosed += {"(": 1, ")": -1}.get(self.text[end], 0)
            if unclosed < 0:
                if not self.text.startswith("))", end):
                    return None
                expression = Word(self._embedded(self.text[start:end], start)._in_quotes(""))
                self.at = end + 2
                return self._word_from(start - 2, [Arithmetic(expression)])
        return None

    def _special(self, *, quoted: bool) -> list[Part]:
        """What a quote, a backslash, a `$` or a backquote begins."""
        if self.take("\\\n"):
            return []
        if self.take("\\"):
            self.at = min(self.at + 1, len(self.text))
            return [Characters(self.text[self.at - 1], quoted=True)]
        if self.take("'"):
            return [Characters(self._until("'"), quoted=True)]
        if not quoted and self.take("$'"):
            return [Characters(re.sub(_C_ESCAPE, _c_character, self._escaped("'")), quoted=True)]
        if self.take('"') or (not quoted and self.take('$"')):
            return self._in_quotes('"')
        if self.take("`"):
            start = self.at
            inner = self._embedded(re.sub(r"\\([$`\\])", r"\1", self._escaped("`")), start)
            return [Substitution(inner.script(), quoted=quoted)]
        self.at += 1
        if number := self.arithmetic():
            return number.parts
        if self.take("("):
            return [Substitution(self._substituted(), quoted=quoted)]
        if self.take("{"):
            return [self._in_braces(quoted=quoted)]
        name = self._match(re.compile(_NAME))[0]
        return [Variable(name, quoted=quoted) if name else Characters("$", quoted=True)]

    def _in_quotes(self, closing: str) -> list[Part]:
        """Up to a closing `"` or `}`, or with none to the end, as in a here-document."""
        parts: list[Part] = []
        plain = re.compile(_PLAIN_IN_QUOTES)
        while True:
            parts.append(Characters(self._match(plain)[0], quoted=True))
            if self.at >= len(self.text) or (closing and self.sees(closing)):
                self.expect(closing)
                return parts
            if self.sees("$", "`", "\\$", "\\`", "\\\\", "\\\n") or (
                closing and self.sees('"', '\\"')
            ):
                parts += self._special(quoted=True)
            else:
                parts.append(Characters(self.text[self.at], quoted=True))
                self.at += 1

    def _in_braces(self, *, quoted: bool) -> Variable:
        self.descend()
        prefix, name, index, operator = self._match(re.compile(_IN_BRACES)).groups("")
        variable = Variable(name, quoted=quoted)
        variable.index = index
        variable.operator = f"{prefix}name" if prefix else operator
        start, parts = self.at, list[Part]()
        if quoted:
            parts = self._in_quotes("}")
        else:
            while self.at < len(self.text) and not self.sees("}"):
                if self.sees("'", '"', "\\", "$", "`"):
                    parts += self._special(quoted=False)
                else:
                    plain = self._match(re.compile(r"""[^'"\\$`}]*"""))[0]
                    parts.append(Characters(plain, quoted=False))
            self.expect("}")
        variable.operand = self._word_from(start, parts)
        variable.operand.end -= 1
        self.depth -= 1
        return variable

    def _array(self) -> Array:
        self.descend()
        self.expect("(")
        items = []
        while True:
            self.skip_blanks(lines=True)
            item = self.word()
            if not item.parts:
                break
            items.append(item)
        self.expect(")")
        self.depth -= 1
        return Array(items)

    def _substituted(self) -> list[Statement]:
        outer, self.awaiting_bodies = self.awaiting_bodies, []
        body = self.block()
        self.expect(")")
        outer += self.awaiting_bodies
        self.awaiting_bodies = outer
        return body

    def _read_here_documents(self) -> None:
        redirects, self.awaiting_bodies = self.awaiting_bodies, []
        for redirect in redirects:
            written = redirect.target.text
            delimiter = written.translate(str.maketrans("", "", "'\"\\"))
            start, lines = self.at, []
            while self.at < len(self.text):
                end = self._next("\n")
                line = self.text[self.at : end]
                line = line.lstrip("\t") if redirect.operator == "<<-" else line
                if line.startswith(f"{delimiter})"):  # bash lets a substitution close there
                    self.at = self._next(")")
                    break
                self.at = min(end + 1, len(self.text))
                if line.removesuffix("\r") == delimiter:
                    break
                lines.append(f"{line}\n")
            else:
                self.errors.append(redirect.start)
            body = "".join(lines)
            parts: list[Part] = [Characters(body, quoted=True)]
            if written == delimiter:
                parts = self._embedded(body, start)._in_quotes("")
            redirect.target = self._word_from(start, parts)

    def _embedded(self, text: str, start: int) -> "Scanner":
        """A scanner for text that had to be cut out or unescaped first."""
        inner = type(self)(Source(text, self.source.line_at(start)), self.depth)
        inner.descend()
        return inner

    def _word_from(self, start: int, parts: list[Part]) -> Word:
        word = Word(parts)
        self.mark(word, start)
        return word

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self.text, self.at)
        assert found, "each pattern here also matches nothing"
        self.at = found.end()
        return found

    def _next(self, sign: str) -> int:
        position = self.text.find(sign, self.at)
        return len(self.text) if position < 0 else position

    def _until(self, closing: str) -> str:
        start, self.at = self.at, self._next(closing)
        piece = self.text[start : self.at]
        self.expect(closing)
        return piece

    def _escaped(self, closing: str) -> str:
        """As `_until`, where a backslash can hide the closing sign."""
        piece = self._match(re.compile(rf"(?s)(?:[^\\{closing}]|\\.)*+"))[0]
        self.expect(closing)
        return piece


def _c_character(escape: re.Match[str]) -> str:
    """The character for an escape in `$'...'`. As in bash, a number is cut to one byte."""
    kind, digits = escape[0][1], escape[0][2:]
    if kind in "xu":
        return encodable(chr(int(digits, 16)))
    if kind.isdecimal():
        return chr(int(kind + digits, 8) % 256)
    return escape[0].encode().decode("unicode_escape")
