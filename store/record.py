"""One row of the ledger, and the typed bodies that its `data` holds."""

from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, ClassVar, TypeVar

import msgspec

from killgate.store.errors import LedgerError

COLUMNS = "seq, time, kind, scope, cycle, key, actor, host, data, hash"
T = TypeVar("T")


class Body(msgspec.Struct, frozen=True):
    """The typed content of a record. Each subclass names its `kind`.

    A field that is added later needs a default, so that older records can still be read.
    """

    kind: ClassVar[str]


class Members(Body, frozen=True):
    """A whole set, oldest member first. In format 1, every change was recorded this way."""

    kind: ClassVar[str] = "set"
    members: tuple[str, ...]


class MemberAdded(Body, frozen=True):
    """One member joins a set, at its end."""

    kind: ClassVar[str] = "set_add"
    member: str


class MemberRemoved(Body, frozen=True):
    """One member leaves a set."""

    kind: ClassVar[str] = "set_remove"
    member: str


SET_KINDS = frozenset({Members.kind, MemberAdded.kind, MemberRemoved.kind})


class Redaction(Body, frozen=True):
    """Lists the records whose text was removed. A reader must drop any that it has cached."""

    kind: ClassVar[str] = "redaction"
    rows: dict[int, str]  # by `seq`, the hash of the new content
    reason: str = ""


class Record(msgspec.Struct, frozen=True, gc=False):
    """One row of the ledger. `data` is the JSON of a `Body`, and `key` is what it is found by."""

    seq: int
    time: str
    kind: str
    scope: str
    cycle: int | None
    key: str | None
    actor: str
    host: str
    data: str
    hash: str

    @property
    def at(self) -> float:
        """When it was recorded, in seconds since the epoch."""
        try:
            return datetime.fromisoformat(self.time).timestamp()
        except (ValueError, TypeError):
            raise LedgerError(
                f"Record {self.seq} has no valid time. Run `killgate verify`."
            ) from None

    @property
    def head(self) -> str:
        """Its place in the chain, as `seq:hash`."""
        return f"{self.seq}:{self.hash}"

    def read(self, shape: type[T]) -> T:
        """Decode its `data` as `shape`, or raise an error that names the record."""
        try:
            body: T = _decoder(shape).decode(self.data)  # type: ignore[arg-type]  # it is hashable
        except (msgspec.DecodeError, RecursionError) as error:
            raise LedgerError(
                f"Record {self.seq} ({self.kind}) cannot be read: {error}. Run `killgate verify`."
            ) from None
        return body


def stamp(seconds: float) -> str:
    """Format seconds since the epoch as a record's `time`: ISO 8601 in UTC, to the millisecond."""
    whole, thousandths = divmod(int(seconds * 1000), 1000)
    return f"{_second(whole)}.{thousandths:03}Z"


@cache
def _decoder(shape: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


@lru_cache(maxsize=1)
def _second(whole: int) -> str:
    return datetime.fromtimestamp(whole, UTC).isoformat().removesuffix("+00:00")
