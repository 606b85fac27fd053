"""Themes, keys, the bell, help and the palette."""

import re
from pathlib import Path

import pytest

from killgate.console import preferences
from killgate.console.keys import COMMANDS
from killgate.lever import flags
from killgate.themes.catalog import THEMES

from support import scenes
from support.console import opened

pytestmark = pytest.mark.anyio


def write(world, text):
    (world.home.path / preferences.FILE).write_text(text)


async def test_the_theme_is_remembered_and_the_rest_of_the_file_kept(world):
    write(world, '# mine\nTheme = "Dark"  # for the night\n[keys]\nbell = "B"\n')
    async with opened(world) as user:
        await user.press("t", "B")
    async with opened(world) as user:
        assert (user.app.theme, user.app.view.preferences.bell) == ("light", True)
        assert "EDITS WAITING" not in user.screen()
    text = (world.home.path / preferences.FILE).read_text()
    assert text == 'bell = true\n# mine\ntheme = "light"  # for the night\n[keys]\nbell = "B"\n'


@pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)
def test_every_ink_can_be_read_on_its_paper(theme):
    def luminance(ink):
        parts = [byte / 255 for byte in bytes.fromhex(theme.variables[f"ink-{ink}"][1:])]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
        return sum(c * w for c, w in zip(linear, (0.2126, 0.7152, 0.0722), strict=True)) + 0.05

    for ink in ("text", "quiet", "accent", "good", "warn", "bad"):
        for ground in ("paper", "band"):
            dark, light = sorted((luminance(ink), luminance(ground)))
            assert light / dark >= (7 if theme.name == "high-contrast" else 4.5), (ink, ground)


async def test_a_rebound_key_works_and_shows_in_hints_and_help(world):
    write(world, '[keys]\npause = "! F9"\n')
    async with opened(world, (120, 50)) as user:
        await user.sees("! pause")
        await user.press("p", "?")
        await user.sees("! f9  pause")
        assert not flags.all_holds(world.home)
        await user.press("f9")
        await user.sees("■ PAUSED")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('theme = "pink"', "theme must be one of"),
        ('thme = "dark"', "Did you mean theme?"),
        ('[keys]\npaws = "x"', "Did you mean pause?"),
        ('[keys]\nhelp = "p"', "p is already the key of pause"),
        ('[keys]\npause = "contrl-p"', "There is no key"),
        ("[keys", "console.toml"),
    ],
)
async def test_a_bad_file_is_named_and_left_alone_and_p_still_works(world, text, said):
    write(world, text)
    async with opened(world, (140, 30)) as user:
        await user.sees("Using the defaults", said)
        await user.press("t", "p")
        await user.sees("■ PAUSED")
    assert (world.home.path / preferences.FILE).read_text() == text


@pytest.mark.parametrize("wanted", [True, False])
async def test_the_bell_rings_once_for_something_new_if_it_is_wanted(world, wanted):
    write(world, "bell = true" * wanted)
    scenes.escalate(world, "known already")
    async with opened(world) as user:
        rings = []
        user.app.bell = lambda: rings.append("ring")
        scenes.escalate(world, "new")
        await user.until(lambda: len(user.app.view.state.present.pending) == 2)
        await user.press("5", "1")
        assert len(rings) == wanted


async def test_help_lists_every_command(world):
    async with opened(world, (140, 60)) as user:
        await user.press("?")
        await user.sees(*(command.summary for command in COMMANDS.values()))


async def test_the_palette_runs_commands_and_an_empty_one_is_harmless(busy):
    async with opened(busy) as user:
        await user.type(":\n:scorec\n")
        await user.sees("Halts by cause")
        await user.type(":high-con\n:main/20\n1")
        await user.sees("REPLAY", "main/20 · post the digest")
        assert user.app.theme == "high-contrast"
    assert not flags.all_holds(busy.home)


async def test_a_demo_says_so_in_every_view(world):
    async with opened(world, (50, 20), demo=True) as user:
        for key in "2345678r?":
            await user.press(key)
            assert "DEMO" in user.screen()


def test_the_manual_lists_every_command_with_its_keys():
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text()
    for name, command in COMMANDS.items():
        assert re.search(rf"\b{name}: {re.escape(command.keys)}(  |$)", manual, re.MULTILINE), name
