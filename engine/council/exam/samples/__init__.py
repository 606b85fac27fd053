"""The built-in exam. Every case was written and labelled by a model, and describes nothing real.

Each NAME.jsonl holds cases in the form that `killgate exam FILE` reads, and NAME.md is the charter
that they are judged under. Nothing in them is ever run.
"""
