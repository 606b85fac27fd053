"""The policy that is in force. It is on the ledger: killgate.toml counts only once applied."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any, ClassVar

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.engine.parsing import limits
from killgate.engine.policy import rule_settings
from killgate.engine.policy.settings import Policy, Store
from killgate.rules.rulebook import Rulebook
from killgate.store.errors import LedgerError
from killgate.store.reader import Reader
from killgate.store.record import Body, Record
from killgate.store.writer import Writer

EDITS_WAITING = "Edits to killgate.toml are waiting: they take effect with `killgate apply`."


class Applied(Body, frozen=True, dict=True):
    """The record of a policy that was put in force on one host."""

    kind: ClassVar[str] = "policy"
    id: str  # a digest of the settings, so comments and layout do not change it
    source: str  # a digest of the file, to tell when edits are waiting
    secret_names: tuple[str, ...]
    policy: Policy

    @cached_property
    def rulebook(self) -> Rulebook:
        """Its rules, ready to judge calls on any thread."""
        return rulebook_of(self.policy)


def rulebook_of(policy: Policy) -> Rulebook:
    """Return the rules of any policy, such as one that `whatif` is to try."""
    return Rulebook(msgspec.to_builtins(policy.rules), policy.hook.ask, rule_settings.search)


class SettingChange(msgspec.Struct, frozen=True):
    """One setting that differs between two policies. None stands for an absent value."""

    key: str
    old: object
    new: object


def key(node: str) -> str:
    """Return the key of one host's policies."""
    return f"policy:{node}"


def in_force(reader: Reader, node: str) -> Applied:
    """Return the policy that is in force on a host, or raise LedgerError if it has none."""
    record = reader.last(key(node))
    if record is None and not isinstance(reader, Writer):  # replay, from before this host joined
        record = reader.find_last(Applied.kind)
    if record is None:
        raise LedgerError(
            "The ledger holds no policy for this home. Run `killgate verify`, then "
            "`killgate recover` if it is damaged, or else `killgate apply`."
        )
    return _decoded(record)


def in_force_if_any(reader: Reader, node: str) -> Applied | None:
    """Like `in_force`, for a reader that may stand before the host's first policy, as in replay."""
    record = reader.last(key(node))
    return _decoded(record) if record else None


def with_id(reader: Reader, policy_id: str) -> Applied | None:
    """Return a policy that is or once was in force on any host."""
    policies = map(_decoded, reader.find(Applied.kind, newest_first=True))
    return next((applied for applied in policies if applied.id == policy_id), None)


def as_applied(policy: Policy, source: bytes) -> Applied:
    """Make the record of a policy, given the content of the file that it was read from."""
    names = {
        value for key, value in flat_settings(policy).items() if key.endswith("_env") and value
    }
    names |= {seat.key_name for seat in policy.council.seats if seat.key_name}
    rules = msgspec.structs.replace(policy, store=Store())  # it differs from host to host
    digest = _digest(msgspec.json.encode(rules, order="deterministic"))
    return Applied(digest, _digest(source), tuple(sorted(names)), policy)


def record(tx: Writer, node: str, applied: Applied) -> None:
    """Put a policy in force on a host."""
    tx.append(applied, GLOBAL, key=key(node))


def copy_for_lever(home: Home, policy: Policy) -> None:
    """Save the policy as a file, for the lever and `recover`, which may have no ledger."""
    files.replace(home.applied, msgspec.json.format(msgspec.json.encode(policy)))


def read_copy(home: Home) -> Applied | None:
    """Read what `copy_for_lever` saved, or return None if that is missing or damaged."""
    try:
        content = home.applied.read_bytes()
        return as_applied(msgspec.json.decode(content, type=Policy), content)
    except (OSError, msgspec.DecodeError):
        return None


def edits_are_waiting(home: Home, applied: Applied) -> bool:
    """Whether killgate.toml differs from the file that was last applied."""
    try:
        return _digest(limits.read_bytes(home.config)) != applied.source
    except (OSError, KillgateError):
        return True


def changes(old: Policy, new: Policy) -> list[SettingChange]:
    """List the settings that differ between two policies."""
    before, after = (flat_settings(policy) for policy in (old, new))
    return [
        SettingChange(key, before.get(key), after.get(key))
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]


def flat_settings(policy: Policy) -> dict[str, Any]:
    """Return every setting under its dotted name, such as `council.timeout`."""
    return dict(_flat(msgspec.to_builtins(policy, builtin_types=[Decimal])))


@lru_cache(maxsize=16)
def _decoded(record: Record) -> Applied:
    return record.read(Applied)


def _flat(table: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if key == "seats" or (key == "rules" and not path):
            value = {item.pop("name"): item for item in value}
        if key == "max_tokens" and table["provider"] in ("command", "external"):
            continue  # only a model has a use for it
        if isinstance(value, dict):
            yield from _flat(value, f"{path}{key}.")
        else:
            yield f"{path}{key}", value


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]
