"""Any record as one line."""

import json
import shlex
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from killgate.engine.council.votes import Vote
from killgate.engine.deciding.decision import explanation
from killgate.engine.deciding.records import Outcome, Proposal, Ruling
from killgate.engine.holds import Pause, Resume
from killgate.engine.theses.ballots import Ballot
from killgate.engine.theses.judging import Judgement
from killgate.engine.theses.state import Thesis
from killgate.lever.text import one_line
from killgate.store.errors import LedgerError
from killgate.store.record import Record

Tone = Literal["plain", "quiet", "good", "warn", "bad"]
Said = tuple[Tone, str]
# Kinds that only carry a set or a total, or repeat what a record beside them says.
BOOKKEEPING = frozenset({"set", "intake", "tally", "retry", "halt", "release", "briefing"})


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
        tone, text = _TELLERS.get(record.kind, _by_fields)(record)
    except (LedgerError, LookupError):  # a damaged record is shown, not hidden
        tone, text = "bad", record.data
    kind, scope, host = map(one_line, (record.kind, record.scope, record.host))
    at = happened_at(record)
    return Line(record.seq, at, kind, scope, record.cycle, host, tone, one_line(text, 500))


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


def outcome_text(outcome: Outcome) -> str:
    code = f", exit {outcome.exit_code}" if outcome.exit_code else ""
    words = "outcome unknown" if outcome.result == "unknown" else outcome.result.replace("_", " ")
    return f"{words}{code}: {outcome.detail}".removesuffix(": ")


def _outcome(record: Record) -> Said:
    outcome = record.read(Outcome)
    return "quiet" if outcome.result == "done" else "bad", outcome_text(outcome)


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
    return "good" if answer[
        "status"
    ] == "approved" else "warn", f"{answer['id']} {answer['status']}{by}"


def _alarm(record: Record) -> Said:
    alarm = record.read(dict[str, Any])
    return ("good", f"over: {alarm['text']}") if alarm["over"] else ("bad", alarm["text"])


def _directive(record: Record) -> Said:
    directive = record.read(dict[str, Any])
    return "plain", f"{directive['id']}{' removed' * directive['removed']}: {directive['text']}"


def _by_fields(record: Record) -> Said:
    fields = record.read(dict[str, Any])
    if record.kind in _TEMPLATES:
        tone, template = _TEMPLATES[record.kind]
        return tone, template.format_map({"actor": record.actor, **fields}).removesuffix(": ")
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
    return "quiet", " ".join(shown)


_TELLERS: dict[str, Callable[[Record], Said]] = {
    "proposal": _proposal,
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
    "published": ("plain", "{file}: {receipt}"),
    "finding": ("plain", "the SRE found: {text}"),
    "notice": ("quiet", "to send, {topic}: {text}"),
    "recovery": ("bad", "ledger recovered by {actor}: {problem}"),
}
