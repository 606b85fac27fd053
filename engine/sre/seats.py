"""Find out whether the seats can be reached, without paying for a model call."""

import os
import shutil

from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.engine.council import standing
from killgate.engine.council.settings import Seat
from killgate.engine.site import Site
from killgate.engine.sre import crew

_TIMEOUT = 10.0
_FAILURES = {401, 402, 500, *range(502, 600)}


def probe(site: Site, *, after_repair: bool = False) -> bool:
    """Record how the seats stand, and tell whether all were reached.

    A probe proves less than a call. So it ends an incident only if a probe saw that incident too,
    or else a seat that fails every call would be announced anew after every probe.
    """
    council = site.policy(site.read()).council
    asked = [seat for seat in council.seats if seat.provider != "external"]
    problems = crew.side_by_side(asked, lambda seat: _problem_of(site, seat))
    unreached = f"unreached:{site.node}"
    with site.write() as tx:
        news = {name: "" for name in standing.down(tx, site.node) if name not in council.roster}
        for seat, problem in zip(asked, problems, strict=True):
            if problem or after_repair or seat.name in tx.members(unreached):
                news[seat.name] = problem
            elif not seat.command:
                tx.exclude(f"down:{site.node}", seat.name, GLOBAL)
            (tx.include if problem else tx.exclude)(unreached, seat.name, GLOBAL)
        if news:
            standing.note_reach(tx, site.node, council, news)
    return not any(problems)


def can_start(home: Home, program: str) -> bool:
    return bool(shutil.which(home.path / program if os.sep in program else program))


def _problem_of(site: Site, seat: Seat) -> str:
    """Empty if the seat's program is there, or its server lists its models."""
    if seat.command:
        return "" if can_start(site.home, seat.command[0]) else f"cannot start {seat.command[0]}"
    from killgate.engine import web
    from killgate.engine.council.providers.registry import ADAPTERS, models_url

    key = site.secrets.get(seat.key_name) if seat.key_name else None
    if seat.key_name and not key:
        return f"no key: {seat.key_name} is not in the environment or secrets.env"
    headers, url = ADAPTERS[seat.provider].headers(key), models_url(seat)
    try:
        web.fetch("GET", url, timeout=_TIMEOUT, headers=headers, status_only=True)
    except web.StatusError as error:
        # A server that has no such list, or a key that may not read it, has still answered.
        return str(error) if error.status in _FAILURES else ""
    except KillgateError as error:
        return str(error)
    return ""
