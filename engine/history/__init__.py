"""Reads the past: decisions as they stood, what other rules would have made of them, and totals.

Start with rounds.py, which puts the records of each decision together. cycles.py finds cycles,
context.py says what surrounded one, whatif.py judges them again, and counting.py adds them up.
"""
