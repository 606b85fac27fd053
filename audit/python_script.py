"""Translate a Python script's statements, and those of its own modules."""

import ast
import os
import re
import sys
import warnings
from collections import ChainMap
from functools import lru_cache, partial

from killgate.audit import calls, flow
from killgate.audit.calls import Context, Function, Name, Result, Value
from killgate.audit.flow import EITHER, FALSE, TRUE, Aside, Doubt, Leave, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.python_values import Expressions
from killgate.audit.scene import TOO_INTRICATE, Scene, is_reader

# A handler for these may be reached without the check having ended the script.
_SWALLOWING = ("BaseException", "SystemExit", "ImportError", "ModuleNotFoundError")
_CATCHING_A_REFUSAL = (
    "Exception",
    "Refused",
    "KillgateError",
    "CalledProcessError",
    "SubprocessError",
)
_SETS_HOME = re.compile(r"KILLGATE_HOME|environ\[.HOME")
_CHECKS = ("exit_if_paused", "is_paused")
_ENDLESS = ("itertools.count(", "itertools.cycle(", "count(", "cycle(")


class Python(Expressions):
    def __init__(self, scene: Scene, origin: Place, inline: bool) -> None:
        super().__init__(scene, origin, inline)
        self._calling: set[ast.AST] = set()
        self._imported = {origin.file: self.names}  # each module's names, by its path
        self._returned: Value = UNKNOWN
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

    def function(self, tree: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
        inline = partial(self._inlined, tree, self.names)
        return Function(inline, isinstance(tree, ast.AsyncFunctionDef))

    def _block(self, statements: list[ast.stmt]) -> Node:
        return flow.series(*[self._statement(statement) for statement in statements])

    def _statement(self, tree: ast.stmt) -> Node:
        if self.scene.is_spent():
            return Doubt(self.place(tree), TOO_INTRICATE)
        match tree:
            case ast.Import(names):
                return flow.series(*[self._import(a.name, a.asname, None) for a in names])
            case ast.ImportFrom(module, names, up):
                return flow.series(
                    *[self._import(module or "", a.asname, a.name, up) for a in names]
                )
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                function = self._opaque(tree) if tree.decorator_list else self.function(tree)
                self.names[tree.name] = function
                defaults = filter(None, [*tree.args.defaults, *tree.args.kw_defaults])
                return flow.series(*map(self.test, defaults), *self._decorating(tree), EITHER)
            case ast.Global(names) | ast.Nonlocal(names):
                for name in names:
                    calls.forget(self.names, name)
            case ast.ClassDef():
                self.names[tree.name] = self._opaque(tree)
                outer, self.names = self.names, self.names.new_child()
                node, self.names = self._block(tree.body), outer
                return flow.series(*map(self.test, tree.bases), node, *self._decorating(tree))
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
                self._forget_assigned(tree)
                loop = flow.Loop(self.test(test), self._maybe(body), lasting=True)
                return flow.series(loop, flow.one_of([self._maybe(otherwise)]))
            case ast.For() | ast.AsyncFor():
                if turns := self.turns(tree.target, tree.iter, partial(self._maybe, tree.body)):
                    return flow.unrolled(turns, self._maybe(tree.orelse))
                self._forget_assigned(tree)
                items = self._bind([tree.target], self.test(tree.iter), UNKNOWN)
                lasting = ast.unparse(tree.iter).startswith(_ENDLESS)
                loop = flow.Loop(EITHER, self._maybe(tree.body), lasting)
                return flow.series(items, loop, flow.one_of([self._maybe(tree.orelse)]))
            case ast.With() | ast.AsyncWith():
                return flow.series(*map(self._enter, tree.items), self._block(tree.body))
            case ast.Try() | ast.TryStar():
                return self._try(tree)
            case ast.Match(subject, cases):
                choices = flow.one_of([self._maybe(case.body) for case in cases])
                guards = [Aside(self.test(case.guard)) for case in cases if case.guard]
                return flow.series(self.test(subject), *guards, choices)
            case ast.Delete(targets):
                return flow.series(*map(self.test, targets))
            case ast.Return(value):
                node, self._returned = self.evaluate(value) if value else (FALSE, UNKNOWN)
                return Leave("function", node)
            case ast.Raise(error):
                self.scene.trail.raises += 1
                node, raised = self.evaluate(error) if error else (EITHER, UNKNOWN)
                if isinstance(raised, Context):
                    return flow.series(node, raised.enter)
                return Leave("try", flow.series(node, flow.Fixed(raised == Name("SystemExit"))))
            case ast.Break() | ast.Continue():
                return Leave("loop" if isinstance(tree, ast.Break) else "turn", TRUE)
            case ast.Assert(value, message):  # no guard, as `python -O` skips it
                return flow.If(self.test(value), EITHER, self.test(message) if message else EITHER)
            case ast.Expr(value):
                return self.test(value)
        return EITHER

    def _opaque(self, tree: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
        """A class, or a function that a decorator may have replaced."""
        act = self.scene.act(self.place(tree), f"{tree.name}()", ast.unparse(tree))
        return Function(lambda given, named: (act, UNKNOWN))

    def _decorating(
        self, tree: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
    ) -> list[Node]:
        """The script's own decorators run at once. An installed one is trusted, like its import."""
        named = [d.func if isinstance(d, ast.Call) else d for d in tree.decorator_list]
        own = [value for _, value in map(self.evaluate, named) if isinstance(value, Function)]
        return [calls.callback(self.scene, value, self.place(tree)) for value in own]

    def _forget_assigned(self, loop: ast.stmt) -> None:
        """One turn stands for all, so what any turn assigns is not known as it begins."""
        for name in ast.walk(loop):
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                self.names[name.id] = UNKNOWN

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
            if not isinstance(target, ast.Name) and _SETS_HOME.search(ast.unparse(target)):
                return Doubt(self.place(target), calls.CHANGES_HOME, True)
            if isinstance(target, ast.Subscript | ast.Attribute):
                node = flow.series(node, self.test(target))
        return node

    def _maybe(self, statements: list[ast.stmt]) -> Node:
        before, imported = dict(self.names.maps[0]), set(self._imported)
        node = self._block(statements)
        for path in self._imported.keys() - imported:
            del self._imported[path]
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
            caught += str(self.names.get(caught, ""))  # it may have been imported under a new name
            node = flow.series(flow.Mishap(), self._maybe(handler.body))
            (early if any(name in caught for name in _SWALLOWING) else late).append(node)
            if raises or any(name in caught for name in _CATCHING_A_REFUSAL):
                raised = flow.If(EITHER, node, raised)
        tried: Node = flow.If(flow.Frame("try", flow.series(body, TRUE)), flow.one_of(late), raised)
        for node in late:
            tried = flow.Rescue(tried, node)
        for node in early:
            tried = flow.If(EITHER, tried, node)
        if any(isinstance(last, ast.Return) for last in tree.finalbody):
            return Doubt(self.place(tree), calls.FINALLY_RETURNS)
        return flow.series(Aside(self._block(tree.finalbody)), tried)  # it runs on any exit

    def _inlined(
        self,
        tree: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef,
        outer: ChainMap[str, Value],
        given: list[Value],
        named: dict[str, Value],
    ) -> Result:
        if tree in self._calling or _is_generator(tree):
            return flow.Act(self.place(tree), f"{getattr(tree, 'name', 'lambda')}()"), UNKNOWN
        parameters = [arg.arg for arg in ast.walk(tree.args) if isinstance(arg, ast.arg)]
        positional = [arg.arg for arg in (*tree.args.posonlyargs, *tree.args.args)]
        own: dict[str, Value] = dict.fromkeys(parameters, UNKNOWN)
        own |= dict(zip(positional, given, strict=False)) | named
        self._calling.add(tree)
        caller, self.names = self.names, outer.new_child(own)
        lines = (
            [ast.copy_location(ast.Return(tree.body), tree)]
            if isinstance(tree, ast.Lambda)
            else tree.body
        )
        body = self._block([*lines])
        self.names = caller
        self._calling.discard(tree)
        returns = [
            part for line in lines for part in ast.walk(line) if isinstance(part, ast.Return)
        ]
        return flow.series(body, FALSE), self._returned if returns == lines[-1:] else UNKNOWN

    def _import(self, module: str, alias: str | None, member: str | None, up: int = 0) -> Node:
        """A module of the script's own may be a reader, or may act as it is imported."""
        dotted = ".".join(filter(None, (module, member)))
        bound = alias or member or module.partition(".")[0]
        self.names[bound] = Name(dotted if alias or member else bound)
        if member == "*":
            self.names.update({name: Name(f"{module}.{name}") for name in _CHECKS})
        tops = [os.path.normpath(self.origin.file + "/.." * up)] if up else self.folders
        steps = dotted.split(".")
        names = [".".join(steps[: depth + 1]) for depth in range(len(steps))]
        found = {name: path for name in names if (path := _module_file(tops, name))}
        if not found and steps[0] not in sys.stdlib_module_names:
            if UNKNOWN in "".join(tops) and steps[0] != "killgate":
                return Doubt(self.origin, f"{steps[0]} may be in a folder that is set as it runs")
            return flow.Slip()  # it may not be installed
        nodes = [self._load(name, path, bound, member) for name, path in found.items()]
        return flow.series(*nodes, EITHER)

    def _load(self, module: str, path: str, bound: str, member: str | None) -> Node:
        code = self.scene.source(path)
        if code is None:
            return Doubt(Place(path), "this module cannot be read")
        if is_reader(code):
            for name in _CHECKS if member == "*" else [bound]:
                if isinstance(value := self.names[name], Name):
                    self.names[name] = value._replace(reader=code)
            return EITHER
        node: Node = EITHER
        if (names := self._imported.get(path)) is None:
            inner = Python(self.scene.deeper(), Place(path), inline=False)
            inner.names["__name__"] = module
            inner.folders, inner._imported = self.folders, self._imported
            names = self._imported[path] = inner.names
            node = inner.script(code)
        if member == "*":
            self.names.update({n: value for n, value in names.items() if n[0] != "_"})
        elif member and member in names:
            self.names[bound] = names[member]
        self.members |= {f"{module}.{name}": value for name, value in names.items()}
        return node


def _module_file(folders: list[str], dotted: str) -> str:
    stems = [f"{folder}/{dotted.replace('.', '/')}" for folder in folders]
    paths = (path for stem in stems for path in (f"{stem}/__init__.py", f"{stem}.py"))
    return next(filter(os.path.isfile, paths), "")


@lru_cache(maxsize=256)
def _is_generator(function: ast.AST) -> bool:
    return any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(function))
