"""Which files a command comes upon as it searches, copies or packs a folder."""

import os

from killgate.rules import programs
from killgate.rules import words as shell
from killgate.rules.programs import Options, values

Filter = tuple[bool, str]  # whether it lets a name through, and the pattern for that name

_RECURSIVE = ("-r", "-R", "--recursive")
_TYPES_WITH_ENV_FILES = ("all", "sh")  # ripgrep's


class Walk:
    def __init__(self, roots: list[str]) -> None:
        self.roots = roots
        self.files: list[Filter] = []
        self.folders: list[Filter] = []

    def reaches(self, names: list[str]) -> bool:
        """Whether it reads the file that these names lead down to from a root."""
        *folders, file = names
        only_some = bool(self.files) and self.files[0][0]
        entered = all(_passes(folder, self.folders, True) for folder in folders)
        return entered and _passes(file, self.files, not only_some)

    def excluding(self, patterns: list[str]) -> "Walk":
        self.files = self.folders = [(False, pattern) for pattern in patterns]
        return self


def of(program: str, arguments: list[str], *, piped: bool = False) -> Walk:
    """It has no roots if it reads no folder whole."""
    options = programs.options_of(program, arguments)
    operands, given = values(options, ""), {option for option, _ in options}
    recursive = not given.isdisjoint(_RECURSIVE)
    match program:
        case "grep" | "egrep" | "fgrep" if recursive or ("-d", "recurse") in options:
            return _grep(options)
        case "rg" if "--files" not in given:
            return _ripgrep(options, piped)
        case "ag" | "ack":
            return Walk(_searched(options, piped))
        case "cp" | "scp" | "rsync" if recursive or not given.isdisjoint(("-a", "--archive")):
            return Walk(programs.copied(options)[0]).excluding(values(options, "--exclude"))
        case "diff":
            return Walk(operands).excluding(values(options, "-x", "--exclude"))
        case "zip" if recursive:
            return Walk(operands[1:])
        case "tar" if programs.tar_packs(options):
            # An --exclude does nothing for the folders that were named before it.
            first = next((n for n, (option, _) in enumerate(options) if not option), 0)
            return Walk(programs.tar_members(options)).excluding(
                values(options[:first], "--exclude")
            )
    return Walk([])


def find_roots(arguments: list[str]) -> list[str]:
    roots = []
    for word in arguments:
        if word[:1] not in "-(!":
            roots.append(word)
        elif word not in ("-H", "-L", "-P"):
            break
    return roots or ["."]


def find_selects(arguments: list[str], root: str, way: list[str]) -> bool:
    """False only if the tests of a `find` rule out the file at the end of this way from a root."""
    path = os.path.join(root, *way).lower()
    wanted, unwanted = list[bool](), list[bool]()
    padded = ["", *arguments, ""]
    for place, test in enumerate(arguments):
        before, _, value, *after = padded[place : place + 5]
        if test == "-maxdepth" and value.isdecimal() and len(way) > int(value):
            return False
        if test in ("-name", "-iname", "-path", "-ipath") and after != ["-prune", "-o"]:
            matches = _matches(os.path.basename(path) if "name" in test else path, value.lower())
            (unwanted if before in ("!", "-not") else wanted).append(matches)
    return not any(unwanted) and (any(wanted) or not wanted)


def _grep(options: Options) -> Walk:
    walk = Walk(_searched(options, piped=False))
    walk.files = [(o == "--include", v) for o, v in options if o in ("--include", "--exclude")]
    walk.folders = [(False, pattern) for pattern in values(options, "--exclude-dir")]
    return walk


def _ripgrep(options: Options, piped: bool) -> Walk:
    walk, given = Walk(_searched(options, piped)), [option for option, _ in options]
    globs = [
        (False, pattern[1:]) if pattern.startswith("!") else (True, os.path.basename(pattern))
        for glob in values(options, "-g", "--glob", "--iglob")
        for pattern in shell.choices(glob)
    ]
    types = values(options, "-t", "--type")
    walk.files = [(True, "*" if kind in _TYPES_WITH_ENV_FILES else "") for kind in types] + globs
    sees_hidden = "--hidden" in given or "-." in given or given.count("-u") > 1
    walk.folders = [(sees_hidden, ".*"), *globs]
    return walk


def _searched(options: Options, piped: bool) -> list[str]:
    """The first operand is the pattern, unless an option gives that."""
    has_pattern = values(options, "-e", "-f", "--regexp", "--file")
    return values(options, "")[0 if has_pattern else 1 :] or ([] if piped else ["."])


def _passes(name: str, filters: list[Filter], otherwise: bool) -> bool:
    """The last filter that matches decides."""
    return next((keep for keep, pattern in reversed(filters) if _matches(name, pattern)), otherwise)


def _matches(name: str, pattern: str) -> bool:
    from fnmatch import fnmatch  # few calls get this far

    return fnmatch(name, pattern)
