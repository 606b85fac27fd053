"""Set a phone up: make its topic or find its user, prove the round trip, and put it in force."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.engine.notify import buttons, ntfy, phones
from killgate.engine.notify.phone import Phone
from killgate.engine.notify.telegram import Telegram
from killgate.engine.policy import applied_policy
from killgate.engine.policy.settings import TELEGRAM_API, NtfyConfig, TelegramConfig
from killgate.engine.service import watch_process
from killgate.engine.service.phone_answers import PhoneAnswers
from killgate.engine.workspace import config_file
from killgate.engine.workspace.workspace import Workspace

_PUBLIC_NTFY = "https://ntfy.sh"
_POLL_SECONDS = 5.0


class SetupStep(NamedTuple):
    """Something for the operator to do, with a link to open on the phone if it needs one."""

    text: str
    link: str = ""


Show = Callable[[SetupStep], None]


def set_up(
    workspace: Workspace, service: str, *, server: str | None, timeout: float, show: Show
) -> None:
    """Set up `ntfy` or `telegram`. The policy changes only once a button has come back."""
    if server is not None and not re.fullmatch(r"https?://[^\s?#@/][^\s?#@]*", server):
        raise KillgateError(
            "--server takes an address that starts with https:// or http://, as in "
            "https://example.org:8443, with no topic or password."
        )
    applied = workspace.applied(workspace.read())
    config = applied.policy.notify.phones.get(service)
    is_new = config is None
    if is_new and applied_policy.edits_are_waiting(workspace.home, applied):
        raise KillgateError(f"{applied_policy.EDITS_WAITING} Do that first.")
    if service == "telegram" and not is_new and watch_process.running(workspace.home):
        raise KillgateError("A bot has one reader at a time. Run `killgate watch --stop` first.")
    deadline = time.monotonic() + timeout
    if service == "ntfy":
        config = config if isinstance(config, NtfyConfig) else _new_ntfy(workspace)
        url = _topic_url(workspace, config, server)
        show(SetupStep("In the ntfy app, subscribe to this topic. Keep it secret.", url))
    elif config is None:
        config = _new_telegram(workspace, server or TELEGRAM_API, deadline, show)
    _prove(workspace, phones.connect(workspace.secrets, config), deadline, show)
    if is_new:
        _append(workspace.home.config, config_file.as_table(f"notify.{service}", config))
        config_file.apply(workspace)


def _new_ntfy(workspace: Workspace) -> NtfyConfig:
    has_token = workspace.secrets.is_stored("NTFY_TOKEN")
    return NtfyConfig(url_env="NTFY_URL", token_env="NTFY_TOKEN" if has_token else None)


def _topic_url(workspace: Workspace, config: NtfyConfig, server: str | None) -> str:
    """The topic of an earlier try is kept, since the phone may be subscribed to it."""
    url = workspace.secrets.get(config.url_env)
    if url is None:
        url = ntfy.new_url(server or _PUBLIC_NTFY)
        ntfy.Ntfy(url)  # refuses a server that is no URL, before that is saved
        _append(workspace.home.secrets, f"{config.url_env}={json.dumps(url)}\n")
    elif server and not url.startswith(f"{server.rstrip('/')}/"):
        raise KillgateError(f"{config.url_env} names another server. Take it out of secrets.env.")
    return url


def _new_telegram(
    workspace: Workspace, api_url: str, deadline: float, show: Show
) -> TelegramConfig:
    token = workspace.secrets.get("TELEGRAM_TOKEN")
    if token is None:
        raise KillgateError(
            f"Make a bot with @BotFather, and put TELEGRAM_TOKEN=… in {workspace.home.secrets}."
        )
    bot, code = Telegram(api_url, token, user=None), secrets.token_hex(12)
    link = f"https://t.me/{bot.bot_name()}?start={code}"
    show(SetupStep("Open this in Telegram, and press Start.", link))
    for timeout in _polls(deadline):
        # Anyone can write to a bot. Only the operator has seen the code.
        senders = [press.sender for press in bot.receive(timeout) if code in press.note]
        bot.acknowledge()
        if senders and senders[0]:
            return TelegramConfig(token_env="TELEGRAM_TOKEN", user=senders[0], api_url=api_url)
    raise KillgateError("Nobody pressed Start in time. Run this again.")


def _prove(workspace: Workspace, phone: Phone, deadline: float, show: Show) -> None:
    button = buttons.make(phone.key, "test", secrets.token_hex(4))
    phone.send("killgate", "Press Test, to show that your answers arrive.", [button])
    show(SetupStep("A message is waiting there. Press its Test button."))
    answers = PhoneAnswers(workspace, phone)
    for timeout in _polls(deadline):
        presses = answers.collect(timeout)
        if any((press.data, press.sender) == (button.data, phone.user) for press in presses):
            return
    raise KillgateError("The Test button did not come back in time. Run this again.")


def _polls(deadline: float) -> Iterator[float]:
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, _POLL_SECONDS)


def _append(path: Path, text: str) -> None:
    before = path.read_bytes() if path.exists() else b""
    files.replace(path.resolve(), before + (b"\n" if before else b"") + text.encode())
