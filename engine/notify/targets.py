"""Where notices go: the notify command, each Apprise URL on its own, and each phone."""

import os
import re
import threading
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from killgate.core.durations import seconds
from killgate.core.errors import KillgateError
from killgate.core.text import clipped
from killgate.engine import programs
from killgate.engine.notify.message import Draft, Message, fit
from killgate.engine.policy.applied_policy import Applied
from killgate.engine.workspace.scrubbing import json_scrubber
from killgate.engine.workspace.workspace import Workspace
from killgate.lever.secrets import NOT_SET

_SCHEME = r"[A-Za-z][A-Za-z0-9+]{0,19}(?=://)"
_APPRISE_TYPES = {"escalation": "warning", "reminder": "warning", "verdict": "info", "test": "info"}
# Chat services act on these even in plain text: mentions, and links that hide their address.
_LIVE_MARKUP = re.compile(r"@(?=everyone|here|channel|all|room)|<(?=[@!#]|https?:)|\](?=\()")
# In bytes, with the title. A webhook or a command may lead to a chat that refuses over 2,000.
_LONGEST_MESSAGE = 1900
_SHORTEST_TOPIC = 20  # in `ntfy://WORD`, a word this long is a topic and not a server
_PROXY_LOCK = threading.Lock()


class Target(NamedTuple):
    """One place to which notices are sent."""

    name: str  # safe to record: it gives away nothing of the URL but its scheme
    send: Callable[[Draft], str]  # returns a receipt, or raises KillgateError
    is_phone: bool = False


class Sent(NamedTuple):
    """How one try at one target went: what it answered, or why it failed."""

    target: str
    ok: bool
    receipt: str
    retry_after: float = 0.0  # seconds for which it asked to be left alone


def configured(workspace: Workspace, applied: Applied) -> list[Target]:
    """The targets that a policy names. A missing list of URLs is a target that always fails."""
    notify, targets = applied.policy.notify, []
    if notify.command:
        run = partial(_send_by_command, workspace, notify.command, seconds(notify.timeout))
        targets.append(Target("command", run))
    if notify.urls_env:
        urls = _split_urls(workspace.secrets.get(notify.urls_env) or "")
        targets += [Target(_safe_name(url), partial(_send_by_apprise, url)) for url in urls]
        if not urls:
            targets.append(Target(notify.urls_env, _fail_for_missing_urls))
    for name, config in notify.phones.items():
        from killgate.engine.notify import phones

        targets.append(Target(name, partial(phones.send, workspace.secrets, config), is_phone=True))
    return targets


def send(workspace: Workspace, applied: Applied, target: Target, draft: Draft) -> Sent:
    """Send one message to one target, with secrets masked in it and in the receipt."""
    mask = workspace.secrets.masker(applied.secret_names)
    masked_json = json_scrubber(mask)(msgspec.json.encode(draft.message).decode())
    message = msgspec.json.decode(masked_json, type=Message)
    lines = [
        line._replace(quoted=mask(line.quoted))
        for line in draft.lines
        if target.is_phone or not line.phone_only
    ]
    retry_after = 0.0
    try:
        ok, receipt = True, target.send(draft._replace(message=message, lines=lines))
    except KillgateError as error:
        ok, receipt = False, str(error)
        retry_after = getattr(error, "retry_after", 0.0)
    return Sent(target.name, ok, clipped(mask(receipt).strip(), 500), retry_after)


def _split_urls(listed: str) -> list[str]:
    """The distinct URLs in a list. A comma separates two only if a scheme follows it."""
    urls = re.split(rf"[\s,;]+(?={_SCHEME})", listed.strip(" \n,;"))
    return list(dict.fromkeys(filter(None, urls)))


def _safe_name(url: str) -> str:
    scheme = re.match(_SCHEME, url)
    digest = sha256(url.encode(errors="replace")).hexdigest()
    return f"{scheme[0].lower() if scheme else 'url'}#{digest[:6]}"


def _send_by_command(
    workspace: Workspace, command: tuple[str, ...], timeout: float, draft: Draft
) -> str:
    body = fit(draft.lines, _room_for_body(_LONGEST_MESSAGE, draft.message))
    stdin = msgspec.json.encode(replace(draft.message, message=body)) + b"\n"
    ran = programs.run(workspace.home, command, timeout=timeout, stdin=stdin)
    if ran.problem:
        raise KillgateError(ran.problem)
    return ran.stdout.strip() or "exited 0"


def _send_by_apprise(url: str, draft: Draft) -> str:
    import apprise

    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not service.add(url):
        raise KillgateError("Apprise does not understand this URL")
    plugin, message = service[0], draft.message
    if url.lower().startswith("ntfy") and getattr(plugin, "mode", None) == "cloud":
        _require_public_on_purpose(url)
    _bypass_proxy_for_loopback(url)
    # A space of no width disarms the markup, and leaves the text looking the same.
    lines = [
        line._replace(quoted=_LIVE_MARKUP.sub("\\g<0>\u200b", line.quoted)) for line in draft.lines
    ]
    limit = min(plugin.body_maxlen or _LONGEST_MESSAGE, _LONGEST_MESSAGE)
    body = fit(lines, _room_for_body(limit, message))
    if plugin.body_max_line_count:  # Apprise would drop the later lines, which say how to answer
        body = re.sub(r"\n+", " | ", body)
    kind = apprise.NotifyType(_APPRISE_TYPES.get(message.topic, "failure"))
    if not service.notify(body, message.title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise KillgateError("the service could not be reached, or refused the message")
    return "accepted"


def _room_for_body(limit: int, message: Message) -> int:
    """What is left for the body, since many services count the title against the same limit."""
    return limit - len(f"{message.title}\r\n".encode())


def _require_public_on_purpose(url: str) -> None:
    """Refuse a URL that would reach the public ntfy.sh by accident.

    Apprise takes the `nas` of `ntfy://nas` for a topic on ntfy.sh, which anyone can read.
    """
    parts = urlsplit(url)
    word = parts.netloc.rpartition("@")[2]
    is_topic = len(word) >= _SHORTEST_TOPIC and ":" not in word and not parts.path.strip("/")
    if not (is_topic or parts.hostname == "ntfy.sh" or "mode=cloud" in parts.query.lower()):
        raise KillgateError(
            "this URL would send to the public ntfy.sh. Write ntfy://SERVER/TOPIC?mode=private "
            "for your own server, or ntfys://ntfy.sh/TOPIC if you mean the public one"
        )


def _bypass_proxy_for_loopback(url: str) -> None:
    """Add a loopback URL's host to `no_proxy`, which is the only way to tell Apprise."""
    from urllib.request import getproxies_environment

    from killgate.engine import web

    with _PROXY_LOCK:
        proxies = getproxies_environment()
        exempt = proxies.pop("no", "")
        if proxies and exempt != "*" and web.is_loopback(url):
            hosts = [host for host in exempt.split(",") if host]
            os.environ["no_proxy"] = ",".join(dict.fromkeys([*hosts, str(urlsplit(url).hostname)]))


def _fail_for_missing_urls(_: Draft) -> str:
    raise KillgateError(f"it {NOT_SET}")
