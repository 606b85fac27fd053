"""What calls mean in Python and JavaScript, once their names and arguments are worked out."""

import os
import re
from collections import ChainMap
from collections.abc import Callable, MutableMapping
from typing import NamedTuple

from killgate.audit import flow
from killgate.audit.flow import EITHER, FALSE, TRUE, Act, Node
from killgate.audit.model import EXPENDABLE, UNKNOWN, Place
from killgate.audit.scene import TOO_INTRICATE, Scene, bounded
from killgate.core.home import MAIN, is_scope


class Name(NamedTuple):
    """Something imported or built in, by its full dotted name."""

    dotted: str
    reader: str = ""  # the text of the reader that it came from
    home: str = ""  # that a Governor was given

    def member(self, name: str) -> "Name":
        return self._replace(dotted=f"{self.dotted}.{name}")


class Function(NamedTuple):
    """The script's own. Given the arguments, it translates the body."""

    inline: Callable[[list["Value"], dict[str, "Value"]], "Result"]
    suspends: bool = False  # it is `async`


class Answer(NamedTuple):
    """A variable that holds the result of a check."""

    ask: Node
    is_code: bool = False  # an exit code, or the process that holds one
    nullable: bool = False  # null if the check could not start, so only a comparison tells


class Context(NamedTuple):
    """It does nothing until a `with` enters it, or it is raised."""

    enter: Node


class Items(NamedTuple):
    """A list that is written out."""

    words: tuple[str, ...]


Value = str | Name | Function | Answer | Context | Items
Result = tuple[Node, Value]

CHANGES_HOME = "it changes KILLGATE_HOME as it runs"
FINALLY_RETURNS = "a `return` in its `finally` may undo a check"
_EXISTS = ("os.path.exists", "os.path.lexists", "os.path.isfile", "fs.existsSync")
_EXISTS_METHODS = ("Path.exists", "Path.is_file")
_EXITS = ("sys.exit", "exit", "quit", "os._exit", "SystemExit", "process.exit", "Deno.exit")
_TALK = re.compile(
    r"print|console\.\w+|\w+\.std(out|err)\.(write|flush)|logging\.(\w+\.)?(info|warn\w*)"
)
_HARMLESS = re.compile(
    r"(os\.path|path|url|re|math|time|datetime|argparse|typing|dataclasses|collections|functools"
    r"|decimal|enum|logging|dotenv|Math|JSON|Object|Array|Date|Path)(\..*)?"
    r"|os\.(getpid|getcwd|environ\.\w+)|sys\.path\.\w+|json\.dumps|asyncio\.sleep"
    r"|int|float|bool|len|list|dict|set|frozenset|tuple|range|isinstance|Exception"
    r"|Number|Boolean|parseInt|parseFloat|Map|Set|RegExp|Error|process\.(cwd|argv\.\w+)"
    r"|signal\.(signal|SIG_\w+)|process\.on|(json\.loads?|fs\.readFileSync|open to read)(\..*)?"
    r"|(warnings|zoneinfo|uuid|URL|Buffer)(\..*)?|socket\.gethostname|os\.hostname|util\.promisify"
    r"|\.(strip|trim|split|lower|upper|format|startswith|endswith|join)"
)
# Harmless, but what they return may be, or hold, any function.
_OPAQUE_RESULTS = re.compile(
    r".*\.parse_(known_)?args|(functools|collections|dataclasses)\..*|typing\.cast"
    r"|Object\.(assign|create|freeze|seal)"
)
_TAKE_A_FUNCTION = (".forEach", ".map", "signal.signal", "process.on")
# Harmless, but they raise on a bad setting or a missing file.
_FALLIBLE = re.compile(r"int|float|json\..*|JSON\.parse|open to read|.*\.(read_text|readFileSync)")
# Ways to run a command, and whether each raises if it fails.
_STARTS = {
    **dict.fromkeys(("subprocess.run", "subprocess.call", "os.system"), False),
    **dict.fromkeys(("subprocess.check_call", "subprocess.check_output"), True),
    **dict.fromkeys(("child_process.execSync", "child_process.execFileSync"), True),
    "child_process.spawnSync": False,
}
_SAME = ("str", "String", "os.fspath", "url.fileURLToPath", "Path.as_posix")
_JOINS = ("os.path.join", "pathlib.Path", "Path.joinpath", "path.join")
_ABSOLUTE = ("os.path.abspath", "os.path.realpath", "Path.resolve", "Path.absolute", "path.resolve")


