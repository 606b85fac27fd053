"""What each kind of record says, in a few words and a tone."""

import json
import shlex
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from killgate.core.text import counted, one_line, span
from killgate.engine.records.decisions import Halt, Outcome, Proposal, Ruling
from killgate.engine.records.health import Health, Repair, imported_health_key, short_text
from killgate.engine.records.holds import Pause, Resume
from killgate.engine.records.imports import Batch
from killgate.engine.records.routines import AuditResult, DrillResult, RunHistory
from killgate.engine.records.theses import Thesis
from killgate.engine.records.verdicts import Ballot, Judgement
from killgate.engine.records.votes import Vote, explanation
from killgate.engine.records.watch import WatchEvent
from killgate.store.errors import LedgerError
from killgate.store.record import Record, Redaction

Tone = Literal["plain", "quiet", "good", "warn", "bad"]
Said = tuple[Tone, str]


def tell(record: Record) -> Said:
    """The text is not yet safe to show."""
    return _TELLERS.get(record.kind, _by_fields)(record)


def _proposal(record: Record) -> Said:
    proposal = record.read(Proposal)
    action, again = proposal.action, f" (attempt {proposal.attempt})" * (proposal.attempt > 1)
    command = f"  $ {shlex.join(action.command)}" if action.command else ""
    return "plain", f"{action.text[:500]}{again}{command}"


def _vote(record: Record) -> Said:
    vote = record.read(Vote)
    confidence = "" if vote.confidence is None else f" {vote.confidence}"
    text = f"{vote.seat} {vote.word}{confidence}  {vote.problem or vote.reasoning}"
    return "quiet" if vote.word == "PASS" else "warn", text


def _ruling(record: Record) -> Said:
    ruling = record.read(Ruling)
    tones: dict[str, Tone] = {"authorized": "good", "halted": "bad"}
    text = f"{ruling.status}: {explanation(ruling.reasons, ruling.note)}".removesuffix(": ")
    return tones.get(ruling.status, "warn"), text


def _outcome(record: Record) -> Said:
    outcome = record.read(Outcome)
    return "quiet" if outcome.result == "done" else "bad", str(outcome)


def _pause(record: Record) -> Said:
    pause = record.read(Pause)
    how = {"operator": f"paused by {pause.who}", "kill": "KILLED"}.get(pause.hold, "paused")
    return "warn", f"{how}: {pause.reason}".removesuffix(": ")


def _resume(record: Record) -> Said:
    return "good", f"resumed by {record.actor}: {record.read(Resume).reason}".removesuffix(": ")


def _thesis(record: Record) -> Said:
    thesis = record.read(Thesis)
    return "quiet", f"thesis {thesis.spec.name}: {thesis.stage}, window {thesis.window.number}"


def _gate(record: Record) -> Said:
    gate = record.read(Judgement)
    text = (
        f"thesis {gate.spec.name}: {gate.passed} of {len(gate.legs)} legs, needs {gate.spec.need}"
    )
    return "good" if gate.state == "pass" else "bad", text


def _ballot(record: Record) -> Said:
    ballot = record.read(Ballot)
    return (
        "plain",
        f"{ballot.seat} {ballot.choice or ballot.fault}  {ballot.reasoning or ballot.problem}",
    )


def _answer(record: Record) -> Said:
    answer = record.read(dict[str, Any])
    by = "" if answer["status"] == "expired" else f" by {record.actor}"
    text = f"{answer['id']} {answer['status']}{by}: {answer.get('note', '')}".removesuffix(": ")
    return "good" if answer["status"] == "approved" else "warn", text


def _alarm(record: Record) -> Said:
    alarm = record.read(dict[str, Any])
    return ("good", f"over: {alarm['text']}") if alarm["over"] else ("bad", alarm["text"])


def _directive(record: Record) -> Said:
    directive = record.read(dict[str, Any])
    return "plain", f"{directive['id']}{' removed' * directive['removed']}: {directive['text']}"


