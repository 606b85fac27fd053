"""Works out the constants of a Python or JavaScript program: strings, paths and imported names."""

import ast
import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from killgate.audit import javascript
from killgate.audit.model import UNKNOWN

_LONGEST = 100_000  # a string that keeps doubling must not fill the memory
_PATH_METHODS = ("exists", "is_file", "expanduser", "resolve", "absolute", "joinpath", "as_posix")
# Calls that only compute a value. A method of a plain value has nothing before its dot.
_PURE = re.compile(
    r"(os\.)?path\.(join|resolve|abspath|realpath|dirname|basename|expanduser)|pathlib\.Path(\.home)?"
    r"|Path\.(expanduser|resolve|absolute|joinpath|as_posix)|url\.fileURLToPath"
    r"|os\.(getenv|environ\.get|homedir|fspath)|module\.createRequire|logging\.getLogger"
    r"|str|int|float|bool|len|list|dict|set|frozenset|tuple|range|re\.compile|decimal\.Decimal"
    r"|datetime(\.\w+)+|zoneinfo\.ZoneInfo|typing\.(TypeVar|NewType)|dataclasses\.field|enum\.auto"
    r"|collections\.namedtuple|String|Number|parseInt|parseFloat|Map|Set|RegExp|URL|Date"
    r"|\.(strip|trim|split|lower|upper|format|join)|killgate\.Governor"
)


class Imported(NamedTuple):
    """Something imported or built in, by its full dotted name."""

    dotted: str
    reader: str = ""  # the text of the reader that it came from
    home: str = ""  # that a Governor was given
    scope: str = ""  # likewise

    def member(self, name: str) -> "Imported":
        """One of its attributes."""
        return self._replace(dotted=f"{self.dotted}.{name}")


Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
# Numbers and booleans are kept as text. A string holds UNKNOWN for what cannot be worked out.
Value: TypeAlias = "str | Imported | Function | list[Value] | dict[str, Value] | None"


def text_of(value: Value) -> str:
    """The value if it is a string, nothing for None, and else UNKNOWN."""
    return value if isinstance(value, str) else "" if value is None else UNKNOWN


