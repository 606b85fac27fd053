"""The `[store]` table."""

from msgspec import Struct

from killgate.engine.policy.values import EnvName


class Store(Struct, frozen=True):
    url_env: EnvName | None = None
