"""Translate a shell script's structure: lists, branches, loops, redirections."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from tree_sitter import Node as Tree

from killgate.schedulers import flow, shell_commands, shell_tests, syntax
from killgate.schedulers.flow import EITHER, FALSE, TRUE, Act, Aside, Frame, Node
from killgate.schedulers.model import UNKNOWN, Place
from killgate.schedulers.scene import TOO_INTRICATE, Scene
from killgate.schedulers.shell_words import Words

# Emptying these loses nothing that the job made.
_EXPENDABLE = re.compile(
    r"^/dev/|^/proc/|^\d$|^-$|(?<![a-z])(logs?|lock)(?![a-z])[^/]*$|/logs?/|\.(out|err)$"
)
_LOGS_ITS_INPUT = re.compile(r"(\S*/)?(logger( -[tp] [\w./-]+| -[is])*|tee( -a)? [\w./~-]*\.log)")
_FOLLOWS = re.compile(r"\b(tail|journalctl)\b[^|]* -(\w*[fF]|-follow)|\binotifywait\b")
_CAN_END_A_STRICT_SHELL = ("command", "pipeline", "subshell", "test_command")


class Shell:
    def __init__(self, scene: Scene, argv: list[str], strict: bool) -> None:
        self.words = Words(scene, argv, self._substitute)
        self.strict = strict  # set -e
        self.functions: dict[str, list[Callable[[], Node]]] = {}  # the bodies that each may have
        self.reader = ""  # the text of one that it has sourced
        self.captured = False  # its output goes into a word
        self.calling: set[str] = set()
        self._scene = scene
        self._origin, self._inline = Place(""), False
        self._tested = False  # set -e does not act on a command whose result is looked at
        self._substituted: list[Aside] = []

    def script(self, code: str, origin: Place, inline: bool) -> Node:
        root = syntax.parse("shell", code + "\n")
        return self._within(origin, inline, partial(self.block, syntax.parts(root)))

    def place(self, tree: Tree) -> Place:
        return self._origin if self._inline else Place(self._origin.file, syntax.line(tree))

    def block(self, trees: Sequence[Tree]) -> Node:
        return flow.series(*[self._listed(tree) for tree in trees])

    def _listed(self, tree: Tree) -> Node:
        if tree.next_sibling and tree.next_sibling.type == "&":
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
                return flow.series(*self._redirected(redirects), EITHER)
            return self._statement(body, redirects)
        if tree.type == "list":  # a redirection belongs to its last command
            first = self._looked_at(partial(self._statement, inner[0]))
            if any(child.type == "&&" for child in tree.children):
                return flow.both(first, self._statement(inner[-1], redirects))
            return flow.either(first, self._maybe(partial(self._statement, inner[-1], redirects)))
        outer, self._substituted = self._substituted, []
        if tree.type == "command":
            redirects = [*tree.children_by_field_name("redirect"), *redirects]
        opened = self._redirected(redirects)
        captured, self.captured = self.captured, self.captured and not _to_file(redirects)
        node = self._plain(tree, inner, redirects)
        if isinstance(node, Act) and node.talk and any(map(self._feeds_a_file, redirects)):
            node = node._replace(talk=False)
        if tree.type == "variable_assignment" and self._substituted:  # it ends as its `$(...)` does
            node = Frame("process", self._substituted.pop().body)
        self.words.note_exit(flow.ask_of(node))
        node = flow.series(*self._substituted, *opened, node)
        self._substituted, self.captured = outer, captured
        if self.strict and not self._tested and tree.type in _CAN_END_A_STRICT_SHELL:
            return flow.either(node, flow.Leave("process", FALSE))
        return node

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
                for name in map(syntax.text, inner):
                    self.words.values.pop(name, None)
            case "test_command":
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
                test = self._looked_at(partial(self.block, inner[:-1]))
                test = flow.negated(test) if tree.children[0].type == "until" else test
                lasting = not re.search(r"\b(read|getopts)\b|\$#| -l[te] ", syntax.text(inner[0]))
                lasting |= _is_fed_for_ever(tree)
                return flow.Loop(test, self._maybe(partial(self.block, inner[-1:])), lasting)
            case "for_statement" | "c_style_for_statement":
                return self._for(tree, partial(self._maybe, partial(self.block, inner[-1:])))
            case "case_statement":
                self.words.value(field("value"))
                return flow.one_of([self._case(item) for item in inner if item.type == "case_item"])
            case "function_definition":
                body = partial(self.block, tree.children_by_field_name("body"))
                called = partial(self._within, self._origin, self._inline, body)
                self.functions[syntax.text(field("name"))] = [called]
            case _:
                self.words.value(tree)
        return EITHER

    def _if(self, tree: Tree, clauses: list[Tree]) -> Node:
        own = [part for part in syntax.parts(tree) if not part.type.endswith("_clause")]
        then = next((child.start_byte for child in tree.children if child.type == "then"), 0)
        test = self._looked_at(partial(self.block, [p for p in own if p.start_byte < then]))
        body = self._maybe(partial(self.block, [p for p in own if p.start_byte > then]))
        return flow.If(test, body, self._if(clauses[0], clauses[1:]) if clauses else TRUE)

    def _case(self, item: Tree) -> Node:
        patterns = item.children_by_field_name("value")
        return self._maybe(
            partial(self.block, [p for p in syntax.parts(item) if p not in patterns])
        )

    def _for(self, tree: Tree, body: Callable[[], Node]) -> Node:
        items = self.words.split(tree.children_by_field_name("value"))
        name, turns = syntax.text(tree.child_by_field_name("variable")), []
        known = 0 < len(items) <= flow.MOST_TURNS and not re.search(r"[\0*?[{]", "".join(items))
        for item in items if known else [UNKNOWN]:
            self.words.values[name] = item
            turns.append(body())
        self.words.values[name] = UNKNOWN
        endless = tree.type != "for_statement" and not tree.child_by_field_name("condition")
        return flow.unrolled(turns) if known else flow.Loop(EITHER, turns[0], endless)

    def _redirected(self, redirects: Sequence[Tree]) -> list[Node]:
        """The shell empties a file before the command, guard or not, has started."""
        nodes: list[Node] = []
        for redirect in redirects:
            target = self.words.value(redirect.child_by_field_name("destination"))
            empties = any(child.type in (">", ">|", "&>", ">&") for child in redirect.children)
            if empties and not _EXPENDABLE.search(target):
                nodes.append(Act(self.place(redirect), "emptying a file with >"))
            for part in syntax.parts(redirect) if redirect.type != "file_redirect" else []:
                if part.type.endswith("_redirect"):
                    nodes += self._redirected([part])
                elif part.type == "pipeline" or part == redirect.child_by_field_name("right"):
                    nodes.append(Aside(self._statement(part)))
                else:
                    self.words.value(part)
        return nodes

    def _feeds_a_file(self, redirect: Tree) -> bool:
        """Printing into a file that is no log may be the job's real work."""
        appends = any(child.type in (">>", "&>>") for child in redirect.children)
        destination = redirect.child_by_field_name("destination")
        return appends and not _EXPENDABLE.search(self.words.value(destination))

    def _substitute(self, tree: Tree) -> None:
        captured, self.captured = self.captured, True
        node = self._apart(partial(self.block, syntax.parts(tree)))
        self._substituted.append(Aside(node))
        self.captured = captured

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
        functions = dict(self.functions)
        node = translate()
        self.words.forget_changes(values, argv)
        self.strict &= strict
        for name, earlier in functions.items():
            if self.functions[name] is not earlier:
                self.functions[name] = list(dict.fromkeys(earlier + self.functions[name]))
        return node

    def _apart(self, translate: Callable[[], Node]) -> Node:
        """A subshell, whose changes end with it."""
        outer = dict(self.words.values), self.words.argv, dict(self.functions), self.strict
        node = translate()
        self.words.values, self.words.argv, self.functions, self.strict = outer
        return node


def _is_fed_for_ever(loop: Tree) -> bool:
    whole = loop.parent
    fed = whole is not None and whole.type in ("pipeline", "redirected_statement")
    return fed and bool(_FOLLOWS.search(syntax.text(whole).replace(syntax.text(loop), "")[:4000]))


def _to_file(redirects: Sequence[Tree]) -> bool:
    return any(re.match(r"[\d&]?>>? *(?![&> ]|/dev/)", syntax.text(r)) for r in redirects)
