"""A cycle's report for a terminal, and as Markdown."""

import textwrap
from collections.abc import Iterator

from killgate.engine import markdown
from killgate.engine.records.votes import dollars
from killgate.engine.views.decision import SeatRow
from killgate.engine.views.report import Fact, Report, Section

_LABEL = 17
_WIDEST_SEAT = 24


def as_lines(report: Report, width: int = 80) -> Iterator[str]:
    yield report.title
    yield from wrapped("", report.summary, width)
    for section in report.sections:
        yield from ("", section.title)
        longest = min(_WIDEST_SEAT, max((len(row.seat) for row in section.seats), default=0))
        word = max((len(row.word) for row in section.seats), default=0)
        for row in section.seats:
            figures = "  ".join(filter(None, _cells(row)[1:]))
            yield f"  {row.seat:<{longest}}  {row.word:<{word}}  {figures}".rstrip()
            yield from wrapped("      ", row.explanation, width) if row.explanation else ()
            yield from (f"      > {line}" for line in row.raw.splitlines())
        above = ""
        for fact in section.facts:
            label = f"  {fact.label * (fact.label != above):<{_LABEL - 3}} "
            yield from wrapped(label, fact.text, width, verbatim=fact.form == "verbatim")
            above = fact.label


def wrapped(lead: str, text: str, width: int, *, verbatim: bool = False) -> Iterator[str]:
    """Every line is indented, so that none can pass for a heading."""
    indent, room = " " * len(lead), max(20, width - len(lead))
    if " " not in text and room < len(text) <= width - 4:  # a hash fits on a line of its own
        yield lead.rstrip()
        lead = "    "
    for line in text.removesuffix("\n").split("\n"):
        parts = textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False)
        for part in [line] if verbatim or not parts else parts:
            yield (lead + part).rstrip()
            lead = indent


def as_markdown(report: Report) -> str:
    blocks = [f"# {markdown.inline(report.title)}", markdown.inline(report.summary)]
    for section in report.sections:
        blocks += [f"## {markdown.inline(section.title)}", *_votes(section)]
        blocks += map(_fact, section.facts)
    return markdown.page(*blocks)


def _cells(row: SeatRow) -> tuple[str, str, str, str]:
    confidence = "" if row.confidence is None else f"{row.confidence}"
    return (
        row.word,
        confidence + " (below the floor)" * row.below_floor,
        "" if row.latency_ms is None else latency(row.latency_ms),
        "" if row.cost_usd is None else dollars(row.cost_usd),
    )


def latency(ms: int) -> str:
    return f"{ms}ms" if ms < 1000 else f"{ms / 1000:.1f}s"


def _votes(section: Section) -> Iterator[str]:
    if section.seats:
        header = ("Seat", "Vote", "Confidence", "Latency", "Cost", "Reasoning")
        yield markdown.table(header, ((r.seat, *_cells(r), r.explanation) for r in section.seats))
    for row in section.seats:
        if row.raw:
            yield f"The reply of {markdown.inline(row.seat)}:"
            yield markdown.block(row.raw)


def _fact(fact: Fact) -> str:
    label = f"**{markdown.inline(fact.label)}:**"
    if "\n" in fact.text or not fact.text:
        return f"{label}\n\n{markdown.block(fact.text)}"
    return f"{label} {(markdown.code if fact.form == 'verbatim' else markdown.inline)(fact.text)}"
