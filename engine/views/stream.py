"""Any record as one line."""

from killgate.store.record import SET_KINDS

# Kinds that only carry a set or a total, or repeat what a record beside them says.
BOOKKEEPING = frozenset(
    SET_KINDS
    | {"intake", "tally", "retry", "halt", "release", "briefing"}
    | {"fingerprints", "attempts", "mended", "sending", "reminded", "flood"}
    | {"unlogged", "overspent", "operator_seen", "gaps", "collecting"}
)
