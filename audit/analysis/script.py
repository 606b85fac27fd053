"""The rule for Python and JavaScript: only imports, constants and definitions precede the check.

Any statement that is neither one of those nor a check is work. Branches, loops and calls of the
script's own functions are read in place, so the rule holds inside a `main()` as well.
"""

import ast
import os
import re
import sys
import warnings
from functools import lru_cache, reduce

from killgate.audit import javascript
from killgate.audit.analysis import flow
from killgate.audit.analysis.context import TOO_COMPLEX, JobContext, is_reader, script_text
from killgate.audit.analysis.flow import EITHER, FALSE, TRUE, Act, Background, Leave, Node, Unknown
from killgate.audit.constants import Constants, Function, Imported, Value, text_of
from killgate.audit.model import UNKNOWN, Place
from killgate.core.home import MAIN

_FILE_TESTS = re.compile(r"os\.path\.(l?exists|isfile)|Path\.(exists|is_file)|fs\.existsSync")
_EXITS = ("sys.exit", "exit", "quit", "os._exit", "process.exit", "Deno.exit")
_PRINTS = re.compile(
    r"print|console\.\w+|\w+\.std(out|err)\.write|logging\.(debug|info|warning|error|exception)"
)
_IDLE = re.compile(r"(time|asyncio)\.sleep|Governor\.(cycle|context|observe|spend|attach|close)")
# Ways to run a command that raise if it fails, and ways that give its exit code.
_RAISING_STARTS = re.compile(r"subprocess\.check_(call|output)|child_process\.exec(File)?Sync")
_PLAIN_STARTS = re.compile(r"subprocess\.(run|call)|os\.system|child_process\.spawnSync")
# Decorators that only define. Any other may call the function, now or at exit.
_DEFINING = re.compile(
    r"staticmethod|classmethod|property|Governor\.tool"
    r"|(dataclasses|functools|contextlib|typing|abc|enum)\.\w+"
)
_ENDLESS = re.compile(
    r"\bwhile\s*\(?\s*(True|true|1)\b|\bfor\s*\(\s*;\s*;|\bitertools\.(count|cycle)\(|_forever\("
    r"|\bsetInterval\(|\.listen\(|\b(uvicorn|app|bot|client)\.run\(|\bBlockingScheduler\("
    r"|_polling\(|\bstart_consuming\(|\bcron\.schedule\(|\bCronJob\(|\b(Deno|Bun)\.serve\("
)
_JS_ENDINGS = ("", ".js", ".cjs", ".mjs", ".ts")


def translate(
    context: JobContext, language: str, code: str, origin: Place, *, inline: bool
) -> Node:
    """What a script in `python` or `js` does. Inline code has no lines: it is all at `origin`."""
    body = _ScriptRule(context, origin, inline=inline).program(language, code)
    return flow.in_order(flow.Frame("function", body), EITHER)


def package_start(context: JobContext, path: str) -> Node:
    """What a package's `__init__.py` does, which runs before any module of that package."""
    code = script_text(path)
    if code is None:
        return Unknown(Place(path), "this module cannot be read")
    rule = _ScriptRule(context, Place(path), inline=False)
    rule.constants.names["__name__"] = os.path.basename(os.path.dirname(path))
    return rule.program("python", code)


def keeps_running(code: str) -> bool:
    """Whether the script has an endless loop, a server, or a function that sets its own timer."""
    timed = set(re.findall(r"\bsetTimeout\(\s*(\w+)", code))
    defined = re.findall(r"\b(?:function|const)\s+(\w+)", code)
    return bool(_ENDLESS.search(code) or timed.intersection(defined))