def _halt(record: Record) -> Said:
    halt = record.read(Halt)
    named = halt.blocking_model in halt.halt_reason
    return "bad", f"halt: {halt.halt_reason}" + ("" if named else f" by {halt.blocking_model}")


def _health(record: Record) -> Said:
    signals = record.read(Health).signals
    told = {name: f"{name} {short_text(name, reading)}" for name, reading in signals.items()}
    source = "imported " * (record.key == imported_health_key(record.scope))
    if breaches := [told[name] for name, reading in signals.items() if reading.state == "breach"]:
        return "warn" if source else "bad", f"{source}breach: {', '.join(breaches)}"
    states = Counter(reading.state for reading in signals.values())
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    return "quiet", f"{source}signals: {counts}"


def _repair(record: Record) -> Said:
    repair = record.read(Repair)
    after = f", and the signal reads {repair.after}" if repair.after else ""
    text = f"fix {repair.type} {repair.result.replace('_', ' ')}{after}: {repair.detail}"
    helped = repair.result == "done" and repair.after == "ok"
    return "good" if helped else "warn", text.removesuffix(": ")


def _redaction(record: Record) -> Said:
    redaction = record.read(Redaction)
    what = f"{counted(len(redaction.rows), 'record')} redacted by {record.actor}"
    return "warn", f"{what}: {redaction.reason}".removesuffix(": ")


def _watch(record: Record) -> Said:
    watch = record.read(WatchEvent)
    if watch.event != "gap":
        return "quiet" if watch.event == "started" else "warn", f"the watch {watch.event}"
    if watch.seconds < 0:
        return "warn", f"the clock went back {span(-watch.seconds)}"
    return "warn", f"the watch missed {span(watch.seconds)}: a sleep, or a clock jump"


def _run(record: Record) -> Said:
    run = record.read(RunHistory)
    if run.result == "skipped":
        return "warn", f"{run.name} skipped: paused"
    code = f", exit {run.code}" if run.code else ""
    took = "" if run.seconds is None else f" after {span(run.seconds)}"
    text = f"{run.name} {run.result.replace('_', ' ')}{took}{code}"
    return "bad" if run.result == "failed" else "quiet", text


def _audit(record: Record) -> Said:
    audit = record.read(AuditResult)
    text = f"audit: {audit.guarded} guarded, {audit.exempt} exempt"
    if not audit.gaps:
        return "good", text
    return "bad", f"{text}, {len(audit.gaps)} NOT COVERED: {', '.join(g.name for g in audit.gaps)}"


def _drill(record: Record) -> Said:
    drill = record.read(DrillResult)
    counts = f"{drill.stopped} stopped, {drill.failed} failed, {drill.untested} untested"
    tone: Tone = "bad" if drill.failed else "warn" if drill.untested else "good"
    return tone, f"drill: {counts}, {drill.exempt} exempt"


def _import(record: Record) -> Said:
    batch = record.read(Batch)
    return "plain", f"{counted(batch.rows, 'row')} imported from {batch.file} by {record.actor}"


def _delivery(record: Record) -> Said:
    sent = record.read(dict[str, Any])
    if sent["ok"]:
        return "quiet", f"delivered to {sent['target']}: {sent['receipt']}".removesuffix(": ")
    return (
        "bad",
        f"NOT DELIVERED to {sent['target']}, try {sent.get('tries', 1)}: {sent['receipt']}",
    )


def _published(record: Record) -> Said:
    sent = record.read(dict[str, Any])
    text = f"{sent['file']} {'published' if sent['ok'] else 'NOT PUBLISHED'}: {sent['receipt']}"
    return "plain" if sent["ok"] else "bad", text.removesuffix(": ")


def _evidence(record: Record) -> Said:
    evidence = record.read(dict[str, str])
    return "quiet", f"evidence: {'  '.join(filter(None, map(evidence.get, ('note', 'file'))))}"


