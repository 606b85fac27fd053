"""The record of a save that was put back."""

from typing import ClassVar

from killgate.store.record import Body


class Undo(Body, frozen=True, omit_defaults=True):
    """Someone has put back what a call destroyed."""

    kind: ClassVar[str] = "undo"
    save: str
    agent: str  # whose call it was
    text: str  # that call
    folder: str
    by_operator: bool = False
    overwritten: str = ""  # the id of the save that holds what this replaced
