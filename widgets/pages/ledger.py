"""The ledger page."""

from collections.abc import Mapping

from killgate.widgets import ledger
from killgate.widgets.page import Document, Draw, Page


class LedgerPage(Page):
    """Every record, the newest first."""

    NAME, KEY, TITLE = "ledger", "7", "Ledger"
    SUMMARY = "ledger: every record"
    LAYOUT = LONG_LISTS = ("list",)
    HINTS = {"filter": "filter", "open": "record", "replay": "replay", "follow": "follow"}
    FILTER_EXAMPLE = "words  417  kind:vote  seat:qwen  status:halted  scope:main  since:2h"

    def pane_drawers(self) -> Mapping[str, Draw]:
        return {"list": ledger.records}

    def lists(self) -> str:
        return "records"

    def selected_seq(self) -> int | None:
        seq = self.selected("list")
        return seq if isinstance(seq, int) else None

    def opened(self) -> Document | str | None:
        seq = self.selected_seq()
        return f"record {seq}" if seq else None
