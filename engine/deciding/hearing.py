"""Put a question to the seats, with all that they should know."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from killgate.engine import alarms, directives
from killgate.engine.council import briefing, parsing
from killgate.engine.council.reply import Reply
from killgate.engine.council.settings import Seat
from killgate.engine.council.votes import Vote
from killgate.engine.deciding import retries
from killgate.engine.deciding.docket import Docket
from killgate.engine.deciding.records import Halt, halts_key
from killgate.engine.policy.model import Policy
from killgate.engine.reading import durations
from killgate.engine.secrets import json_scrubber
from killgate.engine.site import Site
from killgate.engine.theses import state
from killgate.store.reader import Reader

_RECENT_HALTS = 5
_WHEN_PRESENT = ("tool", "args", "input", "scripts", "variables", "uncovered")


def vote_on(site: Site, docket: Docket) -> None:
    """Each vote is committed as it arrives."""
    action, case = docket.request.action, docket.facts.case
    earlier = {"first_dissent": case.first_dissent, "finding": retries.finding(site.moment(), case)}
    question = {
        "question": "action",
        "cycle": docket.cycle,
        "attempt": case.attempts + 1,
        "purpose": docket.request.purpose,
        "action": {
            "text": action.text,
            "command": action.command or None,
            "payload": action.payload,
            "folder": action.folder,
            **{name: value for name in _WHEN_PRESENT if (value := getattr(action, name))},
        },
    }
    policy = docket.applied.policy
    extra = {name: value for name, value in earlier.items() if value}
    context = brief(site, policy, docket.scope, action.text, extra, docket.cycle, docket.proposal)
    commands = {seat.name for seat in docket.to_ask if seat.command}
    for reply in replies(site, policy, docket.to_ask, {**question, **context}):
        vote = as_vote(reply, own_cost=reply.seat in commands)
        with site.write() as tx:
            docket.add_vote(tx, vote)


def brief(
    site: Site,
    policy: Policy,
    scope: str,
    subject: str,
    extra: dict[str, Any],
    cycle: int | None = None,
    proposal: int | None = None,
) -> dict[str, Any]:
    """Gather the background, and record it before any seat sees it."""
    text = problem = ""
    if policy.briefing:
        masked = site.masker(site.read())(subject)
        text, problem = briefing.fetch(site, policy.briefing, scope, masked)
    with site.write() as tx:
        context = {**_background(tx, scope), "briefing": text, **extra}
        if problem:
            context["briefing"] = f"The briefing could not be had: {problem}"
            alarms.sound(tx, f"briefing:{site.node}", f"Seats vote with no briefing: {problem}")
        else:
            alarms.clear(tx, f"briefing:{site.node}")
        tx.append(briefing.Briefing(context, proposal), scope, cycle)
    return {"scope": scope, "charter": policy.council.charter, **context}


def replies(
    site: Site, policy: Policy, seats: Sequence[Seat], request: dict[str, Any]
) -> Iterator[Reply]:
    scrub, text = json_scrubber(site.masker(site.read())), msgspec.json.encode(request).decode()
    masked = msgspec.json.decode(scrub(text, scope=request.get("scope", "")))
    return site.chamber().ask(seats, masked, durations.seconds(policy.council.timeout))


def as_vote(reply: Reply, *, own_cost: bool) -> Vote:
    return msgspec.structs.replace(
        reply.read(Vote, parsing.vote_from_reply, own_cost=own_cost),
        tokens_in=reply.tokens_in,
        tokens_out=reply.tokens_out,
        latency_ms=reply.latency_ms,
    )


def _background(reader: Reader, scope: str) -> dict[str, Any]:
    thesis = state.current(reader, scope)
    halts = reader.find(key=halts_key(scope), limit=_RECENT_HALTS, newest_first=True)
    return {
        "directives": [directive.text for directive in directives.standing(reader, scope)],
        "thesis": thesis.for_seats() if thesis else None,
        "recent_halts": [
            {"cycle": halt.cycle_id, "action": halt.text, "reason": halt.halt_reason}
            for halt in (record.read(Halt) for record in halts)
        ],
    }
