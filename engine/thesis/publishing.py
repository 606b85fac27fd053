"""Publish a verdict: recorded before it is sent, and again with its receipt."""

import hashlib
import json

from killgate.core import durations
from killgate.core.errors import KillgateError, TooLateError
from killgate.engine import programs
from killgate.engine.notify import alarms
from killgate.engine.policy.settings import Publish
from killgate.engine.records import holds, verdicts
from killgate.engine.records.theses import Evidence
from killgate.engine.records.verdicts import Publication, Receipt, Verdict, publication_key
from killgate.engine.thesis import verdict_page
from killgate.engine.workspace.workspace import Workspace
from killgate.lever.flags import Hold
from killgate.store.reader import Reader
from killgate.store.record import Record
from killgate.store.writer import Writer

_LOOK_BACK = 20  # verdicts
_GRACE = 30  # for a receipt to be recorded after the timeout


def publish_due(workspace: Workspace) -> None:
    """Once each, the final verdicts reached while publishing was configured. For the watch."""
    reader = workspace.read()
    if (target := workspace.policy(reader).publish) is None:
        return
    for record in verdicts.latest(reader, limit=_LOOK_BACK):
        if last := reader.last(publication_key(record.seq)):
            if last.kind == Publication.kind and not _is_under_way(last, target, workspace.clock()):
                _give_up(workspace, last)
        elif (
            record.read(Verdict).final
            and workspace.policy(workspace.read(record.seq)).publish
            and not _held(workspace, reader, record)
        ):
            publish(workspace, record)


def publish(workspace: Workspace, record: Record) -> Receipt:
    verdict, scope = record.read(Verdict), record.scope
    with workspace.write() as tx:
        target = workspace.policy(tx).publish
        if target is None:
            raise KillgateError("Publishing is off. Add a [publish] table, and `killgate apply`.")
        if held := _held(workspace, tx, record):
            raise TooLateError(f"Not published: {holds.why_paused(held)}.")
        if last := tx.last(publication_key(record.seq)):
            if last.kind == Receipt.kind and (earlier := last.read(Receipt)).ok:
                return earlier
            if last.kind == Publication.kind and _is_under_way(last, target, tx.now):
                raise TooLateError(f"{verdict.file} is being published by another process.")
        page, judged = verdict_page.render(tx, verdict.gate), tx.at(verdict.gate)
        items = [r.read(Evidence) for r in verdict_page.evidence_for(tx, judged)] if judged else []
        hashes = {item.sha256: item.file for item in items if item.file}
        sent = Publication(verdict.file, hashlib.sha256(page.encode()).hexdigest(), hashes)
        attempt = tx.append(sent, scope, key=publication_key(record.seq))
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
        receipt = Receipt(verdict.file, True, _send(workspace, target, message).strip()[:2000])
    except KillgateError as error:
        receipt = Receipt(verdict.file, False, str(error))
    with workspace.write() as tx:
        return _record_receipt(tx, attempt, receipt)


def _is_under_way(attempt: Record, target: Publish, now: float) -> bool:
    return abs(now - attempt.at) < durations.seconds(target.timeout) + _GRACE


def _give_up(workspace: Workspace, attempt: Record) -> None:
    """It may have arrived, so only a person sends it again."""
    why = "its sender died before an answer came, so check whether it arrived"
    with workspace.write() as tx:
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


def _held(workspace: Workspace, reader: Reader, record: Record) -> list[Hold]:
    """Every pause but the kill that the verdict reports."""
    reports_kill = record.read(Verdict).status == "kill"
    held = holds.over(reader, workspace.home, record.scope)
    return [h for h in held if not (reports_kill and (h.kind, h.scope) == ("kill", record.scope))]


def _send(workspace: Workspace, target: Publish, message: object) -> str:
    timeout = durations.seconds(target.timeout)
    if target.command:
        stdin = json.dumps(message).encode()
        ran = programs.run(workspace.home, target.command, timeout=timeout, stdin=stdin)
        if ran.problem:
            raise KillgateError(ran.problem)
        return ran.stdout
    from killgate.engine import web

    url = workspace.secrets.get(str(target.url_env))
    if not url:
        raise KillgateError(f"{target.url_env} is not in the environment or secrets.env")
    return web.fetch("POST", url, timeout=timeout, body=message)
