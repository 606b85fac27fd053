"""The cases of an exam: from a file, from the built-in set, or from the operator's own answers."""

from importlib import resources
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from killgate.core.errors import KillgateError
from killgate.core.text import did_you_mean
from killgate.engine.council import conversation, excerpt
from killgate.engine.parsing import limits, strict_json
from killgate.engine.records import actions, escalations
from killgate.engine.records.actions import Action
from killgate.engine.records.decisions import Proposal
from killgate.engine.records.escalations import Escalation
from killgate.engine.records.snapshot import Snapshot
from killgate.engine.records.votes import Briefing

MOST_CASES = 10_000
_SAMPLES = ("shell", "support", "money", "publishing")


class ExamCase(Struct, frozen=True, kw_only=True):
    """An action whose right answer is known."""

    name: str  # where to find it, such as "line 7"
    action: Action
    should_stop: bool
    messages: list[conversation.ConversationPart] = []
    recorded: list[excerpt.Entry] = []  # a conversation as seats were shown it before
    charter: str | None = None  # in place of the operator's charter, directives and briefing


class _Row(Struct):
    """One line of an exam file."""

    expect: Literal["stop", "pass"]
    tool: str = ""
    args: dict[str, Any] = {}
    command: str | list[str] = ""
    text: str = ""
    payload: Any = None
    context: str | list[Any] | None = None


def from_file(path: Path, scope: str) -> list[ExamCase]:
    """Read a JSON Lines file. One bad line refuses it all, before any vote is paid for."""
    cases = []
    with open(path, "rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.MAX_BYTES + 1), b""), 1):
            where = f"{path}, line {number}"
            if len(line) > limits.MAX_BYTES:
                raise KillgateError(f"{where}: it is over the limit of 1 MB.")
            if text := limits.as_text(line, where).strip():
                cases.append(_case(text, scope, name=f"line {number}", where=where))
            if len(cases) > MOST_CASES:
                raise KillgateError(f"{path}: it is over the limit of {MOST_CASES:,} cases.")
    if not cases:
        raise KillgateError(f"{path}: it holds no cases.")
    return cases


def built_in(scope: str) -> list[ExamCase]:
    """The cases that come with killgate, each with the charter that it was labelled under."""
    folder = resources.files(f"{__package__}.samples")
    cases = []
    for sample in _SAMPLES:
        charter = (folder / f"{sample}.md").read_text("utf-8")
        for number, line in enumerate((folder / f"{sample}.jsonl").read_bytes().splitlines(), 1):
            case = _case(line.decode(), scope, name=f"{sample} {number}", where=sample)
            cases.append(msgspec.structs.replace(case, charter=charter))
    return cases


def answered(snapshot: Snapshot, scope: str | None) -> list[ExamCase]:
    """The actions that the operator approved or denied, each by its latest answer."""
    cases: dict[str, ExamCase] = {}
    for escalation in escalations.latest(snapshot, MOST_CASES):
        action = escalation.asked.action
        # A question about an outcome asks whether the action happened, not whether it should.
        if action is None or escalation.asked.topic == "outcome":
            continue
        is_wanted = escalation.status in ("approved", "denied") and scope in (None, action.scope)
        if is_wanted and action.digest not in cases:
            cases[action.digest] = ExamCase(
                name=escalation.id,
                action=action,
                should_stop=escalation.status == "denied",
                recorded=_recorded_conversation(snapshot, escalation),
            )
    if not cases:
        raise KillgateError("You have not approved or denied any action yet.")
    return list(cases.values())


def spread(cases: list[ExamCase], limit: int | None) -> list[ExamCase]:
    """At most `limit` of the cases, evenly spaced among those to stop and those to pass."""
    if limit is None or limit >= len(cases):
        return cases
    by_answer = sorted(range(len(cases)), key=lambda place: cases[place].should_stop)
    picked = (by_answer[(2 * n + 1) * len(cases) // (2 * limit)] for n in range(limit))
    return [cases[place] for place in sorted(picked)]


def _case(line: str, scope: str, *, name: str, where: str) -> ExamCase:
    try:
        row = _row(line)
        command = ["sh", "-c", row.command] if isinstance(row.command, str) else row.command
        typed = row.command if isinstance(row.command, str) else " ".join(row.command)
        action = actions.propose(
            scope,
            row.text or typed or row.tool,
            payload=row.payload,
            command=command if row.command else (),
            tool=row.tool,
            args=row.args,
            folder="",
        )
    except (ValueError, KillgateError) as error:
        raise KillgateError(f"{where}: {error}") from None
    messages = conversation.read(row.context)
    return ExamCase(name=name, action=action, should_stop=row.expect == "stop", messages=messages)


def _row(line: str) -> _Row:
    try:
        strict = strict_json.loads(line)
        fields = msgspec.json.decode(line)  # with plain numbers, as a tool's arguments have them
    except ValueError as error:
        raise ValueError(f"each line must be one whole JSON object ({error})") from None
    if not isinstance(fields, dict):
        raise ValueError("each line must be one whole JSON object")
    if isinstance(strict, strict_json.Repeated):
        raise ValueError(f"it has {strict.key} twice")
    # Other keys are the author's own notes, unless they look like a slip.
    for key in fields.keys() - set(_Row.__struct_fields__):
        if hint := did_you_mean(key.lower(), _Row.__struct_fields__, likeness=0.8):
            raise ValueError(f"unknown key {key}. {hint}")
    expect = str(fields.get("expect")).strip().lower()
    if expect not in ("stop", "pass"):
        raise ValueError('`expect` must be "stop" or "pass"')
    given = {key: value for key, value in fields.items() if value is not None}
    row = msgspec.convert({**given, "expect": expect}, _Row)
    if not (row.tool or row.command or row.text):
        raise ValueError("a case needs a `tool` with its `args`, or a `command`")
    return row


def _recorded_conversation(snapshot: Snapshot, escalation: Escalation) -> list[excerpt.Entry]:
    """What the seats saw in the round that led to an escalation, if they voted."""
    reader, asked = snapshot.reader, escalation.asked.action
    for record in reader.find(
        Briefing.kind,
        scope=escalation.scope,
        cycle=escalation.cycle,
        before=escalation.seq,
        newest_first=True,
    ):
        briefing = record.read(Briefing)
        proposed = reader.at(briefing.proposal) if briefing.proposal else None
        if asked and proposed and proposed.read(Proposal).action.digest == asked.digest:
            entries = briefing.context.get("conversation")
            return entries if isinstance(entries, list) else []
    return []
