"""What the ledger keeps of audits and drills."""

from collections.abc import Callable

from killgate.lever.spool import Spooled
from killgate.store.writer import Writer

# By the kind of spooled entry. Each is given the transaction and this home's node.
TAKERS: dict[str, Callable[[Writer, str, Spooled], None]] = {}
