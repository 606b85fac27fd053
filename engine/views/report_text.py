"""Lays a cycle's report out as lines for a terminal, or as Markdown."""

from collections.abc import Iterator

from killgate.core.text import folded
from killgate.engine import markdown
from killgate.engine.records.votes import dollars
from killgate.engine.views.decision import SeatRow
from killgate.engine.views.report import Fact, Report, Section

_LABEL_WIDTH = 17
_WIDEST_SEAT = 24


def as_lines(report: Report, width: int = 80) -> Iterator[str]:
    """Yield the report's lines, wrapped to `width` columns."""
    yield report.title
    yield from wrapped("", report.summary, width)
    for section in report.sections:
        yield ""
        yield section.title
        yield from _seat_lines(section.seats, width)
        previous_label = ""
        for fact in section.facts:
            label = "" if fact.label == previous_label else fact.label
            lead = f"  {label:<{_LABEL_WIDTH - 3}} "
            yield from wrapped(lead, fact.text, width, verbatim=fact.form == "verbatim")
            previous_label = fact.label


def wrapped(lead: str, text: str, width: int, *, verbatim: bool = False) -> Iterator[str]:
    """Wrap text after `lead`. Later lines are indented, so that none can pass for a heading."""
    indent, room = " " * len(lead), max(20, width - len(lead))
    if " " not in text and room < len(text) <= width - 4:  # a hash fits on a line of its own
        yield lead.rstrip()
        lead = "    "
    for line in text.removesuffix("\n").split("\n"):
        parts = folded(line, width=room)
        for part in [line] if verbatim or not parts else parts:
            yield (lead + part).rstrip()
            lead = indent


def as_markdown(report: Report) -> str:
    """Write the report as a Markdown page."""
    blocks = [f"# {markdown.inline(report.title)}", markdown.inline(report.summary)]
    for section in report.sections:
        blocks += [f"## {markdown.inline(section.title)}", *_markdown_votes(section)]
        blocks += map(_markdown_fact, section.facts)
    return markdown.page(*blocks)


def latency(ms: int) -> str:
    """Put a latency into words: `850ms` or `1.2s`."""
    return f"{ms}ms" if ms < 1000 else f"{ms / 1000:.1f}s"


def _seat_lines(rows: tuple[SeatRow, ...], width: int) -> Iterator[str]:
    seat_width = min(_WIDEST_SEAT, max((len(row.seat) for row in rows), default=0))
    word_width = max((len(row.word) for row in rows), default=0)
    for row in rows:
        figures = "  ".join(filter(None, _cells(row)[1:]))
        yield f"  {row.seat:<{seat_width}}  {row.word:<{word_width}}  {figures}".rstrip()
        if row.explanation:
            yield from wrapped("      ", row.explanation, width)
        yield from (f"      > {line}" for line in row.raw.splitlines())


def _cells(row: SeatRow) -> tuple[str, str, str, str]:
    confidence = "" if row.confidence is None else f"{row.confidence}"
    return (
        row.word,
        f"{confidence} (below the floor)" if row.below_floor else confidence,
        "" if row.latency_ms is None else latency(row.latency_ms),
        "" if row.cost_usd is None else dollars(row.cost_usd),
    )


def _markdown_votes(section: Section) -> Iterator[str]:
    if section.seats:
        header = ("Seat", "Vote", "Confidence", "Latency", "Cost", "Reasoning")
        yield markdown.table(
            header, ((row.seat, *_cells(row), row.explanation) for row in section.seats)
        )
    for row in section.seats:
        if row.raw:
            yield f"The reply of {markdown.inline(row.seat)}:"
            yield markdown.block(row.raw)


def _markdown_fact(fact: Fact) -> str:
    label = f"**{markdown.inline(fact.label)}:**"
    if "\n" in fact.text or not fact.text:
        return f"{label}\n\n{markdown.block(fact.text)}"
    text = markdown.code(fact.text) if fact.form == "verbatim" else markdown.inline(fact.text)
    return f"{label} {text}"
