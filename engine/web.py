"""One HTTP request, bounded in time and size. Errors never repeat the URL, which may be secret."""

import ssl
import time
from collections.abc import Mapping
from functools import cache
from urllib.parse import quote

import httpx

from killgate.engine.reading.limits import MAX_BYTES
from killgate.lever.errors import KillgateError
from killgate.lever.text import span


class StatusError(KillgateError):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}")
        self.status = response.status_code


@cache
def trust() -> ssl.SSLContext:
    """Loading the certificates takes far longer than a request on the loopback."""
    return httpx.create_ssl_context()


def fetch(
    method: str,
    url: str,
    *,
    timeout: float,
    key: str | None = None,
    body: object = None,
    headers: Mapping[str, str] | None = None,
    status_only: bool = False,
) -> str:
    """The text of a 2xx answer. Anything else raises KillgateError."""
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    sent = {"Accept-Encoding": "identity", **bearer, **(headers or {})}
    deadline, content = time.monotonic() + timeout, bytearray()
    try:
        with httpx.stream(
            method, url, headers=sent, json=body, timeout=timeout, verify=trust()
        ) as response:
            for chunk in () if status_only else response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("")
                if len(content) > MAX_BYTES:
                    raise KillgateError("the answer is over the limit of 1 MB")
    except httpx.TimeoutException:
        raise KillgateError(f"no answer within {span(timeout)}") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError):
        raise KillgateError("the URL or its key is not valid") from None
    except httpx.HTTPError as error:
        raise KillgateError(f"no answer: {error or type(error).__name__}") from None
    if not response.is_success:
        raise StatusError(response)
    return content.decode(errors="replace")


def hindsight_url(base: str, bank: str, call: str) -> str:
    return f"{base.rstrip('/')}/v1/default/banks/{quote(bank, safe='')}/{call}"
