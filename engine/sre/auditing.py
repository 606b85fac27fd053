"""Repeat the audit, and raise an alarm for a job that is new and has no guard."""

import re
from typing import ClassVar

from killgate.core.home import GLOBAL
from killgate.core.text import counted
from killgate.engine import alarms
from killgate.engine.site import Site
from killgate.lever import coverage
from killgate.lever.coverage import Gap
from killgate.store.record import Body

_MOST_NAMED = 5


class KnownGaps(Body, frozen=True):
    kind: ClassVar[str] = "gaps"
    alarms: dict[str, str]  # by gap, the alarm that announced it; "" if it was there at first


def repeat(site: Site) -> None:
    from killgate.audit import survey

    before = coverage.read(site.home)
    now = survey.repeat(site.home)
    gaps = {_identity(gap): gap for gap in now.gaps}
    key, prefix = f"gaps:{site.node}", f"unguarded:{site.node}:"
    with site.write() as tx:
        recorded = tx.newest(key, KnownGaps)
        at_first = now.gaps if before.audited_at is None else before.gaps
        known = recorded.alarms if recorded else dict.fromkeys(map(_identity, at_first), "")
        # The record's keys are masked, so the gaps are looked up in the same form.
        gaps = {site.masker(tx)(name): gap for name, gap in gaps.items()}
        alarm = str(tx.head.seq)
        if new := [gap for name, gap in gaps.items() if name not in known]:
            alarms.sound(tx, prefix + alarm, _announcement(new))
        standing = KnownGaps({name: known.get(name, alarm) for name in gaps})
        for over in set(alarms.named(tx, prefix)).difference(standing.alarms.values()):
            alarms.clear(tx, prefix + over)
        if standing != (recorded or KnownGaps({})) or (recorded is None and now.audited_at):
            tx.append(standing, GLOBAL, key=key, actor="killgate")


def _identity(gap: Gap) -> str:
    """Without its line, which moves whenever one is added above it."""
    return f"{gap.name} in {re.sub(r':[0-9]+$', '', gap.where)}"


def _announcement(new: list[Gap]) -> str:
    named = "; ".join(f"{gap.name} ({gap.status}, {gap.where})" for gap in new[:_MOST_NAMED])
    more = f"; and {len(new) - _MOST_NAMED} more" * (len(new) > _MOST_NAMED)
    jobs = counted(len(new), "newly scheduled job")
    return f"A pause may not reach {jobs}: {named}{more}. See: killgate adopt"
