"""Which scope a piece of work is in."""

from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.core.home import MAIN, checked_scope


def chosen(named: str | None, default: str = MAIN) -> str:
    """A governed process keeps the scope that it inherited."""
    parent = governed_env.inherited()
    kept = parent.scope if parent else None
    if kept and named not in (None, kept):
        raise KillgateError(f"This process is governed in scope {kept}, and cannot act in {named}.")
    return checked_scope(kept or (default if named is None else named))
