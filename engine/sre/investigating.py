"""Look into each halt in the retry queue. The seats see the finding at the next attempt."""

from collections.abc import Iterator

import msgspec

from killgate.core.locks import Lock
from killgate.engine import holds, programs
from killgate.engine.deciding import proposals, retries
from killgate.engine.deciding.records import Finding, Halt, Proposal, Ruling, finding_key
from killgate.engine.deciding.retries import Queued
from killgate.engine.moment import Moment
from killgate.engine.reading.durations import seconds
from killgate.engine.site import Site
from killgate.engine.sre.signals import Readings
from killgate.engine.views.signals import sentence

_RECENT_HALTS = 20
_LONGEST = 4000


def investigate_due(site: Site, readings: Readings) -> bool:
    """This host's halts, oldest first. Tells whether none had to be put off."""
    with Lock(site.home.path / "investigate.lock", 0) as held:
        if not held:
            return False
        unseen = [queued for queued in retries.queue(site.moment()) if queued.finding is None]
        done = [_investigate(site, queued, readings) for queued in reversed(unseen)]
    return all(done)


def _investigate(site: Site, queued: Queued, readings: Readings) -> bool:
    moment = site.moment()
    record, sre = moment.reader.at(queued.seq), site.policy(moment.reader).sre
    if record is None or (site.ledger.backend.shared and record.host != site.author.host):
        return True
    found = list(_facts(moment, queued, readings))
    if sre.investigate:
        if holds.over(moment.reader, site.home, queued.scope):
            return False  # it may well be an agent, and a pause stops those
        ran = programs.run(
            site.home,
            sre.investigate,
            timeout=seconds(sre.investigate_timeout),
            scope=queued.scope,
            stdin=_request(moment, queued, readings),
        )
        said = f"The investigation failed: {ran.problem}." if ran.problem else ran.stdout.strip()
        found.insert(0, site.masker(moment.reader)(said)[:_LONGEST])
    with site.write() as tx:
        if not tx.last(key := finding_key(queued.seq)):
            finding = Finding(queued.seq, " ".join(filter(None, found)))
            tx.append(finding, queued.scope, record.cycle, key, "killgate")
    return True


def _facts(moment: Moment, queued: Queued, readings: Readings) -> Iterator[str]:
    seat = queued.halt.blocking_model
    earlier = moment.reader.find(
        Halt.kind, scope=queued.scope, before=queued.seq, limit=_RECENT_HALTS, newest_first=True
    )
    if earlier:
        same = sum(record.read(Halt).blocking_model == seat for record in earlier)
        yield f"Recent halts before this one: {len(earlier)}, of which {seat} caused {same}."
    else:
        yield f"No halt came before cycle {queued.halt.cycle_id} in scope {queued.scope}."
    breaches = [sentence(name, one) for name, one in readings.items() if one.state == "breach"]
    yield f"At the check after it, {'; '.join(breaches) or 'no signal was in breach'}."


def _request(moment: Moment, queued: Queued, readings: Readings) -> bytes:
    reader, halt = moment.reader, queued.halt
    rulings = reader.find(
        Ruling.kind, scope=queued.scope, cycle=halt.cycle_id, after=queued.seq, limit=1
    )
    proposed = reader.at(rulings[0].read(Ruling).proposal) if rulings else None
    request = {
        **msgspec.structs.asdict(halt),
        "scope": queued.scope,
        "attempt": queued.case.attempts,
        "action": proposals.whole_action(reader, proposed.read(Proposal)) if proposed else None,
        "reasons": queued.case.objections,
        "signals": {name: {"state": r.state, "value": r.value} for name, r in readings.items()},
    }
    return msgspec.json.Encoder(decimal_format="number").encode(request) + b"\n"
