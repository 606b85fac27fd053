"""Translate a shell script's structure: lists, branches, loops, redirections."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import groupby
from operator import itemgetter

from killgate.audit import disk, flow, shell_commands, shell_files, shell_tests
from killgate.audit.flow import EITHER, FALSE, TRUE, Aside, Frame, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import TOO_INTRICATE, Scene
from killgate.audit.shell_words import Words, chained
from killgate.core.shell import parser, tree
from killgate.core.shell.tree import Statement

_LOGS_ITS_INPUT = re.compile(r"""(\S*/)?logger( -[tp] ([\w./-]+|["'][\w ./-]+["'])| -[is])*""")
_RUNS_OUT = re.compile(r"\b(read|getopts)\b|\$#| -l[te] ")  # the test of a loop that ends
_FOLLOWS = re.compile(r"\b(tail|journalctl)\b[^|]* -(\w*[fF]|-follow)|\binotifywait\b")


class Shell:
    """One running shell: turns its syntax tree into a flow, and tracks its state on the way."""

    def __init__(self, scene: Scene, argv: list[str], strict: bool, dialect: str) -> None:
        self.words = Words(scene, argv, self._substitute, splits=dialect != "zsh")
        self.strict = strict  # set -e
        self.dash = dialect == "dash"  # Debian's sh, which shrugs at bash's syntax and carries on
        self.functions: dict[str, list[Callable[[], Node]]] = {}  # the bodies that each may have
        self.reader = ""  # the text of one that it has sourced
        self.captured = False  # its output goes into a word
        self.feeding = False  # its output goes into a file that is no log
        self.calling: set[str] = set()
        self.trapped: set[str] = set()  # the functions that a trap may call
        self._scene = scene
        self._origin, self._inline = Place(""), False
        self._tested = False  # set -e does not act on a command whose result is looked at
        self._substituted: list[Aside] = []

    def script(self, code: str, origin: Place, inline: bool) -> Node:
        """What some shell code does. Inline code has no lines of its own: it is all at `origin`."""
        try:
            statements = parser.parse(tree.Source(code))
        except tree.TooComplexError:
            return flow.Doubt(origin, TOO_INTRICATE)
        return self._within(origin, inline, partial(self._block, statements))

    def start_up(self, at: Place) -> Node:
        """bash sources the file that `BASH_ENV` names before anything else."""
        named = self._scene.environment.get("BASH_ENV", "")
        path = self._scene.with_home(re.sub(r"^\$(HOME|\{HOME\})", "~", named))
        if re.search(r"[\0$`]", path):
            return flow.Doubt(at, "its BASH_ENV is set as it runs")
        if not path or disk.is_missing(self._scene.path(path)):
            return TRUE
        return shell_commands.source(self, path, at)

    def place(self, line: int) -> Place:
        """Where a line of the code being read is."""
        return self._origin if self._inline else Place(self._origin.file, line)

    def _block(self, statements: Sequence[Statement]) -> Node:
        return flow.series(*[self._listed(statement) for statement in statements])

    def _listed(self, statement: Statement) -> Node:
        if statement.error_line:
            why = "the audit cannot parse this shell code"
            return flow.Doubt(self.place(statement.error_line), why)
        if isinstance(statement, tree.Detached):
            return Aside(self._apart(partial(self._block, statement.body)))
        if self.dash:  # to dash, `a &> b` is `a &` and then `> b`
            *earlier, last = (shell_files.joins_both(c.redirects) for c in chained(statement))
            if any(earlier):
                return flow.Doubt(self.place(statement.line), shell_tests.LACKING.format("&>"))
            if last:
                return Aside(self._apart(partial(self._statement, statement)))
        return self._statement(statement)

    def _statement(self, statement: Statement, piped_from: str = "") -> Node:
        """A statement with its substitutions and redirections, and the effect of `set -e`."""
        if self._scene.is_spent():
            return flow.Doubt(self.place(statement.line), TOO_INTRICATE)
        if isinstance(statement, tree.AndOr):
            return self._and_or(statement)
        redirects = statement.redirects
        outer = self._substituted, self.captured, self.feeding
        self._substituted = []
        opened = shell_files.opened(self, redirects)
        self.captured = self.captured and not shell_files.to_file(redirects)
        self.feeding = self.feeding or shell_files.feed(self.words, redirects)
        node = self._plain(statement, piped_from)
        only_assigns = isinstance(statement, tree.Simple) and not statement.words
        if only_assigns and self._substituted:  # it ends as its `$(...)` does
            node = Frame("process", self._substituted.pop().body)
        self.words.note_exit(flow.ask_of(node))
        if any(shell_files.cannot_open(self.words, redirect) for redirect in redirects):
            node = flow.both(EITHER, node)
        node = flow.series(*self._substituted, *opened, node)
        self._substituted, self.captured, self.feeding = outer
        if self.strict and not self._tested and _can_end_a_strict_shell(statement):
            return flow.either(node, flow.Leave("process", FALSE))
        return node

    def _and_or(self, chain: tree.AndOr) -> Node:
        """A run of `&&` is one branch, so that a `cd` in it holds to its end and no further."""

        def link(statement: Statement) -> Node:
            translate = partial(self._statement, statement)
            return translate() if statement is chain.rest[-1][1] else self._looked_at(translate)

        def branch(statements: list[Statement]) -> Node:
            return reduce(flow.both, map(link, statements))

        node = link(chain.first)
        for operator, links in groupby(chain.rest, key=itemgetter(0)):
            statements = [statement for _, statement in links]
            if operator == "&&":
                node = flow.both(node, self._maybe(partial(branch, statements)))
            else:
                for statement in statements:
                    node = flow.either(node, self._maybe(partial(link, statement)))
        return node

    def _plain(self, statement: Statement, piped_from: str) -> Node:
        match statement:
            case tree.Simple():
                return shell_commands.translate(self, statement)
            case tree.Negated():
                return flow.negated(self._looked_at(partial(self._block, statement.body)))
            case tree.Subshell():
                return Frame("process", self._apart(partial(self._block, statement.body)))
            case tree.Group():
                return self._block(statement.body)
            case tree.Pipeline():
                return self._pipeline(statement)
            case tree.IfClause():
                return self._if(statement)
            case tree.WhileLoop():
                return self._while(statement, piped_from)
            case tree.ForLoop():
                return self._for(statement)
            case tree.CaseClause():
                return self._case(statement)
            case tree.FunctionDefinition(name=name):
                body = partial(self._statement, statement.body)
                self.functions[name] = [partial(self._within, self._origin, self._inline, body)]
                if name in self.trapped:
                    why = f"it defines {name} again after a trap"
                    return flow.Doubt(self.place(statement.line), why)
        return EITHER

    def _pipeline(self, pipeline: tree.Pipeline) -> Node:
        first, *later = pipeline.stages
        stages = []
        for stage in [first, *(stage for stage in later if not _only_logs(stage))]:
            earlier = pipeline.source.text[max(pipeline.start, stage.start - 4000) : stage.start]
            stages.append(Aside(self._apart(partial(self._statement, stage, earlier))))
        return flow.series(*stages)

    def _if(self, clause: tree.IfClause) -> Node:
        branches = [
            (self._looked_at(partial(self._block, test)), self._maybe(partial(self._block, body)))
            for test, body in clause.branches
        ]
        node = self._maybe(partial(self._block, clause.otherwise)) if clause.otherwise else TRUE
        for tested, then in reversed(branches):
            node = flow.If(tested, then, node)
        return node

    def _while(self, loop: tree.WhileLoop, piped_from: str) -> Node:
        self.words.forget_answers()
        self.words.forget_assigned(loop)
        test = self._looked_at(partial(self._block, loop.test))
        runs_out = any(_RUNS_OUT.search(statement.text) for statement in loop.test[:1])
        fed_by = " ".join([piped_from, *(redirect.text[:4000] for redirect in loop.redirects)])
        return flow.Loop(
            test=flow.negated(test) if loop.until else test,
            body=self._maybe(partial(self._block, loop.body)),
            lasting=not runs_out or bool(_FOLLOWS.search(fed_by)),
        )

    def _case(self, clause: tree.CaseClause) -> Node:
        ask = self._scene.trail.answers.get(self.words.value(clause.subject))
        bodies = [self._maybe(partial(self._block, body)) for _, body in clause.branches]
        patterns = ["|".join(word.text for word in words) for words, _ in clause.branches]
        if ask and patterns[:1] == ["0"] and patterns[-1] == "*":
            return flow.If(ask, reduce(partial(flow.If, EITHER), bodies[1:]), bodies[0])
        return flow.one_of(bodies)

    def _for(self, loop: tree.ForLoop) -> Node:
        items, turns = self.words.split(loop.items), []
        known = 0 < len(items) <= flow.MOST_TURNS and not re.search(r"[\0*?[{]", "".join(items))
        if not known:
            self.words.forget_assigned(loop)
        for item in items if known else [UNKNOWN]:
            self.words.values[loop.name] = item
            turns.append(self._maybe(partial(self._block, loop.body)))
        self.words.values[loop.name] = UNKNOWN
        endless = not loop.name and any(re.search(r";\s*;", word.text) for word in loop.items)
        return flow.unrolled(turns) if known else flow.Loop(EITHER, turns[0], endless)

    def _substitute(self, body: list[Statement]) -> None:
        captured, self.captured = self.captured, True
        strict, self.strict = self.strict, False  # bash drops `set -e` in there
        node = self._apart(partial(self._block, body))
        self._substituted.append(Aside(node))
        self.captured, self.strict = captured, strict

    def _within(self, origin: Place, inline: bool, translate: Callable[[], Node]) -> Node:
        outer, self._origin, self._inline = (self._origin, self._inline), origin, inline
        node = translate()
        self._origin, self._inline = outer
        return node

    def _looked_at(self, translate: Callable[[], Node]) -> Node:
        tested, self._tested = self._tested, True
        node = translate()
        self._tested = tested
        return node

    def _maybe(self, translate: Callable[[], Node]) -> Node:
        """A branch that may not run, so what it changes is not known afterwards."""
        values, argv, strict = dict(self.words.values), self.words.argv, self.strict
        functions, reader = dict(self.functions), self.reader
        node = translate()
        self.reader = reader
        for name in self.functions.keys() - functions.keys():
            functions[name] = [partial(flow.Doubt, self._origin, f"{name} may not be defined")]
        self.words.forget_changes(values, argv)
        self.strict &= strict
        for name, earlier in functions.items():
            if self.functions[name] is not earlier:
                self.functions[name] = list(dict.fromkeys(earlier + self.functions[name]))
        return node

    def _apart(self, translate: Callable[[], Node]) -> Node:
        """A subshell, whose changes end with it."""
        outer = dict(self.words.values), self.words.argv, dict(self.functions), self.strict
        reader, node = self.reader, translate()
        self.words.values, self.words.argv, self.functions, self.strict = outer
        self.reader = reader
        return node


def _can_end_a_strict_shell(statement: Statement) -> bool:
    if isinstance(statement, tree.Simple):
        return not shell_commands.is_declaration(statement)
    return isinstance(statement, tree.Pipeline | tree.Subshell)


def _only_logs(stage: Statement) -> bool:
    """Whether a later stage of a pipeline does nothing but pass its input to the system log."""
    if not isinstance(stage, tree.Simple) or shell_files.to_file(stage.redirects):
        return False
    return bool(_LOGS_ITS_INPUT.fullmatch(" ".join(word.text for word in stage.words)))
