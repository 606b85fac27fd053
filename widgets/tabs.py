"""The row of tabs, one for each page."""

from collections.abc import Mapping

from textual.widgets import Tab, Tabs

from killgate.widgets.text import row, styled


class PageTabs(Tabs, can_focus=False, inherit_bindings=False):
    """Shows which page is open. A click runs that page's command, as its key would."""

    def __init__(self, titles: Mapping[str, str], keys: Mapping[str, str], current: str) -> None:
        self._by_page = {
            name: Tab(row(styled(keys[name], "accent")) + f" {title}", id=f"tab-{name}")
            for name, title in titles.items()
        }
        super().__init__(*self._by_page.values(), active=f"tab-{current}")

    def mark(self, current: str, *, has_questions: bool) -> None:
        """Mark the open page, and the inbox if something waits in it."""
        self.active = f"tab-{current}"
        self._by_page["inbox"].set_class(has_questions, "-waiting")

    async def on_tab_clicked(self, event: Tab.Clicked) -> None:
        page = str(event.tab.id).removeprefix("tab-")
        await self.app.run_action(f"click({page!r})")
