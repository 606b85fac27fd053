"""Standing prohibitions. Anyone may add one; only the operator removes one."""

from decimal import Decimal
from typing import ClassVar

from msgspec.structs import replace

from killgate.core.home import GLOBAL
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

STANDING = "directives"  # the set of those in force


class Directive(Body, frozen=True):
    """A prohibition or a spending cap. Removing it records it again, with `removed` set."""

    kind: ClassVar[str] = "directive"
    text: str
    match: str | None = None
    budget_usd: Decimal | None = None
    scope: str = GLOBAL
    id: str = ""
    removed: bool = False


def standing(reader: Reader, scope: str | None = None) -> list[Directive]:
    """Return the directives in force that bind `scope`, or all of them."""
    directives = (reader.newest(key(name), Directive) for name in reader.members(STANDING))
    return [
        rule for rule in directives if rule and (scope is None or rule.scope in (GLOBAL, scope))
    ]


def record(tx: Writer, directive: Directive, actor: str | None = None) -> Directive:
    """Add a directive and return it with its id. If it stands already, return that one."""
    for other in standing(tx):
        if replace(other, id="") == directive:
            return other
    directive = replace(directive, id=f"d{len(tx.keys(key(''))) + 1}")
    tx.append(directive, directive.scope, key=key(directive.id), actor=actor)
    tx.include(STANDING, directive.id, directive.scope)
    return directive


def key(name: str) -> str:
    """Return the key of the directive with that id."""
    return f"directive:{name}"
