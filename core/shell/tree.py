"""The syntax tree of a shell script."""

import re

from killgate.core.errors import KillgateError

UNKNOWN = "\0"  # stands for whatever cannot be worked out in a word; no real word can hold it


class TooComplexError(KillgateError):
    """The shell text is nested too deeply, or expands too far, to be read."""


def encodable(text: str) -> str:
    """Text that can name a file. Half of a surrogate pair, which JSON can carry, is replaced."""
    # Those from dc80 to dcff are how Python keeps the bytes of a name that is not UTF-8.
    return text if text.isascii() else re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text)


class Source:
    """Shell text, and where its comments are."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self.text = text
        self.comments: list[tuple[int, int]] = []
        self._first_line = first_line
        self._last_asked = (0, 0)

    def line_at(self, position: int) -> int:
        """The number of the line at this position."""
        # Counting from the last position asked about keeps a pass over a long script linear.
        last, breaks = self._last_asked
        breaks += self.text.count("\n", last, position) - self.text.count("\n", position, last)
        self._last_asked = (position, breaks)
        return self._first_line + breaks


class Span:
    """A stretch of a source. The parser fills in the position."""

    source = Source("")
    start = end = 0

    @property
    def text(self) -> str:
        """As it was written."""
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        """The line on which it starts."""
        return self.source.line_at(self.start)


class Part:
    """One piece of a word. A quoted piece is neither split nor matched against file names."""

    quoted = False


class Word(Span):
    """One word before expansion, or the body of a here-document."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts


class Characters(Part):
    """Literal text, with its quotes and escapes removed."""

    def __init__(self, text: str, *, quoted: bool) -> None:
        self.text = text
        self.quoted = quoted


class Variable(Part):
    """`$name`, or `${name[index]<operator>operand}` with an operator such as `:-`."""

    def __init__(self, name: str, *, quoted: bool) -> None:
        self.name = name
        self.quoted = quoted
        self.index = ""
        self.operator = ""
        self.operand = Word([])


class Substitution(Part):
    """`$(body)` or backquotes. With `is_file`, `<(body)` or `>(body)`."""

    def __init__(self, body: "list[Statement]", *, quoted: bool, is_file: bool = False) -> None:
        self.body = body
        self.quoted = quoted
        self.is_file = is_file


class Arithmetic(Part):
    """`$((expression))`."""

    def __init__(self, expression: Word) -> None:
        self.expression = expression


class Array(Part):
    """The `(items)` in `name=(items)`."""

    def __init__(self, items: list[Word]) -> None:
        self.items = items


class Redirect(Span):
    """Such as `2>> target`. The target of a here-document is its body."""

    def __init__(self, descriptor: str, operator: str, target: Word) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.target = target


class Statement(Span):
    """Anything that runs, and succeeds or fails."""

    redirects: tuple[Redirect, ...] = ()
    error_line = 0  # set on a top-level statement that holds a syntax error


class Simple(Statement):
    """A program or builtin with its arguments. `[[ ... ]]` and `(( ... ))` are read as one too."""

    def __init__(self, assignments: list[Word], words: list[Word]) -> None:
        self.assignments = assignments
        self.words = words


class Pipeline(Statement):
    """`a | b`."""

    def __init__(self, stages: list[Statement]) -> None:
        self.stages = stages


class AndOr(Statement):
    """`a && b || c`. Each of `rest` comes with the operator before it."""

    def __init__(self, first: Statement, rest: list[tuple[str, Statement]]) -> None:
        self.first = first
        self.rest = rest


class Group(Statement):
    """`{ body; }`, and the base of the other statements that only enclose a body."""

    def __init__(self, body: list[Statement]) -> None:
        self.body = body


class Subshell(Group):
    """`( body )`."""


class Detached(Group):
    """`body &`."""


class Negated(Group):
    """`! body`."""


class IfClause(Statement):
    """`if`: a test and a body for itself and for each `elif`, and the body of `else`."""

    def __init__(
        self, branches: list[tuple[list[Statement], list[Statement]]], otherwise: list[Statement]
    ) -> None:
        self.branches = branches
        self.otherwise = otherwise


class WhileLoop(Statement):
    """`while` or `until`."""

    def __init__(self, test: list[Statement], body: list[Statement], *, until: bool) -> None:
        self.test = test
        self.body = body
        self.until = until


class ForLoop(Statement):
    """`for name in items`. In `for ((...))` there is no name, and the one item is that header."""

    def __init__(self, name: str, items: list[Word], body: list[Statement]) -> None:
        self.name = name
        self.items = items
        self.body = body


class CaseClause(Statement):
    """`case subject in`, with the patterns and the body of each branch."""

    def __init__(self, subject: Word, branches: list[tuple[list[Word], list[Statement]]]) -> None:
        self.subject = subject
        self.branches = branches


class FunctionDefinition(Statement):
    """`name() body`."""

    def __init__(self, name: str, body: Statement) -> None:
        self.name = name
        self.body = body
