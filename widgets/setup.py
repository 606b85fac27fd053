"""What this user has not set up yet, and the step that sets each thing up."""

from typing import NamedTuple

from textual.content import Content

from killgate.engine.views.overview import Overview
from killgate.widgets.state import ScreenState
from killgate.widgets.text import first_that_fits, quiet, row, spread, styled


class SetupStep(NamedTuple):
    """One thing that is not set up."""

    name: str
    how: str


def missing(view: Overview) -> list[SetupStep]:
    """The steps that are left, the most useful first."""
    if view.health is None or view.lever is None:
        return []
    steps = {
        SetupStep("coding agents", "killgate hook all --install"): view.has_calls,
        SetupStep("scheduled jobs", "killgate audit"): view.lever.audited_at is not None,
        SetupStep("notifications", "add [notify] to killgate.toml"): view.health.outbox.is_set,
        SetupStep("council", "add [[council.seats]] to killgate.toml"): view.roster,
        SetupStep("more signals", "add them under [sre] in killgate.toml"): all(
            signal.state != "unset" for signal in view.health.signals
        ),
        SetupStep("thesis", "killgate thesis open FILE"): view.theses,
    }
    return [step for step, is_done in steps.items() if not is_done]


def in_one_line(state: ScreenState, width: int) -> list[Content]:
    """The next step, and how to learn of the others. There is no line if none is left."""
    steps = missing(state.view)
    if not steps or state.replay or state.demo:
        return []
    first, *others = steps
    how = styled(first.how, "accent")
    named = row(quiet(f" Not set up: {first.name} ("), how, quiet(")"))
    more = row(state.hint("help", f"{len(others)} more"), " ") if others else row()
    in_full = row(named, quiet("".join(f", {step.name}" for step in others)))
    says_how = row(state.hint("help", "how"), " ")
    if others and in_full.cell_length + says_how.cell_length < width:
        return [spread(in_full, says_how, width)]
    line = first_that_fits(width - more.cell_length - 1, named, row(quiet(" Not set up: "), how))
    return [spread(line, more, width)]
