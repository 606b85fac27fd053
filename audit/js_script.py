"""Translate the statements of a JavaScript or TypeScript file, and those of its own modules."""

import os
import re
from collections import ChainMap
from functools import partial

from tree_sitter import Node as Tree

from killgate.audit import calls, flow, syntax
from killgate.audit.calls import Function, Name, Result, Value
from killgate.audit.flow import EITHER, FALSE, TRUE, Aside, Doubt, Leave, Node
from killgate.audit.js_values import Expressions
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import TOO_INTRICATE, Scene, is_reader

_ENDINGS = ("", ".js", ".cjs", ".mjs", ".ts", "/index.js", "/index.ts")
_DECLARATIONS = re.compile(r"(interface|type_alias|\w*function|ambient)_declaration")


class JavaScript(Expressions):
    def __init__(self, scene: Scene, origin: Place, inline: bool) -> None:
        super().__init__(scene, origin, inline)
        self._calling: dict[int, bool] = {}  # whether each has called itself
        self._imported = {origin.file}
        self._returned: Value = UNKNOWN

    def script(self, code: str) -> Node:
        statements = syntax.parts(syntax.parse(code))
        # Imports run first, wherever they stand.
        statements.sort(key=lambda tree: not tree.child_by_field_name("source"))
        return flow.Frame("function", self._block(statements))

    def function(self, tree: Tree) -> Function:
        return Function(partial(self._inlined, tree, self.names), tree.children[0].type == "async")

    def module(self, specifier: str) -> Result:
        """A module beside the script may be a reader, or may act as it is loaded."""
        if not specifier.startswith((".", "/", UNKNOWN)):
            return EITHER, Name(specifier.removeprefix("node:"))
        stem = os.path.normpath(os.path.join(self.folder, specifier))
        paths = [stem + ending for ending in _ENDINGS] + [re.sub(r"js$", "ts", stem)]
        path = next(filter(os.path.isfile, paths), stem)
        code = self.scene.source(path)
        if code is None:
            return Doubt(self.origin, f"its module {specifier} cannot be read"), UNKNOWN
        if is_reader(code):
            return EITHER, Name("reader", code)
        if path in self._imported or path.endswith(".json"):
            return EITHER, Name(specifier)
        self._imported.add(path)
        inner = JavaScript(self.scene.deeper(), Place(path), inline=False)
        inner.is_main, inner._imported = False, self._imported
        node = inner.script(code)
        exported = re.findall(r"(?m)^export (?:async )?(?:function|const) (\w+)", code)
        for listed in re.findall(r"(?m)^(?:module\.exports ?=|export) ?\{([\w\s,]*)\}", code):
            exported += map(str.strip, listed.split(","))
        self.members |= {f"{specifier}.{n}": inner.names[n] for n in exported if n in inner.names}
        return node, Name(specifier)

    def _block(self, trees: list[Tree]) -> Node:
        for tree in trees:  # functions are hoisted
            declared = tree.child_by_field_name("declaration") or tree
            if declared.type == "function_declaration":
                name = syntax.text(declared.child_by_field_name("name"))
                self.names[name] = self.function(declared)
        return flow.series(*[self._statement(tree) for tree in trees])

    def _statement(self, tree: Tree | None) -> Node:
        if tree is None or _DECLARATIONS.fullmatch(tree.type):
            return EITHER
        if self.scene.is_spent():
            return Doubt(self.place(tree), TOO_INTRICATE)
        if tree.has_error:
            return Doubt(self.place(syntax.first_error(tree)), "the audit cannot parse this code")
        field, inner = tree.child_by_field_name, syntax.parts(tree)
        match tree.type:
            case "statement_block" | "else_clause" | "switch_case" | "switch_default":
                outer, self.names = self.names, self.names.new_child()
                node = self._block(inner)
                self.names = outer
                return node
            case "import_statement" | "export_statement" if source := field("source"):
                node, value = self.module(syntax.js_string(source))
                self._bind(inner[0], value)
                return node
            case "export_statement" | "lexical_declaration" | "variable_declaration":
                return self._block(inner)
            case "variable_declarator":
                node, value = self.evaluate(field("value"))
                if tree.parent and tree.parent.type == "variable_declaration":  # a `var`
                    calls.forget(self.names, syntax.text(inner[0]))
                self._bind(inner[0], value)
                return flow.series(self._defaults(inner[0]), node)
            case "if_statement":
                test = self.test(field("condition"))
                then, otherwise = field("consequence"), field("alternative")
                return flow.If(test, self._maybe(then), self._maybe(otherwise))
            case "while_statement" | "do_statement" | "for_statement" | "for_in_statement":
                body = field("body")
                endless = bool(re.match(r"do\b|while\b|for\s*\([^;]*;\s*;", syntax.text(tree)[:80]))
                if endless:
                    calls.forget_answers(self.names)
                if tree.type == "while_statement":
                    return flow.Loop(self.test(field("condition")), self._statement(body), True)
                if turns := self._turns(tree):
                    return flow.unrolled(turns)
                head = [Aside(self._statement(part)) for part in inner if part != body]
                return flow.series(*head, flow.Loop(EITHER, self._statement(body), endless))
            case "switch_statement":
                cases = [self._statement(case) for case in syntax.parts(field("body"))]
                return flow.series(
                    self.test(field("value")), flow.Frame("loop", flow.one_of(cases))
                )
            case "try_statement":
                return self._try(tree)
            case "labeled_statement" | "catch_clause" | "finally_clause":
                return self._statement(field("body"))
            case "return_statement":
                node, self._returned = self.evaluate(inner[0]) if inner else (FALSE, UNKNOWN)
                return Leave("function", node)
            case "throw_statement":
                return Leave("try", flow.series(*map(self.test, inner), FALSE))
            case "break_statement" | "continue_statement":
                return Leave("loop" if tree.type == "break_statement" else "turn", TRUE)
        return self.test(tree)

    def _turns(self, loop: Tree) -> list[Node]:
        """One for each item, if it is a `for ... of` over a short list."""
        field, turns = loop.child_by_field_name, []
        if syntax.text(field("operator")) == "of":
            node, items = self.evaluate(field("right"))
            for item in calls.few(items):
                self.names = self.names.new_child({syntax.text(field("left")): item})
                turns.append(flow.series(node, self._maybe(field("body"))))
                self.names = self.names.parents
        return turns

    def _maybe(self, branch: Tree | None) -> Node:
        imported = set(self._imported)
        node = self._statement(branch)
        self._imported &= imported
        return node

    def _try(self, tree: Tree) -> Node:
        if re.search(r"\breturn\b", syntax.text(tree.child_by_field_name("finalizer"))):
            return Doubt(self.place(tree), calls.FINALLY_RETURNS)
        body, handler, last = (
            self._statement(tree.child_by_field_name(name))
            for name in ("body", "handler", "finalizer")
        )
        caught = flow.series(flow.Mishap(), handler)
        raised = caught if tree.child_by_field_name("handler") else Leave("try", FALSE)
        whole = flow.Frame("try", flow.series(body, TRUE))
        tried: Node = flow.If(whole, flow.one_of([caught]), raised)
        if tree.child_by_field_name("handler"):
            tried = flow.Rescue(tried, caught)
        # A reader that fails to load leads straight to `catch`.
        if re.search(r"\b(require|import)\b", syntax.text(tree.child_by_field_name("body"))):
            tried = flow.If(EITHER, tried, caught)
        return flow.series(Aside(last), tried)

    def _defaults(self, pattern: Tree) -> Node:
        """What the default values in a pattern do."""
        if pattern.type.endswith("assignment_pattern"):
            return Aside(self.test(pattern.child_by_field_name("right")))
        if pattern.type.endswith("_parameter") and (value := pattern.child_by_field_name("value")):
            return Aside(flow.series(self.test(value), self._defaults(syntax.parts(pattern)[0])))
        return flow.series(*map(self._defaults, syntax.parts(pattern)), EITHER)

    def _bind(self, pattern: Tree, value: Value) -> None:
        inner, written = syntax.parts(pattern), syntax.text(pattern)
        match pattern.type:
            case "identifier":
                self.names[written] = value
            case "shorthand_property_identifier_pattern":
                self.names[written] = self.member(value, written)
            case "import_specifier" | "pair_pattern":
                self._bind(inner[-1], self.member(value, syntax.text(inner[0])))
            case "required_parameter" | "optional_parameter":
                self._bind(inner[0], value)
            case _:
                for part in inner:
                    self._bind(part, UNKNOWN if pattern.type == "array_pattern" else value)

    def _inlined(
        self, tree: Tree, outer: ChainMap[str, Value], given: list[Value], _: dict[str, Value]
    ) -> Result:
        if tree.id in self._calling:
            self._calling[tree.id] = True
            return EITHER, UNKNOWN  # its body is being translated already
        field = tree.child_by_field_name
        self._calling[tree.id] = False
        caller, self.names = self.names, outer.new_child()
        parameters = syntax.parts(field("parameters")) or tree.children_by_field_name("parameter")
        defaults = [self._defaults(parameter) for parameter in parameters]
        for number, parameter in enumerate(parameters):
            self._bind(parameter, given[number] if number < len(given) else UNKNOWN)
        body = field("body")
        if body and body.type == "statement_block":
            node = flow.series(*defaults, self._statement(body), FALSE)
            ends = [last.type for last in syntax.parts(body)[-1:]] == ["return_statement"]
            value = self._returned if ends and syntax.text(body).count("return") == 1 else UNKNOWN
        else:
            node, value = self.evaluate(body)
            node = flow.series(*defaults, node)
        self.names = caller
        if self._calling.pop(tree.id) and "setTimeout" in syntax.text(tree):  # it polls
            return flow.Loop(EITHER, flow.Frame("function", node), True), UNKNOWN
        return node, value
