"""Work out JavaScript's expressions: what each does, and its value if that is a path or a name."""

import os
import re
from abc import ABC, abstractmethod
from collections import ChainMap
from dataclasses import replace
from functools import reduce

from tree_sitter import Node as Tree

from killgate.audit import calls, flow, syntax
from killgate.audit.calls import Answer, Function, Items, Name, Result, Value, text_of
from killgate.audit.flow import EITHER, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import Scene, bounded

_ONLY_STREAMS = r"""\{(\s*(stdio|encoding): *["'][\w-]+["'],?)+\s*\}"""  # a child process's options
_VARIABLE = re.compile(r"(\$\{)?process\.env\.\w+\}?")
_STATIC = r"(\w+ )?static\b"
_TRANSPARENT = (
    *("parenthesized_expression", "await_expression", "as_expression", "non_null_expression"),
    *("template_substitution", "satisfies_expression", "expression_statement"),
)


class Expressions(ABC):
    def __init__(self, scene: Scene, origin: Place, inline: bool) -> None:
        self.scene = scene
        self.origin = origin
        self._inline = inline
        self.folder = scene.folder if inline else os.path.dirname(os.path.realpath(origin.file))
        self.names = ChainMap[str, Value]({"__dirname": self.folder, "__filename": origin.file})
        self.is_main = True
        self.members: dict[str, Value] = {}  # of the script's own modules, by dotted name

    @abstractmethod
    def function(self, tree: Tree) -> Function: ...

    @abstractmethod
    def module(self, specifier: str) -> Result: ...

    def place(self, tree: Tree) -> Place:
        return self.origin if self._inline else Place(self.origin.file, syntax.line(tree))

    def test(self, tree: Tree | None) -> Node:
        return self.evaluate(tree)[0]

    def evaluate(self, tree: Tree | None) -> Result:
        if tree is None:
            return EITHER, UNKNOWN
        field, inner = tree.child_by_field_name, syntax.parts(tree)
        operator = syntax.text(field("operator"))
        match tree.type:
            case "string":
                return EITHER, syntax.js_string(tree)
            case "number" | "string_fragment":
                return EITHER, syntax.text(tree)
            case "true" | "false":
                return flow.Fixed(tree.type == "true"), UNKNOWN
            case "identifier" | "meta_property":
                value = self.names.get(syntax.text(tree), Name(syntax.text(tree)))
                if isinstance(value, Answer) and not value.nullable:
                    return value.ask, value
                return EITHER, value
            case "member_expression":
                node, owner = self.evaluate(field("object"))
                if isinstance(owner, Answer) and syntax.text(field("property")) == "status":
                    return node, owner
                return flow.series(node, EITHER), self.member(owner, syntax.text(field("property")))
            case "call_expression" | "new_expression":
                return self._call(tree)
            case "arrow_function" | "function_expression":
                return EITHER, self.function(tree)
            case "class" | "class_declaration" | "abstract_class_declaration":
                own = [m for m in syntax.parts(field("body")) if re.match(_STATIC, syntax.text(m))]
                return flow.series(*map(self.test, own), EITHER), UNKNOWN
            case "method_definition" if any(child.type == "get" for child in tree.children):
                return calls.callback(self.scene, self.function(tree), self.place(tree)), UNKNOWN
            case "method_definition" | "generator_function":
                return EITHER, UNKNOWN
            case "unary_expression" if operator == "!":
                return flow.negated(self.test(field("argument"))), UNKNOWN
            case "ternary_expression":
                return flow.If(*map(self.test, inner)), UNKNOWN
            case "binary_expression" if operator in ("&&", "||", "??"):
                (left, value), (right, other) = map(self.evaluate, inner)
                if operator == "??" and not isinstance(value, str):  # `false` is not passed over
                    return flow.series(left, flow.Aside(right), EITHER), UNKNOWN
                join = flow.both if operator == "&&" else flow.either
                return join(left, right), calls.joined(join, value, other)
            case "binary_expression" if operator in ("==", "===") and inner[-1].type == "true":
                node, value = self.evaluate(inner[0])
                tells = isinstance(value, Answer) and not value.is_code
                return node if tells else flow.series(node, EITHER), UNKNOWN
            case "binary_expression" if syntax.text(tree) == "require.main === module":
                return flow.Fixed(self.is_main), UNKNOWN
            case "binary_expression" if syntax.text(inner[-1]) in ("0", "1") and "=" in operator:
                node, value = self.evaluate(inner[0])
                if isinstance(value, Answer):
                    at, number = self.place(tree), syntax.text(inner[-1])
                    return flow.series(
                        node, flow.compared(value.ask, operator, number, at)
                    ), UNKNOWN
                return flow.series(node, EITHER), UNKNOWN
            case "assignment_expression" | "augmented_assignment_expression":
                target = syntax.text(field("left"))
                if re.search(r"env\W+(KILLGATE_)?HOME\b", target):
                    return flow.Doubt(self.place(tree), calls.CHANGES_HOME, True), UNKNOWN
                calls.forget(self.names, target)
            case kind if kind in _TRANSPARENT and inner:
                return self.evaluate(inner[0])
        results = [self.evaluate(part) for part in inner]
        done = flow.series(*(flow.Aside(node) for node, _ in results), EITHER)
        if tree.type == "array":
            return done, Items(tuple(bounded(text_of(value)) for _, value in results))
        if tree.type == "object" and re.fullmatch(_ONLY_STREAMS, syntax.text(tree)):
            return done, ""
        joins = tree.type == "template_string" or operator == "+"
        pieces = (  # an unset variable is joined as "undefined"
            text_of(value) or UNKNOWN * bool(_VARIABLE.fullmatch(syntax.text(part)))
            for part, (_, value) in zip(inner, results, strict=True)
        )
        return done, bounded("".join(pieces)) if joins else UNKNOWN

    def member(self, owner: Value, name: str) -> Value:
        if not isinstance(owner, Name):
            return Name(f".{name}")
        if owner.dotted == "process.env":
            return self.scene.environment.get(name, "")
        if owner.dotted == "import.meta":
            return self.folder if name == "dirname" else self.origin.file
        member = owner if name == "default" else owner.member(name)
        return self.members.get(member.dotted, member)

    def _few(self, method: Tree | None) -> tuple[str, ...]:
        return calls.few(self.evaluate(method and method.child_by_field_name("object"))[1])

    def _call(self, tree: Tree) -> Result:
        field = tree.child_by_field_name
        first, callee = self.evaluate(field("function") or field("constructor"))
        results = [self.evaluate(argument) for argument in syntax.parts(field("arguments"))]
        given = [value for _, value in results]
        awaited = tree.parent is not None and tree.parent.type == "await_expression"
        if given and (loader := syntax.text(field("function"))) in ("require", "import"):
            node, value = self.module(text_of(given[0]))
            if loader == "import" and not awaited:
                node, value = flow.Aside(node), UNKNOWN
        elif callee == Name("process.chdir") and self.is_main:
            self.scene, node, value = replace(self.scene, folder=UNKNOWN), EITHER, UNKNOWN
        elif callee == Name("module.createRequire"):
            node, value = EITHER, UNKNOWN
        elif callee in (Name(".catch"), Name(".then"), Name(".finally")):
            handlers = [calls.callback(self.scene, f, self.place(tree)) for f in given]
            node, value = flow.series(*handlers, EITHER), UNKNOWN
        elif callee == Name(".some") and given and (items := self._few(field("function"))):
            asks = (calls.call(self.scene, given[0], [i], {}, self.place(tree))[0] for i in items)
            node = reduce(flow.either, asks)
            value = Answer(node)
        else:
            node, value = calls.call(self.scene, callee, given, {}, self.place(tree))
            if isinstance(callee, Function) and callee.suspends and not awaited:
                node, value = flow.Aside(node), UNKNOWN  # its caller does not wait for it
        arguments = [done for done, _ in results]
        if "?." in syntax.text(tree).removesuffix(syntax.text(field("arguments"))):
            arguments = list(map(flow.Aside, arguments))  # they may be skipped
        return flow.series(first, *arguments, node), value
