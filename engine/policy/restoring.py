"""Put a backup's policy in force in a new home, with a killgate.toml that says the same."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

import msgspec

from killgate.core import files
from killgate.engine.policy import editing
from killgate.engine.policy.model import Applied, Policy
from killgate.engine.site import FAULTS, Site

_HEADING = "# Written by `killgate recover`, from the policy on the ledger.\n"


def as_in_force(site: Site, policy: Policy) -> Applied:
    """The record of a policy, which says whether killgate.toml has edits waiting."""
    with suppress(*FAULTS):
        edited = editing.read_file(site)
        if edited.policy == policy:
            return edited
    return editing.as_applied(policy, source=b"")


def write_config(site: Site, policy: Policy) -> str | None:
    """Make killgate.toml hold this policy. Returns the old file's new name, if it differed."""
    with suppress(*FAULTS):
        if editing.read_file(site).policy == policy:
            return None
    config, set_aside = site.home.config, None
    if os.path.lexists(config):
        set_aside = f"killgate.replaced-{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.toml"
        config.rename(config.with_name(set_aside))
    files.replace(config, as_toml(policy).encode())
    return set_aside


def as_toml(policy: Policy) -> str:
    """The settings that differ from their defaults."""
    return "\n".join([_HEADING.rstrip(), *_table(policy, "")]) + "\n"


def _table(table: object, path: str) -> Iterator[str]:
    inner: list[str] = []
    for name, value in _entries(table).items():
        key = name if name.isascii() and name.isidentifier() else _value(name)
        if _is_table(value):
            inner += ["", f"[{path}{key}]", *_table(value, f"{path}{key}.")]
        elif isinstance(value, tuple) and value and _is_table(value[0]):
            for item in value:
                inner += ["", f"[[{path}{key}]]", *_table(item, f"{path}{key}.")]
        else:
            yield f"{key} = {_value(value)}"
    yield from inner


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


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    # JSON spells text, numbers and booleans as TOML does, but for the delete character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
