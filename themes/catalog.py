"""The themes. Widgets name a colour by its role, as `$ink-good`; only this module has values."""

from pathlib import Path

from textual.theme import Theme

STYLESHEET = Path(__file__).with_name("console.tcss")


def _theme(name: str, *, dark: bool, paper: str, text: str, **inks: str) -> Theme:
    return Theme(
        name,
        primary=inks["accent"],
        success=inks["good"],
        warning=inks["warn"],
        error=inks["bad"],
        foreground=text,
        background=paper,
        surface=paper,
        dark=dark,
        variables={f"ink-{ink}": colour for ink, colour in inks.items()}
        | {"ink-text": text, "ink-paper": paper},
    )


THEMES = {
    theme.name: theme
    for theme in (
        _theme(
            "dark",
            dark=True,
            paper="#12151c",
            text="#d6dbe5",
            quiet="#8d97aa",
            line="#3b4457",
            band="#232a39",
            accent="#7fb0ff",
            good="#7ccf91",
            warn="#ecbc62",
            bad="#ff7b80",
        ),
        _theme(
            "light",
            dark=False,
            paper="#fbfaf7",
            text="#23272f",
            quiet="#5d6573",
            line="#bfc3cb",
            band="#e9ebf0",
            accent="#1d59c4",
            good="#176f37",
            warn="#8a5700",
            bad="#bb1f2d",
        ),
        _theme(
            "high-contrast",
            dark=True,
            paper="#000000",
            text="#ffffff",
            quiet="#d0d0d0",
            line="#a8a8a8",
            band="#262626",
            accent="#5fffff",
            good="#5fff5f",
            warn="#ffff00",
            bad="#ff9c9c",
        ),
        # Blue, yellow and vermilion stay apart for every common kind of colour blindness.
        _theme(
            "colour-blind",
            dark=True,
            paper="#14161a",
            text="#e0e2e6",
            quiet="#989ea8",
            line="#444a55",
            band="#262a32",
            accent="#ffffff",
            good="#56b4e9",
            warn="#f0e442",
            bad="#f5802f",
        ),
    )
}
DEFAULT = "dark"
