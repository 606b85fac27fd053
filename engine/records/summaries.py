"""What each kind of record says, in a few words and a tone.

`kinds.py` picks the function for a kind. The text comes straight from the record, so it is not yet
safe to show: `line_of` makes it so.
"""

import json
import shlex
from collections import Counter
from collections.abc import Callable
from typing import Any

from killgate.core.text import counted, span
from killgate.engine.records import call_text
from killgate.engine.records.calls import Call, CallResult, Spend
from killgate.engine.records.decisions import Halt, Outcome, Proposal, Ruling
from killgate.engine.records.directives import Directive
from killgate.engine.records.escalations import Answer
from killgate.engine.records.grants import Grant
from killgate.engine.records.health import Health, Repair, imported_health_key, short_text
from killgate.engine.records.holds import Pause, Resume
from killgate.engine.records.hosts import Ack, Host
from killgate.engine.records.imports import Batch
from killgate.engine.records.notices import Alarm, Delivery
from killgate.engine.records.routines import (
    AuditResult,
    DrillResult,
    Intervention,
    RunHistory,
    ending,
)
from killgate.engine.records.theses import Evidence, Thesis
from killgate.engine.records.tone import Tone
from killgate.engine.records.verdicts import Ballot, Judgement, Receipt
from killgate.engine.records.votes import Vote, dollars, explanation
from killgate.engine.records.watch import WatchEvent
from killgate.store.record import Record, Redaction

Summary = tuple[Tone, str]


def template(tone: Tone, text: str) -> Callable[[Record], Summary]:
    """Make a summary that fills the record's fields and its `actor` into a text."""

    def summary(record: Record) -> Summary:
        fields = {"actor": record.actor, **record.read(dict[str, Any])}
        return tone, text.format_map(fields).removesuffix(": ")

    return summary


def all_fields(record: Record) -> Summary:
    """List every field, for a kind that has no summary of its own."""
    fields = record.read(dict[str, Any])
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
    return "quiet", " ".join(shown)


def grant(record: Record) -> Summary:
    """Say what a grant allows and for how long, or that it was revoked."""
    given = record.read(Grant)
    if given.revoked:
        return "plain", f"the grant from {given.id} was revoked by {record.actor}"
    return "warn", f"{record.actor} grants: {given.covers} for {span(given.until - record.at)}"


def proposal(record: Record) -> Summary:
    """Give the action's text, which attempt this is, and its command."""
    body = record.read(Proposal)
    action = body.action
    again = f" (attempt {body.attempt})" if body.attempt > 1 else ""
    command = f"  $ {shlex.join(action.command)}" if action.command else ""
    return "plain", f"{action.text[:500]}{again}{command}"


def vote(record: Record) -> Summary:
    """Give the seat, its vote and confidence, and its reasoning."""
    body = record.read(Vote)
    confidence = "" if body.confidence is None else f" {body.confidence}"
    text = f"{body.seat} {body.word}{confidence}  {body.problem or body.reasoning}"
    return "quiet" if body.word == "PASS" else "warn", text


def ruling(record: Record) -> Summary:
    """Say how the decision went, and why."""
    body = record.read(Ruling)
    text = f"{body.status}: {explanation(body.reasons, body.note)}".removesuffix(": ")
    return call_text.tone(body.status), text


def call(record: Record) -> Summary:
    """Give the agent, what came of its call, and the call itself."""
    body = record.read(Call)
    text = f"{body.agent} {call_text.account(body, body.outcome, body.detail)}"
    return call_text.tone(body.result, body.outcome), text.strip()


def call_result(record: Record) -> Summary:
    """Say how a call ended."""
    body = record.read(CallResult)
    text = f"call {body.call} {call_text.outcome_text(body.outcome, body.detail)}"
    return "quiet" if body.outcome == "done" else "bad", text


