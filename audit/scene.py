"""Where a command runs, and what its paths and homes mean for this home's flags."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from killgate.audit import disk, flow
from killgate.audit.flow import Ask, Doubt, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.core import governed_env
from killgate.core.home import FLAG, GLOBAL, Home, is_scope
from killgate.lever.policy_copy import PolicyCopy

MAX_SCRIPT = 250_000
TOO_INTRICATE = "it is too long or too deep to follow"
_MOST_STEPS = 20_000
_MOST_DEPTH = 12
_LONGEST_WORD = 4096
_FLAG_LIKE = re.compile(r"paus|kill.?switch|(?<![a-z])(halt|stop|disable)", re.I)
_READER_MARK = re.compile(r"^\s*(#|//|/?\*|\"\"\").*killgate reader", re.M)


class Lever:
    """This home, as one audit sees it."""

    def __init__(self, home: Home, applied: PolicyCopy) -> None:
        self.home = home
        self.real = os.path.realpath(home.path)
        self.routines = applied.routines
        self.exempt = {
            tuple(routine.command): (routine.exempt, name)
            for name, routine in applied.routines.items()
            if routine.exempt and routine.command
        }
        self.mirrors: dict[str, set[str]] = {}
        for scope, paths in applied.mirrors.items():
            for path in map(os.path.expanduser, paths):
                self.mirrors.setdefault(_resolved(path), {GLOBAL}).add(scope)
        names = [re.escape(os.path.basename(path)) for path in self.mirrors]
        self.mention = re.compile("|".join([FLAG, "(?i:killgate|i[sf]_?paused)", *names]))


@dataclass
class Trail:
    """What following one job has met so far."""

    programs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    steps: int = 0
    raises: int = 0
    answers: dict[str, Ask] = field(default_factory=dict)  # by the word that stands for a `$?`


@dataclass(frozen=True)
class Scene:
    lever: Lever
    environment: Mapping[str, str]
    folder: str
    start: Callable[["Scene", Sequence[str], Place], Node]  # translates a command
    trail: Trail
    depth: int = 0

    def is_spent(self) -> bool:
        """Counts one step. What lies past the limit is a doubt, harmless behind a check."""
        self.trail.steps += 1
        return self.trail.steps > _MOST_STEPS or self.depth > _MOST_DEPTH

    def deeper(self) -> "Scene":
        return replace(self, depth=self.depth + 1)

    def path(self, word: str) -> str:
        return bounded(os.path.normpath(os.path.join(self.folder, word)))

    def with_home(self, word: str) -> str:
        if word == "~" or word.startswith("~/"):
            return self.environment.get("HOME", UNKNOWN) + word[1:]
        return word

    def source(self, path: str) -> str | None:
        """A script's text. None if it cannot be read, or is too long to follow."""
        try:
            found = disk.head(path, MAX_SCRIPT + 1)
        except (OSError, ValueError):
            return None
        if len(found) > MAX_SCRIPT or b"\0" in found:
            return None
        return disk.decoded(found, path).removeprefix(disk.BOM).replace("\r\n", "\n")

    def exists(self, word: str, at: Place) -> Node:
        """A test of whether a file is there."""
        folder, name = os.path.split(word)
        named = self.path(folder)
        if UNKNOWN in word or UNKNOWN in named:
            if _FLAG_LIKE.search(name):
                return Doubt(at, f"it tests {name} in a folder that is set as it runs", True)
            return flow.EITHER
        path = _resolved(os.path.join(named, name))
        if (path in self.lever.mirrors or _FLAG_LIKE.search(name)) and self._strays(folder):
            return Doubt(at, f"its path to {name} has `..` after a link or a missing folder", True)
        if path in self.lever.mirrors:
            flags = frozenset(self.lever.mirrors[path])
            return Ask(at, flags, scope=min(flags - {GLOBAL}, default=None), mirror=path)
        ours, scope = os.path.dirname(path) == self.lever.real, name.removeprefix(f"{FLAG}.")
        if ours and name == FLAG:
            return Ask(at, frozenset([GLOBAL]))
        if ours and scope != name and is_scope(scope) and scope != GLOBAL:
            return Ask(at, frozenset([scope]), f"it tests {name}, but not {FLAG}", scope)
        if _FLAG_LIKE.search(name):
            return Ask(at, frozenset(), f"it tests {path}, which is not a flag or mirror of ours")
        return flow.EITHER

    def _strays(self, folder: str) -> bool:
        """Whether `..` leads anywhere but where the path's spelling suggests."""
        climb = re.match(r".*/\.\.(?=/|$)", os.path.join(self.folder, folder))
        if not climb or UNKNOWN in climb[0]:
            return bool(climb)
        real, spelled = os.path.realpath(climb[0]), os.path.realpath(self.path(climb[0]))
        return disk.is_missing(climb[0]) or real != spelled

    def ask(self, named: str | None, scopes: Sequence[str | None], at: Place) -> Ask | Doubt:
        """killgate's own check, of the home that was named or else of the job's default one."""
        chosen = named or self.environment.get("KILLGATE_HOME")
        home = self.path(self.with_home(chosen or "~/.killgate"))
        if UNKNOWN in home or governed_env.MARK in self.environment:
            return Doubt(at, "it asks a home that is set as it runs", True)
        flags = frozenset([GLOBAL, *(scope for scope in scopes if scope and is_scope(scope))])
        ask = Ask(at, flags, scope=min(flags - {GLOBAL}, default=None))
        if os.path.realpath(home) == self.lever.real:
            return ask
        if not chosen and disk.is_missing(home):  # then killgate refuses to start it at all
            return ask._replace(note=f"It names no home, and will fail: there is none at {home}.")
        return Ask(at, frozenset(), f"it obeys another home, {home}", foreign=True)

    def ask_reader(self, reader: str, scopes: Sequence[str | None], at: Place) -> Ask | Doubt:
        """A reader has its home written into it."""
        for spelling in (str(self.lever.home.path), self.lever.real):
            if any(written in reader for written in _literals(spelling)):
                return self.ask(spelling, scopes, at)
        return Ask(at, frozenset(), "its reader was printed for another home", foreign=True)

    def act(self, at: Place, what: str, code: str = "", note: str = "") -> Node:
        """Something that the audit cannot see into. If `code` speaks of a flag, it may check."""
        if self.lever.mention.search(code):
            return Doubt(at, f"{what} may check a flag, in a way that cannot be proved", True)
        return flow.Act(at, what, note)


def is_reader(code: str) -> bool:
    return bool(_READER_MARK.search("\n".join(code[:2000].split("\n")[:5])))


def bounded(word: str) -> str:
    """A variable that doubles itself line by line must not fill the memory."""
    return word if len(word) <= _LONGEST_WORD else UNKNOWN


def _literals(path: str) -> list[str]:
    """Each way in which a reader may spell its home."""
    quoted = [json.dumps(path), json.dumps(path, ensure_ascii=False), repr(path), ascii(path)]
    return [*quoted, f"={shlex.quote(path)}\n", f"={shlex.quote(path)} "]


def _resolved(path: str) -> str:
    """A flag may itself be a link, so only its folder is resolved."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
