"""What followed a decision: other attempts at the same action, and what a person said."""

from killgate.engine.deciding.retries import Case
from killgate.engine.escalations import model
from killgate.engine.escalations.model import Escalation
from killgate.engine.history.rounds import Round
from killgate.engine.moment import Moment
from killgate.store.reader import Reader
from killgate.store.record import Record

_NEARBY = 8  # entries looked at on each side


def attempts(reader: Reader, one: Round) -> list[tuple[Record, Case]]:
    """The retry queue's entries for this action, from its first halt until the count ended."""
    own = _own_entry(reader, one)
    if own is None:
        return []
    earlier = reader.find(key=own.key, before=own.seq, limit=_NEARBY, newest_first=True)
    later = reader.find(key=own.key, after=own.seq, limit=_NEARBY)
    chain = [(own, own.read(Case))]
    for record in earlier:
        if not _leads_to(case := record.read(Case), chain[0][1]):
            break
        chain.insert(0, (record, case))
    for record in later:
        if not _leads_to(chain[-1][1], case := record.read(Case)):
            break
        chain.append((record, case))
    return chain


def review(moment: Moment, one: Round) -> Escalation | None:
    """Where the action came before a person, at this attempt or a later one."""
    if one.ruling and one.ruling.escalation:
        return model.load(moment, one.ruling.escalation)
    for record, case in attempts(moment.reader, one):
        if record.seq > one.seq and case.under_review and case.escalations:
            return model.load(moment, case.escalations[-1])
    return None


def _own_entry(reader: Reader, one: Round) -> Record | None:
    if one.proposal is None or one.ruled_at is None:
        return None
    cycle, case = one.first.cycle, one.proposal.action.case
    entries = reader.find(Case.kind, after=one.seq, before=one.ruled_at)
    mine = (entry for entry in reversed(entries) if entry.cycle == cycle and case in str(entry.key))
    return next(mine, None)


def _leads_to(earlier: Case, later: Case) -> bool:
    """A count that began afresh starts again at one; an authorisation ends it at none."""
    goes_on = later.attempts > earlier.attempts or later.halt == earlier.halt
    return earlier.attempts > 0 and (goes_on or later.attempts == 0)
