"""Write Markdown in which text from users and models stays text."""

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
    """Escape any text so that it shows as it is, on one line."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(plain(str(text)).split()))


def code(text: str) -> str:
    """Wrap text as inline code. It is not safe in a table, where a bar would still end the cell."""
    line = " ".join(plain(text).splitlines())
    ticks = _fence_for(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def block(text: str) -> str:
    """Wrap text in a code fence that nothing in it can close."""
    fence = _fence_for(text, 3)
    return f"{fence}text\n{plain(text).rstrip()}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a table. The cells are escaped, and the header is not."""
    lines = [header, ["---"] * len(header), *([inline(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    """Lay out a list of items that are Markdown already."""
    return "\n".join(f"- {item}" for item in items)


def page(*blocks: str | None) -> str:
    """Join blocks into a document, leaving out the empty ones."""
    return "\n\n".join(filter(None, blocks)) + "\n"


def utc(seconds: float) -> str:
    """Format a time in UTC, to the minute."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _fence_for(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
