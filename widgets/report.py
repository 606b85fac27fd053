"""A cycle's whole report."""

from killgate.engine.views.report import Report
from killgate.widgets import council, inks
from killgate.widgets.text import Fact, Row, facts, heading, wrapped


def rows(report: Report, width: int) -> list[Row]:
    found = wrapped(report.summary, width, f"{inks.ink_of(report.cycle.status)} bold")
    floor = report.cycle.decisions[-1].floor if report.cycle.decisions else None
    for section in report.sections:
        found += heading(section.title)
        found += council.votes_in_full(section.seats, floor, report.cycle.at, width, None)
        found += facts([Fact(f.label, f.text, inks.TONES[f.tone]) for f in section.facts], width)
    return found
