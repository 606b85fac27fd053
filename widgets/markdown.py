"""Rich's Markdown, in the colours of the console's theme."""

from rich.console import Console, ConsoleOptions, RenderResult
from rich.default_styles import DEFAULT_STYLES
from rich.markdown import Heading, Markdown
from rich.theme import Theme as RichTheme
from textual.theme import Theme

from killgate.engine.views.words import plain


class _LeftHeading(Heading):
    LEVEL_ALIGN = dict.fromkeys(Heading.LEVEL_ALIGN, "left")


class ThemedMarkdown(Markdown):
    """A page of Markdown in which nothing becomes a link."""

    elements = {**Markdown.elements, "heading_open": _LeftHeading}

    def __init__(self, source: str, theme: Theme) -> None:
        super().__init__(plain(source), hyperlinks=False, code_theme="ansi_dark")
        strong, quiet = f"bold {theme.variables['ink-accent']}", theme.variables["ink-quiet"]
        self._styles = {name: "none" for name in DEFAULT_STYLES if name.startswith("markdown.")}
        self._styles |= {f"markdown.h{level}": strong for level in range(1, 7)}
        self._styles |= {"markdown.strong": strong}
        self._styles |= {"markdown.table.header": quiet, "markdown.table.border": quiet}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with console.use_theme(RichTheme(self._styles, inherit=False)):
            yield from super().__rich_console__(console, options)
