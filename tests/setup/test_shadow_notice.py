"""A command that could pass for "all is guarded" says when shadow mode is on."""

import pytest

from support.council import table
from support.watching import NO_DISCOVERY


@pytest.mark.parametrize("command", ["inbox", "doctor", "health", "grants", "agents"])
def test_shadow_mode_is_shown_while_it_is_on(bare, command):
    kg = bare.init(NO_DISCOVERY)
    assert "SHADOW" not in kg(command).stdout
    assert "fleet" not in kg(command, "--json").stdout
    kg.apply(NO_DISCOVERY + table("shadow", scopes=["fleet"]))
    assert "SHADOW in scope fleet" in " ".join(kg(command).stdout.split())
    assert "fleet" in kg(command, "--json").stdout
