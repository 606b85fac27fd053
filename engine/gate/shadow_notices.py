"""Tell the operator, a day ahead, that shadow mode is about to end."""

from killgate.core.durations import DAY
from killgate.engine.markdown import utc
from killgate.engine.notify import alarms
from killgate.engine.policy import shadow
from killgate.engine.records.snapshot import Snapshot
from killgate.store.writer import Writer


def warn_of_end(tx: Writer, snapshot: Snapshot) -> None:
    """Sound an alarm for each scope that is in its last day, and clear those that are over."""
    prefix = f"shadow:{snapshot.node}:"
    ending = {
        scope: end for scope, end in shadow.active(snapshot).items() if end - snapshot.now <= DAY
    }
    for scope in set(alarms.names_under(tx, prefix)).difference(ending):
        alarms.clear(tx, prefix + scope)
    for scope, end in ending.items():
        text = (
            f"Shadow mode ends in scope {scope} at {utc(end)}. From then on, rules and votes stop "
            "calls. To go on for longer, raise `lasts` under [shadow]."
        )
        alarms.sound(tx, prefix + scope, text, scope)
