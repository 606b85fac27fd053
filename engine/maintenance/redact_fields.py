"""Which parts of a record may be redacted: its free text, and nothing that a rule reads.

The record's type says which values are text. Numbers and fixed words, such as a ruling's status,
are never offered for editing. Nor are the names by which records refer to each other.
"""

from collections.abc import Callable
from functools import cache

import msgspec
from msgspec import Raw, inspect

from killgate.engine.records import kinds
from killgate.store.record import Body, Record

Edit = Callable[[str], str]

# Fields whose text identifies something, or is parsed again.
FIXED = frozenset(
    {"id", "kind", "scope", "node", "name", "seat", "roster", "blocking_model", "target", "type"}
    | {"digest", "case", "sha256", "policy", "terminal_job", "files", "holds", "kill_hold"}
    | {"sources_digest", "uncovered", "agent", "rule", "call", "save", "overwritten"}
    | {"escalation", "escalations", "plea", "review", "capped", "notice", "choice", "how"}
    | {"signal", "metric", "thesis", "legs", "window", "condition", "status", "result", "alarms"}
    | {"schedules", "every"}
    | {"day", "hold", "timestamp", "last_known_head", "on_approve", "on_deny"}
)
_VERDICT_KINDS = ("verdict", "publication", "published")  # their `file` is where the verdict goes
_ANYTHING = inspect.AnyType()
_DECODER = msgspec.json.Decoder(float_hook=Raw)  # so that each number keeps its exact digits


def edited(record: Record, edit: Edit) -> str:
    """The record's `data` with `edit` applied to its free text. It still decodes as before."""
    kind = kinds.BY_NAME.get(record.kind)
    if kind and kind.protected:
        return record.data
    shape = kind.body if kind else None
    fixed = FIXED | {"file"} if record.kind in _VERDICT_KINDS else FIXED
    try:
        before = _DECODER.decode(record.data)
        after = _Editor(edit, fixed).value(before, _layout(shape) if shape else _ANYTHING)
        data = msgspec.json.encode(after)
        if shape:
            msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, RecursionError):
        return record.data  # the caller finds the text still there, and says so
    return record.data if data == msgspec.json.encode(before) else data.decode()


class _Editor:
    """Walks decoded JSON beside the type that describes it."""

    def __init__(self, edit: Edit, fixed: frozenset[str]) -> None:
        self._edit = edit
        self._fixed = fixed

    def value(self, value: object, layout: inspect.Type) -> object:
        """A copy of `value`, whose type is `layout`, with its free text edited."""
        match layout, value:
            case inspect.UnionType(), _:
                for option in layout.types:  # no two of them accept the same kind of JSON value
                    value = self.value(value, option)
            case inspect.Metadata(), _:
                return self.value(value, layout.type)
            case inspect.StrType(), str():
                return self._edit(value)
            case inspect.StructType(), dict():
                return self._struct(value, layout)
            case inspect.DictType(value_type=inspect.AnyType() | inspect.CustomType()), dict():
                return self._untyped(value)
            case inspect.DictType(), dict():
                return {name: self.value(item, layout.value_type) for name, item in value.items()}
            case inspect.CollectionType(), list():
                return [self.value(item, layout.item_type) for item in value]
            case inspect.TupleType(), list():
                return list(map(self.value, value, layout.item_types))
            case inspect.AnyType() | inspect.CustomType(), _:
                return self._untyped(value)
        return value

    def _struct(self, value: dict[str, object], layout: inspect.StructType) -> object:
        types = {field.encode_name: field.type for field in layout.fields}
        types.pop("scripts", None)  # its keys are paths, which are free text too
        result = dict(value)
        for name, item in value.items():
            if name not in self._fixed:
                result[name] = self.value(item, types.get(name, _ANYTHING))
        return result

    def _untyped(self, value: object) -> object:
        """Edit all of a user's own JSON, where a key or a number can be the secret too."""
        if isinstance(value, dict):
            return {self._edit(name): self._untyped(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._untyped(item) for item in value]
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        changed = self._edit(text)
        return value if changed == text else changed


@cache
def _layout(shape: type[Body]) -> inspect.Type:
    return inspect.type_info(shape)
