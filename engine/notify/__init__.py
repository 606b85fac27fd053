"""Notifications: how word of an escalation, a verdict or an alarm reaches the operator.

Start with `outbox`, which queues a notice in the commit that causes it. `delivery` later sends
each notice, worded by `message`, to every one of the `targets`. The watch normally does that, and
`flushing` sees to it when no watch runs.

A `phone` is a target that can also answer: `ntfy` and `telegram` are the two, `buttons` signs what
they offer, and `phones` picks the buttons for a message.
"""
