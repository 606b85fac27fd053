"""Splits JavaScript and TypeScript into tokens."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<blank>[\s\ufeff]+|(?://|\A\#!)[^\n\r\u2028\u2029]*|/\*(?s:.*?)\*/)
    |(?P<name>(?:[^\W\d]|\$)[\w$]*)
    |(?P<number>\d[\w.]*)
    |(?P<string>"(?:[^"\\\n]|\\(?s:.))*+"|'(?:[^'\\\n]|\\(?s:.))*+')
    |(?P<mark>=>|[=!]==?|&&|\|\||\?\?|\?\.|\.\.\.|\+\+|--|[<>+]=|/\*|.)""",
    re.X,
)
_REGEX = re.compile(r"/(?:[^/\\\n[]|\\.|\[(?:[^]\\\n]|\\.)*+\]){1,1000}+/\w*")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]|\\.|\$(?!\{))*+", re.S)
_CLOSING = {"(": ")", "[": "]", "{": "}"}
INFIX = ("from", "as", "in", "of", "instanceof", "satisfies")
_PREFIX = ("const", "let", "var", "import", "export", "default", "new", "await", "typeof", "case")


class JavaScriptError(ValueError):
    """A bracket, string or comment is not closed."""

    def __init__(self, line: int) -> None:
        self.line = line


@dataclass
class Token:
    """A word, a mark, or all that stands between two brackets."""

    kind: str  # name, number, string, regex, mark or group
    text: str  # of a group, its opening bracket or backquote
    line: int
    starts_line: bool = False
    inner: "list[Token]" = field(default_factory=list)


def tokenize(code: str) -> list[Token]:
    """The program's tokens. Raises `JavaScriptError` if something is not closed."""
    return _Tokenizer(code).tokens_until("")


class _Tokenizer:
    """Splits code into tokens, of which all that stands between two brackets is one."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._position = 0
        self._line = 1

    def tokens_until(self, closing: str) -> list[Token]:
        tokens: list[Token] = []
        first_line, starts_line = self._line, False
        while found := _TOKEN.match(self._code, self._position):
            kind = found.lastgroup or ""
            if found[0] == "/" and (not tokens or not ends_value(tokens[-1])):
                kind, found = "regex", _REGEX.match(self._code, self._position) or found
            token = Token(kind, found[0], self._line, starts_line)
            self._advance(token.text)
            if kind == "blank":
                starts_line = starts_line or "\n" in token.text or "\r" in token.text
                continue
            if token.text == closing:
                return tokens
            if token.text in (")", "]", "}", '"', "'", "/*"):
                raise JavaScriptError(token.line)
            if token.text in _CLOSING:
                token.kind, token.inner = "group", self.tokens_until(_CLOSING[token.text])
            elif token.text == "`":
                token.kind, token.inner = "group", self._template()
            tokens.append(token)
            starts_line = False
        if closing:
            raise JavaScriptError(first_line)
        return tokens

    def _template(self) -> list[Token]:
        """`a${b}c` as the tokens of `"a" + (b) + "c"`."""
        tokens: list[Token] = []
        line = self._line
        while found := _TEMPLATE_TEXT.match(self._code, self._position):
            self._advance(found[0])
            tokens.append(Token("string", f"`{found[0]}`", line))
            if self._code.startswith("`", self._position):
                self._advance("`")
                return tokens
            if not self._code.startswith("${", self._position):
                break
            self._advance("${")
            plus = Token("mark", "+", line)
            tokens += [plus, Token("group", "(", line, inner=self.tokens_until("}")), plus]
        raise JavaScriptError(line)

    def _advance(self, text: str) -> None:
        self._position += len(text)
        self._line += text.count("\n")


def ends_value(token: Token) -> bool:
    """Whether a value can end with this token, so that a `/` after it divides."""
    if token.kind == "mark":
        return token.text in ("++", "--", "!")  # `x!` is TypeScript's
    return token.text not in (*_PREFIX, *INFIX, "return")
