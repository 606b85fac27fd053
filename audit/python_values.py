"""Work out Python's expressions: what each does, and its value where that is a path or a name."""

import ast
import os
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from killgate.audit import calls, flow
from killgate.audit.calls import Answer, Function, Items, Name, Result, Value, text_of
from killgate.audit.flow import EITHER, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import Scene, bounded

_PATH_METHODS = (
    *("exists", "is_file", "is_dir", "expanduser", "resolve", "absolute", "joinpath"),
    *("as_posix", "read_text"),
)


class Expressions(ABC):
    def __init__(self, scene: Scene, origin: Place, inline: bool) -> None:
        self.scene = scene
        self.origin = origin
        self._inline = inline
        self.names = ChainMap[str, Value]({"__name__": "__main__", "__file__": origin.file})
        self.members: dict[str, Value] = {}  # of the script's own modules, by dotted name
        self.folders: list[str] = []  # where those are looked for
        self._awaited: set[ast.expr] = set()

    @abstractmethod
    def function(self, tree: ast.Lambda) -> Function: ...

    def place(self, tree: ast.expr | ast.stmt) -> Place:
        return self.origin if self._inline else Place(self.origin.file, tree.lineno)

    def test(self, tree: ast.expr) -> Node:
        return self.evaluate(tree)[0]

    def evaluate(self, tree: ast.expr) -> Result:
        match tree:
            case ast.Constant(fixed):
                word = str(fixed) if type(fixed) is str or fixed in range(256) else UNKNOWN
                return flow.Fixed(bool(fixed)), word
            case ast.Name(name):
                value = self.names.get(name, Name(name))
                return value.ask if isinstance(value, Answer) else EITHER, value
            case ast.Attribute(owner, attribute):
                node, value = self.evaluate(owner)
                if isinstance(value, Answer) and attribute == "returncode":
                    return node, value
                return flow.series(node, EITHER), self._attribute(value, attribute)
            case ast.Call(
                ast.Name("any"), [ast.GeneratorExp(test, [loop]) | ast.ListComp(test, [loop])]
            ):
                turns = self.turns(loop.target, loop.iter, lambda: self.test(test))
                if turns and not loop.ifs:
                    asked = reduce(flow.either, turns)
                    return asked, Answer(asked)
                return self._call(tree)
            case ast.Call():
                return self._call(tree)
            case ast.Await(inner) | ast.FormattedValue(inner, conversion=-1):
                self._awaited.add(inner)
                return self.evaluate(inner)
            case ast.NamedExpr(target, inner):
                node, self.names[target.id] = self.evaluate(inner)
                return node, self.names[target.id]
            case ast.Subscript(ast.Attribute(owner, "parents"), ast.Constant(int(level))):
                node, value = self.evaluate(owner)
                return node, text_of(value).rsplit("/", level + 1)[0]
            case ast.UnaryOp(ast.Not(), inner):
                return flow.negated(self.test(inner)), UNKNOWN
            case ast.BoolOp(operator, operands):
                node, value = self.evaluate(operands[0])
                for later, other in map(self.evaluate, operands[1:]):
                    join = flow.either if isinstance(operator, ast.Or) else flow.both
                    node, value = join(node, later), calls.joined(join, value, other)
                return node, value
            case ast.IfExp(test, then, otherwise):
                return flow.If(self.test(test), self.test(then), self.test(otherwise)), UNKNOWN
            case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant(wanted)]):
                return flow.Fixed(self.names["__name__"] == wanted), UNKNOWN
            case ast.Compare(left, [ast.Is() | ast.Eq()], [ast.Constant(bool(yes))]):
                node, value = self.evaluate(left)
                # A reader's answer is a bool; an exit code, or a finished process, is not.
                if not isinstance(value, Answer) or value.is_code:
                    return flow.series(node, EITHER), UNKNOWN
                return node if yes else flow.negated(node), UNKNOWN
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(int(number))]):
                node, value = self.evaluate(left)
                if isinstance(value, Answer):
                    written = "==" if isinstance(sign, ast.Eq) else "!="
                    return flow.compared(node, written, str(int(number)), self.place(tree)), UNKNOWN
                return flow.series(node, EITHER), UNKNOWN
            case ast.Lambda():
                return EITHER, self.function(tree)
        results = [self.evaluate(inner) for inner in _operands(tree)]
        values = [value for _, value in results]
        done = flow.series(*(flow.Aside(node) for node, _ in results), EITHER)
        if isinstance(tree, ast.Subscript) and UNKNOWN in self._combined(tree, values):
            done = flow.series(flow.Slip(), done)
        if isinstance(tree, ast.List | ast.Tuple):
            return done, Items(tuple(map(bounded, map(text_of, values))))
        return done, bounded(self._combined(tree, values))

    def turns(self, target: ast.expr, items: ast.expr, body: Callable[[], Node]) -> list[Node]:
        """One for each item of a short list. Empty for anything else."""
        node, value = self.evaluate(items)
        if not isinstance(target, ast.Name):
            return []
        turns = []
        for item in calls.few(value):
            self.names[target.id] = item
            turns.append(flow.series(node, body()))
        self.names[target.id] = UNKNOWN
        return turns

    def _combined(self, tree: ast.expr, values: list[Value]) -> str:
        words = list(map(text_of, values))
        match tree:
            case ast.JoinedStr() | ast.BinOp(op=ast.Add()):
                return "".join(words)
            case ast.BinOp(op=ast.Div()):
                return os.path.join(*words)
            case ast.Subscript() if values[0] == Name("os.environ"):
                return self.scene.environment.get(words[1], UNKNOWN)
        return UNKNOWN

    def _attribute(self, owner: Value, attribute: str) -> Value:
        if isinstance(owner, Name):
            member = owner.member(attribute)
            return self.members.get(member.dotted, member)
        if attribute == "parent" and "/" in text_of(owner):
            return os.path.dirname(text_of(owner))
        return UNKNOWN

    def _call(self, tree: ast.Call) -> Result:
        given: list[Value] = []
        if isinstance(tree.func, ast.Attribute):
            first, owner = self.evaluate(tree.func.value)
            callee = self._attribute(owner, tree.func.attr)
            if not isinstance(owner, Name):
                is_path = tree.func.attr in _PATH_METHODS
                callee, given = Name(f"{'Path' * is_path}.{tree.func.attr}"), [owner]
        else:
            first, callee = self.evaluate(tree.func)
        if callee == Name("sys.exit") and isinstance(
            code := next(iter(tree.args), None), ast.IfExp
        ):
            ends = [
                self.test(ast.copy_location(ast.Call(tree.func, [end], []), tree))
                for end in (code.body, code.orelse)
            ]
            return flow.If(self.test(code.test), *ends), UNKNOWN
        if callee == Name("asyncio.run"):
            self._awaited.update(tree.args)
        plain = [self.evaluate(argument) for argument in tree.args]
        named = {keyword.arg or "": self.evaluate(keyword.value) for keyword in tree.keywords}
        given += [value for _, value in plain]
        if callee in (Name("sys.path.insert"), Name("sys.path.append")) and given:
            self.folders.append(self.scene.path(text_of(given[-1])))
        if callee == Name("os.chdir") and self.names["__name__"] == "__main__":
            self.scene, callee = replace(self.scene, folder=UNKNOWN), Name("str")
        values = {name: value for name, (_, value) in named.items()}
        if callee in (Name("open"), Name("argparse.FileType")):
            mode = values.get("mode", [*given, "r", "r"][callee == Name("open")])
            callee = Name("open to read" if mode in ("r", "rb", "rt") else "open")
        node, value = calls.call(self.scene, callee, given, values, self.place(tree))
        if isinstance(callee, Function) and callee.suspends and tree not in self._awaited:
            node, value = flow.Aside(node), UNKNOWN  # it runs later, or never
        return flow.series(first, *(done for done, _ in (*plain, *named.values())), node), value


def _operands(tree: ast.AST) -> list[ast.expr]:
    found = []
    for child in ast.iter_child_nodes(tree):
        found += [child] if isinstance(child, ast.expr) else _operands(child)
    return found
