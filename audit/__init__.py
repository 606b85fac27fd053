"""Finds the scheduled jobs that a pause would miss, and guards them.

`survey` runs an audit: `schedulers` reads each scheduler's files into the jobs of `model`, and
`analysis` gives each job a status. `adopt` edits those files to close the gaps, `drill` starts the
guarded jobs during a pause, and `schedules` says when a routine is due.
"""
