"""ntfy as a phone. Messages go to the operator's topic, and their buttons post to a second one."""

import hmac
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

import httpx
import msgspec

from killgate.core.errors import KillgateError
from killgate.engine import web
from killgate.engine.notify.phone import SEND_SECONDS, Button, OverQuotaError, Press, client

_URL = re.compile(r"(?P<server>https?://[^\s?#@]+)/(?P<topic>[\w-]{1,64})/?", re.ASCII)
_SHORTEST_TOPIC = 20  # a shorter one could be guessed
_LONGEST_SILENCE = 120.0  # seconds; a server sends a sign of life every 45


class _Event(msgspec.Struct):
    id: str
    event: str
    message: str = ""


def new_url(server: str) -> str:
    """Return the address of a topic that nobody could guess."""
    return f"{server.rstrip('/')}/killgate-{secrets.token_hex(16)}"


class Ntfy:
    """A `Phone` on an ntfy server. It cannot tell who pressed, so its topic is the secret."""

    name = "ntfy"
    user: int | None = None

    def __init__(self, url: str, token: str = "") -> None:
        parts = _URL.fullmatch(url)
        if parts is None:
            raise KillgateError("its URL must be like https://ntfy.sh/TOPIC, with no password")
        self._server, self._topic = parts["server"], parts["topic"]
        if len(self._topic) < _SHORTEST_TOPIC and not token:
            raise KillgateError(
                f"anyone who guesses its topic could answer. Use one of {_SHORTEST_TOPIC} "
                "characters or more, as `killgate phone ntfy` makes, or set token_env"
            )
        self.key = f"{self._server} {self._topic} {token}".encode()
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        digest = hmac.new(self.key, b"answers", "sha256").hexdigest()
        self._answers = f"{self._server}/killgate-answers-{digest[:32]}"
        self._since = self._received_upto = "all"

    def send(self, title: str, body: str, buttons: Sequence[Button] = ()) -> None:
        """Publish to the operator's topic. No button carries the server's token."""
        actions = [
            {"action": "http", "label": button.label, "url": self._answers, "body": button.data}
            for button in buttons
        ]
        message = {"topic": self._topic, "title": title, "message": body, "actions": actions}
        with client(self._server, SEND_SECONDS) as http:
            _check(http.post(f"{self._server}/", json=message, headers=self._headers))

    def receive(self, timeout: float) -> list[Press]:
        """Return all that the server has kept, or else wait for the next press."""
        presses = self._read(timeout, waiting=False) or self._read(timeout, waiting=True)
        self._received_upto = presses[-1].id if presses else self._since
        return presses

    def acknowledge(self) -> None:
        """Read on from after the last press."""
        self._since = self._received_upto

    def reply(self, press: Press, text: str) -> None:
        """Publish the result as a message of its own."""
        self.send("killgate", text)

    def _read(self, timeout: float, *, waiting: bool) -> list[Press]:
        query = {"since": self._since, "poll": "0" if waiting else "1"}
        deadline, presses = time.monotonic() + timeout, []
        url, silence = f"{self._answers}/json", min(timeout, _LONGEST_SILENCE)
        with (
            client(self._server, silence if waiting else SEND_SECONDS) as http,
            http.stream("GET", url, params=query, headers=self._headers) as response,
        ):
            _check(response)
            # Silence on a connection that opened is no fault: the next call opens a new one.
            with suppress(httpx.ReadTimeout):
                for line in filter(None, response.iter_lines()):
                    event = _event(line)
                    if event.event == "message":
                        presses.append(Press(event.id, event.message))
                    if waiting and (presses or time.monotonic() > deadline):
                        break
        return presses


def _event(line: str) -> _Event:
    try:
        return msgspec.json.decode(line, type=_Event)
    except msgspec.DecodeError:
        raise KillgateError("what answers at its URL is not an ntfy server") from None


def _check(response: httpx.Response) -> None:
    if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
        raise OverQuotaError
    if not response.is_success:
        raise web.StatusError(response)