class _ScriptRule:
    def __init__(self, context: JobContext, origin: Place, *, inline: bool) -> None:
        self._context = context
        self._origin = origin
        self._inline = inline
        self._folder = context.folder if inline else os.path.dirname(os.path.realpath(origin.file))
        self.constants = Constants(
            os.path.join(self._folder, os.path.basename(origin.file)),
            folder=context.folder,
            environment=context.environment,
            require=self._js_module,
        )
        self._globals = self.constants.names
        self._calling: set[Function] = set()
        self._at = origin  # the statement that is being translated

    def program(self, language: str, code: str) -> Node:
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(code).body if language == "python" else javascript.parse(code)
            if language == "js":  # its functions can be called from above their definitions
                self._globals |= {tree.name: tree for tree in body if isinstance(tree, Function)}
            return self._block(body)
        except (RecursionError, MemoryError):
            return Unknown(self._origin, TOO_COMPLEX)
        except (SyntaxError, ValueError):
            return Unknown(self._origin, "the audit cannot parse this code")

    def _block(self, statements: list[ast.stmt]) -> Node:
        return flow.in_order(*[self._statement(statement) for statement in statements])

    def _statement(self, tree: ast.stmt) -> Node:
        self._at = self._origin if self._inline else Place(self._origin.file, tree.lineno)
        if self._context.over_limit():
            return Unknown(self._at, TOO_COMPLEX)
        match tree:
            case ast.Import() | ast.ImportFrom():
                return flow.in_order(*[self._import(tree, alias) for alias in tree.names])
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value is None or self.constants.is_constant(value):
                    self._set(name, self.constants.value(value) if value else UNKNOWN)
                    return EITHER
            case ast.Assign([ast.Attribute(ast.Name("module"), "exports")], value):
                return self._test(value)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return self._definition(tree)
            case ast.Expr(value):
                return self._test(value)
            case ast.If(test, body, otherwise):
                return flow.If(self._test(test), self._maybe(body), self._maybe(otherwise))
            case ast.While(test, body, []):
                self._forget_assigned(tree)
                return flow.Loop(self._test(test), self._maybe(body), endless=True)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                return flow.in_order(*map(self._enter, items), self._block(body))
            case ast.Try(body, handlers, otherwise, last):
                # Any line may raise, so each handler may run before the check has been made.
                node = self._maybe([*body, *otherwise])
                for rescue in [*(handler.body for handler in handlers), *filter(None, [last])]:
                    caught = flow.in_order(flow.ErrorPath(), self._maybe(rescue))
                    node = flow.If(EITHER, node, caught)
                return node
            case ast.Return(value):
                return Leave("function", self._test(value) if value else FALSE)
            case ast.Raise(ast.Name() | None):
                return Leave("process", EITHER)
            case ast.Raise(ast.Call(ast.Name(), arguments, [])):
                return flow.in_order(*map(self._test, arguments), Leave("process", EITHER))
            case ast.Break() | ast.Continue():
                return Leave("loop" if isinstance(tree, ast.Break) else "turn", TRUE)
            case ast.Pass():
                return EITHER
        work = self._work(tree)
        self._forget_assigned(tree)
        return work

    def _work(self, tree: ast.AST, what: str = "") -> Node:
        """Anything that the rule does not allow before a check."""
        words, callee = _summary(tree)
        texts = list(words)
        for value in map(self.constants.names.get, words):  # a name may stand for a flag or a check
            if isinstance(value, Function):
                texts += _summary(value)[0]
            else:
                texts.append(value.dotted if isinstance(value, Imported) else text_of(value))
        return self._context.action(self._at, what or callee, " ".join(texts))

    # Imports, constants and definitions

    def _set(self, name: str, value: Value) -> None:
        is_nested = self.constants.names is not self._globals and isinstance(value, Function)
        self.constants.names[name] = UNKNOWN if is_nested else value

    def _forget_assigned(self, tree: ast.stmt) -> None:
        self.constants.names.update(dict.fromkeys(_assigned(tree), UNKNOWN))

    def _maybe(self, statements: list[ast.stmt]) -> Node:
        """A block that may not run, so the names that it changes are unknown afterwards."""
        names = self.constants.names
        before = dict(names)
        node = self._block(statements)
        for name, value in names.items():
            is_new_import = name not in before and isinstance(value, Imported)
            if before.get(name) is not value and not is_new_import:
                names[name] = UNKNOWN
        return node

    def _definition(self, tree: Function | ast.ClassDef) -> Node:
        self._set(tree.name, UNKNOWN if isinstance(tree, ast.ClassDef) else tree)
        arguments: list[ast.AST] = []
        for decorator in tree.decorator_list:
            self._set(tree.name, UNKNOWN)
            if isinstance(decorator, ast.Call):
                arguments += [*decorator.args, *decorator.keywords]
            value = self.constants.value(getattr(decorator, "func", decorator))
            if not (isinstance(value, Imported) and _DEFINING.fullmatch(value.dotted)):
                return self._work(tree, f"the decorator of {tree.name}")
        arguments += (
            [*tree.bases, *tree.keywords] if isinstance(tree, ast.ClassDef) else [tree.args]
        )
        if not all(map(self.constants.is_constant, arguments)):
            return self._work(tree, f"the definition of {tree.name}")
        if not isinstance(tree, ast.ClassDef):
            return EITHER
        outer, self.constants.names = self.constants.names, dict(self.constants.names)
        node = self._block(tree.body)
        self.constants.names = outer
        return node

    def _import(self, tree: ast.Import | ast.ImportFrom, alias: ast.alias) -> Node:
        """An installed package is trusted. A module of the script's own must be a reader."""
        level = getattr(tree, "level", 0)
        dotted = ".".join(filter(None, [getattr(tree, "module", None), alias.name]))
        top = dotted.partition(".")[0]
        search_path = filter(None, self._context.environment.get("PYTHONPATH", "").split(":"))
        folders = [self._folder, *map(self._context.path, search_path)]
        if level:
            folders = [os.path.normpath(os.path.join(self._folder, *[os.pardir] * (level - 1)))]
        module = next(filter(os.path.isfile, (f"{folder}/{top}.py" for folder in folders)), "")
        code = (script_text(module) or "") if module else ""
        is_package = any(UNKNOWN in f or os.path.isdir(f"{f}/{top}") for f in folders)
        is_known = top == "killgate" or top in sys.stdlib_module_names
        is_own = level or module or (is_package and not is_known)
        imported = Imported(dotted, reader=code if is_reader(code) else "")
        if alias.name == "*":
            for name in ("exit_if_paused", "is_paused"):
                self._set(name, imported._replace(dotted=dotted.replace("*", name)))
        elif isinstance(tree, ast.Import) and not alias.asname:
            self._set(top, imported._replace(dotted=top))
        else:
            self._set(alias.asname or alias.name, imported)
        if is_own and not imported.reader:
            return self._context.action(self._at, f"importing its own module {top}", code)
        return EITHER

    def _js_module(self, specifier: str) -> Imported | None:
        """What `require` gives, if it is an installed package, a reader or plain data."""
        if not specifier.startswith((".", "/")):
            top = os.path.join(self._folder, specifier.partition("/")[0])
            is_alias = re.match(r"[#~$]|@/|file:|data:", specifier) or UNKNOWN in specifier
            if is_alias or ("/" in specifier and os.path.isdir(top)):
                return None
            return Imported(specifier.removeprefix("node:"))
        stem = os.path.normpath(os.path.join(self._folder, specifier))
        paths = [*(stem + ending for ending in _JS_ENDINGS), re.sub(r"js$", "ts", stem)]
        code = script_text(next(filter(os.path.isfile, paths), stem)) or ""
        if is_reader(code):
            return Imported("reader", reader=code)
        return Imported("data") if stem.endswith(".json") else None

    # Checks

    def _test(self, tree: ast.expr) -> Node:
        """An expression, which succeeds if its value is true."""
        match tree:
            case ast.Constant(bool() | int() | None):
                return TRUE if tree.value else FALSE
            case ast.UnaryOp(ast.Not(), operand):
                return flow.negated(self._test(operand))
            case ast.BoolOp(operator, operands):
                join = flow.either if isinstance(operator, ast.Or) else flow.both
                return reduce(join, map(self._test, operands))
            case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant(name)]):
                return TRUE if self.constants.names["__name__"] == name else FALSE
            case ast.Compare(
                ast.Attribute(ast.Name("require"), "main"), [ast.Eq()], [ast.Name("module")]
            ):
                return TRUE
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(int(number))]):
                if check := self._exit_code_of_check(left):
                    written = "==" if isinstance(sign, ast.Eq) else "!="
                    return flow.exit_code_test(check, written, str(number), self._at)
            case ast.Await(ast.Call() as call):
                return self._call(call, awaited=True)
            case ast.Await(value):
                return flow.in_order(self._test(value), EITHER)
            case ast.Call():
                return self._call(tree, awaited=False)
        return EITHER if self.constants.is_constant(tree) else self._work(tree)

    def _call(self, call: ast.Call, *, awaited: bool) -> Node:
        callee, values = self.constants.callee_and_arguments(call)
        name = callee.dotted if isinstance(callee, Imported) else ""
        match call.args:
            case [ast.Call() as inner] if name == "asyncio.run":
                return self._call(inner, awaited=True)
            case [code] if name in _EXITS:
                known = {"0": TRUE, "1": FALSE}.get(text_of(values[0]), EITHER)
                return flow.in_order(self._test(code), Leave("process", known))
        given = [*call.args, *call.keywords]
        if not all(map(self.constants.is_constant, given)):
            return self._work(call)
        if isinstance(call.func, ast.Attribute) and name in (".then", ".catch", ".finally"):
            callbacks = [self._own_function(value, call) for value in values[1:]]
            later = Background(flow.in_order(flow.ErrorPath(), *callbacks))
            return flow.in_order(Background(self._test(call.func.value)), later)
        if not self.constants.is_constant(call.func):
            return self._work(call)
        if isinstance(callee, Function):
            node = self._own_function(callee, call)
            is_async = isinstance(callee, ast.AsyncFunctionDef)
            return Background(node) if is_async and not awaited else node
        if isinstance(callee, Imported) and (check := self._check(callee, values, call)):
            return check
        if name in _EXITS:
            return Leave("process", TRUE)
        if name == "setInterval" and values:
            turn = Background(self._own_function(values[0], call))
            return Background(flow.Loop(EITHER, turn, endless=True))
        if _PRINTS.fullmatch(name):
            return flow.in_order(Act(self._at, f"{name}()", only_prints=True), EITHER)
        is_harmless = _IDLE.fullmatch(name) or self.constants.is_constant(call)
        return EITHER if is_harmless else self._work(call)

    def _own_function(self, function: Value, call: ast.Call) -> Node:
        """The body of a function of the script's own, read as if it stood at the call."""
        if not isinstance(function, Function) or function in self._calling:
            return self._work(call)
        if "yield" in _summary(function)[0]:  # a generator's body does not run at the call
            return self._work(function, f"{function.name}()")
        parameters = [tree.arg for tree in ast.walk(function.args) if isinstance(tree, ast.arg)]
        outer = self.constants.names, self._at
        self.constants.names = {**self._globals, **dict.fromkeys(parameters, UNKNOWN)}
        self._calling.add(function)
        body = self._block(function.body)
        self._calling.discard(function)
        self.constants.names, self._at = outer
        return flow.Frame("function", flow.in_order(body, FALSE))

    def _check(self, callee: Imported, values: list[Value], call: ast.Call) -> Node | None:
        """The call as a check, if it is one."""
        context, at = self._context, self._at
        words, keywords = list(map(text_of, values)), self.constants.keywords(call)
        if _FILE_TESTS.fullmatch(callee.dotted) and words:
            return context.file_test(words[0], at)
        if _RAISING_STARTS.fullmatch(callee.dotted) or keywords.get("check") == "true":
            started = self._started_check(call)
            return flow.If(started, Leave("process", FALSE), EITHER) if started else None
        module, _, function = callee.dotted.rpartition(".")
        exits = function in ("exit_if_paused", "exitIfPaused")
        if not (exits or function in ("is_paused", "isPaused")):
            return None
        parameters = ("name", "scope", "home") if exits else ("scope", "home")
        given = dict(zip(parameters, words, strict=False)) | keywords
        if callee.reader:
            check = context.reader_check(callee.reader, [given.get("scope")], at)
        elif module == "killgate":
            home = UNKNOWN if UNKNOWN in given else given.get("home")
            check = context.killgate_check(home, [given.get("scope")], at)
        else:
            return None
        context.note_routine(given.get("name", ""), check)
        return flow.exit_if(check) if exits else check

    def _exit_code_of_check(self, tree: ast.expr) -> flow.FlagCheck | None:
        """The check, if the expression runs `killgate check` and gives its exit code."""
        is_member = isinstance(tree, ast.Attribute) and tree.attr in ("returncode", "status")
        call = tree.value if isinstance(tree, ast.Attribute) and is_member else tree
        if not isinstance(call, ast.Call):
            return None
        callee = self.constants.value(call.func)
        if not (isinstance(callee, Imported) and _PLAIN_STARTS.fullmatch(callee.dotted)):
            return None
        gives_an_object = callee.dotted.endswith(("run", "spawnSync"))
        return self._started_check(call) if is_member == gives_an_object else None

    def _started_check(self, call: ast.Call) -> flow.FlagCheck | None:
        """The check, if the call starts `killgate check` with no shell syntax or new variables."""
        argv: list[str] = []
        options = set(self.constants.keywords(call))
        for value in map(self.constants.value, call.args):
            if isinstance(value, dict):
                options.update(value)
            elif isinstance(value, list):
                argv += map(text_of, value)
            else:
                is_plain = re.fullmatch(r"[\w ./=-]+", text_of(value))
                argv += text_of(value).split() if is_plain else [UNKNOWN]
        is_constant = all(map(self.constants.is_constant, [*call.args, *call.keywords]))
        is_killgate = argv and os.path.basename(argv[0]) == "killgate"
        if not is_constant or not is_killgate or options & {"env", "cwd", UNKNOWN}:
            return None
        return flow.bare_check(self._context.start(argv, self._at))

    def _enter(self, item: ast.withitem) -> Node:
        """One item of a `with`. Any but a Governor's may act, or swallow the exit of a check."""
        entered = item.context_expr
        value = self.constants.value(entered)
        maker = self.constants.value(entered.func) if isinstance(entered, ast.Call) else value
        name = maker.dotted if isinstance(maker, Imported) else ""
        if (
            isinstance(entered, ast.Call)
            and isinstance(maker, Imported)
            and name == "Governor.guard"
        ):
            check = self._context.killgate_check(maker.home, [maker.scope or MAIN], self._at)
            arguments = [*entered.args, *(keyword.value for keyword in entered.keywords)]
            refusal = flow.If(check, Leave("process", FALSE), EITHER)
            node = flow.in_order(*map(self._test, arguments), refusal)
        elif name.startswith(("killgate.Governor", "Governor")):
            node = self._test(entered)
        else:
            node = self._work(entered)
        if isinstance(item.optional_vars, ast.Name):
            self._set(item.optional_vars.id, value)
        return node


@lru_cache(maxsize=1024)
def _summary(tree: ast.AST) -> tuple[frozenset[str], str]:
    """The names and strings in some code, and a few words that describe it."""
    words: set[str] = set()
    calls = []
    for inner in ast.walk(tree):
        match inner:
            case ast.Name(word) | ast.Attribute(_, word) | ast.Constant(str(word)):
                words.add(word)
            case ast.Yield() | ast.YieldFrom():
                words.add("yield")
            case ast.Call(ast.Name("require")):
                calls.append("importing its own module")
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name != javascript.UNREAD:
                calls.append(f"{name}()")
    return frozenset(words), calls[0] if calls else "a statement"


@lru_cache(maxsize=1024)
def _assigned(tree: ast.stmt) -> frozenset[str]:
    names = (inner for inner in ast.walk(tree) if isinstance(inner, ast.Name))
    return frozenset(name.id for name in names if isinstance(getattr(name, "ctx", None), ast.Store))
