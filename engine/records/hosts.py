"""Which hosts share the ledger, when each was last heard from, and which pauses it has applied."""

from collections.abc import Iterable
from typing import ClassVar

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

CONTACT_SECONDS = 10  # how often a host's watch tells the server that it is there
OUT_OF_CONTACT = 3.5 * CONTACT_SECONDS
LOCAL = "local"  # the node of a home whose ledger is, or began as, SQLite


class Host(Body, frozen=True):
    """A host joined the shared ledger, or the operator had it forgotten."""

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
    finishing: int = 0
    finishing_until: float | None = None  # when the last of those is frozen at the latest


class Membership(msgspec.Struct, frozen=True):
    """A home's place on a shared ledger. It is fixed when the home joins."""

    url_env: str
    node: str  # its id in the keys of its own policy, signals and routines
    host: str  # its name in records and on the screen


def enrolled(reader: Reader) -> list[Host]:
    """Return the hosts that share the ledger, by name."""
    nodes = (node for node in reader.keys(_key("")) if not is_forgotten(reader, node))
    hosts = (reader.newest(_key(node), Host) for node in nodes)
    return sorted(filter(None, hosts), key=lambda host: host.name)


def is_forgotten(reader: Reader, node: str) -> bool:
    """Whether the operator had a host forgotten, and it has not been heard from since.

    An acknowledgement brings it back, because an agent's role may write that and may not enrol.
    """
    record = reader.last(_key(node))
    if record is None or not record.read(Host).forgotten:
        return False
    ack = reader.last(ack_key(node))
    return ack is None or ack.seq < record.seq


def enrol(tx: Writer, host: Host) -> None:
    """Record a host's name, or that it is forgotten."""
    if host.forgotten or tx.newest(_key(host.node), Host) != host:
        tx.append(host, GLOBAL, key=_key(host.node))


def ack_key(node: str) -> str:
    """Return the key of one host's acknowledgements."""
    return f"ack:{node}"


def acknowledged(reader: Reader, node: str) -> Ack:
    """Return what a host last said that it has applied."""
    return reader.newest(ack_key(node), Ack) or Ack(())


def enforced_holds(home: Home, standing: Iterable[Hold]) -> set[str]:
    """Return the ids of the holds that this host's flags enforce.

    A hold from a flag that was made by hand counts if its scope has any flag here.
    """
    on_flags = flags.all_holds(home)
    scopes = {hold.scope for hold in on_flags}
    by_hand = (hold for hold in standing if hold.by_hand and hold.scope in scopes)
    return {hold.id for hold in (*on_flags, *by_hand)}


def note_contact(backend: Backend, node: str) -> None:
    """Tell the server that this host's watch is running. It is no record of the ledger."""
    upsert = "INSERT INTO contacts VALUES (?, now()) ON CONFLICT (node) DO UPDATE SET at = now()"
    backend.query(upsert, [node])


def contact_ages(backend: Backend) -> dict[str, float]:
    """Return the seconds since each host's watch was heard from, by the server's clock."""
    if not backend.shared:
        return {}
    return dict(backend.query("SELECT node, extract(epoch FROM now() - at)::float FROM contacts"))


def membership(home: Home) -> Membership | None:
    """Return the home's place on a shared ledger, or None if it has joined none."""
    try:
        return msgspec.json.decode(home.membership.read_bytes(), type=Membership)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise KillgateError(f"{home.membership} is damaged: {error}.") from None


def save_membership(home: Home, joined: Membership) -> None:
    """Write the home's place on a shared ledger to its file."""
    files.replace(home.membership, msgspec.json.encode(joined))


def node_of(home: Home) -> str:
    """Return the name under which a home keeps its own records."""
    joined = membership(home)
    return joined.node if joined else LOCAL


def _key(node: str) -> str:
    return f"host:{node}"
