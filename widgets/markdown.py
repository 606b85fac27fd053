"""As much of Markdown as killgate's own pages use. Nothing in it is a link."""

import re

from killgate.widgets.table import Column, table
from killgate.widgets.text import Fact, Row, facts, quiet, row, wrapped


def rendered(page: str, width: int) -> list[Row]:
    rows: list[Row] = []
    for block in re.split(r"\n{2,}", page.strip()):
        lines = block.split("\n")
        rows += [[]] if rows and not (rows[-1] and rows[-1][0].ink == "accent bold") else []
        if all(line.startswith("|") for line in lines) and len(lines) > 2:
            rows += _grid([line for line in lines if line.strip("|-: ")], width)
            continue
        for line in lines:
            if line.startswith("#"):
                rows += wrapped(_unescaped(line.lstrip("# ")), width, "accent bold")
            elif line.startswith(("- ", "> ")):
                first, *rest = wrapped(_unescaped(line[2:]), width - 2)
                rows.append(row(quiet("• " if line[0] == "-" else "│ "), first))
                rows += [row("  ", part) for part in rest]
            elif not line.startswith("```"):
                rows += wrapped(_unescaped(line), width)
    return rows


def _grid(lines: list[str], width: int) -> list[Row]:
    """A table if it fits whole, or else a block for each of its rows."""
    names, *cells = (
        [_unescaped(cell.strip()) for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines
    )
    cells = [(line + [""] * len(names))[: len(names)] for line in cells]
    if sum(max(map(len, column)) + 2 for column in zip(names, *cells, strict=True)) <= width:
        laid = table([Column(name, width) for name in names], cells, width)
        return [laid.head, *laid.rows]
    blocks = (facts([*map(Fact, names, line)], width) for line in cells)
    return [line for block in blocks for line in ([], *block)][1:]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(\W|_)|\*\*|`", lambda found: found[1] or "", text)
