"""One home with its ledger, policy and secrets, through which the engine reads and writes.

Read `workspace.py` first.
"""
