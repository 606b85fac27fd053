"""Frozen views of the ledger at one `seq`, with their text made safe to show.

Front ends draw or print these, and `--json` output is made from their fields. Start with
status.py, which gathers the main ones for `killgate status`; overview.py does so for the console.
snapshots.py opens a ledger to read. The modules named `*_text` turn a view into lines of text.
"""
