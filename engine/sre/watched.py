"""Find a watched process, by its pid file or its name."""

import os
import re
from pathlib import Path

from killgate.engine.sre.records import Reading
from killgate.lever import processes
from killgate.lever.processes import Process

# For each interpreter: its options that take the next word, and those that run code, not a script.
_INTERPRETERS = {
    r"(python|pypy)[\d.]*[tw]?": ("-W -X --check-hash-based-pycs", "-c"),
    "node|nodejs|tsx|ts-node|bun|deno": (
        "-r --require --import --loader --experimental-loader --preload -C --conditions --cwd "
        "--env-file --env-file-if-exists --config --import-map --tsconfig --title --watch-path "
        "--input-type --inspect-port --disable-warning --unhandled-rejections -c",
        "-e --eval -p --print",
    ),
    "(ba|da|k|z)?sh": ("-o +o -O +O --rcfile --init-file", "-c"),
    r"ruby[\d.]*": ("-I -r -C -E", "-e"),
    r"perl[\d.]*": ("-I", "-e -E"),
    r"php[\d.]*": ("-d -c -z", "-r"),
}
_SLACK = 5.0  # a process's start is known only roughly on the wall clock


class Finder:
    """Remembers what it found, as looking through every process is the costly part."""

    def __init__(self, folder: Path, pid_file: str | None, name: str | None) -> None:
        self._pid_file = folder / os.path.expanduser(pid_file) if pid_file else None
        self._name = name or ""
        self._known: Process | None = None

    def __call__(self) -> Reading:
        known = self._known
        found = self._by_file(self._pid_file, known) if self._pid_file else self._by_name(known)
        if isinstance(found, Reading):
            return found
        self._known = found
        return Reading("ok", found.pid)

    def _by_file(self, path: Path, known: Process | None) -> Process | Reading:
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                content, written = file.read(4096) or b"", os.fstat(file.fileno()).st_mtime
        except FileNotFoundError:
            return _gone(f"there is no {path}")
        except OSError as error:
            return Reading("unknown", detail=f"cannot read {path}: {error.strerror}")
        first = content.decode("utf-8-sig", errors="replace").split()[:1]
        if not (first and re.fullmatch(r"[1-9][0-9]{0,8}", first[0])):
            return _gone(f"{path} holds no process id")
        process = processes.identify(int(first[0]))
        if process is None:
            return _gone(f"process {first[0]} has ended")
        if process != known and _started(process.pid) > written + _SLACK:
            return _gone(f"process {first[0]} has ended, and another has its id")
        return process

    def _by_name(self, known: Process | None) -> Process | Reading:
        if known and known.is_alive():
            return known
        import psutil

        found = (
            processes.identify(one.pid)
            for one in psutil.process_iter(["name", "cmdline"])
            if self._name in (one.info["name"], *_program_names(one.info["cmdline"] or []))
        )
        oldest = min(filter(None, found), key=lambda process: process.born, default=None)
        return oldest or _gone(f"no process is named {self._name}")


def _program_names(words: list[str]) -> list[str]:
    """The program and, under an interpreter, its script. An editor's argument is neither."""
    names = words[:1]
    for pattern, (with_value, with_code) in _INTERPRETERS.items():
        if words and re.fullmatch(pattern, os.path.basename(words[0]), re.IGNORECASE):
            names += _script_names(words[1:], with_value.split(), with_code.split())
    return [*names, *map(os.path.basename, names)]


def _script_names(arguments: list[str], with_value: list[str], with_code: list[str]) -> list[str]:
    """What an interpreter runs. A module that `-m` names also goes by the name of its file."""
    words = iter(arguments)
    for word in words:
        if word == "run" and "--eval" in with_code:  # deno and bun
            continue
        if not word.startswith(("-", "+")):
            return [word]
        for option, rest in _options_in(word):
            if option in with_code:
                return []
            if option == "-m" and "-W" in with_value:  # Python
                module = rest or next(words, "")
                return [module, module.replace(".", "/") + ".py"]
            if option in with_value:
                if not rest:
                    next(words, None)
                break
    return []


def _options_in(word: str) -> list[tuple[str, str]]:
    """Each option in `-uWignore` or `--title=bot`, with what follows it in the word."""
    if word.startswith("--"):
        option, _, value = word.partition("=")
        return [(option, value)]
    if word[1:2] == "M":  # a module for Perl, whose letters are not options
        return []
    return [(word[0] + word[at], word[at + 1 :]) for at in range(1, len(word))]


def _started(pid: int) -> float:
    import psutil

    try:
        return psutil.Process(pid).create_time()
    except psutil.Error:
        return 0.0


def _gone(why: str) -> Reading:
    return Reading("breach", detail=why)
