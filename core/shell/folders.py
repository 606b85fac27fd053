"""Where `cd` and its like leave the shell, and whether they can fail."""

import os

from killgate.core.shell.command import ShellCommand
from killgate.core.shell.expansion import SEPARATOR
from killgate.core.shell.outcomes import Outcomes, State
from killgate.core.shell.tree import UNKNOWN

_MADE, _STACK = "made folders", "folder stack"  # in a state: paths, with SEPARATOR between them
_LONGEST_PATH = 4096
_MOST_MADE = 32  # older ones are forgotten, so a `cd` into them is taken as able to fail


def enter(state: State, folder: str) -> None:
    """Make a folder the present one."""
    path = os.path.join(state["PWD"], folder)
    known = UNKNOWN not in path and len(path) <= _LONGEST_PATH
    state["PWD"] = os.path.normpath(path) if known else path[:_LONGEST_PATH] + UNKNOWN


class Folders:
    """Follows the folders that a line makes, removes and enters."""

    def __init__(self) -> None:
        self._removed: set[str] = set()  # in any state
        self._temporary: set[str] = set()  # from `mktemp`, whose own state ends with its `$(...)`

    def change(self, command: ShellCommand, operands: list[str], state: State) -> Outcomes:
        """Carry out `cd`, `pushd` or `popd`. One that fails leaves the shell where it was."""
        if command.program == "pushd":
            state.setdefault(_STACK, "")
        before = dict(state)
        target = operands[0] if operands else state.get("HOME", UNKNOWN)
        if command.program == "popd":
            target, _, state[_STACK] = state.get(_STACK, UNKNOWN).partition(SEPARATOR)
            if not target:
                return Outcomes([], [before])
        elif command.program == "pushd":
            state[_STACK] = command.folder + SEPARATOR + state[_STACK]
        if target == "-":
            target = state.get("OLDPWD", UNKNOWN)
        is_sure = not operands[1:] and self._exists(command, target, state)
        state["OLDPWD"] = command.folder
        enter(state, target)
        return Outcomes([state], [] if is_sure else [before])

    def note(self, command: ShellCommand, operands: list[str], state: State) -> bool:
        """Note the folders that any other command makes or removes. Says if it must succeed."""
        match command.program, command.arguments:
            case ("[", ["-d", word, "]"]) | ("[[", ["-d", word, "]]"]) | ("test", ["-d", word]):
                return self._exists(command, word, state)
            case "mktemp", _:
                self._temporary.add(_path(command, command.output()))
            case "rm" | "rmdir" | "mv", _:
                gone = operands[:-1] if command.program == "mv" else operands
                self._removed.update(_path(command, word) for word in gone)
                made = state.get(_MADE, "").split(SEPARATOR)
                if any(made):
                    paths = {_path(command, word) for word in gone}
                    state[_MADE] = SEPARATOR.join(filter(lambda p: not _under(p, paths), made))
            case "mkdir", _:
                paths = {_path(command, word) for word in operands}
                parents = [] if "-p" in command.arguments else map(os.path.dirname, paths)
                if all(self._exists(command, parent, state) for parent in parents) and not any(
                    UNKNOWN in path or os.path.isfile(path) for path in paths
                ):
                    known = dict.fromkeys([*state.get(_MADE, "").split(SEPARATOR), *sorted(paths)])
                    state[_MADE] = SEPARATOR.join(list(known)[-_MOST_MADE:])
                    return "-p" in command.arguments or not any(map(os.path.lexists, paths))
        return False

    def _exists(self, command: ShellCommand, word: str, state: State) -> bool:
        """Whether a folder is sure to be there when the command runs."""
        path = _path(command, word)
        if UNKNOWN in path:
            return False
        made = state.get(_MADE, "").split(SEPARATOR)
        if path in self._temporary or any(f"{one}/".startswith(f"{path}/") for one in made):
            return True
        can_enter = not command.elsewhere and os.access(command.path(word) + "/", os.X_OK)
        return can_enter and not _under(path, self._removed)


def _path(command: ShellCommand, word: str) -> str:
    path = command.path(word)
    return UNKNOWN if UNKNOWN in path or len(path) > _LONGEST_PATH else os.path.normpath(path)


def _under(path: str, tops: set[str]) -> bool:
    while path not in tops:
        if path == os.path.dirname(path):
            return False
        path = os.path.dirname(path)
    return True
