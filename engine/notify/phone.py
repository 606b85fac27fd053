"""What killgate needs of a service that shows buttons on a phone, and reports their presses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import httpx

from killgate.core.errors import KillgateError
from killgate.engine import web

SEND_SECONDS = 15.0


class Button(NamedTuple):
    """A button under a message. Pressing it sends `data` back."""

    label: str
    data: str


class Press(NamedTuple):
    """Something that came back from a phone."""

    id: str  # the service's own, which is the same however often it is read
    data: str
    note: str = ""
    sender: int | None = None  # their account, where the service knows it
    callback: str = ""  # Telegram's handle on a press that waits to be answered


class OverQuotaError(KillgateError):
    """The service takes no more for now."""

    def __init__(self, retry_after: float = 60) -> None:
        super().__init__("the service is over its quota (HTTP 429)")
        self.retry_after = retry_after


class Phone(Protocol):
    """One service, as set up for the operator. Its methods raise KillgateError if it fails."""

    name: str
    key: bytes  # signs its buttons. It comes from the service's secrets, so all hosts share it
    user: int | None  # the only account whose presses count, where the service knows accounts

    def send(self, title: str, body: str, buttons: Sequence[Button] = ()) -> None:
        """Show a message."""

    def receive(self, timeout: float) -> list[Press]:
        """Return the presses that are not yet acknowledged, waiting some seconds for the first."""

    def acknowledge(self) -> None:
        """Say that the presses last received are dealt with. Until then they come again."""

    def reply(self, press: Press, text: str) -> None:
        """Tell whoever pressed what came of it."""


@contextmanager
def client(url: str, timeout: float) -> Iterator[httpx.Client]:
    """An HTTP client whose errors never repeat the URL, since that holds a secret."""
    opened = web.new_client(url, httpx.Timeout(timeout, connect=SEND_SECONDS))
    try:
        with opened:
            yield opened
    except web.BAD_ADDRESS:
        raise KillgateError("its URL or token is not valid") from None
    except httpx.HTTPError as error:
        raise KillgateError(f"no answer: {web.cause(error)}") from None
