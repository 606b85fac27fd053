"""Text from users and models stays text in Markdown."""

import re
import time
from collections.abc import Iterable, Sequence

from killgate.core.text import plain

_SPECIAL = re.compile(
    r"[\\`*\[\]|~&$]|<(?![= ])"  # emphasis, links, tables, entities, maths and tags
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word, an underscore means nothing
    r"|^[-+=#>]|(?<=\d)[.)](?= )|:(?=//)"  # what would open a block, or a bare link
    r"|(?<=[Ww]{3})\."
)


def inline(text: object) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(plain(str(text)).split()))


def code(text: str) -> str:
    """Not for table cells, where a bar would still end the cell."""
    line = " ".join(plain(text).splitlines())
    ticks = _fence_for(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def block(text: str) -> str:
    fence = _fence_for(text, 3)
    return f"{fence}text\n{plain(text).rstrip()}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([inline(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    """Of items that are Markdown already."""
    return "\n".join(f"- {item}" for item in items)


def page(*blocks: str | None) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _fence_for(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
