"""Flags, the job wrapper, readers and the hook: the part that must never fail.

It needs neither ledger nor config, and it starts on every guarded job, so imports stay light.
"""
