"""What calls mean in Python and JavaScript, once their names and arguments are worked out."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from killgate.lever.home import MAIN
from killgate.schedulers import flow
from killgate.schedulers.flow import EITHER, FALSE, TRUE, Act, Node
from killgate.schedulers.model import UNKNOWN, Place
from killgate.schedulers.scene import TOO_INTRICATE, Scene, bounded


class Name(NamedTuple):
    """Something imported or built in, by its full dotted name."""

    dotted: str
    reader: str = ""  # the text of the reader that it came from


class Function(NamedTuple):
    """The script's own. Given the arguments, it translates the body."""

    inline: Callable[[list["Value"], dict[str, "Value"]], Node]


class Answer(NamedTuple):
    """A variable that holds the result of a check."""

    ask: Node


Value = str | Name | Function | Answer
Result = tuple[Node, Value]

_EXISTS = ("os.path.exists", "os.path.lexists", "os.path.isfile", "fs.existsSync", "Path.exists")
_EXITS = ("sys.exit", "exit", "quit", "os._exit", "SystemExit", "process.exit", "Deno.exit")
_TALK = re.compile(r"print|console\.\w+|\w+\.std(out|err)\.write|logging\.(\w+\.)?(info|warn\w*)")
_HARMLESS = re.compile(
    r"(os\.path|path|url|re|math|time|datetime|argparse|typing|dataclasses|collections|functools"
    r"|decimal|enum|logging|dotenv|Math|JSON|Object|Array|Date|Path)(\..*)?"
    r"|os\.(getpid|getcwd|environ\.\w+)|sys\.path\.\w+|json\.(loads|dumps)|asyncio\.sleep"
    r"|int|float|bool|len|list|dict|set|frozenset|tuple|range|isinstance|Exception|killgate.Governor"
    r"|Number|Boolean|parseInt|parseFloat|Map|Set|RegExp|Error|process\.(cwd|argv\.\w+)"
    r"|\.(strip|trim|split|lower|upper|format|startswith|endswith|join)"
)
_SAME = ("str", "String", "os.fspath", "url.fileURLToPath", "Path.as_posix")
_JOINS = ("os.path.join", "pathlib.Path", "Path.joinpath", "path.join")
_ABSOLUTE = ("os.path.abspath", "os.path.realpath", "Path.resolve", "Path.absolute", "path.resolve")


def text_of(value: Value) -> str:
    return value if isinstance(value, str) else UNKNOWN


def call(
    scene: Scene, callee: Value, given: list[Value], named: dict[str, Value], at: Place
) -> Result:
    """What the call does, and what it returns."""
    if scene.is_spent():
        return flow.Doubt(at, TOO_INTRICATE), UNKNOWN
    if isinstance(callee, Function):
        return flow.Frame("function", callee.inline(given, named)), UNKNOWN
    name = callee if isinstance(callee, Name) else Name("a call")
    words = list(map(text_of, given))
    if check := _check(scene, name, words, {k: text_of(v) for k, v in named.items()}, at):
        return check, Answer(check)
    if name.dotted in _EXITS:
        code = words[0] if words else "0"
        return flow.Leave("process", {"0": TRUE, UNKNOWN: EITHER}.get(code, FALSE)), UNKNOWN
    if (path := _path(scene, name.dotted, words)) is not None:
        return EITHER, bounded(path)
    if _TALK.fullmatch(name.dotted):
        return flow.series(Act(at, f"{name.dotted}()", talk=True), EITHER), UNKNOWN
    if _HARMLESS.fullmatch(name.dotted):
        if name.dotted == "killgate.Governor":
            return EITHER, Name("Governor", text_of(named.get("home", words[0] if words else "")))
        return EITHER, Name(name.dotted)
    callbacks = [
        flow.Aside(call(scene, f, [], {}, at)[0]) for f in given if isinstance(f, Function)
    ]
    if name.dotted == "asyncio.run":
        return EITHER, UNKNOWN
    if name.dotted in ("setInterval", "setTimeout") and callbacks:
        return flow.Aside(flow.Loop(EITHER, callbacks[0], name.dotted == "setInterval")), UNKNOWN
    shown = name.dotted if " " in name.dotted else f"{name.dotted.lstrip('.')}()"
    return flow.series(scene.act(at, shown, " ".join([name.dotted, *words])), *callbacks), UNKNOWN


def _check(
    scene: Scene, name: Name, words: list[str], named: dict[str, str], at: Place
) -> Node | None:
    if name.dotted in (*_EXISTS, "Path.is_file") and words:
        return scene.exists(words[0], at)
    owner, _, function = name.dotted.rpartition(".")
    if owner == "Governor" and function == "guard":  # it raises, and does not return, if paused
        return flow.exit_if(scene.ask(name.reader, [named.get("scope", MAIN)], at))
    if owner == "Governor":
        return EITHER
    exits = function in ("exit_if_paused", "exitIfPaused")
    if not (exits or function in ("is_paused", "isPaused")):
        return None
    scopes = [named.get("scope"), *words[exits:][:1]]
    if name.reader:
        ask = scene.ask_reader(name.reader, scopes, at)
    elif owner == "killgate":
        ask = scene.ask(named.get("home"), scopes, at)
    else:
        return None
    return flow.exit_if(ask) if exits else ask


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
