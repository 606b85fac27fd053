"""Standing prohibitions. Anyone may add one; only the operator removes one."""

from decimal import Decimal
from typing import ClassVar

from msgspec.structs import replace

from killgate.core.home import GLOBAL
from killgate.store.reader import Reader
from killgate.store.record import Body
from killgate.store.writer import Writer

STANDING = "directives"


class Directive(Body, frozen=True):
    kind: ClassVar[str] = "directive"
    text: str
    match: str | None = None
    budget_usd: Decimal | None = None
    scope: str = GLOBAL
    id: str = ""
    removed: bool = False


def standing(reader: Reader, scope: str | None = None) -> list[Directive]:
    """Those that bind `scope`, or all."""
    found = (reader.newest(key(name), Directive) for name in reader.members(STANDING))
    return [one for one in found if one and (scope is None or one.scope in (GLOBAL, scope))]


def record(tx: Writer, directive: Directive, actor: str | None = None) -> Directive:
    """One that stands already is not added again."""
    for other in standing(tx):
        if replace(other, id="") == directive:
            return other
    directive = replace(directive, id=f"d{len(tx.keys(key(''))) + 1}")
    tx.append(directive, directive.scope, key=key(directive.id), actor=actor)
    tx.include(STANDING, directive.id, directive.scope)
    return directive


def key(name: str) -> str:
    return f"directive:{name}"
