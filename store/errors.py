"""The store's one error."""


class LedgerError(Exception):
    """The ledger cannot be read or written. Says why, and what to do."""