class Constants:
    """The names that a program has set so far, and the value of an expression among them.

    `require` gives the module for a specifier, or None if loading it could do anything.
    """

    def __init__(
        self,
        file: str,
        *,
        folder: str,
        environment: Mapping[str, str] | None,
        require: Callable[[str], Imported | None],
    ) -> None:
        self._file = file
        self._folder = folder
        self._environment = environment  # None if it is not known
        self._require = require
        self.names: dict[str, Value] = {
            "__name__": "__main__",
            "__file__": file,
            "__filename": file,
            "__dirname": os.path.dirname(file),
        }

    def is_constant(self, tree: ast.AST) -> bool:
        """Whether working it out can do nothing but compute a value."""
        if isinstance(tree, ast.Lambda | javascript.Closure):
            return True
        if isinstance(tree, ast.Await | ast.NamedExpr | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(tree, ast.Call):
            callee, arguments = self.callee_and_arguments(tree)
            if callee == Imported("require"):
                if not (arguments and self._require(text_of(arguments[0]))):
                    return False
            elif not (isinstance(callee, Imported) and _PURE.fullmatch(callee.dotted)):
                return False
        return all(map(self.is_constant, ast.iter_child_nodes(tree)))

    def value(self, tree: ast.expr) -> Value:
        """As much of the expression's value as is known before the program runs."""
        match tree:
            case ast.Constant(None):
                return None
            case ast.Constant(str(text)):
                return text
            case ast.Constant(int(number)) if abs(number) < 2**100:
                return str(number).lower()
            case ast.Name(name):
                return self.names.get(name, Imported(name))
            case ast.Attribute(owner, name):
                return self._member(self.value(owner), name)
            case ast.Subscript(owner, ast.Constant(str(name))):
                return self._member(self.value(owner), name)
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item) for item in items]
            case ast.Dict(keys, values):
                names = [text_of(self.value(key)) if key else UNKNOWN for key in keys]
                return dict(zip(names, map(self.value, values), strict=True))
            case ast.BoolOp(ast.Or(), [first, second]):
                return self.value(first) or self.value(second)
            case ast.BinOp(first, ast.BitOr(), second):  # JavaScript's `??`
                known = self.value(first)
                return self.value(second) if known is None else known
            case ast.BinOp(left, ast.Add(), right):
                return self._joined("", [left, right])
            case ast.BinOp(left, ast.Div(), right):
                return self._joined("/", [left, right])
            case ast.JoinedStr(parts):
                return self._joined("", parts)
            case ast.FormattedValue(inner, conversion=-1, format_spec=None):
                return self.value(inner)
            case ast.Call():
                return self._result(tree)
            case javascript.Closure():
                return tree.definition
        return UNKNOWN

    def callee_and_arguments(self, call: ast.Call) -> tuple[Value, list[Value]]:
        """What is called, and with what. A method of a plain value gets that value first."""
        arguments = [self.value(argument) for argument in call.args]
        if not isinstance(call.func, ast.Attribute):
            return self.value(call.func), arguments
        owner, name = self.value(call.func.value), call.func.attr
        if isinstance(owner, Imported):
            return owner.member(name), arguments
        kind = "Path" if name in _PATH_METHODS else ""
        return Imported(f"{kind}.{name}"), [owner, *arguments]

    def keywords(self, call: ast.Call) -> dict[str, str]:
        """The call's keyword arguments, as text."""
        return {word.arg or UNKNOWN: text_of(self.value(word.value)) for word in call.keywords}

    def _joined(self, separator: str, parts: list[ast.expr]) -> str:
        values = [self.value(part) for part in parts]
        texts = [value if isinstance(value, str) else UNKNOWN for value in values]
        text = os.path.join(*texts) if separator else "".join(texts)
        return text if len(text) <= _LONGEST else UNKNOWN

    def _member(self, owner: Value, name: str) -> Value:
        if owner == Imported("process.env") or (owner == Imported("os.environ") and name.isupper()):
            return self._variable(name)
        if owner == Imported("import.meta"):
            return os.path.dirname(self._file) if name == "dirname" else self._file
        if isinstance(owner, Imported):
            return owner if name == "default" else owner.member(name)
        if isinstance(owner, str) and name == "parent" and "/" in owner:
            return os.path.dirname(owner)
        return UNKNOWN

    def _variable(self, name: str) -> str | None:
        if self._environment is None or UNKNOWN in name:
            return UNKNOWN
        return self._environment.get(name)

    def _result(self, call: ast.Call) -> Value:
        callee, arguments = self.callee_and_arguments(call)
        words = [text_of(argument) for argument in arguments]
        if sum(map(len, words)) > _LONGEST:
            return UNKNOWN
        first = words[0] if words else ""
        match callee.dotted if isinstance(callee, Imported) else "":
            case "require":
                return self._require(first) or UNKNOWN
            case "module.createRequire":
                return Imported("require")
            case "logging.getLogger":
                return Imported("logging")
            case "killgate.Governor":
                given = dict(zip(("home", "scope"), words, strict=False)) | self.keywords(call)
                return Imported(
                    "Governor", home=given.get("home", ""), scope=given.get("scope", "")
                )
            case "str" | "String" | "os.fspath" | "url.fileURLToPath" | "Path.as_posix":
                return first
            case "path.join":
                return "/".join(words)
            case "os.path.join" | "pathlib.Path" | "Path.joinpath":
                return os.path.join("", *words)
            case "os.path.abspath" | "os.path.realpath" | "path.resolve" | "Path.resolve":
                return os.path.normpath(os.path.join(self._folder, *words))
            case "os.path.dirname" | "path.dirname" if "/" in first:
                return os.path.dirname(first)
            case "os.path.expanduser" | "Path.expanduser":
                home = self._variable("HOME") or UNKNOWN
                return home + first[1:] if first.partition("/")[0] == "~" else first
            case "pathlib.Path.home" | "os.homedir":
                return self._variable("HOME") or UNKNOWN
            case "os.getenv" | "os.environ.get" if not call.keywords:
                found = self._variable(first)
                return arguments[1] if found is None and len(arguments) > 1 else found
        return UNKNOWN
