"""The ledger's storage: records, their hash chain, SQLite and PostgreSQL, and the live feed.

It knows nothing of the rules that decide what is recorded. Read record.py first, then ledger.py,
which hands out a Reader or a Writer. backend.py says what each database must provide.
"""
