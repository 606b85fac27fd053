"""Looking after a home: creating it, checking it, and repairing or redacting its ledger.

There are four separate jobs, each with a file to start from:

- `setup` creates a home.
- `doctor` tries the set-up.
- `recovery` verifies, backs up and recovers the ledger, helped by `losses`, `restrictions` and
  `carry_over`.
- `redact` removes a text, helped by `redact_fields` for records and `redact_copies` for files.
"""