def spend(record: Record) -> Summary:
    """Say who spent how much, and on which model."""
    body = record.read(Spend)
    model = f" on {body.model}" if body.model else ""
    return "quiet", f"{body.agent} spent {dollars(body.usd)}{model}".strip()


def outcome(record: Record) -> Summary:
    """Say how an authorised action ended."""
    body = record.read(Outcome)
    return "quiet" if body.result == "done" else "bad", str(body)


def pause(record: Record) -> Summary:
    """Say who paused or killed the scope, and why."""
    body = record.read(Pause)
    how = {"operator": f"paused by {body.who}", "kill": "KILLED"}.get(body.hold, "paused")
    return "warn", f"{how}: {body.reason}".removesuffix(": ")


def resume(record: Record) -> Summary:
    """Say who lifted a hold, and why."""
    return "good", f"resumed by {record.actor}: {record.read(Resume).reason}".removesuffix(": ")


def thesis(record: Record) -> Summary:
    """Give the thesis's stage and window."""
    body = record.read(Thesis)
    return "quiet", f"thesis {body.spec.name}: {body.stage}, window {body.window.number}"


def gate(record: Record) -> Summary:
    """Say how many legs passed, and how many had to."""
    body = record.read(Judgement)
    legs = f"{body.passed} of {len(body.legs)} legs"
    text = f"thesis {body.spec.name}: {legs}, needs {body.spec.need}"
    return "good" if body.state == "pass" else "bad", text


def ballot(record: Record) -> Summary:
    """Give a seat's choice after a failed gate, and its reasoning."""
    body = record.read(Ballot)
    return "plain", f"{body.seat} {body.choice or body.fault}  {body.reasoning or body.problem}"


def answer(record: Record) -> Summary:
    """Say how an escalation was answered, and by whom."""
    body = record.read(Answer)
    by = "" if body.status == "expired" else f" by {record.actor}"
    text = f"{body.id} {body.status}{by}: {body.note}".removesuffix(": ")
    return "good" if body.status == "approved" else "warn", text


def alarm(record: Record) -> Summary:
    """Give the alarm's text, and say if it is over."""
    body = record.read(Alarm)
    return ("good", f"over: {body.text}") if body.over else ("bad", body.text)


def directive(record: Record) -> Summary:
    """Give the directive's text, and say if it was removed."""
    body = record.read(Directive)
    removed = " removed" if body.removed else ""
    return "plain", f"{body.id}{removed}: {body.text}"


def halt(record: Record) -> Summary:
    """Give the reason for a halt, and the seat that caused it."""
    body = record.read(Halt)
    named = body.blocking_model in body.halt_reason
    return "bad", f"halt: {body.halt_reason}" + ("" if named else f" by {body.blocking_model}")


def health(record: Record) -> Summary:
    """Name the signals in breach or, if there are none, count the signals by state."""
    signals = record.read(Health).signals
    texts = {name: f"{name} {short_text(name, reading)}" for name, reading in signals.items()}
    source = "imported " if record.key == imported_health_key(record.scope) else ""
    breaches = [texts[name] for name, reading in signals.items() if reading.state == "breach"]
    if breaches:
        return "warn" if source else "bad", f"{source}breach: {', '.join(breaches)}"
    states = Counter(reading.state for reading in signals.values())
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    return "quiet", f"{source}signals: {counts}"


def repair(record: Record) -> Summary:
    """Say how a fix ended, and what its signal read afterwards."""
    body = record.read(Repair)
    after = f", and the signal reads {body.after}" if body.after else ""
    text = f"fix {body.type} {body.result.replace('_', ' ')}{after}: {body.detail}"
    helped = body.result == "done" and body.after == "ok"
    return "good" if helped else "warn", text.removesuffix(": ")


def redaction(record: Record) -> Summary:
    """Say how many records were redacted, by whom and why."""
    body = record.read(Redaction)
    what = f"{counted(len(body.rows), 'record')} redacted by {record.actor}"
    return "warn", f"{what}: {body.reason}".removesuffix(": ")


