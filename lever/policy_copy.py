"""The lever's copy of its part of the applied policy, so that it needs no ledger and no TOML."""

import json
from typing import Any, Literal, NamedTuple

from killgate.core.errors import KillgateError
from killgate.core.home import Home

OnPause = Literal["freeze", "finish", "end"]


class Routine(NamedTuple):
    command: list[str] | None = None
    scope: str | None = None
    exempt: str | None = None  # the reason
    dry_run: list[str] | None = None
    on_pause: OnPause = "freeze"


class PolicyCopy(NamedTuple):
    routines: dict[str, Routine]
    mirrors: dict[str, list[str]]  # by scope, or `global`
    hook: dict[str, Any]
    audit: dict[str, Any]


def read(home: Home) -> PolicyCopy:
    try:
        copy = json.loads(home.applied.read_bytes())
        routines = {name: Routine(**fields) for name, fields in copy["routines"].items()}
        return PolicyCopy(routines, copy["mirrors"], copy["hook"], copy["audit"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise KillgateError(
            f"Cannot read the applied policy in {home.applied} ({error}). "
            "Run `killgate apply` to write it again."
        ) from None
