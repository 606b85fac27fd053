"""The hash chain: each hash covers a whole record and the hash before it."""

from hashlib import sha256

from msgspec import Struct


class Head(Struct, frozen=True, order=True):
    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"

    @classmethod
    def parse(cls, text: str) -> "Head | None":
        seq, _, digest = text.strip().lower().partition(":")
        whole = seq.isdecimal() and len(seq) < 19 and len(digest) == len(GENESIS.hash)
        return cls(int(seq), digest) if whole else None


GENESIS = Head(0, "0" * 64)


def link(
    previous: str,
    seq: int,
    time: str,
    kind: str,
    scope: str,
    cycle: int | None,
    key: str | None,
    actor: str,
    host: str,
    data: str,
) -> str:
    number = "" if cycle is None else cycle
    text = f"{previous}\n{seq}\n{time}\n{kind}\n{scope}\n{number}\n{key or ''}\n{actor}\n{host}\n"
    return sha256((text + data).encode()).hexdigest()
