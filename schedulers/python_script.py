"""Translate a Python script's statements, and those of its own modules."""

import ast
import os
import warnings
from collections import ChainMap
from functools import lru_cache, partial

from killgate.schedulers import calls, flow
from killgate.schedulers.calls import Context, Function, Name, Value
from killgate.schedulers.flow import EITHER, FALSE, TRUE, Aside, Doubt, Leave, Node
from killgate.schedulers.model import UNKNOWN, Place
from killgate.schedulers.python_values import Expressions
from killgate.schedulers.scene import TOO_INTRICATE, Scene, is_reader

# A handler for these may be reached without the check having ended the script.
_SWALLOWING = ("BaseException", "SystemExit", "ImportError", "ModuleNotFoundError")
_CATCHING_A_REFUSAL = (
    "Exception",
    "Refused",
    "KillgateError",
    "CalledProcessError",
    "SubprocessError",
)
_ENDLESS = ("itertools.count(", "itertools.cycle(", "count(", "cycle(")


class Python(Expressions):
    def __init__(self, scene: Scene, origin: Place, inline: bool) -> None:
        super().__init__(scene, origin, inline)
        self._calling: set[ast.AST] = set()
        self._imported: set[str] = {origin.file}
        pythonpath = scene.environment.get("PYTHONPATH", "").split(":")
        own = scene.folder if inline else os.path.dirname(os.path.realpath(origin.file))
        self.folders = [own, *map(scene.path, filter(None, pythonpath))]

    def script(self, code: str) -> Node:
        try:
            with warnings.catch_warnings(action="ignore"):
                module = ast.parse(code)
        except (SyntaxError, ValueError, MemoryError):
            return Doubt(self.origin, "the audit cannot parse this Python code")
        return self._block(module.body)

    def _block(self, statements: list[ast.stmt]) -> Node:
        return flow.series(*[self._statement(statement) for statement in statements])

    def _statement(self, tree: ast.stmt) -> Node:
        if self.scene.is_spent():
            return Doubt(self.place(tree), TOO_INTRICATE)
        match tree:
            case ast.Import(names):
                return flow.series(*[self._import(a.name, a.asname, None) for a in names])
            case ast.ImportFrom(module, names):
                return flow.series(*[self._import(module or "", a.asname, a.name) for a in names])
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                inline = partial(self._inlined, tree, self.names)
                function = self._opaque(tree) if tree.decorator_list else Function(inline)
                self.names[tree.name] = function
                defaults = filter(None, [*tree.args.defaults, *tree.args.kw_defaults])
                return flow.series(*map(self.test, defaults), EITHER)
            case ast.Global(names) | ast.Nonlocal(names):
                for name in names:
                    calls.forget(self.names, name)
            case ast.ClassDef():
                self.names[tree.name] = self._opaque(tree)
                return self._block([s for s in tree.body if not hasattr(s, "decorator_list")])
            case ast.Assign(targets, value):
                return self._bind(targets, *self.evaluate(value))
            case ast.AnnAssign(target, _, value):
                return self._bind([target], *self.evaluate(value)) if value else EITHER
            case ast.AugAssign(target, _, value):
                return self._bind([target], self.test(value), UNKNOWN)
            case ast.If(test, body, otherwise):
                return flow.If(self.test(test), self._maybe(body), self._maybe(otherwise))
            case ast.While(test, body, otherwise):
                calls.forget_answers(self.names)
                loop = flow.Loop(self.test(test), self._maybe(body), lasting=True)
                return flow.series(loop, self._maybe(otherwise))
            case ast.For() | ast.AsyncFor():
                if turns := self.turns(tree.target, tree.iter, partial(self._maybe, tree.body)):
                    return flow.series(flow.unrolled(turns), self._maybe(tree.orelse))
                items = self._bind([tree.target], self.test(tree.iter), UNKNOWN)
                lasting = ast.unparse(tree.iter).startswith(_ENDLESS)
                loop = flow.Loop(EITHER, self._maybe(tree.body), lasting)
                return flow.series(items, loop, self._maybe(tree.orelse))
            case ast.With() | ast.AsyncWith():
                return flow.series(*map(self._enter, tree.items), self._block(tree.body))
            case ast.Try() | ast.TryStar():
                return self._try(tree)
            case ast.Match(subject, cases):
                choices = flow.one_of([self._maybe(case.body) for case in cases])
                return flow.series(self.test(subject), choices)
            case ast.Return(value):
                return Leave("function", self.test(value) if value else FALSE)
            case ast.Raise(error):
                self.scene.trail.raises += 1
                return Leave("try", flow.series(self.test(error) if error else EITHER, FALSE))
            case ast.Break() | ast.Continue():
                return Leave("loop" if isinstance(tree, ast.Break) else "turn", TRUE)
            case ast.Expr(value) | ast.Assert(value):
                return self.test(value)
        return EITHER

    def _opaque(self, tree: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
        """A class, or a function that a decorator may have replaced."""
        act = self.scene.act(self.place(tree), f"{tree.name}()", ast.unparse(tree))
        return Function(lambda given, named: act)

    def _enter(self, item: ast.withitem) -> Node:
        node, value = self.evaluate(item.context_expr)
        entered = flow.series(node, value.enter) if isinstance(value, Context) else node
        return self._bind([item.optional_vars] if item.optional_vars else [], entered, value)

    def _bind(self, targets: list[ast.expr], node: Node, value: Value) -> Node:
        """Assign a value, which `node` has worked out."""
        for target in targets:
            for name in ast.walk(target):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    self.names[name.id] = value if name is target else UNKNOWN
            if not isinstance(target, ast.Name) and "KILLGATE_HOME" in ast.unparse(target):
                return Doubt(self.place(target), "it changes KILLGATE_HOME as it runs", True)
            if isinstance(target, ast.Subscript | ast.Attribute):
                node = flow.series(node, self.test(target))
        return node

    def _maybe(self, statements: list[ast.stmt]) -> Node:
        before = dict(self.names.maps[0])
        node = self._block(statements)
        changed = [name for name, value in before.items() if self.names[name] != value]
        self.names.update(dict.fromkeys(changed, UNKNOWN))
        return node

    def _try(self, tree: ast.Try | ast.TryStar) -> Node:
        before = self.scene.trail.raises
        body = self._block([*tree.body, *tree.orelse])
        raises = self.scene.trail.raises > before  # its own, which any handler may be meant for
        early, late = list[Node](), list[Node]()
        raised: Node = Leave("try", FALSE)
        for handler in tree.handlers:
            caught = ast.unparse(handler.type) if handler.type else "BaseException"
            node = flow.series(flow.Mishap(), self._maybe(handler.body))
            (early if any(name in caught for name in _SWALLOWING) else late).append(node)
            if raises or any(name in caught for name in _CATCHING_A_REFUSAL):
                raised = flow.If(EITHER, node, raised)
        tried: Node = flow.If(flow.Frame("try", flow.series(body, TRUE)), flow.one_of(late), raised)
        for node in early:
            tried = flow.If(EITHER, tried, node)
        return flow.series(Aside(self._block(tree.finalbody)), tried)  # it runs on any exit

    def _inlined(
        self,
        tree: ast.FunctionDef | ast.AsyncFunctionDef,
        outer: ChainMap[str, Value],
        given: list[Value],
        named: dict[str, Value],
    ) -> Node:
        if tree in self._calling or _is_generator(tree):
            return flow.Act(self.place(tree), f"{tree.name}()")
        parameters = [arg.arg for arg in ast.walk(tree.args) if isinstance(arg, ast.arg)]
        own: dict[str, Value] = dict.fromkeys(parameters, UNKNOWN)
        own |= dict(zip(parameters, given, strict=False)) | named
        self._calling.add(tree)
        caller, self.names = self.names, outer.new_child(own)
        body = self._block(tree.body)
        self.names = caller
        self._calling.discard(tree)
        return flow.series(body, FALSE)

    def _import(self, module: str, alias: str | None, member: str | None) -> Node:
        """A module beside the script may be a reader, or may act as it is imported."""
        dotted = ".".join(filter(None, (module, member)))
        stems = [
            f"{top}/{name.replace('.', '/')}" for name in (dotted, module) for top in self.folders
        ]
        paths = [path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")]
        path = next(filter(os.path.isfile, paths), "")
        code = self.scene.source(path) if path else ""
        bound = alias or member or module.partition(".")[0]
        reader = code if code and is_reader(code) else ""
        self.names[bound] = Name(dotted if alias or member else bound, reader)
        if member == "*":
            for name in ("exit_if_paused", "is_paused"):
                self.names[name] = Name(f"{module}.{name}", reader)
        if code is None:
            return Doubt(Place(path), "this module cannot be read")
        if reader or not code or path in self._imported:
            return EITHER
        self._imported.add(path)
        inner = Python(self.scene.deeper(), Place(path), inline=False)
        inner.names["__name__"] = module
        inner.folders, inner._imported = self.folders, self._imported
        node = inner.script(code)
        if member and member in inner.names:
            self.names[bound] = inner.names[member]
        self.members |= {f"{dotted}.{name}": value for name, value in inner.names.items()}
        return node


@lru_cache(maxsize=256)
def _is_generator(function: ast.AST) -> bool:
    return any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(function))
