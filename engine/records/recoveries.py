"""The record that `killgate recover` leaves."""

from typing import ClassVar

from killgate.store.record import Body

AT_RISK = "a denial, an action that ran, a directive, a thesis, a hold or spending"


class Recovery(Body, frozen=True):
    """Marks where a damaged ledger was repaired. Approvals from before it can no longer be used."""

    kind: ClassVar[str] = "recovery"
    problem: str
    last_known_head: str | None
    kept: int  # records carried over
    source: str | None
    set_aside: str | None
    lost: tuple[str, ...] | None = None  # what could not be read; None if nobody looked
    hold: str | None = None  # the pause that was set because of it
    policy_restored: bool = False  # from the backup, into a new home
    config_set_aside: str | None = None
