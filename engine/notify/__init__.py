"""Notifications: how word of an escalation, a verdict or an alarm reaches the operator.

Start with `outbox`, which queues a notice in the commit that causes it. `delivery` later sends
each notice, worded by `message`, to every one of the `targets`. The watch normally does that, and
`flushing` sees to it when no watch runs.
"""
