"""Each view's layout. After a change that you have looked at, run with --snapshot-update."""

import re
from functools import partial

import pytest

from killgate.console.app import ConsoleApp
from killgate.engine.maintenance import setup

from support import scenes
from support.console import ConsoleUser
from support.world import Clock

SMALL = (80, 24)
VIEWS = {
    "overview": ("", SMALL),
    "overview-phone": ("", (50, 28)),
    "overview-wide": ("", (120, 40)),
    "council": ("2", SMALL),
    "theses": ("3", SMALL),
    "health": ("4", SMALL),
    "inbox": ("5j", SMALL),
    "lever": ("6", SMALL),
    "ledger": ("/status:halted\n", (80, 14)),
    "stats": ("8", SMALL),
    "what-if": ("i0.75\n", (80, 18)),
    "replay": ("gmain/20\n>", SMALL),
    "approve": ("jja", SMALL),
    "help": ("?", SMALL),
}


class PicturedApp(ConsoleApp):
    def export_screenshot(self, **options):
        """Without boxes of no width, which come and go with the order of repaints."""
        return re.sub(r'<rect [^>]*width="0" [^>]*>', "", super().export_screenshot(**options))


def compared(snap_compare, world, keys, size):
    async def arrive(pilot):
        user = ConsoleUser(pilot)
        await user.settled()
        for key in keys:
            await user.type(key)
            await user.settled()

    app = PicturedApp(world.home, clock=world.clock)
    return snap_compare(app, terminal_size=size, run_before=arrive)


@pytest.mark.parametrize("view", VIEWS)
def test_view(snap_compare, busy, view):
    assert compared(snap_compare, busy, *VIEWS[view])


@pytest.mark.parametrize("size", [SMALL, (120, 40)], ids=["small", "wide"])
def test_agents(snap_compare, at_work, size):
    assert compared(snap_compare, at_work, "0", size)


def test_paused_in_the_light_theme(snap_compare, busy):
    (busy.home.path / "console.toml").write_text('theme = "light"')
    busy.pause()
    busy.clock.advance(130)
    assert compared(snap_compare, busy, "", SMALL)


def test_an_empty_home(snap_compare, make_world, monkeypatch):
    clock = Clock(scenes.START)
    monkeypatch.setattr(
        setup, "Workspace", partial(setup.Workspace, clock=clock)
    )  # its one record shows
    assert compared(snap_compare, make_world(clock=clock), "", SMALL)
