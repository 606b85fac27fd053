"""Work out the commands that `find`, `xargs`, GNU parallel and git start."""

import os
import re
from collections.abc import Iterator

from killgate.core.shell import options
from killgate.core.shell.launchers import Launch
from killgate.core.shell.tree import UNKNOWN

Line = str | list[str]  # shell text, or an argv

_PART_OF_AN_ITEM = r"\{[\d./#%]+\}"  # as GNU parallel spells it: {.} is one less its ending


def by_find(arguments: list[str]) -> Iterator[list[str]]:
    """The argv of each `-exec` and its like, in which `{}` stands for what is found."""
    argv: list[str] | None = None
    for word in [*arguments, ";"]:
        if argv is None:
            argv = [] if word in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word in (";", "+"):
            yield argv
            argv = None
        else:
            argv.append(word)


def by_xargs(launch: Launch, items: list[str]) -> Iterator[list[str]]:
    """The items go where its `-I` says, or else at the end."""
    if marks := options.values(launch.options, "-I", "-J"):
        return filled(launch.argv, marks[0], items)
    return filled([*launch.argv, "{}"], "{}", items)


def by_parallel(launch: Launch, piped: list[str]) -> Iterator[str]:
    """It fills a template with each word after `:::`, or else with each that is piped."""
    words = launch.code
    end = next((n for n, word in enumerate(words) if word.startswith(":::")), len(words))
    items = [word for word in words[end:] if not word.startswith(":::")]
    template = " ".join(words[:end])
    if not template:  # then each is a command
        yield "\n".join(items)
        return
    mark = (options.values(launch.options, "-I") or ["{}"])[0]
    template = re.sub(_PART_OF_AN_ITEM, UNKNOWN, template)
    if mark not in template and UNKNOWN not in template:
        template += f" {mark}"
    for item in items or piped:
        yield template.replace(mark, "'" + item.replace("'", "'\\''") + "'")


def by_git(arguments: list[str]) -> tuple[str, list[Line]]:
    """In which folder `submodule foreach`, `bisect run` or `rebase -x` runs what."""
    given, words = options.leading(arguments, "-C -c --git-dir --work-tree")
    folder = os.path.join("", *options.values(given, "-C"))
    match words[:1] + options.leading(words[1:], "")[1]:
        case ["submodule", "foreach", *rest]:
            rest = options.leading(rest, "")[1]
            return os.path.join(folder, UNKNOWN), [rest[0] if len(rest) == 1 else rest]
        case ["bisect", "run", *rest]:
            return folder, [rest]
        case ["rebase", *_]:
            return folder, [*options.values(options.anywhere(words, "-x --exec"), "-x", "--exec")]
    return folder, []


def filled(argv: list[str], mark: str, items: list[str]) -> Iterator[list[str]]:
    """The commands that come of an argv in which `mark` stands for each of the items."""
    if any(mark in word and word != mark for word in argv):
        for item in items:
            yield [word.replace(mark, item) if mark in word else word for word in argv]
    else:
        yield [part for word in argv for part in (items if word == mark else [word])]
