"""`killgate import`: read the logs of a system that killgate does not govern.

Start with `importing`, which runs the steps in order. `formats` cuts the file into `rows`.
`entries` turns each row into records, reading its `fields`. These wait in `staging` until the whole
file is checked, and `committing` then writes those that the ledger lacks.
"""
