"""Frozen views of the ledger at one `seq`, with text made safe to show."""
