"""The help, with the terms on the screen, what is not set up, and the keys in use."""

from itertools import zip_longest

from textual.content import Content

from killgate.console import terms
from killgate.console.keys import ACTING, GROUPS, KeyChoices
from killgate.widgets import setup
from killgate.widgets.state import ScreenState
from killgate.widgets.tables import Column, Labelled, Table, facts
from killgate.widgets.text import BLANK, advice, fitted, quiet, row, styled
from killgate.widgets.text_view import Block

_LEAST_COLUMN = 38  # cells
_FILTERS = (
    'Words must all occur; "quotes" keep them together, and a bare number is a cycle. '
    "Terms: scope:main  seat:qwen  status:halted  kind:vote  since:2h  until:03:00"
)


def help_blocks(choices: KeyChoices, state: ScreenState, *, shown: str, width: int) -> list[Block]:
    """The help for a screen that is this wide, and whose text is `shown`."""
    blocks: list[Block] = []
    if "Not set up" in shown:
        steps = facts(Labelled(step.name, step.how) for step in setup.missing(state.view))
        blocks = [styled("Not set up", "accent bold"), steps, BLANK]
    return [
        *blocks,
        row(styled("On this screen", "accent bold"), quiet("  (the keys are below)")),
        facts(Labelled(term.name, term.meaning) for term in terms.found_in(shown)),
        BLANK,
        _keys(choices, width, read_only=state.read_only),
        styled("Filters", "accent bold"),
        advice(_FILTERS),
    ]


def _keys(choices: KeyChoices, width: int, *, read_only: bool) -> Table:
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
    return Table([Column(most=2 * _LEAST_COLUMN)] * len(columns), list(zip_longest(*columns)))
