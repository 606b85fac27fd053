"""Read applied.json, the lever's copy of its part of the policy in force.

`killgate apply` writes the copy, so that the lever needs neither the ledger nor a TOML parser.
"""

import json
from typing import Any, Literal, NamedTuple

from killgate.core.durations import seconds
from killgate.core.errors import KillgateError
from killgate.core.home import Home

OnPause = Literal["freeze", "finish", "end"]
DEFAULT_GRACE = "10s"
NO_GRACE = "0s"


class RoutineSettings(NamedTuple):
    """What the policy says about one named routine."""

    command: list[str] | None = None
    scope: str | None = None
    exempt: str | None = None  # why a pause does not apply to it
    dry_run: list[str] | None = None
    on_pause: OnPause = "freeze"
    grace: str = DEFAULT_GRACE
    timeout: str | None = None
    every: str | None = None

    @property
    def grace_seconds(self) -> float:
        """The time that a pause leaves it to finish what it has in flight."""
        return 0.0 if self.grace == NO_GRACE else seconds(self.grace)


class PolicyCopy(NamedTuple):
    """The parts of the policy that the lever, the hook and the audit use."""

    routines: dict[str, RoutineSettings]
    mirrors: dict[str, list[str]]  # by scope, or `global`
    hook: dict[str, Any]
    audit: dict[str, Any]


def read(home: Home) -> PolicyCopy:
    """Read the copy, or raise an error that says how to write it again."""
    try:
        copy = json.loads(home.applied.read_bytes())
        routines = {name: RoutineSettings(**fields) for name, fields in copy["routines"].items()}
        return PolicyCopy(routines, copy["mirrors"], copy["hook"], copy["audit"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise KillgateError(
            f"Cannot read the applied policy in {home.applied} ({error}). "
            "Run `killgate apply` to write it again."
        ) from None
