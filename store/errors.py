"""The store's one error."""


class LedgerError(Exception):
    """The ledger cannot be read or written. Says why, and what to do."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing  # the ledger itself may be whole: locked, or out of room
