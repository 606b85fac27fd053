"""One HTTP request, bounded in time and size. Errors never repeat the URL, which may be secret."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from urllib.parse import quote, urlsplit

import httpx

from killgate.core.errors import KillgateError
from killgate.core.text import span
from killgate.core.threads import run_in_thread
from killgate.engine.parsing.limits import MAX_BYTES

UNCOMPRESSED = {"Accept-Encoding": "identity"}  # so that the limit on size also bounds memory
# What httpx raises over a URL or a key. Their messages may quote it.
BAD_ADDRESS = (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError)


class StatusError(KillgateError):
    """The server answered with a status other than 2xx."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}")
        self.status = response.status_code


@contextmanager
def explaining_environment_errors() -> Iterator[None]:
    """Wrap the making of a client, to explain a bad proxy or certificate in the environment."""
    try:
        yield
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        settings = "SSL_CERT_FILE and SSL_CERT_DIR" if isinstance(error, OSError) else "*_PROXY"
        raise KillgateError(f"check {settings} in the environment: {error}") from None


@cache
def tls_context() -> ssl.SSLContext:
    """Return the TLS context, made once: loading certificates takes longer than a local request."""
    with explaining_environment_errors():
        return httpx.create_ssl_context()


def is_loopback(url: str) -> bool:
    """Whether the URL names this machine. Such a URL is reached directly, never by a proxy."""
    try:
        host = (urlsplit(url).hostname or "").removesuffix(".")
        with suppress(OSError):
            host = socket.inet_ntoa(socket.inet_aton(host))  # short forms, such as 127.1
        if host == "localhost" or host.endswith(".localhost"):
            return True
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address


def new_client(url: str, timeout: float | httpx.Timeout) -> httpx.Client:
    """Return a client for the server at `url`, or raise KillgateError if none can be made."""
    with explaining_environment_errors():
        return httpx.Client(timeout=timeout, verify=tls_context(), trust_env=not is_loopback(url))


def cause(error: Exception) -> str:
    """Describe an error by its text or, as some of httpx's have none, by its type."""
    return str(error) or type(error).__name__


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
    """Make a request and return the text of a 2xx answer. Anything else raises KillgateError.

    `key` is sent as a bearer token and `body` as JSON. With `status_only` the answer is not read.
    """
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    client = new_client(url, timeout)
    deadline = time.monotonic() + timeout

    def exchange() -> str:
        sent = {**UNCOMPRESSED, **bearer, **(headers or {})}
        with client, client.stream(method, url, headers=sent, json=body) as response:
            if not response.is_success:
                raise StatusError(response)
            return "" if status_only else _text(response, deadline)

    try:
        # httpx times each read alone, and so bounds neither a name look-up nor trickled headers.
        return run_in_thread(exchange).result(timeout)
    except (TimeoutError, httpx.TimeoutException):
        raise KillgateError(f"no answer within {span(timeout)}") from None
    except BAD_ADDRESS:
        raise KillgateError("the URL or its key is not valid") from None
    except httpx.HTTPError as error:
        raise KillgateError(f"no answer: {cause(error)}") from None


def hindsight_url(base: str, bank: str, call: str) -> str:
    """Return the address of one call on a memory bank of a Hindsight server."""
    return f"{base.rstrip('/')}/v1/default/banks/{quote(bank, safe='')}/{call}"


def _text(response: httpx.Response, deadline: float) -> str:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(content) > MAX_BYTES:
            raise KillgateError("the answer is over the limit of 1 MB")
    return content.decode(errors="replace")
