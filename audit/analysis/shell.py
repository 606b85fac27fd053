"""Translates shell code into a flow: a command line, or a script, which is a list of them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import groupby
from operator import itemgetter

from killgate.audit import disk
from killgate.audit.analysis import flow, shell_words
from killgate.audit.analysis.context import TOO_COMPLEX, JobContext, is_reader, script_text
from killgate.audit.analysis.flow import EITHER, FALSE, TRUE, Act, Background, Leave, Node, Unknown
from killgate.audit.model import UNKNOWN, Place, is_expendable
from killgate.core.shell import parser, tree
from killgate.core.shell.command import is_device
from killgate.core.shell.tree import Redirect, Statement

_DASH_LACKS = "it is run by dash, which has no `{}`"
_LOGGER = re.compile(r"""(\S*/)?logger( -[tp] ([\w./-]+|["'][\w ./-]+["'])| -[is])*""")
_FINITE_TEST = re.compile(r"\b(read|getopts)\b|\$#| -l[te] ")  # of a `while` loop that ends
_ENDLESS_INPUT = re.compile(r"\b(tail|journalctl)\b[^|]* -(\w*[fF]|-follow)|\binotifywait\b")
# Commands that ask a question. When any other fails, a job that is not started has been missed.
_ASKS = re.compile(
    r"(^|[|&;({]\s*)(!|\[|\(\(|(\S*/)?(test|expr|[ef]?grep|cmp|pgrep|pidof|mountpoint|ping"
    r"|on_ac_power|systemctl( -\S+)* is-\w+)(\s|$))"
)
_MOST_UNROLLED = 4  # items of a `for` loop, such as the names of flags
_LONGEST_TEST = 400  # characters
_DATA_FILES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")  # a line of `[paused]` spoils these
_EMPTIES, _APPENDS = (">", ">|", "&>", ">&"), (">>", "&>>")
_IDLE = (
    *("umask", "ulimit", "shopt", "sleep", "wait", "alias", "hash", "type", "which", "let"),
    *("pgrep", "pidof", "mountpoint"),
)
_READ_ONLY = (  # harmless while their output only goes into a word
    *("echo", "printf", "date", "dirname", "basename", "pwd", "readlink", "realpath", "cat"),
    *("hostname", "id", "whoami", "uname", "head", "tail", "tr", "cut", "grep", "wc", "nproc"),
)


class ShellTranslator:
    """Stands in for one running shell, and tracks its state while it translates its code."""

    def __init__(
        self, context: JobContext, argv: list[str], *, dialect: str, exits_on_error: bool
    ) -> None:
        self._context = context
        self._dialect = dialect
        self._variables = shell_words.ShellVariables(
            context, argv, on_substitution=self._substitute, splits_variables=dialect != "zsh"
        )
        self._exits_on_error = exits_on_error  # set -e
        self._functions: dict[str, Statement | None] = {}  # None: it depends on the path taken
        self._reader = ""  # the text of a reader that was sourced
        self._origin, self._inline = Place(""), False
        # These describe the statement that is being translated.
        self._tested = False  # its result is looked at, so `set -e` ignores it
        self._captured = False  # its output goes into a word
        self._writes_data = False  # its output goes into a file that is no log
        self._substitutions: list[Background] = []
        self._calling: set[str] = set()

    def run(self, code: str, origin: Place, *, inline: bool) -> Node:
        """What the shell does from its start. Inline code has no lines: it is all at `origin`."""
        named = self._context.environment.get("BASH_ENV", "") if self._dialect == "bash" else ""
        path = self._context.expand_tilde(re.sub(r"^\$(HOME|\{HOME\})", "~", named))
        start_up: Node = TRUE
        if re.search(r"[\0$`]", path):
            start_up = Unknown(origin, "its BASH_ENV is set as it runs")
        elif path and not disk.is_missing(self._context.path(path)):
            start_up = self._source(path, origin, follow=True)
        return flow.in_order(start_up, self._code(code, origin, inline=inline))

    def _code(self, code: str, origin: Place, *, inline: bool) -> Node:
        try:
            statements = parser.parse(tree.Source(code))
        except tree.TooComplexError:
            return Unknown(origin, TOO_COMPLEX)
        outer = self._origin, self._inline
        self._origin, self._inline = origin, inline
        node = self._block(statements)
        self._origin, self._inline = outer
        return node

    def _place(self, line: int) -> Place:
        return self._origin if self._inline else Place(self._origin.file, line)

    # Lists, branches and loops

    def _block(self, statements: Sequence[Statement]) -> Node:
        return flow.in_order(*[self._list_item(statement) for statement in statements])

    def _list_item(self, statement: Statement) -> Node:
        if statement.error_line:
            why = "the audit cannot parse this shell code"
            return Unknown(self._place(statement.error_line), why)
        if isinstance(statement, tree.Detached):
            with self._subshell():
                return Background(self._block(statement.body))
        if self._dialect == "dash":  # to dash, `a &> b` is `a &` and then `> b`
            *earlier, last = (
                any(redirect.operator.startswith("&>") for redirect in command.redirects)
                for command in shell_words.chained(statement)
            )
            if any(earlier):
                return Unknown(self._place(statement.line), _DASH_LACKS.format("&>"))
            if last:
                with self._subshell():
                    return Background(self._statement(statement))
        return self._statement(statement)

    def _statement(self, statement: Statement, piped_from: str = "") -> Node:
        """A statement with its substitutions and redirections, and the effect of `set -e`."""
        if self._context.over_limit():
            return Unknown(self._place(statement.line), TOO_COMPLEX)
        if isinstance(statement, tree.AndOr):
            with self._conditions():
                return self._and_or(statement)
        outer = self._substitutions, self._captured, self._writes_data
        self._substitutions = []
        redirections = [self._redirect(redirect) for redirect in statement.redirects]
        node = self._by_kind(statement, piped_from)
        if isinstance(statement, tree.Simple) and not statement.words and self._substitutions:
            node = flow.Frame("process", self._substitutions.pop().body)  # `x=$(a)` ends as a does
        self._variables.note_exit_code(flow.bare_check(node))
        if EITHER in redirections:
            node = flow.both(EITHER, node)
        node = flow.in_order(*self._substitutions, *redirections, node)
        self._substitutions, self._captured, self._writes_data = outer
        can_fail = isinstance(statement, tree.Simple | tree.Pipeline | tree.Subshell)
        if self._exits_on_error and can_fail and not self._tested and not _declares(statement):
            return flow.either(node, Leave("process", FALSE))
        return node

    def _by_kind(self, statement: Statement, piped_from: str) -> Node:
        match statement:
            case tree.Simple():
                return self._simple(statement)
            case tree.Negated():
                return flow.negated(self._test(statement.body))
            case tree.Subshell():
                with self._subshell():
                    return flow.Frame("process", self._block(statement.body))
            case tree.Group():
                return self._block(statement.body)
            case tree.Pipeline():
                return self._pipeline(statement)
            case tree.IfClause():
                tested = []
                with self._conditions():
                    for question, body in statement.branches:
                        test = self._test(question)
                        self._note_condition(*question)
                        tested.append((test, self._maybe(body)))
                    node = self._maybe(statement.otherwise)
                for test, then in reversed(tested):
                    node = flow.If(test, then, node)
                return node
            case tree.CaseClause():
                with self._conditions():
                    self._note_condition(statement.subject)
                    return self._case(statement)
            case tree.WhileLoop():
                return self._while(statement, piped_from)
            case tree.ForLoop():
                return self._for(statement)
            case tree.FunctionDefinition():
                self._functions[statement.name] = statement.body
        return EITHER

    def _and_or(self, chain: tree.AndOr) -> Node:
        """A run of `&&` is one branch, so that a `cd` in it holds to its end and no further."""

        def link(statement: Statement) -> Node:
            outer = self._tested
            self._tested = outer or statement is not chain.rest[-1][1]
            node = self._statement(statement)
            self._tested = outer
            if _ASKS.search(statement.text[:_LONGEST_TEST]):
                self._note_condition(statement)
            return node

        node = link(chain.first)
        for operator, links in groupby(chain.rest, key=itemgetter(0)):
            statements = [statement for _, statement in links]
            if operator == "&&":
                with self._branch():
                    node = flow.both(node, reduce(flow.both, map(link, statements)))
                continue
            for statement in statements:
                with self._branch():
                    node = flow.either(node, link(statement))
        return node

    def _pipeline(self, pipeline: tree.Pipeline) -> Node:
        first, *later = pipeline.stages
        stages = []
        for stage in [first, *(stage for stage in later if not _LOGGER.fullmatch(stage.text))]:
            earlier = pipeline.source.text[max(pipeline.start, stage.start - 4000) : stage.start]
            with self._subshell():
                stages.append(Background(self._statement(stage, piped_from=earlier)))
        return flow.in_order(*stages)

    def _case(self, clause: tree.CaseClause) -> Node:
        check = self._variables.exit_codes.get(self._variables.value(clause.subject))
        bodies = [self._maybe(body) for _, body in clause.branches]
        patterns = [[word.text for word in words] for words, _ in clause.branches]
        if check and patterns == [["0"], ["*"]]:
            return flow.If(check, then=bodies[1], otherwise=bodies[0])
        return flow.one_of(bodies)

    def _while(self, loop: tree.WhileLoop, piped_from: str) -> Node:
        self._enter_loop(loop)
        test = self._test(loop.test)
        is_finite = any(_FINITE_TEST.search(statement.text) for statement in loop.test[:1])
        fed_by = " ".join([piped_from, *(redirect.text[:4000] for redirect in loop.redirects)])
        return flow.Loop(
            test=flow.negated(test) if loop.until else test,
            body=self._maybe(loop.body),
            endless=not is_finite or bool(_ENDLESS_INPUT.search(fed_by)),
        )

    def _for(self, loop: tree.ForLoop) -> Node:
        items = self._variables.split(loop.items)
        if not 0 < len(items) <= _MOST_UNROLLED or re.search(r"[\0*?[{]", "".join(items)):
            self._enter_loop(loop)
            self._variables.forget([loop.name])
            endless = not loop.name and any(re.search(r";\s*;", word.text) for word in loop.items)
            return flow.Loop(EITHER, self._maybe(loop.body), endless=endless)
        turns = []
        for item in items:
            self._variables.values[loop.name] = item
            turns.append(flow.Frame("turn", self._maybe(loop.body)))
        self._variables.forget([loop.name])
        return flow.Frame("loop", flow.in_order(*turns, EITHER))

    def _enter_loop(self, loop: Statement) -> None:
        """One turn stands for all, so forget old exit codes and whatever any turn assigns."""
        values, codes = self._variables.values, self._variables.exit_codes
        self._variables.forget([name for name, value in values.items() if value in codes])
        self._variables.forget(values.keys() & re.findall(r"\b(\w+)=", loop.text))

    def _test(self, statements: Sequence[Statement]) -> Node:
        outer, self._tested = self._tested, True
        node = self._block(statements)
        self._tested = outer
        return node

    def _maybe(self, statements: Sequence[Statement]) -> Node:
        with self._branch():
            return self._block(statements)

    def _substitute(self, body: list[Statement]) -> None:
        outer, self._captured = self._captured, True
        with self._subshell():
            self._exits_on_error = False  # bash drops `set -e` inside `$(...)`
            node = self._block(body)
        self._substitutions.append(Background(node))
        self._captured = outer

    @contextmanager
    def _branch(self) -> Iterator[None]:
        """Code that may not run, or not to its end: what it changes is unknown afterwards."""
        variables = self._variables
        values, argv, functions = dict(variables.values), variables.argv, dict(self._functions)
        reader, exits_on_error = self._reader, self._exits_on_error
        yield
        names = {*values, *variables.values}
        variables.forget([name for name in names if values.get(name) != variables.values.get(name)])
        if variables.argv != argv:
            variables.argv = [argv[0], UNKNOWN]
        for name, body in self._functions.items():
            if functions.get(name) is not body:
                self._functions[name] = None
        self._reader = reader
        self._exits_on_error &= exits_on_error

    @contextmanager
    def _conditions(self) -> Iterator[None]:
        """A statement whose tests bear on its own parts, and on what follows only by an `exit`."""
        trace = self._context.trace
        was_conditional, exits = trace.is_conditional, trace.clean_exits
        yield
        if trace.clean_exits == exits:
            trace.is_conditional = was_conditional

    def _note_condition(self, *tests: Statement | tree.Word) -> None:
        """What follows may rightly not run. A test of the pause flag is accounted for elsewhere."""
        if not any(self._context.flags.mentioned_in(test.text[:_LONGEST_TEST]) for test in tests):
            self._context.trace.is_conditional = True

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        """Code whose changes end with it."""
        variables = self._variables
        values, argv, functions = dict(variables.values), variables.argv, dict(self._functions)
        reader, exits_on_error = self._reader, self._exits_on_error
        yield
        variables.values, variables.argv, self._functions = values, argv, functions
        self._reader, self._exits_on_error = reader, exits_on_error

    def _redirect(self, redirect: Redirect) -> Node:
        """The shell opens the file before the command, guard or not. EITHER: that may fail."""
        target, at = self._variables.value(redirect.target), self._place(redirect.line)
        is_process = redirect.target.text.startswith((">(", "<("))
        if redirect.operator not in (*_EMPTIES, *_APPENDS) or is_process:
            return TRUE
        if is_device(target) or re.fullmatch(r"\d|-", target):
            return TRUE
        self._captured = False
        if not is_expendable(target):
            self._writes_data = True
            if redirect.operator in _EMPTIES:
                return Act(at, "emptying a file with >")
            if target.lower().endswith(_DATA_FILES):
                return Act(at, "adding to a data file with >>")
        path = self._variables.context().path(target)
        opened = path if os.path.exists(path) else os.path.dirname(path)
        return TRUE if UNKNOWN in opened or os.access(opened, os.W_OK) else EITHER

    # Simple commands

    def _simple(self, command: tree.Simple) -> Node:
        variables, at = self._variables, self._place(command.line)
        written = [word.text for word in command.words]
        if _declares(command):
            return self._declare(written, command.words[1:] or command.assignments, at)
        if written[0].startswith(("[", "((")):
            if why := _fault_in_brackets(written, self._dialect):
                return Unknown(at, why, may_be_check=True)
            words = [variables.value(word) for word in command.words][1:]
            if not words:
                return EITHER
            return shell_words.file_tests(variables.context(), words, at, variables.exit_codes)
        assigned = dict(map(variables.assignment, command.assignments))
        argv = variables.split(command.words) or [":"]
        return self._command(variables.context(assigned), argv, at)

    def _declare(self, written: list[str], declared: list[tree.Word], at: Place) -> Node:
        variables = self._variables
        exports = any(re.fullmatch(r"export|-\w*x\w*", word) for word in written)
        for word in declared:
            if written[:1] == ["unset"]:
                variables.values.pop(variables.value(word), None)
                continue
            if parser.is_assignment(word.text):
                name, value = variables.assignment(word)
                variables.values[name] = value
            else:
                name = variables.value(word)
            if UNKNOWN in name or "=" in name:  # as in `export $(cat .env)`
                return Unknown(at, "it sets variables that are chosen as it runs")
            if exports or variables.values.get("-a"):
                variables.exported.add(name)
        return EITHER

    def _command(self, context: JobContext, argv: list[str], at: Place) -> Node:
        variables = self._variables
        name, *arguments = argv
        if name in self._functions:
            return self._call(name, arguments, at)
        if self._reader and name == "is_paused":
            return context.reader_check(self._reader, arguments[:1], at)
        if self._reader and name == "exit_if_paused":
            check = context.reader_check(self._reader, arguments[1:2], at)
            context.note_routine("".join(arguments[:1]), check)
            return flow.If(check, Leave("process", TRUE), TRUE)
        tool = re.sub(r"^(/usr)?/bin/", "", name)  # a script elsewhere may share a tool's name
        match tool:
            case ":" | "true" | "false":
                return FALSE if tool == "false" else TRUE
            case "exit" | "return":
                result = self._exit_code(arguments[0] if arguments else UNKNOWN)
                if result != FALSE:
                    context.trace.clean_exits += 1
                return Leave("process" if tool == "exit" else "function", result)
            case "break" | "continue" if arguments:
                return Unknown(at, f"its `{name}` leaves several loops")
            case "break" | "continue":
                return Leave("loop" if tool == "break" else "turn", TRUE)
            case "exec":
                return Leave("process", context.start(arguments, at)) if arguments else TRUE
            case "command" | "builtin":
                if arguments and arguments[0] not in ("-v", "-V"):
                    return self._command(context, arguments, at)
            case "cd" | "pushd" | "popd":
                target = arguments[-1] if arguments else variables.values.get("HOME", UNKNOWN)
                goes_back = target == "-" or tool == "popd"
                variables.values["PWD"] = UNKNOWN if goes_back else context.path(target)
            case "set":
                self._set(arguments)
            case "shopt" if "errexit" in arguments:
                self._exits_on_error = False
            case "shift":
                variables.argv = [variables.argv[0], UNKNOWN]
            case "read" | "getopts":
                variables.forget(filter(str.isidentifier, arguments))
            case "source" if self._dialect == "dash":
                return Unknown(at, _DASH_LACKS.format(name))
            case "." | "source":
                return self._source(arguments[0] if arguments else UNKNOWN, at, follow=self._inline)
            case "eval" if UNKNOWN in "".join(arguments):
                return Unknown(at, "its `eval` runs code that is put together as it runs")
            case "eval" | "trap":
                return context.action(at, f"`{name}`", " ".join(arguments))
            case "date" if any(word.startswith(("-s", "--set")) for word in arguments):
                return Act(at, "setting the clock")
            case _ if tool in _IDLE or (self._captured and tool in _READ_ONLY):
                pass
            case "tee" if all(word == "-a" or is_expendable(word) for word in arguments):
                pass
            case "echo" | "printf" | "date":
                return Act(at, tool, only_prints=not self._writes_data)
            case "cat" | "logger":  # unlike those, these may fail
                return flow.in_order(Act(at, tool, only_prints=not self._writes_data), EITHER)
            case _:
                return context.start(argv, at)
        return EITHER

    def _exit_code(self, code: str) -> Node:
        if code in self._variables.exit_codes:
            return flow.negated(self._variables.exit_codes[code])
        if UNKNOWN in code:
            return EITHER
        return TRUE if re.fullmatch("[0-9]{1,9}", code) and int(code) % 256 == 0 else FALSE

    def _call(self, name: str, arguments: list[str], at: Place) -> Node:
        body = self._functions[name]
        if body is None or name in self._calling:
            return Act(at, name)
        argv = self._variables.argv
        self._variables.argv = [argv[0], *arguments]
        self._calling.add(name)
        with self._branch():  # its variables may be local, and it may return early
            node = self._statement(body)
        self._calling.discard(name)
        self._variables.argv = argv
        return flow.Frame("function", node)

    def _set(self, arguments: list[str]) -> None:
        variables, rest = self._variables, iter(arguments)
        for word in rest:
            if word == "--" or not word.startswith(("-", "+")):
                variables.argv = [variables.argv[0], UNKNOWN]
                return
            is_on = word.startswith("-")
            long_name = next(rest, "") if "o" in word else ""
            if "e" in word or long_name == "errexit":
                self._exits_on_error = is_on
            if "a" in word or long_name == "allexport":
                # Kept among the variables, so that a subshell or a branch forgets it with them.
                variables.values["-a"] = "on" if is_on else ""

    def _source(self, word: str, at: Place, *, follow: bool) -> Node:
        """`. FILE`. A script may source only a reader before its check, as with any import."""
        path, name = self._variables.context().path(word), os.path.basename(word)
        code = script_text(path)
        if code is None:
            return Unknown(at, f"it sources {name}, which cannot be read")
        if is_reader(code):
            self._reader = code
            return TRUE
        if not follow:
            return self._context.action(at, f"sourcing {name}", code)
        self._variables.values["BASH_SOURCE"] = path
        if not re.search(r"\breturn\b", code):
            return self._code(code, Place(path), inline=False)
        with self._branch():
            return flow.Frame("function", self._code(code, Place(path), inline=False))


def _declares(statement: Statement) -> bool:
    """Whether it only sets or unsets variables."""
    if not isinstance(statement, tree.Simple):
        return False
    return not statement.words or statement.words[0].text in (*parser.DECLARING, "unset")


def _fault_in_brackets(written: list[str], dialect: str) -> str:
    """Why the shell would reject a test in brackets, and carry on as if it were false."""
    opening = "((" if written[0].startswith("((") else written[0]
    if dialect == "dash" and (opening in ("[[", "((") or "==" in written):
        return _DASH_LACKS.format("==" if opening == "[" else opening)
    if opening != "((" and (opening, written[-1]) not in (("[", "]"), ("[[", "]]")):
        return "its `[` lacks a space or a `]`"
    return ""
