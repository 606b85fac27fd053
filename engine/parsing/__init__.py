"""Read the numbers, times, JSON and TOML that people and models write.

Ambiguous input is refused with its cause. Read `limits.py` first: it bounds all the others.
"""
