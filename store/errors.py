"""The error that the store raises, and a way to wait out its temporary form."""


class LedgerError(Exception):
    """The ledger cannot be read or written. The message says why, and what to do."""

    def __init__(self, message: str, *, temporary: bool = False) -> None:
        super().__init__(message)
        self.temporary = temporary  # True for a lock or a full disk, which a later try may get past


class SuppressTemporary:
    """Suppresses a temporary `LedgerError`, for a loop that will try again anyway."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        return isinstance(error, LedgerError) and error.temporary
