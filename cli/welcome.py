"""What the first `init` says: what it found on this machine, and the command for each."""

from collections.abc import Iterator, Sequence

from killgate.agents import installing
from killgate.audit import survey
from killgate.cli import output
from killgate.core.text import counted
from killgate.engine.policy import starter
from killgate.engine.policy.settings import Policy
from killgate.engine.views.lever_text import listed
from killgate.lever.agent_hooks import AGENTS

_NEXT_STEPS = (
    ("killgate", "open the console, to watch and to pause"),
    ("killgate demo", "see it at work, in a minute"),
    ("killgate --help", "list all the commands"),
)


def lines(policy: Policy, offered: Sequence[starter.Offer]) -> list[str]:
    """Describe the coding agents, scheduled jobs and models that this user has."""
    return [
        "Found on this machine:",
        *listed("Coding agents", _coding_agents()),
        *listed("Scheduled jobs", list(_scheduled_jobs()) if policy.audit.discover else []),
        *listed("Models", _models(policy, offered)),
        "",
        "Next:",
        *output.table(_NEXT_STEPS, "  "),
    ]


def _coding_agents() -> list[str]:
    found = ", ".join(filter(installing.is_present, AGENTS))
    if not found:
        return [f"none (it looked for {', '.join(AGENTS)})"]
    return [found, "To protect them: killgate hook all --install"]


def _scheduled_jobs() -> Iterator[str]:
    counts = survey.count_users_jobs()
    found = [f"{count:,} in {scheduler}" for scheduler, count in counts.items() if count]
    unread = [scheduler for scheduler, count in counts.items() if count is None]
    if found:
        yield ", ".join(found)
        yield "To protect them: killgate adopt --write"
        yield "(Without --write, it only shows the edits.)"
    if unread:
        yield f"{' and '.join(unread)} could not be read: `killgate audit` says why"
    if not (found or unread):
        yield "none of your own. For the system's: killgate audit --system"


def _models(policy: Policy, offered: Sequence[starter.Offer]) -> list[str]:
    found = [", ".join(offer.found for offer in offered)] if offered else []
    if policy.council.seats:
        seats = counted(len(policy.council.seats), "seat")
        budget = f", and a budget of ${starter.USD_PER_DAY} a day" if offered else ""
        return [*found, f"The council votes with {seats}{budget}.", "To try it: killgate doctor"]
    if not offered:
        return ["no key or local server, and none is needed: you answer what the rules ask"]
    return [
        *found,
        "To have them vote on risky calls, remove the # from their",
        "lines in killgate.toml. Then: killgate apply",
    ]
