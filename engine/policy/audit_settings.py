"""The `[audit]` table."""

from msgspec import Struct


class Audit(Struct, frozen=True):
    discover: bool = True
