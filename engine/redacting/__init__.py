"""Remove a leaked secret or personal data from the ledger and the files beside it."""
