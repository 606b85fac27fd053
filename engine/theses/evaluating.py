"""Judge a thesis on request, and say what came of it."""

from pathlib import Path
from typing import NamedTuple

from killgate.core.errors import KillgateError
from killgate.engine.council.handed import Answers
from killgate.engine.site import Site
from killgate.engine.theses import course, judging, state, verdicts
from killgate.engine.theses.judging import Judgement
from killgate.engine.theses.verdicts import Verdict


class Summary(NamedTuple):
    status: str | None  # a gate's result, or `observing`
    judgement: Judgement | None = None
    why: str = ""
    verdict_file: Path | None = None
    escalation: str | None = None

    def facts(self) -> dict[str, object]:
        judgement = self.judgement
        return {
            "name": judgement and judgement.spec.name,
            "status": self.status,
            "passed": judgement and judgement.passed,
            "need": judgement and judgement.spec.need,
            "verdict_file": self.verdict_file,
            "escalation": self.escalation,
        }


def evaluate(site: Site, scope: str, *, early: str | None, answers: Answers) -> Summary:
    if early is not None and not early.strip():
        raise KillgateError("--early needs a reason.")
    before = site.read()
    thesis = state.current(before, scope)
    if thesis is None:
        raise KillgateError(f"Scope {scope} has no thesis. Open one with `killgate thesis open F`.")
    course.advance(site, scope, asked_for=True, early=early or "", answers=answers)
    reader = site.read()
    # A pivot may have opened the successor, so the answer is about the gate, not the scope.
    gate = None
    if concluded := reader.find(Judgement.kind, Verdict.kind, scope=scope, after=before.head.seq):
        last = concluded[-1]
        gate = last.read(Verdict).gate if last.kind == Verdict.kind else last.seq
    found = summary(site, scope, gate)
    if found.verdict_file and not found.verdict_file.exists():  # another host judged it
        course.write_verdict(site, gate or thesis.gate or 0)
    return found


def summary(site: Site, scope: str, gate: int | None = None) -> Summary:
    """Of one gate, or else of the scope as it stands."""
    moment = site.moment()
    thesis = state.current(moment.reader, scope)
    if thesis is None:
        return Summary(None)
    escalation = thesis.escalation or thesis.plea
    if gate is None and thesis.stage == "observing":
        return Summary("observing", judging.judge(moment, scope, thesis), escalation=escalation)
    judged = moment.reader.at(gate or thesis.gate or 0)
    assert judged
    judgement = judged.read(Judgement)
    if verdict := moment.reader.newest(verdicts.key(judged.seq), Verdict):
        path = site.home.verdicts / verdict.file
        return Summary(verdict.status, judgement, verdict.why, path, escalation)
    return Summary(thesis.result, judgement, escalation=escalation)
