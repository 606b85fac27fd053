"""Save what a call is about to destroy, and put it back.

- `at_risk.AtRisk` lists what to save. The built-in rules make one.
- `storage` has `save`, `listed`, `find` and `prune`.
- `restoring` has `restore`.
"""
