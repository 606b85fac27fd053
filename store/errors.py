"""The store's one error."""


class LedgerError(Exception):
    """The ledger cannot be read or written. Says why, and what to do."""

    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing  # the ledger itself may be whole: locked, or out of room


class WaitingOut:
    """In a loop that waits anyway, a passing fault is only a reason to look again."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return isinstance(error, LedgerError) and error.passing
