"""How a command says that shadow mode is on, so that nobody takes the agents for guarded."""

from collections.abc import Sequence

from killgate.cli import output
from killgate.engine.views.agents import ShadowView


def show(shadows: Sequence[ShadowView], now: float) -> None:
    """Print a line for each scope that is in shadow mode."""
    output.say(*(f"SHADOW in {shadow.text(now)}" for shadow in shadows))


def fields(shadows: Sequence[ShadowView]) -> dict[str, dict[str, float]]:
    """The same for JSON: when it ends in each scope."""
    return {"shadow": {shadow.scope: shadow.ends_at for shadow in shadows}}
