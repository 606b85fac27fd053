"""Verify, back up and recover the ledger."""

import os
import time
from collections.abc import Iterable
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import ClassVar

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL
from killgate.core.locks import Lock
from killgate.engine import directives, holds
from killgate.engine.directives import Directive
from killgate.engine.escalations import asking, model
from killgate.engine.policy import editing
from killgate.engine.policy import model as policies
from killgate.engine.site import FAULTS, Site
from killgate.lever import authority, flags
from killgate.store import head_file, sqlite, verify
from killgate.store.backend import Backend
from killgate.store.chain import GENESIS, Head
from killgate.store.copying import copy_records
from killgate.store.errors import LedgerError
from killgate.store.ledger import Ledger
from killgate.store.progress import Progress
from killgate.store.record import Body
from killgate.store.writer import Writer


class Break(Body, frozen=True):
    """Marks where the chain was mended. No answer given before it releases anything."""

    kind: ClassVar[str] = "recovery"
    problem: str
    last_known_head: str | None
    kept: int  # records carried over
    source: str | None
    set_aside: str | None


def check(site: Site, anchors: Iterable[Head], progress: Progress) -> verify.Finding:
    noted = head_file.read(site.home.head)  # first: it is written after the commit that it names
    return verify.verify(site.ledger.backend, [*anchors, *filter(None, [noted])], progress)


def backup(site: Site, target: Path, progress: Progress) -> Head:
    if os.path.lexists(target):
        raise KillgateError(f"{target} exists, and a backup overwrites nothing.")
    if not target.absolute().parent.is_dir():
        raise KillgateError(f"There is no folder {target.parent}.")
    site.ledger.require_whole()  # the copy has no head file, and would verify with its tail cut
    head = site.read().head
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        if isinstance(origin := site.ledger.backend, sqlite.Sqlite):
            origin.copy_into(draft)
        else:
            _copy(origin, draft, head.seq, progress)
        with closing(sqlite.Sqlite(draft, _alone)) as copy:
            finding = verify.verify(copy, [head], progress)
        if finding.bad is not None:
            raise LedgerError(f"No backup was made: record {finding.bad} {finding.problem}.")
        sqlite.make_portable(draft)
        files.sync(draft)
        os.replace(draft, target)
        files.sync(target.absolute().parent)
    finally:
        for suffix in ("", "-journal", "-wal", "-shm"):
            Path(f"{draft}{suffix}").unlink(missing_ok=True)
    return finding.sound


def recover(site: Site, source: Path | None, progress: Progress) -> Break:
    """Go on from a backup, or else from as much of the damaged chain as still verifies."""
    home = site.home
    authority.require_operator(home, "recover")
    if site.ledger.backend.shared:
        raise KillgateError("This ledger is on PostgreSQL. Restore it with the server's own tools.")
    with Lock(home.ledger_lock, 10) as held:
        if not held:
            raise LedgerError("The ledger is locked by another killgate process. Try again.")
        noted = head_file.read(home.head)
        problem, sound = _diagnose(site, progress)
        if not problem and source is None:
            raise KillgateError("The ledger verifies, so there is nothing to recover from.")
        if source is not None:
            sound = _verified_backup(source, progress)
        draft = home.path / ".ledger.recovered"
        with closing(sqlite.Sqlite(source or home.ledger)) as origin:
            _copy(origin, draft, sound.seq, progress)
        aside = home.path / f"ledger.damaged-{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.db"
        mended = Break(
            problem or "the operator restored a backup",
            str(noted) if noted else None,
            sound.seq,
            str(source.absolute()) if source else None,
            aside.name if home.ledger.exists() else None,
        )
        head = _mend(site, draft, mended, _last_directives(site))
        site.ledger.close()
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.rename(f"{home.ledger}{suffix}", f"{aside}{suffix}")
        head_file.write(home.head, head)
        os.replace(draft, home.ledger)
        files.sync(home.path)
    return mended


def _diagnose(site: Site, progress: Progress) -> tuple[str, Head]:
    try:
        finding = check(site, [], progress)
    except LedgerError as error:
        if error.passing:
            raise
        return str(error), GENESIS
    if finding.problem:
        return f"record {finding.bad} {finding.problem}", finding.sound
    try:
        with closing(sqlite.Sqlite(site.home.ledger)) as backend:
            return backend.structural_fault(), finding.sound
    except LedgerError as error:
        return str(error), finding.sound


def _verified_backup(source: Path, progress: Progress) -> Head:
    if not source.is_file():
        raise KillgateError(f"There is no backup at {source}.")
    with closing(sqlite.Sqlite(source.absolute())) as backend:
        finding = verify.verify(backend, (), progress)
    if finding.bad is not None:
        raise KillgateError(f"{source} is damaged too: record {finding.bad} {finding.problem}.")
    return finding.sound


def _alone() -> nullcontext[bool]:
    return nullcontext(True)


def _copy(origin: Backend, target: Path, upto: int, progress: Progress) -> None:
    for suffix in ("-wal", "-shm"):
        Path(f"{target}{suffix}").unlink(missing_ok=True)
    sqlite.create(target)
    if upto:
        with closing(sqlite.Sqlite(target, _alone)) as copy:
            copy_records(origin, copy, upto, progress)


def _last_directives(site: Site) -> list[Directive]:
    """Anyone may add one, so those past the break are believed: they can only forbid more."""
    with suppress(*FAULTS):
        return directives.standing(site.read())
    return []


def _mend(site: Site, draft: Path, mended: Break, forbidden: list[Directive]) -> Head:
    """The draft is whole before it takes the ledger's place, so nobody sees it half mended."""
    scratch_head = draft.with_suffix(".head")
    scratch_head.unlink(missing_ok=True)
    with Site(site.home, clock=site.clock) as staged:
        staged.ledger = Ledger(sqlite.Sqlite(draft, _alone), scratch_head, site.home.bells)
        with staged.ledger.write(staged.author, site.clock) as tx:
            tx.append(mended, GLOBAL)
            _restore_policy(staged, tx)
            _revive_nothing(staged, tx)
            for directive in forbidden:
                directives.record(tx, msgspec.structs.replace(directive, id=""), "killgate")
    scratch_head.unlink(missing_ok=True)
    return tx.head


def _restore_policy(site: Site, tx: Writer) -> None:
    """From the lever's copy, never from killgate.toml, whose edits nobody has applied."""
    with suppress(*FAULTS, msgspec.DecodeError):
        policy = msgspec.json.decode(site.home.applied.read_bytes(), type=policies.Policy)
        applied = editing.as_applied(policy, source=b"")
        with suppress(*FAULTS):
            if (edited := editing.read_file(site)).id == applied.id:
                applied = edited
        if tx.newest(policies.key(site.node), policies.Applied) != applied:
            editing.record(tx, site.node, applied)


def _revive_nothing(site: Site, tx: Writer) -> None:
    """What came after the kept records is lost, so whatever was open in them may be long over."""
    moment = site.moment(tx)
    for escalation in model.latest(moment):
        if escalation.asked.grants and escalation.is_unspent:
            release = model.Release(escalation.id)
            tx.append(release, escalation.scope, None, model.key(escalation.id), "killgate")
        elif escalation.asked.grants:
            asking.withdraw(tx, escalation, "the ledger was recovered; propose it again")
    on_flags = flags.all_holds(site.home)
    for hold in holds.recorded(tx):  # the flags are the newer account
        if all(hold.id != other.id for other in on_flags):
            holds.lift(
                tx, hold, tx.now, "its flag was gone when the ledger was recovered", "killgate"
            )
    for hold in on_flags:
        holds.record(tx, hold)
