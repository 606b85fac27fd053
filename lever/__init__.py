"""The lever: pausing, resuming, and running jobs so that a pause reaches them.

It must work when everything else is broken, so it needs neither the ledger nor the config, and
shares only files with the rest of killgate. It starts with every guarded job, so its imports stay
light.

Read flags.py first, then switch.py (pause and resume) and job.py (the wrapper around a job).
"""
