"""From killgate.toml to the policy in force."""

from collections.abc import Iterator
from decimal import Decimal
from hashlib import sha256
from typing import Any

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import GLOBAL, Home
from killgate.core.masking import Masker
from killgate.engine import storage
from killgate.engine.policy import model
from killgate.engine.policy.model import Applied, Policy, Store
from killgate.engine.reading import limits
from killgate.engine.site import Site
from killgate.store.writer import Writer

EDITS_WAITING = "Edits to killgate.toml are waiting: they take effect with `killgate apply`."


class Change(msgspec.Struct, frozen=True):
    key: str
    old: object
    new: object


def read_file(site: Site) -> Applied:
    import tomllib

    from killgate.engine.reading import toml_file

    path = site.home.config
    content = limits.read_bytes(path)
    text = limits.as_text(content, path)
    policy = toml_file.load(text, Policy, path)
    if "loop_lag" in tomllib.loads(text).get("sre", {}):
        sre = msgspec.structs.replace(policy.sre, loop_lag_is_set=True)
        policy = msgspec.structs.replace(policy, sre=sre)
    edited = as_applied(policy, content)
    mask = site.secrets.masker(edited.secret_names)
    recorded = _settings_in_force(site.home)  # refusing these now would take nothing back
    for key, value in _settings(policy).items():
        if value != recorded.get(key) and _holds_a_secret(mask, key, value):
            raise KillgateError(
                f"{path}: {key} holds a secret, and the policy goes on the ledger for good. "
                "Keep the secret in secrets.env or the environment, and name it in an `_env` key "
                "or read it in a script."
            )
    return edited


def _holds_a_secret(mask: Masker, key: str, value: object) -> bool:
    data = msgspec.json.decode(msgspec.json.encode(value))
    if key.startswith("hook.") and isinstance(data, list):  # patterns, not the words of a command
        return any(mask.data(item) != item for item in data)
    return bool(mask.data(data) != data)


def _settings_in_force(home: Home) -> dict[str, Any]:
    try:
        return _settings(msgspec.json.decode(home.applied.read_bytes(), type=Policy))
    except (OSError, msgspec.DecodeError):
        return {}


def as_applied(policy: Policy, source: bytes) -> Applied:
    names = {value for key, value in _settings(policy).items() if key.endswith("_env") and value}
    names |= {seat.key_name for seat in policy.council.seats if seat.key_name}
    rules = msgspec.structs.replace(policy, store=Store())  # hosts differ there, and may agree
    digest = _digest(msgspec.json.encode(rules, order="deterministic"))
    return Applied(digest, _digest(source), tuple(sorted(names)), policy)


def apply(site: Site) -> tuple[Applied, list[Change]]:
    from killgate.lever import authority

    authority.require_operator(site.home, "apply")
    edited, joined = read_file(site), storage.membership(site.home)
    if edited.policy.store.url_env != (joined and joined.url_env):
        advice = f'Keep url_env = "{joined.url_env}".' if joined else "Run `killgate hosts move`."
        raise KillgateError(f"{site.home.config}: `apply` cannot change the store. {advice}")
    with site.write() as tx:
        old = tx.newest(model.key(site.node), Applied)
        if old and old.policy == edited.policy:  # a new release's defaults change the digest
            edited = msgspec.structs.replace(edited, id=old.id)
        if old != edited:
            record(tx, site.node, edited)
    with site.write() as tx:  # under the lock, so that two applies cannot leave the older copy
        copy_for_lever(site.home, site.applied(tx).policy)
    return edited, changes(old.policy if old else Policy(), edited.policy)


def record(tx: Writer, node: str, applied: Applied) -> None:
    tx.append(applied, GLOBAL, key=model.key(node))


def copy_for_lever(home: Home, policy: Policy) -> None:
    """The whole policy goes in, so that `recover` can go on from it with no ledger."""
    files.replace(home.applied, msgspec.json.format(msgspec.json.encode(policy)))


def edits_are_waiting(home: Home, applied: Applied) -> bool:
    try:
        return _digest(limits.read_bytes(home.config)) != applied.source
    except (OSError, KillgateError):
        return True


def changes(old: Policy, new: Policy) -> list[Change]:
    before, after = (_settings(policy) for policy in (old, new))
    return [
        Change(key, before.get(key), after.get(key))
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]


def _settings(policy: Policy) -> dict[str, Any]:
    return dict(_flat(msgspec.to_builtins(policy, builtin_types=[Decimal])))


def _flat(table: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if key == "seats":
            value = {seat.pop("name"): seat for seat in value}
        if key == "max_tokens" and table["provider"] in ("command", "external"):
            continue  # only a model has a use for it
        if isinstance(value, dict):
            yield from _flat(value, f"{path}{key}.")
        else:
            yield f"{path}{key}", value


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]
