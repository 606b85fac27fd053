"""The ledger's records: a class for each kind, with the functions that write and look it up.

Read `kinds.py` first: it lists every kind. Then `snapshot.py`, which is what a rule looks at, and
`decisions.py`. Field names and defaults here are stored, so they never change.
"""
