"""Several hosts on one PostgreSQL ledger: joining it, sharing pauses, and the database roles.

Read `joining.py` first, then `relay.py`, which carries a pause from one host to the others.
"""