def text_of(value: Value) -> str:
    if isinstance(value, Items):  # perhaps a command's words, which may name killgate
        return " ".join([*value.words, UNKNOWN])
    return value if isinstance(value, str) else UNKNOWN


def few(value: Value) -> tuple[str, ...]:
    """Its items, if a loop over them can be unrolled."""
    return value.words if isinstance(value, Items) and len(value.words) <= flow.MOST_TURNS else ()


def joined(join: Callable[[Node, Node], Node], first: Value, second: Value) -> Value:
    """The value of `a or b`, or of `a and b`."""
    if isinstance(first, Answer) and isinstance(second, Answer):
        return UNKNOWN if first.is_code or second.is_code else Answer(join(first.ask, second.ask))
    return (first or second) if join is flow.either and isinstance(first, str | Name) else UNKNOWN


def forget_answers(names: MutableMapping[str, Value]) -> None:
    """Inside a loop they grow stale."""
    names.update({name: UNKNOWN for name, value in names.items() if isinstance(value, Answer)})


def forget(names: ChainMap[str, Value], name: str) -> None:
    """It is assigned from an inner scope, so its value is not known in any."""
    for scope in [scope for scope in names.maps if name in scope] or names.maps[-1:]:
        scope[name] = UNKNOWN


def call(
    scene: Scene, callee: Value, given: list[Value], named: dict[str, Value], at: Place
) -> Result:
    """What the call does, and what it returns."""
    if scene.is_spent():
        return flow.Doubt(at, TOO_INTRICATE), UNKNOWN
    if isinstance(callee, Function):
        body, returned = callee.inline(given, named)
        return flow.Frame("function", body), returned
    name = callee if isinstance(callee, Name) else Name("a call")
    words = list(map(text_of, given))
    options = {option: text_of(value) for option, value in named.items()}
    if re.match(r"os\.environ\.(?!get)", name.dotted) and "KILLGATE_HOME" in (*words, *named):
        return flow.Doubt(at, CHANGES_HOME, True), UNKNOWN
    if name.dotted == "Governor.guard":
        ask = scene.ask(name.home, [options.get("scope", MAIN)], at)
        return EITHER, Context(flow.raise_if(ask))
    if check := _check(scene, name, words, options, at):
        return check, Answer(check)
    if name.dotted in _STARTS and (asked := _started_check(scene, given, options, at)):
        check = flow.series(flow.Slip(), asked)  # the program may not be found
        raises = _STARTS[name.dotted] or options.get("check") == "True"
        if name.dotted.endswith(".spawnSync"):
            return flow.series(check, EITHER), Answer(asked, is_code=True, nullable=True)
        return (flow.raise_if(check), UNKNOWN) if raises else (check, Answer(asked, is_code=True))
    if name.dotted in _EXITS:
        code = words[0] if words else "0"
        ends = flow.Leave("process", {"0": TRUE, "False": TRUE, UNKNOWN: EITHER}.get(code, FALSE))
        return (EITHER, Context(ends)) if name.dotted == "SystemExit" else (ends, UNKNOWN)
    default = [options["default"]] if "default" in options else []
    if (path := _path(scene, name.dotted, words + default)) is not None:
        return EITHER, bounded(path)
    if _TALK.fullmatch(name.dotted):
        return flow.series(Act(at, f"{name.dotted}()", talk=True), EITHER), UNKNOWN
    if _empties_a_file(name.dotted, words, options):
        return Act(at, f"emptying a file with {name.dotted}()"), UNKNOWN
    if name.dotted == "killgate.Governor":
        return EITHER, Name("Governor", home=options.get("home", words[0] if words else ""))
    called = (Function, Name) if name.dotted.endswith(_TAKE_A_FUNCTION) else Function
    handed = [*given[name.dotted == "signal.signal" :], named.get("key"), named.get("type")]
    callbacks = [callback(scene, value, at) for value in handed if isinstance(value, called)]
    if _HARMLESS.fullmatch(name.dotted):
        result = UNKNOWN if _OPAQUE_RESULTS.fullmatch(name.dotted) else Name(name.dotted)
        slips = [flow.Slip()] if _FALLIBLE.fullmatch(name.dotted) else []
        return flow.series(*slips, *callbacks, EITHER), result
    if name.dotted == "asyncio.run":
        return EITHER, UNKNOWN
    if name.dotted in ("setInterval", "setTimeout") and given:
        turn = flow.Aside(call(scene, given[0], [], {}, at)[0])
        return flow.Aside(flow.Loop(EITHER, turn, name.dotted == "setInterval")), UNKNOWN
    shown = name.dotted if " " in name.dotted else f"{name.dotted.lstrip('.')}()"
    return flow.series(scene.act(at, shown, " ".join([name.dotted, *words])), *callbacks), UNKNOWN


