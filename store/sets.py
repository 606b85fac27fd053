"""Named sets, such as the pending escalations, kept on the ledger one change at a time.

A set is its newest `set` record plus the changes after it. A new `set` record is written once the
removals since the last one outnumber the members. So the ledger grows with the changes alone, and
reading a set costs in proportion to its size. Adding a member never needs a `set` record, so a
database role can be allowed to add members and nothing else.
"""

from killgate.store.record import MemberAdded, MemberRemoved, Members, Record

_SPARE_REMOVALS = 8  # so that a set of one or two members is not restated at every other change


def set_key(name: str) -> str:
    """The key that all of a set's records are under."""
    return f"set:{name}"


class SetState:
    """A set as it stood at `seq`, worked out from its records."""

    def __init__(self) -> None:
        self.seq = 0
        self.members: dict[str, None] = {}  # a dict, since it keeps their order
        self._removals = 0  # since the newest `set` record

    @property
    def needs_restating(self) -> bool:
        """Whether a reader would spend longer on former members than on present ones."""
        return self._removals > len(self.members) + _SPARE_REMOVALS

    def apply(self, record: Record) -> None:
        """Take in the set's next record."""
        if record.kind == MemberAdded.kind:
            self.members[record.read(MemberAdded).member] = None
        elif record.kind == MemberRemoved.kind:
            self.members.pop(record.read(MemberRemoved).member, None)
            self._removals += 1
        elif record.kind == Members.kind:
            self.members = dict.fromkeys(record.read(Members).members)
            self._removals = 0
        self.seq = record.seq
