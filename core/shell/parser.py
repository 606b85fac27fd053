"""Parse shell text, POSIX or bash, into a syntax tree.

Broken syntax is marked and read past, because a shell runs the lines that come before an error.
"""

from killgate.core.shell import tree
from killgate.core.shell.scanner import PLAIN, Scanner
from killgate.core.shell.tree import Characters, Redirect, Simple, Source, Statement, Word

DECLARING = ("export", "local", "declare", "typeset", "readonly")  # their arguments assign
_REDIRECTS = ("<<<", "<<-", "&>>", "<<", ">>", ">|", "&>", ">&", "<&", "<>", ">", "<")
_CLOSING_WORDS = frozenset(("then", "elif", "else", "fi", "do", "done", "esac", "}"))
_BRANCH_ENDS = (";;&", ";;", ";&")


def parse(source: Source) -> list[Statement]:
    """The top-level statements. Raises TooComplexError if they are nested too deeply."""
    return Parser(source).script()


def is_assignment(text: str) -> bool:
    """Whether a word has the form `name=value`, `name+=value` or `name[index]=value`."""
    name, equals, _ = text.partition("=")
    return bool(equals) and name.removesuffix("+").partition("[")[0].isidentifier()


class Parser(Scanner):
    """The shell's grammar, by recursive descent."""

    def script(self) -> list[Statement]:
        """The statements up to the end of the text."""
        statements: list[Statement] = []
        self.skip_blanks(lines=True)
        while self.at < len(self.text):
            start = self.at
            self.errors.clear()
            if self._at_closing():
                self.errors.append(start)
                self.at += len(self._keyword()) or 1
                statement: Statement = Simple([], [])
                self.mark(statement, start)
            else:
                statement = self._terminated()
            self.skip_blanks(lines=True)  # which reads its here-documents
            if self.errors:
                statement.error_line = self.source.line_at(min(self.errors[0], len(self.text) - 1))
            statements.append(statement)
        return statements

    def block(self) -> list[Statement]:
        """The statements up to a closing word or bracket."""
        self.descend()
        statements = []
        self.skip_blanks(lines=True)
        while self.at < len(self.text) and not self._at_closing():
            statements.append(self._terminated())
            self.skip_blanks(lines=True)
        self.depth -= 1
        return statements

    def _keyword(self) -> str:
        """The next word, if it is unquoted and so could be a reserved one."""
        found = PLAIN.match(self.text, self.at)
        if not found or self.text.startswith(("'", '"', "\\", "$", "`"), found.end()):
            return ""
        return found[0]

    def _take_keyword(self, keyword: str) -> bool:
        return self._keyword() == keyword and bool(self.take(keyword))

    def _at_closing(self) -> bool:
        return self.sees(")", *_BRANCH_ENDS) or self._keyword() in _CLOSING_WORDS

    def _body(self, closing: str = "") -> list[Statement]:
        """A block that may not be empty, and the word that closes it."""
        statements = self.block()
        if not statements or (closing and not self._take_keyword(closing)):
            self.errors.append(self.at)
        return statements

    def _terminated(self) -> Statement:
        start = self.at
        statement = self._and_or()
        if self.take("&"):
            statement = tree.Detached([statement])
            self.mark(statement, start)
        elif not (self.at >= len(self.text) or self.sees("\n") or self._at_closing()):
            self.expect(";")
        return statement

    def _and_or(self) -> Statement:
        start, first, rest = self.at, self._pipeline(), []
        while operator := self.take("&&", "||"):
            self.skip_blanks(lines=True)
            rest.append((operator, self._pipeline()))
        if not rest:
            return first
        statement = tree.AndOr(first, rest)
        self.mark(statement, start)
        return statement

    def _pipeline(self) -> Statement:
        start, negated = self.at, False
        while self._take_keyword("!"):
            negated = not negated
            self.skip_blanks()
        stages = [self._command()]
        while not self.sees("||") and self.take("|&", "|"):
            self.skip_blanks(lines=True)
            stages.append(self._command())
        statement = stages[0]
        if len(stages) > 1:
            statement = tree.Pipeline(stages)
            self.mark(statement, start)
        if negated:
            statement = tree.Negated([statement])
            self.mark(statement, start)
        return statement

    def _command(self) -> Statement:
        start = self.at
        if self._take_keyword("time"):  # a keyword before a compound command, else a launcher
            self.skip_blanks()
        statement = self._compound()
        if statement is None:
            self.at = start
            statement = self._simple()
        else:
            redirects = []
            while redirect := self._redirect():
                redirects.append(redirect)
            statement.redirects = tuple(redirects)
        self.mark(statement, start)
        return statement

    def _compound(self) -> Statement | None:
        if expression := self.arithmetic():
            return Simple([], [expression])
        if self.take("("):
            subshell = tree.Subshell(self._body())
            self.expect(")")
            return subshell
        keyword = self._keyword()
        if keyword not in ("{", "if", "while", "until", "for", "select", "case", "[[", "function"):
            return None
        self.take(keyword)
        self.skip_blanks()
        match keyword:
            case "{":
                return tree.Group(self._body("}"))
            case "if":
                return self._if()
            case "while" | "until":
                return tree.WhileLoop(
                    self._body("do"), self._body("done"), until=keyword == "until"
                )
            case "for" | "select":
                return self._for()
            case "case":
                return self._case()
            case "[[":
                return self._test()
        name = self.word().text
        self._take_empty_brackets()
        return self._function(name)

    def _simple(self) -> Statement:
        assignments, words, redirects = list[Word](), list[Word](), list[Redirect]()
        while True:
            if redirect := self._redirect():
                redirects.append(redirect)
                continue
            if not (assignments or words) and self._at_closing():
                break
            word = self.word()
            if not word.parts:
                break
            (words if words or not is_assignment(word.text) else assignments).append(word)
        if len(words) == 1 and self._take_empty_brackets():
            return self._function(words[0].text)
        if not (assignments or words or redirects):
            self.errors.append(self.at)
        statement = Simple(assignments, words)
        statement.redirects = tuple(redirects)
        return statement

    def _redirect(self) -> Redirect | None:
        self.skip_blanks()
        start, descriptor = self.at, self._keyword()
        if not (
            descriptor.isdecimal() and self.text.startswith(("<", ">"), start + len(descriptor))
        ):
            descriptor = ""
        self.at += len(descriptor)
        if not self.sees("<", ">", "&>") or self.sees("<(", ">("):
            self.at = start
            return None
        operator = self.take(*_REDIRECTS)
        self.skip_blanks()
        redirect = Redirect(descriptor, operator, self.word())
        self.mark(redirect, start)
        if not redirect.target.parts:
            self.errors.append(self.at)
        elif operator in ("<<", "<<-"):
            self.awaiting_bodies.append(redirect)
        return redirect

    def _take_empty_brackets(self) -> bool:
        self.skip_blanks()
        return bool(self.take("()", "( )"))

    def _function(self, name: str) -> Statement:
        self.descend()
        self.skip_blanks(lines=True)
        definition = tree.FunctionDefinition(name, self._command())
        self.depth -= 1
        return definition

    def _if(self) -> Statement:
        branches = [(self._body("then"), self._body())]
        while self._take_keyword("elif"):
            branches.append((self._body("then"), self._body()))
        otherwise = self._body() if self._take_keyword("else") else []
        if not self._take_keyword("fi"):
            self.errors.append(self.at)
        return tree.IfClause(branches, otherwise)

    def _for(self) -> Statement:
        header = self.arithmetic()
        name = "" if header else self.word().text
        items = [header or Word([tree.Variable("@", quoted=True)])]
        self.skip_blanks(lines=True)
        if self._take_keyword("in"):
            items = self._words()
        self.take(";")
        self.skip_blanks(lines=True)
        if self._take_keyword("{"):
            return tree.ForLoop(name, items, self._body("}"))
        if not self._take_keyword("do"):
            self.errors.append(self.at)
        return tree.ForLoop(name, items, self._body("done"))

    def _case(self) -> Statement:
        subject, branches = self.word(), []
        self.skip_blanks(lines=True)
        self.expect("in")
        self.skip_blanks(lines=True)
        while not self._take_keyword("esac"):
            self.take("(")
            patterns = self._words()
            while self.take("|"):
                patterns += self._words()
            if not self.take(")"):
                self.errors.append(self.at)
                break
            branches.append((patterns, self.block()))
            self.take(*_BRANCH_ENDS)
            self.skip_blanks(lines=True)
        return tree.CaseClause(subject, branches)

    def _test(self) -> Statement:
        """Between `[[` and `]]`, the shell's operators are ordinary words."""
        words = [self._sign("[[")]
        while not self._take_keyword("]]"):
            sign = self.take("&&", "||", "(", ")", "<", ">", "|")
            word = self._sign(sign) if sign else self.word()
            if not word.parts:
                self.errors.append(self.at)
                break
            words.append(word)
            self.skip_blanks(lines=True)
        return Simple([], [*words, self._sign("]]")])

    def _sign(self, sign: str) -> Word:
        word = Word([Characters(sign, quoted=True)])
        word.source, word.end = Source(sign), len(sign)
        return word

    def _words(self) -> list[Word]:
        words: list[Word] = []
        while True:
            self.skip_blanks()
            word = self.word()
            if not word.parts:
                return words
            words.append(word)
