"""Send a verdict to the `[publish]` target. It is recorded before it is sent, and after."""

import hashlib
import json

from killgate.core import durations
from killgate.core.errors import KillgateError, TooLateError
from killgate.core.text import clipped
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

_RECENT_VERDICTS = 20  # how many the watch looks through
_RECEIPT_GRACE = 30  # seconds for a receipt to be recorded after the timeout
_LONGEST_RECEIPT = 2000


def publish_due(workspace: Workspace) -> None:
    """Publish, once each, the final verdicts that were reached while publishing was on."""
    reader = workspace.read()
    target = workspace.policy(reader).publish
    if target is None:
        return
    for record in verdicts.latest(reader, limit=_RECENT_VERDICTS):
        if last := reader.last(publication_key(record.seq)):
            if last.kind == Publication.kind and not _is_under_way(last, target, workspace.clock()):
                _give_up(workspace, last)
        elif (
            record.read(Verdict).final
            and workspace.policy(workspace.read(record.seq)).publish
            and not _blocking_holds(workspace, reader, record)
        ):
            publish(workspace, record)


def publish(workspace: Workspace, record: Record) -> Receipt:
    """Publish the verdict in `record`, and return the receipt. One that arrived is not resent.

    Raises TooLateError during a pause, or while another process is publishing it.
    """
    verdict, scope = record.read(Verdict), record.scope
    with workspace.write() as tx:
        target = workspace.policy(tx).publish
        if target is None:
            raise KillgateError("Publishing is off. Add a [publish] table, and `killgate apply`.")
        if held := _blocking_holds(workspace, tx, record):
            raise TooLateError(f"Not published: {holds.why_paused(held)}.")
        if last := tx.last(publication_key(record.seq)):
            if last.kind == Receipt.kind and (earlier := last.read(Receipt)).ok:
                return earlier
            if last.kind == Publication.kind and _is_under_way(last, target, tx.now):
                raise TooLateError(f"{verdict.file} is being published by another process.")
        page = verdict_page.render(tx, verdict.gate)
        hashes = _evidence_files(tx, verdict.gate)
        publication = Publication(verdict.file, hashlib.sha256(page.encode()).hexdigest(), hashes)
        attempt = tx.append(publication, scope, key=publication_key(record.seq))
    message = {
        "thesis": verdict.thesis,
        "scope": scope,
        "status": verdict.status,
        "file": verdict.file,
        "markdown": page,
        "sha256": publication.sha256,
        "evidence": [{"file": name, "sha256": digest} for digest, name in hashes.items()],
        "head": record.head,
    }
    try:
        answer = _send(workspace, target, message)
        receipt = Receipt(verdict.file, ok=True, receipt=clipped(answer.strip(), _LONGEST_RECEIPT))
    except KillgateError as error:
        receipt = Receipt(verdict.file, ok=False, receipt=str(error))
    with workspace.write() as tx:
        return _record_receipt(tx, attempt, receipt)


def _evidence_files(reader: Reader, gate: int) -> dict[str, str]:
    """The name of each file that was attached as evidence for a gate, by its SHA-256."""
    gate_record = reader.at(gate)
    records = verdict_page.evidence_for(reader, gate_record) if gate_record else []
    items = (record.read(Evidence) for record in records)
    return {item.sha256: item.file for item in items if item.file}


def _is_under_way(attempt: Record, target: Publish, now: float) -> bool:
    return abs(now - attempt.at) < durations.seconds(target.timeout) + _RECEIPT_GRACE


def _give_up(workspace: Workspace, attempt: Record) -> None:
    """Close an attempt whose sender died. It may have arrived, so only a person resends it."""
    why = "its sender died before an answer came, so check whether it arrived"
    with workspace.write() as tx:
        if tx.last(str(attempt.key)) == attempt:
            receipt = Receipt(attempt.read(Publication).file, ok=False, receipt=why)
            _record_receipt(tx, attempt, receipt)


def _record_receipt(tx: Writer, attempt: Record, receipt: Receipt) -> Receipt:
    """Record a receipt, with an alarm if it failed. Returns it with secrets masked."""
    scope = attempt.scope
    stored = tx.append(receipt, scope, key=attempt.key)
    advice = f"Try `killgate thesis publish --scope {scope}`."
    failure = f"Publishing {receipt.file} failed: {receipt.receipt}. {advice}"
    alarms.sound_or_clear(tx, f"publish:{scope}", "" if receipt.ok else failure, scope)
    return stored.read(Receipt)


def _blocking_holds(workspace: Workspace, reader: Reader, record: Record) -> list[Hold]:
    """The holds that forbid publishing a verdict: all but the kill that it reports."""
    held = holds.over(reader, workspace.home, record.scope)
    if record.read(Verdict).status != "kill":
        return held
    return [hold for hold in held if (hold.kind, hold.scope) != ("kill", record.scope)]


def _send(workspace: Workspace, target: Publish, message: object) -> str:
    timeout = durations.seconds(target.timeout)
    if target.command:
        stdin = json.dumps(message).encode()
        ran = programs.run(workspace.home, target.command, timeout=timeout, stdin=stdin)
        if ran.problem:
            raise KillgateError(ran.problem)
        return ran.stdout
    from killgate.engine import web

    url = workspace.secrets.required(str(target.url_env))
    return web.fetch("POST", url, timeout=timeout, body=message)
