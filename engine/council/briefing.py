"""Background for the seats, fetched afresh for each round."""

import json
from pathlib import Path
from typing import ClassVar

from killgate.core.errors import KillgateError
from killgate.engine import programs
from killgate.engine.council import settings
from killgate.engine.council.parsing import text_of
from killgate.engine.reading import durations, limits
from killgate.engine.site import FAULTS, Site
from killgate.store.record import Body

_LONGEST_QUERY = 1000


class Briefing(Body, frozen=True, omit_defaults=True):
    """All that a round's seats were told besides the action itself."""

    kind: ClassVar[str] = "briefing"
    context: dict[str, object]
    proposal: int | None = None


def fetch(site: Site, source: settings.Briefing, scope: str, subject: str) -> tuple[str, str]:
    """The text, and the problem if there is none. The seats are told of either."""
    timeout = durations.seconds(source.timeout)
    try:
        if source.file:
            return limits.read_text(site.home.path / Path(source.file).expanduser()), ""
        if source.command:
            asked = json.dumps({"scope": scope, "subject": subject}).encode()
            ran = programs.run(site.home, source.command, timeout=timeout, scope=scope, stdin=asked)
            return ("", ran.problem) if ran.problem else (ran.stdout, "")
        return _reflect(site, source, subject, timeout), ""
    except FAULTS as error:
        return "", str(error)


def _reflect(site: Site, source: settings.Briefing, subject: str, timeout: float) -> str:
    from killgate.engine import web

    key = site.secrets.get(source.api_key_env) if source.api_key_env else None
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
