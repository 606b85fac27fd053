"""Read killgate.toml and put it in force, or write it back from a policy on the ledger."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import msgspec

from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.masking import Masker
from killgate.engine.parsing import limits
from killgate.engine.policy import applied_policy, rule_settings
from killgate.engine.policy.applied_policy import Applied, SettingChange
from killgate.engine.policy.settings import Policy
from killgate.engine.records import hosts
from killgate.engine.workspace.workspace import FAULTS, Workspace

_HEADING = "# Written by `killgate recover`, from the policy on the ledger.\n"


def as_in_force(workspace: Workspace, policy: Policy) -> Applied:
    """Make the record of a recovered policy, so that `edits_are_waiting` is right about it."""
    with suppress(*FAULTS):
        edited = read_file(workspace)
        if edited.policy == policy:
            return edited
    return applied_policy.as_applied(policy, source=b"")


def write_config(workspace: Workspace, policy: Policy) -> str | None:
    """Make killgate.toml hold this policy. Returns the old file's new name, if it differed."""
    with suppress(*FAULTS):
        if read_file(workspace).policy == policy:
            return None
    config, set_aside = workspace.home.config, None
    if os.path.lexists(config):
        set_aside = f"killgate.replaced-{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.toml"
        config.rename(config.with_name(set_aside))
    files.replace(config, as_toml(policy).encode())
    return set_aside


def as_toml(policy: Policy) -> str:
    """Write out the settings of a policy that differ from their defaults."""
    return "\n".join([_HEADING.rstrip(), *_toml_lines(policy, "")]) + "\n"


def as_table(name: str, settings: msgspec.Struct) -> str:
    """Write out one table of settings, to be added to a file."""
    return "\n".join([f"[{name}]", *_toml_lines(settings, f"{name}.")]) + "\n"


def read_policy(path: Path) -> Policy:
    """Read and check any file of settings, such as one that `whatif` is to try."""
    return _parsed(limits.as_text(limits.read_bytes(path), path), path)


def _parsed(text: str, path: Path) -> Policy:
    from killgate.engine.parsing import toml_file

    policy = toml_file.load(text, Policy, path)
    try:
        rule_settings.check_rules(policy.rules)
        rule_settings.check_builtin(policy.builtin)
    except KillgateError as error:
        raise KillgateError(f"{path}: {error}") from None
    return policy


def read_file(workspace: Workspace) -> Applied:
    """Read and check killgate.toml, and return the record that would put it in force."""
    import tomllib

    path = workspace.home.config
    content = limits.read_bytes(path)
    text = limits.as_text(content, path)
    policy = _parsed(text, path)
    if "loop_lag" in tomllib.loads(text).get("sre", {}):
        sre = msgspec.structs.replace(policy.sre, loop_lag_is_set=True)
        policy = msgspec.structs.replace(policy, sre=sre)
    edited = applied_policy.as_applied(policy, content)
    mask = workspace.secrets.masker(edited.secret_names)
    # A value that is on the ledger already is let through, as refusing it would not remove it.
    recorded = _settings_in_force(workspace.home)
    for key, value in applied_policy.flat_settings(policy).items():
        if value != recorded.get(key) and _holds_a_secret(mask, key, value):
            raise KillgateError(
                f"{path}: {key} holds a secret, and the policy goes on the ledger for good. "
                "Keep the secret in secrets.env or the environment, and name it in an `_env` key "
                "or read it in a script."
            )
    return edited


def apply(workspace: Workspace) -> tuple[Applied, list[SettingChange]]:
    """Put killgate.toml in force. Returns its record, and the settings that changed."""
    edited, joined = read_file(workspace), hosts.membership(workspace.home)
    if edited.policy.store.url_env != (joined and joined.url_env):
        advice = f'Keep url_env = "{joined.url_env}".' if joined else "Run `killgate hosts move`."
        raise KillgateError(f"{workspace.home.config}: `apply` cannot change the store. {advice}")
    with workspace.write() as tx:
        old = tx.newest(applied_policy.key(workspace.node), Applied)
        if old and old.policy == edited.policy:  # a new release's defaults change the digest
            edited = msgspec.structs.replace(edited, id=old.id)
        if old != edited:
            applied_policy.record(tx, workspace.node, edited)
    with workspace.write() as tx:  # under the lock, so that two applies cannot leave the older copy
        applied_policy.copy_for_lever(workspace.home, workspace.applied(tx).policy)
    return edited, applied_policy.changes(old.policy if old else Policy(), edited.policy)


def _toml_lines(table: object, path: str) -> Iterator[str]:
    inner: list[str] = []
    for name, value in _entries(table).items():
        key = name if name.isascii() and name.isidentifier() else _toml_value(name)
        if _is_table(value):
            inner += ["", f"[{path}{key}]", *_toml_lines(value, f"{path}{key}.")]
        elif isinstance(value, tuple) and value and _is_table(value[0]):
            for item in value:
                inner += ["", f"[[{path}{key}]]", *_toml_lines(item, f"{path}{key}.")]
        else:
            yield f"{key} = {_toml_value(value)}"
    yield from inner


def _holds_a_secret(mask: Masker, key: str, value: object) -> bool:
    data = msgspec.json.decode(msgspec.json.encode(value))
    if key.startswith(("hook.", "rules.")) and isinstance(data, list):  # not one command's words
        return any(mask.data(item) != item for item in data)
    return bool(mask.data(data) != data)


def _settings_in_force(home: Home) -> dict[str, object]:
    try:
        policy = msgspec.json.decode(home.applied.read_bytes(), type=Policy)
    except (OSError, msgspec.DecodeError):
        return {}
    return applied_policy.flat_settings(policy)


def _is_table(value: object) -> bool:
    return isinstance(value, dict | msgspec.Struct)


def _entries(table: object) -> dict[str, object]:
    if isinstance(table, dict):
        return table
    assert isinstance(table, msgspec.Struct)
    values = ((field, getattr(table, field.name)) for field in msgspec.structs.fields(table))
    return {
        field.encode_name: value
        for field, value in values
        if value != field.default and value != {}
    }


def _toml_value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml_value, value))}]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    # JSON spells text, numbers and booleans as TOML does, but for the delete character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
