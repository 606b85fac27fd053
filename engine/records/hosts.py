"""Which hosts share the ledger, when each was last heard from, and which pauses it has applied."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.lever import flags
from killgate.lever.flags import Hold
from killgate.store.backend import Backend
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

if TYPE_CHECKING:
    pass

CONTACT_SECONDS = 10
OUT_OF_CONTACT = 3.5 * CONTACT_SECONDS


class Host(Body, frozen=True):
    kind: ClassVar[str] = "host"
    node: str
    name: str
    forgotten: bool = False


class Ack(Body, frozen=True):
    """A host's flags now carry these holds."""

    kind: ClassVar[str] = "ack"
    holds: tuple[str, ...]
    frozen: int = 0
    still_running: int = 0
    ended: int = 0


def enrolled(reader: Reader) -> list[Host]:
    nodes = (node for node in reader.keys("host:") if not is_forgotten(reader, node))
    found = (reader.newest(f"host:{node}", Host) for node in nodes)
    return sorted(filter(None, found), key=lambda host: host.name)


def is_forgotten(reader: Reader, node: str) -> bool:
    """Until its watch is heard from again. An agent's role can acknowledge, and cannot enrol."""
    record = reader.last(f"host:{node}")
    if record is None or not record.read(Host).forgotten:
        return False
    ack = reader.last(ack_key(node))
    return ack is None or ack.seq < record.seq


def enrol(tx: Writer, host: Host) -> None:
    if host.forgotten or tx.newest(f"host:{host.node}", Host) != host:
        tx.append(host, GLOBAL, key=f"host:{host.node}")


def ack_key(node: str) -> str:
    return f"ack:{node}"


def acknowledged(reader: Reader, node: str) -> Ack:
    return reader.newest(ack_key(node), Ack) or Ack(())


def carried(home: Home, standing: Iterable[Hold]) -> set[str]:
    """The holds that this host's flags stand for. One made by hand asks only for the flag."""
    on_flags = flags.all_holds(home)
    scopes = {hold.scope for hold in on_flags}
    by_hand = (hold for hold in standing if hold.by_hand and hold.scope in scopes)
    return {hold.id for hold in (*on_flags, *by_hand)}


def note_contact(backend: Backend, node: str) -> None:
    upsert = "INSERT INTO contacts VALUES (?, now()) ON CONFLICT (node) DO UPDATE SET at = now()"
    backend.query(upsert, [node])


def contact_ages(backend: Backend) -> dict[str, float]:
    """Seconds since each host's watch was heard from, by the server's clock alone."""
    if not backend.shared:
        return {}
    return dict(backend.query("SELECT node, extract(epoch FROM now() - at)::float FROM contacts"))


LOCAL = "local"


class Membership(msgspec.Struct, frozen=True):
    """A home's place on a shared ledger. It is fixed when the home joins."""

    url_env: str
    node: str  # under which the home keeps what is its own: policy, signals, routines
    host: str  # its name in records and on the screen


def membership(home: Home) -> Membership | None:
    try:
        return msgspec.json.decode(home.membership.read_bytes(), type=Membership)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise KillgateError(f"{home.membership} is damaged: {error}.") from None


def save_membership(home: Home, joined: Membership) -> None:
    files.replace(home.membership, msgspec.json.encode(joined))


def node_of(home: Home) -> str:
    joined = membership(home)
    return joined.node if joined else LOCAL
