"""Where a command runs, and whether the files and homes that it names are this home's flags."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from killgate.audit import disk
from killgate.audit.analysis.flow import EITHER, Act, FlagCheck, Node, Unknown
from killgate.audit.model import UNKNOWN, Place
from killgate.core import governed_env
from killgate.core.home import FLAG, GLOBAL, Home, is_scope
from killgate.lever import policy_copy
from killgate.lever.relaunch import LaunchSpec

MAX_SCRIPT = 250_000
TOO_COMPLEX = "it is too long or too deep to follow"
_MOST_STEPS = 20_000
_MOST_DEPTH = 12
_LONGEST_WORD = 4096
_FLAG_LIKE = re.compile(r"paus|kill.?switch|(?<![a-z])(halt|stop|disable)", re.I)
_READER_MARK = re.compile(r"^\s*(#|//|/?\*|\"\"\").*killgate reader", re.M)


class HomeFlags:
    """What an audit needs of the home: where its flags and mirrors are, and what is exempt."""

    def __init__(self, home: Home) -> None:
        policy = policy_copy.read(home)
        self.home = home
        self.real_path = os.path.realpath(home.path)
        self.routines = policy.routines
        self.exempt_commands = {
            tuple(routine.command): (routine.exempt, name)
            for name, routine in policy.routines.items()
            if routine.exempt and routine.command
        }
        self.mirrors: dict[str, set[str]] = {}  # the scopes of each, by its path
        for scope, paths in policy.mirrors.items():
            for path in map(os.path.expanduser, paths):
                self.mirrors.setdefault(_resolved(path), {GLOBAL}).add(scope)
        names = [re.escape(os.path.basename(path)) for path in self.mirrors]
        self._mention = re.compile("|".join([FLAG, "(?i:killgate|i[sf]_?paused)", *names]))

    def mentioned_in(self, code: str) -> bool:
        """Whether the text names killgate, a flag, a mirror or a reader's function."""
        return bool(self._mention.search(code))


@dataclass
class Trace:
    """What has been met so far while following one job."""

    programs: list[str] = field(default_factory=list)
    routines: list[str] = field(default_factory=list)  # under which runs are recorded
    certain_routines: set[str] = field(default_factory=set)  # those behind no condition
    launches: list[LaunchSpec] = field(default_factory=list)  # what it gives to `killgate run`
    is_conditional: bool = False  # whether what is being followed depends on a test
    clean_exits: int = 0
    handed_to: list[str] = field(default_factory=list)  # programs such as docker and ssh
    notes: list[str] = field(default_factory=list)
    signs_of_a_check: int = 0
    keeps_running: bool = False  # a script has an endless loop, or serves requests
    steps: int = 0


