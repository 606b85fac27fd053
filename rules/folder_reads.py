"""Which files a command comes upon as it searches, copies or packs a folder."""

import os

from killgate.core.shell.expansion import choices
from killgate.core.shell.options import Options, values
from killgate.rules import programs

Filter = tuple[bool, str]  # whether it lets a name through, and the pattern for that name

_RECURSIVE = ("-r", "-R", "--recursive", "--dereference-recursive")
# The options with which each program follows the links that it meets inside a folder.
_FOLLOWING = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), "-R --dereference-recursive"),
    **dict.fromkeys(("rg", "cp", "rsync", "rclone"), "-L --follow --dereference --copy-links"),
    **dict.fromkeys(("diff", "zip", "scp"), "-r --recursive"),
    "ag": "-f --follow",
    "tar": "-h --dereference",
}
# A program that is not known reads its folders whole if its name or its subcommand says so.
_COPYING_NAMES = (
    *("backup", "sync", "grep", "borg", "duplicity", "tarsnap", "7z", "unison", "ditto"),
    *("mksquashfs", "http.server"),
)
_TYPES_WITH_ENV_FILES = ("all", "sh")  # ripgrep's


class FolderRead:
    """The folders that a command reads whole, and the filters by which it leaves names out."""

    def __init__(self, roots: list[str]) -> None:
        self.roots = roots
        self.follows_links = False
        self.files: list[Filter] = []
        self.folders: list[Filter] = []

    def reaches(self, names: list[str]) -> bool:
        """Whether it reads the file that these names lead down to from a root."""
        *folders, file = names
        only_some = bool(self.files) and self.files[0][0]
        entered = all(_passes(folder, self.folders, True) for folder in folders)
        return entered and _passes(file, self.files, not only_some)

    def excluding(self, patterns: list[str]) -> "FolderRead":
        """The same read, without the files and folders whose names match."""
        self.files = self.folders = [(False, pattern) for pattern in patterns]
        return self


def of(program: str, arguments: list[str], *, piped: bool = False) -> FolderRead:
    """What a command reads whole. It has no roots if it reads no folder that way."""
    options = programs.options_of(program, arguments)
    read = _read_by(program, options, piped)
    read.follows_links = bool(values(options, *_FOLLOWING.get(program, "").split()))
    return read


def _read_by(program: str, options: Options, piped: bool) -> FolderRead:
    operands, given = values(options, ""), {option for option, _ in options}
    recursive = not given.isdisjoint(_RECURSIVE)
    match program:
        case "grep" | "egrep" | "fgrep" if recursive or ("-d", "recurse") in options:
            return _grep(options)
        case "rg":
            return FolderRead([]) if "--files" in given else _ripgrep(options, piped)
        case "ag" | "ack":
            return FolderRead(_searched(options, piped))
        case "cp" | "scp" | "rsync" if recursive or not given.isdisjoint(("-a", "--archive")):
            return FolderRead(programs.copied(options)[0]).excluding(values(options, "--exclude"))
        case "diff":
            return FolderRead(operands).excluding(values(options, "-x", "--exclude"))
        case "zip" if recursive:
            return FolderRead(operands[1:])
        case "tar" if programs.tar_packs(options):
            # An --exclude does nothing for the folders that were named before it.
            first = next((n for n, (option, _) in enumerate(options) if not option), 0)
            return FolderRead(programs.tar_members(options)).excluding(
                values(options[:first], "--exclude")
            )
    if program in programs.READERS or program in programs.FILE_TOOLS:
        return FolderRead([])
    return _unknown_program(program, options)


def _unknown_program(program: str, options: Options) -> FolderRead:
    operands = values(options, "")
    if programs.COPYING_VERBS.intersection(operands[:4]):
        operands = operands[:-1]
    elif programs.BACKUP_VERBS.isdisjoint(operands[:4]) and not any(
        name in program for name in _COPYING_NAMES
    ):
        return FolderRead([])
    return FolderRead(operands).excluding(values(options, "--exclude"))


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


def _grep(options: Options) -> FolderRead:
    walk = FolderRead(_searched(options, piped=False))
    walk.files = [(o == "--include", v) for o, v in options if o in ("--include", "--exclude")]
    walk.folders = [(False, pattern) for pattern in values(options, "--exclude-dir")]
    return walk


def _ripgrep(options: Options, piped: bool) -> FolderRead:
    walk, given = FolderRead(_searched(options, piped)), [option for option, _ in options]
    globs = [
        (False, pattern[1:]) if pattern.startswith("!") else (True, os.path.basename(pattern))
        for glob in values(options, "-g", "--glob", "--iglob")
        for pattern in choices(glob)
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