def watch(record: Record) -> Summary:
    """Say that the watch started, stopped or missed some time."""
    body = record.read(WatchEvent)
    if body.event != "gap":
        return "quiet" if body.event == "started" else "warn", f"the watch {body.event}"
    if body.seconds < 0:
        return "warn", f"the clock went back {span(-body.seconds)}"
    return "warn", f"the watch missed {span(body.seconds)}: a sleep, or a clock jump"


def routine(record: Record) -> Summary:
    """Say how one run of a routine went."""
    body = record.read(RunHistory)
    if body.result == "skipped":
        return "warn", f"{body.name} skipped: paused"
    code = f", {ending(body.code)}" if body.code else ""
    took = "" if body.seconds is None else f" after {span(body.seconds)}"
    text = f"{body.name} {body.result.replace('_', ' ')}{took}{code}"
    return "bad" if body.result == "failed" else "quiet", text


def intervention(record: Record) -> Summary:
    """Say what the operator did to one job or routine."""
    body = record.read(Intervention)
    what = {
        "finish": "let finish during a pause",
        "end": "ended",
        "force": "started during a pause",
        "catch_up": "caught up",
        "forget": "cleared of its alarms",
    }[body.step]
    return "warn", f"{body.name} {what} by {record.actor}"


def audit(record: Record) -> Summary:
    """Count the guarded and exempt jobs, and name those that are not covered."""
    body = record.read(AuditResult)
    text = f"audit: {body.guarded} guarded, {body.exempt} exempt"
    if not body.gaps:
        return "good", text
    return "bad", f"{text}, {len(body.gaps)} NOT COVERED: {', '.join(g.name for g in body.gaps)}"


def drill(record: Record) -> Summary:
    """Count the routines by how they fared in the drill."""
    body = record.read(DrillResult)
    counts = f"{body.stopped} stopped, {body.failed} failed, {body.untested} untested"
    tone: Tone = "bad" if body.failed else "warn" if body.untested else "good"
    return tone, f"drill: {counts}, {body.exempt} exempt"


def import_batch(record: Record) -> Summary:
    """Say how many rows were imported, from which file and by whom."""
    body = record.read(Batch)
    return "plain", f"{counted(body.rows, 'row')} imported from {body.file} by {record.actor}"


def delivery(record: Record) -> Summary:
    """Say whether a notice reached one target."""
    body = record.read(Delivery)
    if body.ok:
        return "quiet", f"delivered to {body.target}: {body.receipt}".removesuffix(": ")
    return "bad", f"NOT DELIVERED to {body.target}, try {body.tries}: {body.receipt}"


def published(record: Record) -> Summary:
    """Say whether a verdict was published."""
    body = record.read(Receipt)
    text = f"{body.file} {'published' if body.ok else 'NOT PUBLISHED'}: {body.receipt}"
    return "plain" if body.ok else "bad", text.removesuffix(": ")


def evidence(record: Record) -> Summary:
    """Give the note and the file that were handed in."""
    body = record.read(Evidence)
    return "quiet", "evidence: " + "  ".join(filter(None, (body.note, body.file)))


def host(record: Record) -> Summary:
    """Say that a host joined the shared ledger, or was forgotten."""
    body = record.read(Host)
    return "plain", f"host {body.name} {'is forgotten' if body.forgotten else 'joined'}"


def ack(record: Record) -> Summary:
    """Say whether a host has applied a pause, and what became of its jobs."""
    body = record.read(Ack)
    if not body.holds:
        return "quiet", f"{record.host} is not paused"
    jobs = f"{body.frozen} frozen, {body.still_running} still running"
    if body.finishing:
        jobs = f"{body.finishing} finishing, {jobs}"
    if body.ended:
        jobs = f"{body.ended} ended, {jobs}"
    return "warn" if body.still_running else "plain", f"{record.host} has paused: {jobs}"
