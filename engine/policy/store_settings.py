"""The `[store]` table."""

from msgspec import Struct

from killgate.engine.policy.values import EnvName, Name


class Store(Struct, frozen=True):
    url_env: EnvName | None = None
    host: Name | None = None  # this machine's name on the ledger, if not its own
