"""One round of the council: brief the seats, ask them, and read their replies."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from killgate.core import durations
from killgate.core.errors import KillgateError
from killgate.engine import programs
from killgate.engine.council import parsing
from killgate.engine.council.parsing import Reply, text_of
from killgate.engine.notify import alarms
from killgate.engine.parsing import limits
from killgate.engine.policy import settings
from killgate.engine.policy.settings import Policy, Seat
from killgate.engine.records import directives, theses, votes
from killgate.engine.records.actions import Action
from killgate.engine.records.decisions import Halt, halts_key
from killgate.engine.records.votes import Vote
from killgate.engine.workspace.scrubbing import json_scrubber
from killgate.engine.workspace.workspace import FAULTS, Workspace
from killgate.store.reader import Reader

_RECENT_HALTS = 5
_LONGEST_QUERY = 1000
_WHEN_PRESENT = ("tool", "args", "input", "scripts", "variables", "uncovered")


def about(action: Action) -> dict[str, Any]:
    """The part of a request that says which action the seats are asked about."""
    shown = {
        "text": action.text,
        "command": action.command or None,
        "payload": action.payload,
        "folder": action.folder,
        **{name: value for name in _WHEN_PRESENT if (value := getattr(action, name))},
    }
    return {"question": "action", "action": shown}


def brief(
    workspace: Workspace,
    policy: Policy,
    scope: str,
    subject: str,
    extra: dict[str, Any],
    cycle: int | None = None,
    proposal: int | None = None,
) -> dict[str, Any]:
    """Gather the background that the seats are given, and record it before any seat sees it.

    `subject` is what the briefing source is asked about, and `extra` is added to the background.
    """
    text, problem = briefing_for(workspace, policy, scope, subject)
    with workspace.write() as tx:
        context = {**_background(tx, scope), "briefing": text, **extra}
        warning = f"Seats vote with no briefing: {problem}" if problem else ""
        alarms.sound_or_clear(tx, f"briefing:{workspace.node}", warning)
        tx.append(votes.Briefing(context, proposal), scope, cycle)
    return {"scope": scope, "charter": policy.council.charter, **context}


def briefing_for(workspace: Workspace, policy: Policy, scope: str, subject: str) -> tuple[str, str]:
    """The briefing as the seats read it, and the problem if it could not be had."""
    if not policy.briefing:
        return "", ""
    masked = workspace.masker(workspace.read())(subject)
    text, problem = fetch_briefing(workspace, policy.briefing, scope, masked)
    return f"The briefing could not be had: {problem}" if problem else text, problem


def replies(
    workspace: Workspace, policy: Policy, seats: Sequence[Seat], request: dict[str, Any]
) -> Iterator[Reply]:
    """Ask the seats, with secrets masked in the request, and yield each reply as it arrives."""
    return chain.from_iterable(batches(workspace, policy, seats, request))


def batches(
    workspace: Workspace,
    policy: Policy,
    seats: Sequence[Seat],
    request: dict[str, Any],
    is_cancelled: Callable[[], bool] | None = None,
) -> Iterator[Iterator[Reply]]:
    """As `replies`, but with those that have arrived together in one batch."""
    from killgate.engine.council.client import CouncilClient  # it loads asyncio

    scrub = json_scrubber(workspace.masker(workspace.read()))
    masked = scrub(msgspec.json.encode(request).decode(), scope=request.get("scope", ""))
    timeout = durations.seconds(policy.council.timeout)
    return workspace.resource(CouncilClient).ask(
        seats, msgspec.json.decode(masked), timeout, is_cancelled
    )


def as_vote(reply: Reply, *, own_cost: bool) -> Vote:
    """Read a reply as a vote, with its tokens and latency. `own_cost` is as in `Reply.read`."""
    return msgspec.structs.replace(
        reply.read(Vote, parsing.vote_from_reply, own_cost=own_cost),
        tokens_in=reply.tokens_in,
        tokens_out=reply.tokens_out,
        latency_ms=reply.latency_ms,
    )


def fetch_briefing(
    workspace: Workspace, source: settings.BriefingSource, scope: str, subject: str
) -> tuple[str, str]:
    """Read the operator's briefing. Returns its text and "", or else "" and the problem."""
    timeout = durations.seconds(source.timeout)
    try:
        if source.file:
            return limits.read_text(workspace.home.path / Path(source.file).expanduser()), ""
        if source.command:
            stdin = json.dumps({"scope": scope, "subject": subject}).encode()
            ran = programs.run(
                workspace.home, source.command, timeout=timeout, scope=scope, stdin=stdin
            )
            return ("", ran.problem) if ran.problem else (ran.stdout, "")
        return _ask_hindsight(workspace, source, subject, timeout), ""
    except FAULTS as error:
        return "", str(error)


def _background(reader: Reader, scope: str) -> dict[str, Any]:
    thesis = theses.current(reader, scope)
    halts = reader.find(key=halts_key(scope), limit=_RECENT_HALTS, newest_first=True)
    return {
        "directives": [directive.text for directive in directives.standing(reader, scope)],
        "thesis": thesis.for_seats() if thesis else None,
        "recent_halts": [
            {"cycle": halt.cycle_id, "action": halt.text, "reason": halt.halt_reason}
            for halt in (record.read(Halt) for record in halts)
        ],
    }


def _ask_hindsight(
    workspace: Workspace, source: settings.BriefingSource, subject: str, timeout: float
) -> str:
    from killgate.engine import web

    key = workspace.secrets.get(source.api_key_env) if source.api_key_env else None
    query = f"What should a reviewer know before judging this? {subject[:_LONGEST_QUERY]}"
    answer = web.fetch(
        "POST",
        web.hindsight_url(str(source.hindsight_url), source.bank, "reflect"),
        timeout=timeout,
        key=key,
        body={"query": query, "budget": "low"},
    )
    try:
        return text_of(json.loads(answer)["text"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise KillgateError("Hindsight's answer holds no text") from None