def callback(scene: Scene, function: Value, at: Place) -> Node:
    """It may be called at any time, often to report."""
    return flow.Aside(flow.series(flow.Mishap(), call(scene, function, [], {}, at)[0]))


def _empties_a_file(function: str, words: list[str], named: dict[str, str]) -> bool:
    """As with the shell's `>`, a file that is named as a log may be emptied."""
    if not re.fullmatch(r"logging\.(basicConfig|(handlers\.Watched)?FileHandler)", function):
        return False
    given = dict(zip(("filename", "mode"), words, strict=False)) | named
    mode = given.get("filemode", given.get("mode", "a"))
    return "w" in mode and not EXPENDABLE.search(given.get("filename", "-"))


def _check(
    scene: Scene, name: Name, words: list[str], named: dict[str, str], at: Place
) -> Node | None:
    if name.dotted in _EXISTS + _EXISTS_METHODS and words:
        return scene.exists(words[0], at)
    owner, _, function = name.dotted.rpartition(".")
    if owner == "Governor":
        return EITHER
    exits = function in ("exit_if_paused", "exitIfPaused")
    if not (exits or function in ("is_paused", "isPaused")):
        return None
    scopes = [named.get("scope"), *words[exits:][:1]]
    if name.reader:
        ask = scene.ask_reader(name.reader, scopes, at)
    elif owner == "killgate":
        ask = scene.ask(named.get("home", "".join(words[exits + 1 :])), scopes, at)
    else:
        return None
    check = flow.exit_if(ask) if exits else ask
    nameless = exits and not words and "name" not in named
    if nameless or any(scope and UNKNOWN not in scope and not is_scope(scope) for scope in scopes):
        return flow.series(flow.Slip(), check)
    return check


def _started_check(
    scene: Scene, given: list[Value], options: dict[str, str], at: Place
) -> Node | None:
    """`killgate check` as a child process, in this one's environment and with no shell syntax."""
    argv: list[str] = []
    for place, value in enumerate(given):
        if isinstance(value, Items):
            argv += value.words
        elif place == 0 and re.fullmatch(r"[\w ./=-]+", text_of(value)):
            argv += text_of(value).split()
        elif value != "":  # options that leave the environment be
            return None
    if "env" in options or "cwd" in options or not argv or os.path.basename(argv[0]) != "killgate":
        return None
    return flow.ask_of(scene.start(scene, argv, at))


def _path(scene: Scene, function: str, words: list[str]) -> str | None:
    first = words[0] if words else ""
    if function in _SAME:
        return first
    if function in _JOINS:
        return "/".join(words) if function == "path.join" else os.path.join("", *words)
    if function in _ABSOLUTE:
        return scene.path(os.path.join("", *words))
    if function in ("os.path.dirname", "path.dirname"):
        return os.path.dirname(first) if "/" in first else UNKNOWN
    if function in ("os.path.expanduser", "Path.expanduser"):
        return scene.with_home(first)
    if function in ("pathlib.Path.home", "os.homedir"):
        return scene.with_home("~")
    if function in ("os.getenv", "os.environ.get"):
        return UNKNOWN if UNKNOWN in first else scene.environment.get(first, [*words, "", ""][1])
    return None
