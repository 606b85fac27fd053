"""Where notices go: the notify command, and each Apprise URL on its own."""

import re
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import msgspec

from killgate.core.errors import KillgateError
from killgate.engine import programs
from killgate.engine.notify.message import Message
from killgate.engine.policy.model import Applied
from killgate.engine.reading.durations import seconds
from killgate.engine.secrets import json_scrubber
from killgate.engine.site import Site

_SCHEME = r"[A-Za-z][A-Za-z0-9+]{0,19}(?=://)"
_KINDS = {"escalation": "warning", "reminder": "warning", "verdict": "info", "test": "info"}
# Chat services act on these even in plain text: mentions, and links that hide their address.
_LIVE_MARKUP = re.compile(r"@(?=everyone|here|channel|all|room)|<(?=[@!#]|https?:)|\](?=\()")


class Target(NamedTuple):
    name: str  # safe to record: it gives away nothing of the URL but its scheme
    send: Callable[[Message], str]  # returns a receipt, or raises KillgateError


class Sent(NamedTuple):
    target: str
    ok: bool
    receipt: str


def of(site: Site, applied: Applied) -> list[Target]:
    notify, found = applied.policy.notify, []
    if notify.command:
        run = partial(_by_command, site, notify.command, seconds(notify.timeout))
        found.append(Target("command", run))
    if notify.urls_env:
        listed = (site.secrets.get(notify.urls_env) or "").strip(" \n,;")
        for url in dict.fromkeys(filter(None, re.split(rf"[\s,;]+(?={_SCHEME})", listed))):
            scheme, digest = re.match(_SCHEME, url), sha256(url.encode(errors="replace"))
            name = f"{scheme[0].lower() if scheme else 'url'}#{digest.hexdigest()[:6]}"
            found.append(Target(name, partial(_by_apprise, url)))
        if not listed:
            found.append(Target(notify.urls_env, _missing))
    return found


def send(site: Site, applied: Applied, target: Target, message: Message) -> Sent:
    mask = site.secrets.masker(applied.secret_names)
    masked = json_scrubber(mask)(msgspec.json.encode(message).decode())
    try:
        ok, receipt = True, target.send(msgspec.json.decode(masked, type=Message))
    except KillgateError as error:
        ok, receipt = False, str(error)
    return Sent(target.name, ok, mask(receipt).strip()[:500])


def _by_command(site: Site, command: tuple[str, ...], timeout: float, message: Message) -> str:
    stdin = msgspec.json.encode(message) + b"\n"
    ran = programs.run(site.home, command, timeout=timeout, stdin=stdin)
    if ran.problem:
        raise KillgateError(ran.problem)
    return ran.stdout.strip() or "exited 0"


def _by_apprise(url: str, message: Message) -> str:
    import apprise

    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not service.add(url):
        raise KillgateError("Apprise does not understand this URL")
    # A space of no width disarms the markup, and leaves the text looking the same.
    body = _LIVE_MARKUP.sub("\\g<0>\u200b", message.message)
    kind = apprise.NotifyType(_KINDS.get(message.topic, "failure"))
    if not service.notify(body, message.title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise KillgateError("the service could not be reached, or refused the message")
    return "accepted"


def _missing(_: Message) -> str:
    raise KillgateError("it is not in the environment or secrets.env")
