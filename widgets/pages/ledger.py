"""Every record, the newest first."""

from textual.geometry import Size

from killgate.widgets import stream
from killgate.widgets.page import Page, Plan, Reading


class LedgerPage(Page):
    FILTERS = "words  417  kind:vote  seat:qwen  status:halted  scope:main  since:2h"

    def __init__(self) -> None:
        super().__init__("ledger", {"list": stream.records}, "list")

    def plan(self, room: Size) -> Plan:
        return {"list": room.region}

    def lists(self) -> str:
        return "records"

    def selected_seq(self) -> int | None:
        return seq if isinstance(seq := self.selected("list"), int) else None

    def opened(self) -> Reading | str | None:
        return f"record {seq}" if (seq := self.selected("list")) else None
