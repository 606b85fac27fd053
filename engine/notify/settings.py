"""The `[notify]` table."""

from msgspec import Struct

from killgate.engine.policy.values import Argv, EnvName
from killgate.engine.reading.durations import Duration


class Notify(Struct, frozen=True):
    command: Argv | None = None
    urls_env: EnvName | None = None
    timeout: Duration = "30s"  # for the command

    @property
    def is_set(self) -> bool:
        return bool(self.command or self.urls_env)
