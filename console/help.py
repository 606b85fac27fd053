"""The help, made from the table of commands and the keys in use."""

from itertools import zip_longest

from textual.content import Content

from killgate.console.keys import ACTING, GROUPS, KeyChoices
from killgate.widgets.text import BLANK, advice, fitted, heading, row, styled

_LEAST_COLUMN = 35
_FILTERS = (
    'Words must all occur; "quotes" keep them together, and a bare number is a cycle. '
    "Terms: scope:main  seat:qwen  status:halted  kind:vote  since:2h  until:03:00"
)
_GATE = (
    "VOTING: seats are thinking. CLEAR: every seat said a confident yes. HALT: one did not. "
    "TRIGGERED: one says that a rule is broken. On a confidence bar, the cross is the floor."
)


def help_rows(choices: KeyChoices, width: int, *, read_only: bool) -> list[Content]:
    """Every group of commands, in as many columns as fit, then a few words on the screen."""
    columns: list[list[Content]] = [[] for _ in range(max(1, min(3, width // _LEAST_COLUMN)))]
    for title, group in GROUPS.items():
        names = [name for name in group if not (read_only and name in ACTING)]
        if not names:
            continue
        labels = {name: " ".join(choices.labels(name)[:2]) for name in names}
        margin = max(map(len, labels.values())) + 2
        shortest = min(columns, key=len)
        shortest.append(styled(title, "text bold"))
        for name, label in labels.items():
            shortest.append(row(fitted(styled(label, "accent bold"), margin), group[name].summary))
        shortest.append(BLANK)
    each = min(60, width // len(columns))
    lines = zip_longest(*columns, fillvalue=BLANK)
    rows = [row(*(fitted(cell, each) for cell in line)) for line in lines][:-1]
    rows += heading("Filters") + advice(width, _FILTERS)
    return rows + heading("The kill gate") + advice(width, _GATE)
