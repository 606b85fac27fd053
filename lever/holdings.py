"""Find what a job holds that others may be waiting for: file locks and open connections.

Only Linux shows file locks and connections over Unix sockets. Elsewhere this finds TCP alone.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from killgate.core.home import Home
from killgate.lever import processes
from killgate.lever.registry import RunningJob

_TCP_LISTEN = "0A"
# From <linux/netlink.h>, <linux/sock_diag.h> and <linux/unix_diag.h>.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_UNIX_DIAG_NAME, _UNIX_DIAG_PEER = 0, 2
_SHOW_NAME_AND_PEER = 0x5
_ANY = 0xFFFFFFFF
_ATTRIBUTES_START = 32  # bytes into a reply


class Holding(NamedTuple):
    """One lock or connection. Its `key` stays the same for as long as it is held."""

    kind: Literal["lock", "connection"]
    key: str
    place: str  # the file, or the other end

    def __str__(self) -> str:
        joint = "on" if self.kind == "lock" else "to"
        return f"a {self.kind} {joint} {self.place}"


def in_words(holdings: Iterable[Holding]) -> tuple[str, ...]:
    """Describe holdings for a person, each different one once."""
    return tuple(sorted({str(holding) for holding in holdings}))


class Inspector:
    """Looks at what jobs hold. It reads the table of connections once, so it serves one look."""

    def __init__(self, home: Home) -> None:
        self._home = os.path.realpath(home.path)
        self._tcp_by_network: dict[str, dict[str, str]] = {}

    def held_by(self, job: RunningJob, pids: Iterable[int]) -> set[Holding]:
        """Return what these processes of a job hold.

        Locks in the home do not count, and nor do sockets that the job inherited, such as the one
        by which systemd collects its output.
        """
        if not processes.HAS_PROC:
            return _tcp_with_psutil(pids) - _tcp_with_psutil([job.wrapper.pid])
        holdings, sockets = set(), {}
        for pid in pids:
            for number, target in processes.open_files(pid).items():
                if target.startswith("socket:["):
                    sockets[target] = pid
                elif self._may_be_locked(target) and processes.locks(pid, number):
                    holdings.add(Holding("lock", key=target, place=target))
        if sockets and job.is_wrapped:
            for inherited in processes.open_files(job.wrapper.pid).values():
                sockets.pop(inherited, None)
        for target, pid in sockets.items():
            inode = target.removeprefix("socket:[").removesuffix("]")
            peer = self._tcp_peers(pid).get(inode)
            if place := _address(peer) if peer else _unix_server(int(inode)):
                holdings.add(Holding("connection", key=inode, place=place))
        return holdings

    def _may_be_locked(self, target: str) -> bool:
        return target.startswith("/") and self._home not in (target, os.path.dirname(target))

    def _tcp_peers(self, pid: int) -> dict[str, str]:
        """Map the inode of each TCP connection in a process's network to its other end."""
        try:
            network = os.readlink(f"/proc/{pid}/ns/net")
        except OSError:
            return {}
        if network not in self._tcp_by_network:
            tables = (processes.proc_file(f"{pid}/net/{name}").decode() for name in ("tcp", "tcp6"))
            rows = (line.split() for table in tables for line in table.splitlines()[1:])
            self._tcp_by_network[network] = {
                row[9]: row[2] for row in rows if row[3] != _TCP_LISTEN
            }
        return self._tcp_by_network[network]


def _address(packed: str) -> str:
    """Spell out an address of /proc/net/tcp, which is in words of the machine's byte order."""
    import ipaddress

    host, port = packed.split(":")
    words = (int(host[start : start + 8], 16) for start in range(0, len(host), 8))
    address = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    return f"[{address}]:{int(port, 16)}" if address.version == 6 else f"{address}:{int(port, 16)}"


def _unix_server(inode: int) -> str | None:
    """Return the name of the server that a Unix socket is connected to.

    The two ends of a pair that a program made for itself have no name, so they give None.
    """
    peer = _unix_attributes(inode).get(_UNIX_DIAG_PEER)
    if peer is None:
        return None
    peer_inode = int.from_bytes(peer, sys.byteorder)
    if not peer_inode:
        return "a local server that has yet to answer"
    name = _unix_attributes(peer_inode).get(_UNIX_DIAG_NAME)
    return os.fsdecode(name.strip(b"\0")) if name else None


def _unix_attributes(inode: int) -> dict[int, bytes]:
    """Ask the kernel about a Unix stream socket, since /proc does not say where one leads."""
    if sys.platform != "linux":
        return {}
    import socket
    import struct

    request = struct.pack(
        "=BxxxIIIII", socket.AF_UNIX, _ANY, inode, _SHOW_NAME_AND_PEER, _ANY, _ANY
    )
    header = struct.pack("=IHHII", 16 + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(header + request)
            reply = kernel.recv(4096)
    except OSError:
        return {}
    reply_type, socket_type = struct.unpack_from("=4xH11xB", reply)
    if reply_type != _SOCK_DIAG_BY_FAMILY or socket_type == socket.SOCK_DGRAM:
        return {}
    attributes, start = {}, _ATTRIBUTES_START
    while start < len(reply):
        length, name = struct.unpack_from("=HH", reply, start)
        attributes[name] = reply[start + 4 : start + length]
        start += (length + 3) // 4 * 4
    return attributes


def _tcp_with_psutil(pids: Iterable[int]) -> set[Holding]:
    import psutil

    holdings = set()
    for pid in pids:
        with suppress(psutil.Error):
            for connection in psutil.Process(pid).net_connections("tcp"):
                if connection.raddr:
                    place = f"{connection.raddr.ip}:{connection.raddr.port}"
                    holdings.add(Holding("connection", f"{connection.laddr} {place}", place))
    return holdings
