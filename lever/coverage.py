"""What the last audit and drill found, kept in a file so that `pause` can tell with no ledger."""

import json
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.locks import Lock
from killgate.lever import spool

_PATIENCE = 10.0


class Gap(NamedTuple):
    """A scheduled job that a pause may not reach."""

    name: str
    status: str
    where: str  # file:line


class Drill(NamedTuple):
    at: float
    stopped: int
    failed: int
    exempt: int
    untested: int


class Coverage(NamedTuple):
    audited_at: float | None = None  # None: never, so nothing is known
    guarded: int = 0
    exempt: int = 0
    gaps: tuple[Gap, ...] = ()
    drill: Drill | None = None


Row = tuple[str, str, str]  # any job's name, status and place


class Audited(NamedTuple):
    """One source's jobs."""

    at: float
    named: bool  # by the operator, so later audits come back to it
    rows: list[Row]


def read(home: Home) -> Coverage:
    return _summed(*_load(home))


def sources(home: Home) -> dict[str, Audited]:
    return _load(home)[0]


def note_audit(home: Home, found: Mapping[str, Audited], forget: Collection[str] = ()) -> Coverage:
    """Replace what is known of these sources, and keep the rest."""
    with _lock(home) as held:
        _require(held)
        known, drill = _load(home)
        before = _summed(known, drill)
        known = {key: entry for key, entry in {**known, **found}.items() if key not in forget}
        _save(home, known, drill)
        after = _summed(known, drill)
        result = {"guarded": after.guarded, "exempt": after.exempt}
        first = before.audited_at is None and after.audited_at is not None
        if first or after._replace(audited_at=before.audited_at) != before:
            gaps = [gap._asdict() for gap in after.gaps]
            spool.put(home, "audit", GLOBAL, {**result, "gaps": gaps})
    return after


def note_drill(home: Home, drill: Drill, routines: Collection[Mapping[str, object]] = ()) -> None:
    with _lock(home) as held:
        _require(held)
        _save(home, sources(home), drill)
        spool.put(home, "drill", GLOBAL, {**drill._asdict(), "routines": list(routines)})


def _summed(known: Mapping[str, Audited], drill: Drill | None) -> Coverage:
    """A job that two sources share counts once, as last seen. The age is the oldest source's."""
    audits = sorted(known.values(), key=lambda audited: audited.at)
    jobs = {(where, name): status for audited in audits for name, status, where in audited.rows}
    statuses = list(jobs.values())
    gaps = (
        Gap(name, status, where)
        for (where, name), status in sorted(jobs.items())
        if status not in ("guarded", "exempt")
    )
    oldest = audits[0].at if audits else None
    return Coverage(oldest, statuses.count("guarded"), statuses.count("exempt"), tuple(gaps), drill)


def _load(home: Home) -> tuple[dict[str, Audited], Drill | None]:
    try:
        kept = json.loads((home.path / "coverage.json").read_bytes())
        known = {
            key: Audited(
                min(float(at), time.time()),
                bool(named),
                [(str(name), str(status), str(where)) for name, status, where in rows],
            )
            for key, (at, named, rows) in kept["sources"].items()
        }
        drill = kept["drill"]
        return known, Drill(float(drill[0]), *map(int, drill[1:])) if drill else None
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return {}, None


def _save(home: Home, known: Mapping[str, Audited], drill: Drill | None) -> None:
    content = json.dumps({"sources": known, "drill": drill})
    files.replace(home.path / "coverage.json", content.encode())


def _lock(home: Home) -> Lock:
    return Lock(home.path / "coverage.lock", _PATIENCE)


def _require(held: bool) -> None:
    if not held:
        raise KillgateError("Another audit is saving its result. Try again.")
