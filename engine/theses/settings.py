"""The `[metrics]` and `[publish]` tables."""

from msgspec import Struct

from killgate.core.home import MAIN
from killgate.engine.policy.values import Argv, EnvName, require_scope
from killgate.engine.reading.durations import Duration


class Metrics(Struct, frozen=True):
    command: Argv
    scope: str = MAIN
    every: Duration = "1h"
    timeout: Duration = "60s"

    def __post_init__(self) -> None:
        require_scope(self.scope)


class Publish(Struct, frozen=True):
    command: Argv | None = None
    url_env: EnvName | None = None
    timeout: Duration = "60s"

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url_env):
            raise ValueError("give exactly one of command and url_env")
