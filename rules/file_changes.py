"""Which of the paths in a command it may change."""

import os
import re

from killgate.core.shell.options import Options, values
from killgate.rules import programs

# The subcommands with which version control changes files in the working tree.
_CHANGING_VERBS = frozenset(
    ("rm", "remove", "mv", "move", "checkout", "restore", "revert", "clean", "init", "clone")
) | {"stash", "apply", "download"}


class Changes:
    """Paths that may be changed themselves, and `trees` where all that is inside may be too."""

    def __init__(self, paths: list[str], trees: list[str] | None = None) -> None:
        self.paths = paths
        self.trees = trees or []


def of(program: str, arguments: list[str]) -> Changes:
    """What a command may change through its arguments."""
    if programs.only_reads(program, arguments):
        printed_to = re.findall(r'>\s*"([^"]+)"', " ".join(arguments)) if "awk" in program else []
        return Changes(printed_to)
    given = programs.options_of(program, arguments)
    operands, attached = values(given, ""), programs.attached_values(arguments)
    sources, target = programs.copied(given)
    if program in programs.VERSION_CONTROL:
        return _version_control(given)
    if program == "tar":
        return _tar(given)
    if program in programs.COPIERS and sources:
        written = [target, *(os.path.join(target, os.path.basename(path)) for path in sources)]
        linked = sources if program == "ln" else []
        moved = sources if program == "mv" else []
        emptied = [target] if "--delete" in arguments else []
        return Changes(attached + written + linked, moved + emptied)
    if program == "zip" and not values(given, "-m", "--move"):
        return Changes(attached + operands[:1])
    if program in programs.SWEEPERS:
        return Changes(attached, operands)
    if program not in programs.FILE_TOOLS:
        if programs.COPYING_VERBS.intersection(operands[:4]):
            return Changes(attached + operands[-1:])
        if programs.BACKUP_VERBS.intersection(operands[:4]) and "restore" not in operands:
            return Changes(attached)
    return Changes(attached + operands)


def locks_owner_out(mode: str, *, recursive: bool) -> bool:
    """Whether a `chmod` mode may stop the owner from reading a file, or entering its folders."""
    if re.fullmatch("[0-7]{3,5}", mode):
        needed = 0o500 if recursive else 0o400
        return int(mode, 8) & needed != needed
    needs = "rxX" if recursive else "r"
    for who, sign, rights in _clauses(mode):
        if who and "u" not in who and "a" not in who:
            continue
        if sign == "-" and any(right in rights for right in needs):
            return True
        if sign == "=" and not ("r" in rights and ("x" in rights.lower() or not recursive)):
            return True
    return False


def is_only_a_safeguard(mode: str) -> bool:
    """Whether a `chmod` mode does no more than give the owner rights, or take them from others."""
    return mode in ("700", "0700") or all(
        (who == "u" and sign == "+") or (who in ("g", "o", "go", "og") and sign == "-")
        for who, sign, _ in _clauses(mode)
    )


def _clauses(mode: str) -> list[tuple[str, str, str]]:
    """Each is who, `+`, `-` or `=`, and the rights. A mode that is not understood takes all."""
    if not re.fullmatch(r"(?:[ugoa]*+(?:[-+=][rwxXst]*+)++,?)++", mode):
        return [("a", "=", "")]
    return [
        (re.split("[-+=]", clause)[0], sign, rights)
        for clause in mode.split(",")
        for sign, rights in re.findall(r"([-+=])(\w*)", clause)
    ]


def _version_control(given: Options) -> Changes:
    operands = values(given, "")
    in_index = values(given, "--staged", "-S", "--cached") and not values(given, "--worktree", "-W")
    pretends = values(given, "-n", "--dry-run") or operands[:2] == ["stash", "show"]
    if _CHANGING_VERBS.isdisjoint(operands[:2]) or operands[0] == "add" or in_index or pretends:
        return Changes([])
    folder = os.path.join("", *values(given, "-C"))
    return Changes([os.path.join(folder, path) for path in operands[1:]])


def _tar(given: Options) -> Changes:
    if programs.tar_packs(given) or values(given, "--delete"):
        removed = programs.tar_members(given) if values(given, "--remove-files") else []
        return Changes(values(given, "-f", "--file"), removed)
    if values(given, "-t", "--list"):
        return Changes([])
    return Changes(programs.tar_members([*given, ("", ".")]))
