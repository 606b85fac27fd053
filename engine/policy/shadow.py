"""When shadow mode ends in a scope. It began with the policy that first listed the scope."""

from killgate.core import durations
from killgate.engine.policy import applied_policy
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.records.snapshot import Snapshot


def ends(snapshot: Snapshot) -> dict[str, float]:
    """Return the time at which it ends, or ended, for each scope under `[shadow]`."""
    reader, key = snapshot.reader, applied_policy.key(snapshot.node)
    settings = applied_policy.in_force(reader, snapshot.node).policy.shadow
    began: dict[str, float] = {}
    unbroken = set(settings.scopes)
    record = reader.last(key) if unbroken else None
    while record and unbroken:  # an `apply` that keeps a scope listed does not begin it anew
        unbroken.intersection_update(record.read(Applied).policy.shadow.scopes)
        began |= dict.fromkeys(unbroken, record.at)
        record = reader.find_last(key=key, before=record.seq)
    return {scope: at + durations.seconds(settings.lasts) for scope, at in began.items()}


def active(snapshot: Snapshot) -> dict[str, float]:
    """Return the scopes that are in shadow mode now, each with the time at which that ends."""
    policy = applied_policy.in_force(snapshot.reader, snapshot.node).policy
    # A start far ahead was recorded under a wrong clock, and must not shadow until that date.
    longest = durations.seconds(policy.shadow.lasts) + durations.HOUR
    return {
        scope: end for scope, end in ends(snapshot).items() if 0 < end - snapshot.now <= longest
    }
