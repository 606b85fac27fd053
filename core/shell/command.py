"""One simple command as it would run, and what can be told of its output."""

import os
from collections.abc import Iterator

from killgate.core.shell.launchers import Launch
from killgate.core.shell.tree import UNKNOWN

_LONGEST_PIPELINE = 16
# Under /dev, these names start a stream or a sink, which holds nothing that could be lost.
_STREAMS = ("null", "zero", "full", "std", "tty", "fd/", "pts/", "tcp/", "udp/")


class ShellCommand:
    """A program with its expanded arguments. UNKNOWN marks what could not be worked out.

    `sudo rm x` is two of these: `sudo rm x`, which has a `launch`, and then `rm x`, whose `parent`
    is the first. An assignment or a redirection that stands alone is one with no `argv`.
    """

    def __init__(self, argv: list[str], folder: str, streams: "ShellCommand | None") -> None:
        self.argv = argv
        self.folder = folder
        self.assignments: list[str] = []  # each `NAME=value` written before it
        self.launch: Launch | None = None  # what it starts, if it is a launcher
        self.code: list[str] = []  # its arguments or inputs that were read as shell text in turn
        # The rest is inherited from the command or block that it runs inside.
        self.parent: ShellCommand | None = streams.parent if streams else None
        self.feeder: ShellCommand | None = streams.feeder if streams else None  # piped into it
        self.inputs: list[str] = streams.inputs if streams else []  # here-documents and -strings
        self.reads: list[str] = streams.reads if streams else []  # by <
        self.overwrites: list[str] = streams.overwrites if streams else []  # by >
        self.appends: list[str] = streams.appends if streams else []  # by >>
        self.captured: bool = streams.captured if streams else False  # its output becomes a word

    @property
    def program(self) -> str:
        """The program's name, without its folder."""
        return os.path.basename(self.argv[0]) if self.argv else ""

    @property
    def arguments(self) -> list[str]:
        """The words after the program."""
        return self.argv[1:]

    @property
    def launchers(self) -> list[Launch]:
        """The launchers that it stands behind, outermost first."""
        if self.parent is None:
            return []
        return self.parent.launchers + ([self.parent.launch] if self.parent.launch else [])

    @property
    def elsewhere(self) -> str:
        """`launchers.HOST` or `launchers.CONTAINER` if it does not run here, or else empty."""
        places = (launch.launcher.elsewhere for launch in reversed(self.launchers))
        return next(filter(None, places), "")

    def path(self, word: str) -> str:
        """The file that one of its words names."""
        return os.path.join(self.folder, word)

    def operands(self) -> list[str]:
        """Its arguments that are not options. An option's value is not told from an operand."""
        return [word for word in self.arguments if word == "-" or word[:1] != "-"]

    def effect(self) -> list[list[str]]:
        """All that tells it from another run of the same statement."""
        streams = [self.inputs, self.reads, self.overwrites, self.appends]
        return [self.argv, [self.folder], self.assignments, *streams]

    def written_files(self) -> list[str]:
        """The words of its `>` and `>>` that name files, and not devices."""
        return [word for word in self.overwrites + self.appends if not is_device(self.path(word))]

    def feeders(self) -> Iterator["ShellCommand"]:
        """The earlier stages of its pipeline, nearest first."""
        stage = self.feeder
        for _ in range(_LONGEST_PIPELINE):
            if stage is None:
                return
            yield stage
            stage = stage.feeder

    def echoed(self) -> list[str]:
        """The arguments that it prints, if it is `echo` or `printf`."""
        if self.program not in ("echo", "printf"):
            return []
        return [word for word in self.arguments if word not in ("-n", "-e", "-E", "-ne", "--")]

    def fed(self) -> list[str]:
        """The texts written in the line that reach its input, whatever filters lie between."""
        piped = (text for stage in self.feeders() for text in (*stage.inputs, *stage.echoed()))
        return [*self.inputs, *piped]

    def input_text(self) -> str:
        """Those texts as the lines that it would read."""
        texts = self.inputs + [stage.output() for stage in self.feeders()]
        return "\n".join(text for text in texts if text != UNKNOWN)

    def output(self) -> str:
        """What it prints, for the few programs whose arguments tell."""
        operands = [word for word in self.arguments if not word.startswith("-")]
        match self.program, operands:
            case "echo", _:
                return " ".join(self.echoed()).replace("\\n", "\n")
            case "printf", [form, *values]:
                return "\n".join(values if "%" in form else [form]).replace("\\n", "\n")
            case ("cat", []) | ("tee", _) if self.inputs:
                return self.inputs[-1]
            case "pwd", _:
                return self.folder
            case "mktemp", [] | [_] if not {"-p", "--tmpdir"}.intersection(self.arguments):
                template = operands[0] if operands else "tmp.XXXXXXXXXX"
                return template if operands and "-t" not in self.arguments else f"/tmp/{template}"
            case "dirname", [path]:
                return os.path.dirname(path) or "."
            case "basename", [path]:
                return os.path.basename(path)
            case "realpath" | "readlink", [path]:
                return os.path.normpath(self.path(path))
            case "which" | "command" | "type", [program]:
                return program
        return UNKNOWN


def is_stream(path: str) -> bool:
    """Whether an absolute path is a device that keeps nothing, such as /dev/null or a terminal."""
    return os.path.normpath(path).startswith(tuple(f"/dev/{name}" for name in _STREAMS))


def is_device(path: str) -> bool:
    """Whether an absolute path names a stream or a disk. /dev can hold ordinary files too."""
    path = os.path.normpath(path)
    if not path.startswith("/dev/") or path.startswith("/dev/shm/"):
        return False
    return is_stream(path) or not (os.path.isfile(path) or os.path.isdir(path))


def find_roots(arguments: list[str]) -> list[str]:
    """The folders that `find` starts from."""
    roots = []
    for word in arguments:
        if word[:1] not in "-(!":
            roots.append(word)
        elif word not in ("-H", "-L", "-P"):
            break
    return roots or ["."]


def listed_paths(command: ShellCommand) -> list[str]:
    """The paths that `ls` or `find` prints. What lies in a folder is `folder/UNKNOWN`."""
    if command.program == "find":
        return [f"{root}/{UNKNOWN}" for root in find_roots(command.arguments)]
    operands = [word for word in command.arguments if not word.startswith("-")] or ["."]
    return [f"{path}/{UNKNOWN}" if os.path.isdir(command.path(path)) else path for path in operands]
