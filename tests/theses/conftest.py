import pytest

from support.strategies import Strategy


@pytest.fixture
def strategy(bare):
    """Call it with the seats' choices, or with scripts, for a home whose thesis is open."""
    return lambda *seats, config="", **ballot: Strategy(bare, seats, config, ballot)
