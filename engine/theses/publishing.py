"""Publish a verdict: recorded before it is sent, and again with its receipt."""

import hashlib
import json
from typing import ClassVar

from killgate.core.errors import KillgateError, TooLateError
from killgate.engine import alarms, holds, programs
from killgate.engine.deciding import checks
from killgate.engine.reading import durations
from killgate.engine.site import Site
from killgate.engine.theses import verdict_page, verdicts
from killgate.engine.theses.observing import Evidence
from killgate.engine.theses.settings import Publish
from killgate.engine.theses.verdicts import Verdict
from killgate.lever.flags import Hold
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.writer import Writer

_LOOK_BACK = 20  # verdicts
_GRACE = 30  # for a receipt to be recorded after the timeout


class Publication(Body, frozen=True):
    kind: ClassVar[str] = "publication"
    file: str
    sha256: str
    evidence: dict[str, str]  # each file's name, by its SHA-256


class Receipt(Body, frozen=True):
    kind: ClassVar[str] = "published"
    file: str
    ok: bool
    receipt: str  # what the receiver answered, or why it failed


def key(verdict_seq: int) -> str:
    return f"publication:{verdict_seq}"


def publish_due(site: Site) -> None:
    """Once each, the final verdicts reached while publishing was configured. For the watch."""
    reader = site.read()
    if (target := site.policy(reader).publish) is None:
        return
    for record in verdicts.latest(reader, limit=_LOOK_BACK):
        if last := reader.last(key(record.seq)):
            if last.kind == Publication.kind and not _is_under_way(last, target, site.clock()):
                _give_up(site, last)
        elif (
            record.read(Verdict).final
            and site.policy(site.read(record.seq)).publish
            and not _held(site, reader, record)
        ):
            publish(site, record)


def publish(site: Site, record: Record) -> Receipt:
    verdict, scope = record.read(Verdict), record.scope
    with site.write() as tx:
        target = site.policy(tx).publish
        if target is None:
            raise KillgateError("Publishing is off. Add a [publish] table, and `killgate apply`.")
        if held := _held(site, tx, record):
            raise TooLateError(f"Not published: {checks.why_paused(held)}.")
        if last := tx.last(key(record.seq)):
            if last.kind == Receipt.kind and (earlier := last.read(Receipt)).ok:
                return earlier
            if last.kind == Publication.kind and _is_under_way(last, target, tx.now):
                raise TooLateError(f"{verdict.file} is being published by another process.")
        page, judged = verdict_page.render(tx, verdict.gate), tx.at(verdict.gate)
        items = [r.read(Evidence) for r in verdict_page.evidence_for(tx, judged)] if judged else []
        hashes = {item.sha256: item.file for item in items if item.file}
        sent = Publication(verdict.file, hashlib.sha256(page.encode()).hexdigest(), hashes)
        attempt = tx.append(sent, scope, key=key(record.seq))
    message = {
        "thesis": verdict.thesis,
        "scope": scope,
        "status": verdict.status,
        "file": verdict.file,
        "markdown": page,
        "sha256": sent.sha256,
        "evidence": [{"file": name, "sha256": digest} for digest, name in hashes.items()],
        "head": record.head,
    }
    try:
        receipt = Receipt(verdict.file, True, _send(site, target, message).strip()[:2000])
    except KillgateError as error:
        receipt = Receipt(verdict.file, False, str(error))
    with site.write() as tx:
        return _record_receipt(tx, attempt, receipt)


def _is_under_way(attempt: Record, target: Publish, now: float) -> bool:
    return abs(now - attempt.at) < durations.seconds(target.timeout) + _GRACE


def _give_up(site: Site, attempt: Record) -> None:
    """It may have arrived, so only a person sends it again."""
    why = "its sender died before an answer came, so check whether it arrived"
    with site.write() as tx:
        if tx.last(str(attempt.key)) == attempt:
            _record_receipt(tx, attempt, Receipt(attempt.read(Publication).file, False, why))


def _record_receipt(tx: Writer, attempt: Record, receipt: Receipt) -> Receipt:
    """Returns it as it is stored, with secrets masked."""
    scope = attempt.scope
    stored = tx.append(receipt, scope, key=attempt.key)
    advice = f"Try `killgate thesis publish --scope {scope}`."
    failure = f"Publishing {receipt.file} failed: {receipt.receipt}. {advice}"
    alarms.keep(tx, f"publish:{scope}", "" if receipt.ok else failure, scope)
    return stored.read(Receipt)


def _held(site: Site, reader: Reader, record: Record) -> list[Hold]:
    """Every pause but the kill that the verdict reports."""
    reports_kill = record.read(Verdict).status == "kill"
    held = holds.over(reader, site.home, record.scope)
    return [h for h in held if not (reports_kill and (h.kind, h.scope) == ("kill", record.scope))]


def _send(site: Site, target: Publish, message: object) -> str:
    timeout = durations.seconds(target.timeout)
    if target.command:
        stdin = json.dumps(message).encode()
        ran = programs.run(site.home, target.command, timeout=timeout, stdin=stdin)
        if ran.problem:
            raise KillgateError(ran.problem)
        return ran.stdout
    from killgate.engine import web

    url = site.secrets.get(str(target.url_env))
    if not url:
        raise KillgateError(f"{target.url_env} is not in the environment or secrets.env")
    return web.fetch("POST", url, timeout=timeout, body=message)
