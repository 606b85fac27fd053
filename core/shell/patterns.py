"""Match file names against patterns as bash does. Python's `glob` knows only part of them."""

import os
import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from killgate.core.shell.expansion import REVEAL
from killgate.core.shell.tree import TooComplexError

_MOST_FOLDERS = 20_000  # that one level of a pattern may match
_MOST_TRIES = 300_000  # at fitting a part of a name to a part of an extended pattern
_TOKEN = r"(?s)\[[!^]?+\]?+(?:\[:\w+:\]|[^]])*+\]|."
_GROUP = r"[?*+@!]\("
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
}


class Matcher:
    """Matches patterns under the options that `shopt -s` has set. Raises TooComplexError."""

    def __init__(self, options: Collection[str] = ()) -> None:
        self._options = options
        self._tried: dict[tuple[str, str], bool] = {}
        self._tries = 0

    def paths(self, pattern: str, folder: str) -> list[str]:
        """The paths that a pattern stands for in a folder, spelt as the shell would give them."""
        *levels, last = pattern.split("/")
        found = [""]
        for level in levels:
            entered = []
            for path in self._level(level, found, folder, is_last=False):
                if os.path.isdir(os.path.join(folder, path)):
                    entered.append(path)
                if len(entered) > _MOST_FOLDERS:
                    raise TooComplexError(f"A pattern searches over {_MOST_FOLDERS:,} folders.")
            found = entered
        return sorted(filter(None, set(self._level(last, found, folder, is_last=True))))

    def _level(self, level: str, above: list[str], folder: str, *, is_last: bool) -> Iterator[str]:
        end = "" if is_last else "/"
        for start in above:
            if level == "**" and "globstar" in self._options:
                yield start
                yield from (path + end for path in self._below(start, folder))
            elif re.search(r"[*?[(]", level):
                names = _names(os.path.join(folder, start))
                yield from (start + name + end for name in names if self.fits(level, name))
            elif os.path.lexists(os.path.join(folder, start + level.translate(REVEAL))):
                yield start + level.translate(REVEAL) + end

    def _below(self, start: str, folder: str) -> Iterator[str]:
        for name in _names(os.path.join(folder, start)):
            if self.fits("*", name):
                yield start + name
                if not os.path.islink(os.path.join(folder, start + name)):
                    yield from self._below(f"{start}{name}/", folder)

    def fits(self, level: str, name: str) -> bool:
        """Whether one name fits one level of a pattern."""
        is_hidden = name.startswith(".") and "dotglob" not in self._options
        if is_hidden and not re.match(r"\.|[?*+@]\((.*\|)?\.", level):
            return False
        return self._fits(level, name)

    def _fits(self, pattern: str, text: str) -> bool:
        group = _first_group(pattern)
        if group is None:
            return bool(_compiled(pattern, "nocaseglob" in self._options).fullmatch(text))
        if (pattern, text) not in self._tried:
            head, sign, choices, tail = group
            self._tried[pattern, text] = any(
                self._fits(tail, text[end:]) and self._fits_group(sign, choices, text[start:end])
                for start in self._places(0, text if head else "")
                if self._fits(head, text[:start])
                for end in self._places(start if tail else len(text), text)
            )
        return self._tried[pattern, text]

    def _fits_group(self, sign: str, choices: tuple[str, ...], text: str) -> bool:
        once = any(self._fits(choice, text) for choice in choices)
        if sign == "!":
            return not once
        if once or not text:
            return once or sign in "?*"
        return sign in "*+" and any(
            self._fits_group("@", choices, text[:end])
            and self._fits(f"+({'|'.join(choices)})", text[end:])
            for end in self._places(1, text)
        )

    def _places(self, first: int, text: str) -> range:
        """The places at which to try cutting a text."""
        self._tries += len(text) + 1 - first
        if self._tries > _MOST_TRIES:
            raise TooComplexError("A pattern takes too long to match.")
        return range(first, len(text) + 1)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except OSError:
        return []


@lru_cache(maxsize=256)
def _first_group(pattern: str) -> tuple[str, str, tuple[str, ...], str] | None:
    """`a!(b|c)d` is `a`, `!`, the choices `b` and `c`, and `d`."""
    opening = re.search(_GROUP, pattern)
    if not opening:
        return None
    choices, depth = [""], 0
    for place, sign in enumerate(pattern[opening.end() :], opening.end()):
        depth += (sign == "(") - (sign == ")")
        if depth < 0:
            return pattern[: opening.start()], opening[0][0], tuple(choices), pattern[place + 1 :]
        if sign == "|" and not depth:
            choices.append("")
        else:
            choices[-1] += sign
    return None


@lru_cache(maxsize=256)
def _compiled(pattern: str, any_case: bool) -> re.Pattern[str]:
    runs = [""]  # what lies between the stars
    for token in re.findall(_TOKEN, pattern):
        if token == "*":
            runs.append("")
        elif token[1:]:
            runs[-1] += _bracket(token[1:-1])
        else:
            runs[-1] += "." if token == "?" else re.escape(token.translate(REVEAL))
    # Each run but the last takes its first fit and keeps it, so that no name takes long.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    whole = runs[0] + middle + (f".*{runs[-1]}" if runs[1:] else "")
    return re.compile(whole, re.DOTALL | (re.IGNORECASE if any_case else 0))


def _bracket(inside: str) -> str:
    is_negated = inside.startswith(("!", "^"))
    members = []
    for name, low, high in re.findall(
        r"(?s)\[:(\w+):\]|(.)(?:-(.))?", inside[is_negated:].translate(REVEAL)
    ):
        if name:  # The locale decides for what is not ASCII, so that fits either way.
            foreign = "" if is_negated else r"|[^\x00-\x7f]"
            members.append(f"(?-i:[{_CLASSES[name]}]{foreign})" if name in _CLASSES else "(?!)")
        elif low <= (high or low):
            members.append(f"[{re.escape(low)}-{re.escape(high or low)}]")
    one = f"(?>{'|'.join(members) or '(?!)'})"
    return f"(?!{one})." if is_negated else one
