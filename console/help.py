"""The help, with the terms on the screen, what is not set up, and the keys in use."""

from itertools import zip_longest

from textual.content import Content

from killgate.console import terms
from killgate.console.keys import ACTING, GROUPS, KeyChoices
from killgate.widgets import setup
from killgate.widgets.state import ScreenState
from killgate.widgets.text import (
    BLANK,
    Labelled,
    advice,
    facts,
    fitted,
    heading,
    quiet,
    row,
    styled,
)

_LEAST_COLUMN = 35
_FILTERS = (
    'Words must all occur; "quotes" keep them together, and a bare number is a cycle. '
    "Terms: scope:main  seat:qwen  status:halted  kind:vote  since:2h  until:03:00"
)


def help_rows(choices: KeyChoices, width: int, *, state: ScreenState, shown: str) -> list[Content]:
    """The help for a screen whose text is `shown`."""
    rows = []
    if "Not set up" in shown:
        steps = [Labelled(step.name, step.how) for step in setup.missing(state.view)]
        rows = [styled("Not set up", "accent bold"), *facts(steps, width), BLANK]
    rows.append(row(styled("On this screen", "accent bold"), quiet("  (the keys are below)")))
    rows += facts([Labelled(term.name, term.meaning) for term in terms.found_in(shown)], width)
    rows += [BLANK, *_keys(choices, width, read_only=state.read_only)]
    return rows + heading("Filters") + advice(width, _FILTERS)


def _keys(choices: KeyChoices, width: int, *, read_only: bool) -> list[Content]:
    """Every group of commands, in as many columns as fit."""
    columns: list[list[Content]] = [[] for _ in range(max(1, min(3, width // _LEAST_COLUMN)))]
    for title, group in GROUPS.items():
        names = [name for name in group if not (read_only and name in ACTING)]
        if not names:
            continue
        labels = {name: " ".join(choices.labels(name)[:2]) for name in names}
        margin = max(map(len, labels.values())) + 2
        shortest = min(columns, key=len)
        shortest.append(styled(title, "accent bold"))
        for name, label in labels.items():
            shortest.append(row(fitted(styled(label, "text bold"), margin), group[name].summary))
        shortest.append(BLANK)
    each = min(60, width // len(columns))
    lines = zip_longest(*columns, fillvalue=BLANK)
    return [row(*(fitted(cell, each) for cell in line)) for line in lines][:-1]
