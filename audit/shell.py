"""Translate a shell script's structure: lists, branches, loops, redirections."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce

from tree_sitter import Node as Tree

from killgate.audit import disk, flow, shell_commands, shell_files, shell_tests, syntax
from killgate.audit.flow import EITHER, FALSE, TRUE, Aside, Frame, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import TOO_INTRICATE, Scene
from killgate.audit.shell_words import Words

_LOGS_ITS_INPUT = re.compile(r"""(\S*/)?logger( -[tp] ([\w./-]+|["'][\w ./-]+["'])| -[is])*""")
_FOLLOWS = re.compile(r"\b(tail|journalctl)\b[^|]* -(\w*[fF]|-follow)|\binotifywait\b")
_CAN_END_A_STRICT_SHELL = ("command", "pipeline", "subshell", "test_command")


class Shell:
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
        root = syntax.parse("shell", code + "\n")
        return self._within(origin, inline, partial(self.block, syntax.parts(root)))

    def start_up(self, at: Place) -> Node:
        """bash sources the file that `BASH_ENV` names before anything else."""
        named = self._scene.environment.get("BASH_ENV", "")
        path = self._scene.with_home(re.sub(r"^\$(HOME|\{HOME\})", "~", named))
        if re.search(r"[\0$`]", path):
            return flow.Doubt(at, "its BASH_ENV is set as it runs")
        if not path or disk.is_missing(self._scene.path(path)):
            return TRUE
        return shell_commands.source(self, path, at)

    def place(self, tree: Tree) -> Place:
        return self._origin if self._inline else Place(self._origin.file, syntax.line(tree))

    def block(self, trees: Sequence[Tree]) -> Node:
        return flow.series(*[self._listed(tree) for tree in trees])

    def _listed(self, tree: Tree) -> Node:
        # To dash, `a &> b` is `a &` and then `> b`.
        split = self.dash and shell_files.has_both(tree)
        if split and shell_files.has_both(tree.child_by_field_name("body") or tree):
            return flow.Doubt(self.place(tree), shell_tests.LACKING.format("&>"))
        if split or (tree.next_sibling and tree.next_sibling.type == "&"):
            return Aside(self._apart(partial(self._statement, tree)))
        return self._statement(tree)

    def _statement(self, tree: Tree, redirects: Sequence[Tree] = ()) -> Node:
        if self._scene.is_spent():
            return flow.Doubt(self.place(tree), TOO_INTRICATE)
        if tree.has_error:
            why = "the audit cannot parse this shell code"
            return flow.Doubt(self.place(syntax.first_error(tree)), why)
        inner = syntax.parts(tree)
        if tree.type == "redirected_statement":
            body = tree.child_by_field_name("body")
            redirects = [*(part for part in inner if part != body), *redirects]
            if body is None:
                return flow.series(*shell_files.opened(self, redirects), EITHER)
            return self._statement(body, redirects)
        if tree.type == "list":  # a redirection belongs to its last command
            return self._list(tree, redirects)
        outer, self._substituted = self._substituted, []
        if tree.type == "command":
            redirects = [*tree.children_by_field_name("redirect"), *redirects]
        opened = shell_files.opened(self, redirects)
        captured, self.captured = (
            self.captured,
            self.captured and not shell_files.to_file(redirects),
        )
        feeding, self.feeding = (
            self.feeding,
            self.feeding or shell_files.feed(self.words, redirects),
        )
        node = self._plain(tree, inner, redirects)
        if tree.type == "variable_assignment" and self._substituted:  # it ends as its `$(...)` does
            node = Frame("process", self._substituted.pop().body)
        self.words.note_exit(flow.ask_of(node))
        if any(shell_files.cannot_open(self.words, redirect) for redirect in redirects):
            node = flow.both(EITHER, node)
        node = flow.series(*self._substituted, *opened, node)
        self._substituted, self.captured, self.feeding = outer, captured, feeding
        if self.strict and not self._tested and tree.type in _CAN_END_A_STRICT_SHELL:
            return flow.either(node, flow.Leave("process", FALSE))
        return node

    def _list(self, tree: Tree, redirects: Sequence[Tree]) -> Node:
        """A run of `&&` is one branch, so that a `cd` in it holds to its end and no further."""
        join = flow.both if _is_and(tree) else flow.either
        head, *rest = syntax.parts(tree)
        while _is_and(tree) and _is_and(head):
            head, *rest = *syntax.parts(head), *rest

        def branch() -> Node:
            tested = [self._looked_at(partial(self._statement, part)) for part in rest[:-1]]
            return reduce(join, [*tested, self._statement(rest[-1], redirects)])

        return join(self._looked_at(partial(self._statement, head)), self._maybe(branch))

    def _plain(self, tree: Tree, inner: list[Tree], redirects: Sequence[Tree]) -> Node:
        field = tree.child_by_field_name
        match tree.type:
            case "command":
                # The grammar gives the words after a redirection to the redirection.
                strays = [w for r in redirects for w in r.children_by_field_name("destination")[1:]]
                return shell_commands.translate(self, tree, strays)
            case "variable_assignment" | "variable_assignments" | "declaration_command":
                shell_commands.declare(self.words, tree)
            case "unset_command":
                for name in map(self.words.value, inner):
                    self.words.values.pop(name, None)
            case "test_command":
                if why := shell_tests.fault(tree, self.dash):
                    return flow.Doubt(self.place(tree), why, True)
                tested = shell_tests.words_of(tree, self.words)[1:]
                return shell_tests.translate(self.words.scene(), tested, self.place(tree))
            case "negated_command":
                return flow.negated(self._looked_at(partial(self.block, inner)))
            case "pipeline":
                inner[1:] = [s for s in inner[1:] if not _LOGS_ITS_INPUT.fullmatch(syntax.text(s))]
                stages = [self._apart(partial(self._statement, stage)) for stage in inner]
                return flow.series(*map(Aside, stages))
            case "subshell":
                return Frame("process", self._apart(partial(self.block, inner)))
            case "compound_statement" | "do_group" if tree.children[0].type != "((":
                return self.block(inner)
            case "if_statement":
                return self._if(tree, [part for part in inner if part.type.endswith("_clause")])
            case "while_statement":
                self.words.forget_answers()
                self.words.forget_assigned(tree)
                test = self._looked_at(partial(self.block, inner[:-1]))
                test = flow.negated(test) if tree.children[0].type == "until" else test
                lasting = not re.search(r"\b(read|getopts)\b|\$#| -l[te] ", syntax.text(inner[0]))
                lasting |= _is_fed_for_ever(tree)
                return flow.Loop(test, self._maybe(partial(self.block, inner[-1:])), lasting)
            case "for_statement" | "c_style_for_statement":
                return self._for(tree, partial(self._maybe, partial(self.block, inner[-1:])))
            case "case_statement":
                items = [item for item in inner if item.type == "case_item"]
                return self._cases(self.words.value(field("value")), items)
            case "function_definition":
                own = [*tree.children_by_field_name("redirect"), *redirects]
                body = partial(self._statement, tree.children_by_field_name("body")[0], own)
                called = partial(self._within, self._origin, self._inline, body)
                name = syntax.text(field("name"))
                self.functions[name] = [called]
                if name in self.trapped:
                    return flow.Doubt(self.place(tree), f"it defines {name} again after a trap")
            case _:
                self.words.value(tree)
        return EITHER

    def _if(self, tree: Tree, clauses: list[Tree]) -> Node:
        own = [part for part in syntax.parts(tree) if not part.type.endswith("_clause")]
        then = next((child.start_byte for child in tree.children if child.type == "then"), 0)
        test = self._looked_at(partial(self.block, [p for p in own if p.start_byte < then]))
        body = self._maybe(partial(self.block, [p for p in own if p.start_byte > then]))
        return flow.If(test, body, self._if(clauses[0], clauses[1:]) if clauses else TRUE)

    def _cases(self, word: str, items: list[Tree]) -> Node:
        bodies, ask = list(map(self._case, items)), self._scene.trail.answers.get(word)
        patterns = [syntax.text(item).partition(")")[0].strip() for item in items]
        if ask and patterns[:1] == ["0"] and patterns[-1] == "*":
            return flow.If(ask, reduce(partial(flow.If, EITHER), bodies[1:]), bodies[0])
        return flow.one_of(bodies)

    def _case(self, item: Tree) -> Node:
        patterns = item.children_by_field_name("value")
        return self._maybe(
            partial(self.block, [p for p in syntax.parts(item) if p not in patterns])
        )

    def _for(self, tree: Tree, body: Callable[[], Node]) -> Node:
        items = self.words.split(tree.children_by_field_name("value"))
        name, turns = syntax.text(tree.child_by_field_name("variable")), []
        known = 0 < len(items) <= flow.MOST_TURNS and not re.search(r"[\0*?[{]", "".join(items))
        if not known:
            self.words.forget_assigned(tree)
        for item in items if known else [UNKNOWN]:
            self.words.values[name] = item
            turns.append(body())
        self.words.values[name] = UNKNOWN
        endless = tree.type != "for_statement" and not tree.child_by_field_name("condition")
        return flow.unrolled(turns) if known else flow.Loop(EITHER, turns[0], endless)

    def _substitute(self, tree: Tree) -> None:
        captured, self.captured = self.captured, True
        strict, self.strict = self.strict, False  # bash drops `set -e` in there
        node = self._apart(partial(self.block, syntax.parts(tree)))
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


def _is_and(tree: Tree) -> bool:
    return tree.type == "list" and any(child.type == "&&" for child in tree.children)


def _is_fed_for_ever(loop: Tree) -> bool:
    whole = loop.parent
    fed = whole is not None and whole.type in ("pipeline", "redirected_statement")
    return fed and bool(_FOLLOWS.search(syntax.text(whole).replace(syntax.text(loop), "")[:4000]))
