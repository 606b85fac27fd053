"""The `[sre]` tables."""

from msgspec import Struct

from killgate.engine.policy.values import Argv, Name


class Fix(Struct, frozen=True):
    when: Name
    command: Argv
    when_council_down: bool = False


class Sre(Struct, frozen=True):
    fixes: dict[Name, Fix] = {}
