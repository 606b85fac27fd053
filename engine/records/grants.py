"""Grants: the operator's leave for one agent to go on under one rule and tool, for a time."""

from typing import ClassVar

from killgate.core.durations import DAY
from killgate.engine.records.snapshot import Snapshot
from killgate.store.record import Body

LONGEST = 7 * DAY  # for longer than this, change the rule
_CLOCK_SKEW = 300  # seconds by which hosts' clocks may differ


class Grant(Body, frozen=True, omit_defaults=True):
    """A grant was given or, with `revoked`, ended early."""

    kind: ClassVar[str] = "grant"
    id: str  # of the escalation with whose approval it was given
    scope: str
    agent: str
    rule: str
    tool: str  # empty for a command that names no tool
    digest: str  # of the rule as it was written, so that editing the rule ends the grant
    until: float
    revoked: bool = False

    @property
    def covers(self) -> str:
        """Say what it allows."""
        calls = f"call {self.tool}" if self.tool else "run commands"
        return (
            f"agent {self.agent} may {calls} under rule {self.rule} in scope {self.scope}, "
            "whatever the arguments"
        )


def key(agent: str) -> str:
    """Return the key of all of one agent's grants."""
    return f"grants:{agent}"


def standing(snapshot: Snapshot, agent: str | None = None) -> list[Grant]:
    """Return the grants that have neither run out nor been revoked, of one agent or of all."""
    records = snapshot.reader.find(Grant.kind, key=None if agent is None else key(agent))
    newest: dict[str, Grant] = {}
    given_at: dict[str, float] = {}
    for record in records:
        grant = record.read(Grant)
        newest[grant.id] = grant
        given_at.setdefault(grant.id, record.at)
    # One that is dated ahead was given under a wrong clock, and must not last until that date.
    return [
        grant
        for grant in newest.values()
        if not grant.revoked and given_at[grant.id] - _CLOCK_SKEW < snapshot.now < grant.until
    ]