@dataclass(frozen=True, kw_only=True)
class JobContext:
    """The variables and folder that one process of a job starts with."""

    flags: HomeFlags
    environment: Mapping[str, str]
    folder: str
    # `programs.translate`. It is handed in since scripts start programs, which run scripts.
    translate: Callable[["JobContext", Sequence[str], Place], Node]
    trace: Trace = field(default_factory=Trace)
    depth: int = 0

    def start(self, argv: Sequence[str], at: Place) -> Node:
        """What starting this command from here does."""
        return self.translate(self, argv, at)

    def over_limit(self) -> bool:
        """Counts one step, and says whether the job has been followed as far as is allowed."""
        self.trace.steps += 1
        return self.trace.steps > _MOST_STEPS or self.depth > _MOST_DEPTH

    def deeper(self) -> "JobContext":
        """The context inside one more script."""
        return replace(self, depth=self.depth + 1)

    def path(self, word: str) -> str:
        """A path from the current folder, made absolute."""
        return bounded(os.path.normpath(os.path.join(self.folder, word)))

    def expand_tilde(self, word: str) -> str:
        """A path with the job's own HOME for a leading `~`."""
        if word == "~" or word.startswith("~/"):
            return self.environment.get("HOME", UNKNOWN) + word[1:]
        return word

    def action(self, at: Place, what: str, code: str, note: str = "") -> Node:
        """Something that is not followed. If its `code` mentions a flag, it may be a check."""
        if not self.flags.mentioned_in(code):
            return Act(at, what, note)
        self.trace.signs_of_a_check += 1
        why = f"{what} may check a flag, in a way that cannot be proved"
        return Unknown(at, why, may_be_check=True)

    def file_test(self, word: str, at: Place) -> Node:
        """A test of whether a file exists, which is a check if the file looks like a flag."""
        folder, name = os.path.split(word)
        is_known = UNKNOWN not in word + self.path(folder)
        path = _resolved(os.path.join(self.path(folder), name)) if is_known else UNKNOWN
        if path not in self.flags.mirrors and not _FLAG_LIKE.search(name):
            return EITHER
        self.trace.signs_of_a_check += 1
        if not is_known:
            why = f"it tests {name} in a folder that is set as it runs"
            return Unknown(at, why, may_be_check=True)
        if self._dots_mislead(folder):
            why = f"its path to {name} has `..` after a link or a missing folder"
            return Unknown(at, why, may_be_check=True)
        if path in self.flags.mirrors:
            return FlagCheck(at, frozenset(self.flags.mirrors[path]), mirror=path)
        in_home = os.path.dirname(path) == self.flags.real_path
        scope = name.removeprefix(f"{FLAG}.")
        if in_home and name == FLAG:
            return FlagCheck(at, frozenset([GLOBAL]))
        if in_home and scope not in (name, GLOBAL) and is_scope(scope):
            return FlagCheck(at, frozenset([scope]), fault=f"it tests {name}, but not {FLAG}")
        fault = f"it tests {path}, which is not a flag or mirror of ours"
        return FlagCheck(at, frozenset(), fault=fault)

    def killgate_check(
        self, home: str | None, scopes: Sequence[str | None], at: Place
    ) -> FlagCheck | Unknown:
        """killgate's own check, of the home that was named or else of the job's default one."""
        self.trace.signs_of_a_check += 1
        named = home or self.environment.get("KILLGATE_HOME")
        path = self.path(self.expand_tilde(named or "~/.killgate"))
        if UNKNOWN in path or governed_env.MARK in self.environment:
            return Unknown(at, "it asks a home that is set as it runs", may_be_check=True)
        obeyed = frozenset([GLOBAL, *(scope for scope in scopes if scope and is_scope(scope))])
        if os.path.realpath(path) == self.flags.real_path:
            return FlagCheck(at, obeyed)
        if not named and disk.is_missing(path):  # then killgate refuses to start the job at all
            note = f"It names no home, and will fail: there is none at {path}."
            return FlagCheck(at, obeyed, note=note)
        return FlagCheck(at, frozenset(), fault=f"it obeys another home, {path}", other_home=True)

    def reader_check(
        self, reader: str, scopes: Sequence[str | None], at: Place
    ) -> FlagCheck | Unknown:
        """The check of a reader with this text, which has its home written into it."""
        for home in (str(self.flags.home.path), self.flags.real_path):
            if any(literal in reader for literal in _literals(home)):
                return self.killgate_check(home, scopes, at)
        self.trace.signs_of_a_check += 1
        fault = "its reader was printed for another home"
        return FlagCheck(at, frozenset(), fault=fault, other_home=True)

    def note_routine(self, name: str, check: Node) -> None:
        """Notes the name under which a check records the job's runs, if that is in this home."""
        if name and UNKNOWN not in name and isinstance(check, FlagCheck) and not check.other_home:
            self.trace.routines.append(name)
            if not self.trace.is_conditional:
                self.trace.certain_routines.add(name)

    def _dots_mislead(self, folder: str) -> bool:
        """Whether a `..` leads anywhere but where the path's spelling suggests."""
        dotted = re.match(r".*/\.\.(?=/|$)", os.path.join(self.folder, folder))
        if not dotted or UNKNOWN in dotted[0]:
            return bool(dotted)
        spelled = os.path.realpath(self.path(dotted[0]))
        return disk.is_missing(dotted[0]) or os.path.realpath(dotted[0]) != spelled


def script_text(path: str, limit: int = MAX_SCRIPT) -> str | None:
    """A script's text. None if it cannot be read, is no text, or has over `limit` bytes."""
    try:
        found = disk.head(path, limit + 1)
    except (OSError, ValueError):
        return None
    if len(found) > limit or b"\0" in found:
        return None
    return disk.decoded(found, path).removeprefix(disk.BOM).replace("\r\n", "\n")


def is_reader(code: str) -> bool:
    """Whether `killgate reader` printed this code."""
    return bool(_READER_MARK.search("\n".join(code[:2000].split("\n")[:5])))


def bounded(word: str) -> str:
    """The word, unless it is too long: a variable that keeps doubling must not fill the memory."""
    return word if len(word) <= _LONGEST_WORD else UNKNOWN


def _literals(path: str) -> list[str]:
    """Each way in which a reader may spell its home."""
    quoted = [json.dumps(path), json.dumps(path, ensure_ascii=False), repr(path), ascii(path)]
    return [*quoted, f"={shlex.quote(path)}\n", f"={shlex.quote(path)} "]


def _resolved(path: str) -> str:
    """A flag may itself be a link, so only its folder is resolved."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
