"""An escalation in words: the one source for the command line, the console and notifications."""

import shlex
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from killgate.core.home import GLOBAL
from killgate.core.text import ago, one_line, plain, span
from killgate.engine.records.escalations import Escalation, Status
from killgate.engine.records.waiters import CallerState

# What a fact is about. A front end picks its colour, place and length by this, never by the label.
Role = Literal[
    "question",
    "origin",
    "command",
    "folder",
    "payload",
    "source",
    "objection",
    "evidence",
    "answer",
    "choice",
    "effect",
    "silence",
]

_CALLER_TEXTS: dict[CallerState | None, str] = {
    "waiting": "it is waiting now",
    "gone": "it has stopped waiting, so an answer starts nothing now",
}


class EscalationFact(Struct, frozen=True):
    """One labelled entry in the full account of an escalation. Its text may have several lines."""

    role: Role
    label: str
    text: str


class EscalationView(Struct, frozen=True, kw_only=True):
    """An escalation as the operator sees it, with all its text made safe to show."""

    id: str
    status: Status
    scope: str
    cycle: int | None
    topic: str
    text: str
    by: str
    host: str
    opened_at: float
    deadline: float | None
    silence: str  # what happens if nobody answers: deny, kill or wait
    on_silence: str
    on_approve: str
    on_deny: str
    choices: dict[str, str]
    command: str  # exactly what will run, quoted for a shell
    folder: str
    payload: str | None
    objections: tuple[str, ...]
    evidence: tuple[str, ...]
    answer: str  # who answered and how, in words
    spent: bool
    sources: tuple[tuple[str, str], ...] = ()  # its input, variables and scripts, with labels
    agent: str = ""  # whose call it is about
    rule: str = ""  # that the call met
    unused: bool = False  # it is approved, and no caller has come back to run it
    summary: str = ""  # what is asked, in one line
    caller: CallerState | None = None  # None unless it has waited for the answer on this host

    @property
    def effect(self) -> str:
        """Say what the answer will bring about. Empty with no answer, or once it has been used."""
        if self.spent:
            return ""
        return {"approved": self.on_approve, "denied": self.on_deny}.get(self.status, "")

    def timing(self, now: float) -> str:
        """Say how it stands, briefly enough for a list: `5h58m, then KILL`."""
        if self.unused:
            return "approved, not used"
        if self.status != "pending":
            return self.status
        if self.deadline is None:
            return "not seen yet; KILL" if self.silence == "kill" else "until answered"
        left = span(self.deadline - now)
        if self.caller and self.silence == "deny":
            return f"caller {self.caller}, {left} left"
        return f"{left}, then KILL" if self.silence == "kill" else f"expires in {left}"

    def outcome(self, now: float) -> str:
        """Say in one sentence where it stands, for whoever has just asked or answered it."""
        if self.status == "pending":
            return f"{self.id} is pending: {self.timing(now)}."
        if self.effect:
            return f"{self.id} {self.answer}: {self.effect}."
        return f"{self.id} {self.answer}."

    def facts(self, now: float) -> list[EscalationFact]:
        """List all that a person needs in order to answer. Facts with no text are left out."""
        asker = f"agent {self.agent} ({self.by})" if self.agent else self.by
        origin = f"{ago(now - self.opened_at)} by {asker} on {self.host}"
        origin += f", in scope {self.scope}"
        if self.cycle:
            origin += f", cycle {self.cycle}"
        facts = [
            EscalationFact("question", "Asks", self.text),
            EscalationFact("origin", "Opened", origin),
            EscalationFact("command", "Command", self.command),
            EscalationFact("folder", "Folder", self.folder),
            EscalationFact("payload", "Payload", self.payload or ""),
            *(EscalationFact("source", label, text) for label, text in self.sources),
            *(EscalationFact("objection", "Objection", text) for text in self.objections),
            *(EscalationFact("evidence", "Evidence", text) for text in self.evidence),
            EscalationFact("answer", "Answer", self.answer),
        ]
        if self.status == "pending":
            for name, meaning in self.choices.items():
                facts.append(EscalationFact("choice", f"Choice {name}", meaning))
            facts += [
                EscalationFact("effect", "Caller", _CALLER_TEXTS.get(self.caller, "")),
                EscalationFact("effect", "Approve", self.on_approve),
                EscalationFact("effect", "Deny", self.on_deny),
                EscalationFact("silence", "If nobody answers", self.on_silence),
            ]
        return [fact for fact in facts if fact.text]


def escalation_view(escalation: Escalation, caller: CallerState | None = None) -> EscalationView:
    """Put an escalation into words that are safe to show."""
    asked, action = escalation.asked, escalation.asked.action
    payload = action.other_payload() if action else None
    objections = (f"{reason}: {reason.detail}".removesuffix(": ") for reason in asked.objections)
    return EscalationView(
        id=escalation.id,
        status=escalation.status,
        scope=escalation.scope,
        cycle=escalation.cycle,
        topic=asked.topic,
        text=plain(asked.text),
        by=one_line(escalation.by),
        host=one_line(escalation.host),
        opened_at=escalation.opened_at,
        deadline=escalation.deadline,
        silence=asked.silence,
        on_silence=escalation.on_silence,
        on_approve=one_line(asked.on_approve),
        on_deny=one_line(asked.on_deny),
        choices={one_line(name): one_line(meaning) for name, meaning in asked.choices.items()},
        command=plain(shlex.join(action.command)) if action else "",
        folder=plain(action.folder) if action else "",
        payload=None if payload is None else plain(payload),
        objections=tuple(map(plain, objections)),
        evidence=tuple(map(plain, asked.evidence)),
        answer=one_line(_answer_text(escalation), 2000),
        spent=escalation.spent,
        sources=tuple((label, plain(text)) for label, text in action.sources()) if action else (),
        agent=one_line(escalation.agent),
        rule=one_line(asked.rule),
        unused=escalation.is_unspent and asked.grants is not None,
        summary=one_line(action.summary() if action and asked.grants else asked.text, 300),
        caller=caller if escalation.status == "pending" else None,
    )


def pause_warning(escalation: Escalation, held_scopes: Iterable[str]) -> str:
    """Warn that an approved action cannot run yet because its scope is paused, or else return "".

    `held_scopes` are the scopes of all the holds that stand. One on another scope does not count.
    """
    releases_action = escalation.status == "approved" and escalation.asked.grants
    if releases_action and any(scope in (GLOBAL, escalation.scope) for scope in held_scopes):
        return "An approval never overrides a pause."
    return ""


def _answer_text(escalation: Escalation) -> str:
    answer = escalation.answer
    if answer is None:
        return "expired" if escalation.status == "expired" else ""
    text: str = answer.status
    if escalation.answered_by:
        text += f" by {escalation.answered_by}"
    if answer.choice:
        text += f", choosing {answer.choice}"
    if answer.note:
        text += f', noting "{answer.note}"'
    if escalation.used_by is not None:
        text += f" (used by cycle {escalation.used_by})"
    return text