def _host(record: Record) -> Said:
    host = record.read(dict[str, Any])
    return "plain", f"host {host['name']} {'is forgotten' if host['forgotten'] else 'joined'}"


def _ack(record: Record) -> Said:
    ack = record.read(dict[str, Any])
    if not ack["holds"]:
        return "quiet", f"{record.host} is not paused"
    jobs = f"{ack['frozen']} frozen, {ack['still_running']} still running"
    if ended := ack.get("ended"):
        jobs = f"{ended} ended, {jobs}"
    return "warn" if ack["still_running"] else "plain", f"{record.host} has paused: {jobs}"


def _by_fields(record: Record) -> Said:
    fields = record.read(dict[str, Any])
    if record.kind in _TEMPLATES:
        tone, template = _TEMPLATES[record.kind]
        return tone, template.format_map({"actor": record.actor, **fields}).removesuffix(": ")
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
    return "quiet", " ".join(shown)


_TELLERS: dict[str, Callable[[Record], Said]] = {
    "proposal": _proposal,
    "redaction": _redaction,
    "vote": _vote,
    "ruling": _ruling,
    "outcome": _outcome,
    "pause": _pause,
    "resume": _resume,
    "thesis": _thesis,
    "gate": _gate,
    "ballot": _ballot,
    "answer": _answer,
    "alarm": _alarm,
    "directive": _directive,
    "halt": _halt,
    "health": _health,
    "repair": _repair,
    "watch": _watch,
    RunHistory.kind: _run,
    "audit": _audit,
    "drill": _drill,
    "import": _import,
    "delivery": _delivery,
    "published": _published,
    "evidence": _evidence,
    "host": _host,
    "ack": _ack,
}
_TEMPLATES: dict[str, Said] = {
    "policy": ("plain", "policy {id} applied by {actor}"),
    "cycle_start": ("quiet", "cycle started"),
    "cycle_end": ("quiet", "cycle ended: {error}"),
    "escalation": ("warn", "{id} asks: {text}"),
    "extension": ("plain", "{id} extended by {actor}"),
    "shown": ("quiet", "{id} reached the operator: {how}"),
    "observation": ("quiet", "{metric} = {value}"),
    "verdict": ("warn", "thesis {thesis}: {why}"),
    "publication": ("quiet", "publishing {file}"),
    "fix": ("warn", "fix {type}, for {trigger}"),
    "unlogged": ("bad", "repairs are off until {escalation} is approved: {why}"),
    "finding": ("plain", "the SRE found: {text}"),
    "notice": ("quiet", "to send, {topic}: {text}"),
    "recovery": ("bad", "ledger recovered by {actor}: {problem}"),
}


class _Dated(Struct):
    at: float | None = None
    timestamp: str | None = None
    proposal: int | None = None


def happened_at(record: Record) -> float:
    """Spooled and imported records carry an earlier time than that of their commit."""
    try:
        dated = record.read(_Dated)
        if dated.timestamp and dated.proposal is None:
            return datetime.fromisoformat(dated.timestamp).timestamp()
        return dated.at or record.at
    except (LedgerError, ValueError):
        return record.at


class Line(Struct, frozen=True):
    seq: int
    at: float  # when it happened: for imported history, the source's own time
    kind: str
    scope: str
    cycle: int | None
    host: str
    tone: Tone
    text: str

    def as_text(self) -> str:
        when = time.strftime("%m-%d %H:%M:%S", time.localtime(self.at))
        place = self.scope if self.cycle is None else f"{self.scope}/{self.cycle}"
        return f"{self.seq:>6}  {when}  {place:<12} {self.kind:<11} {self.text}"


def line_of(record: Record) -> Line:
    try:
        tone, text = tell(record)
    except (LedgerError, LookupError):  # a damaged record is shown, not hidden
        tone, text = "bad", record.data
    kind, scope, host = map(one_line, (record.kind, record.scope, record.host))
    at = happened_at(record)
    return Line(record.seq, at, kind, scope, record.cycle, host, tone, one_line(text, 500))
