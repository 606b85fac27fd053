"""Read the apps out of pm2's files. They may be JavaScript, of which only literals are read."""

import os
from typing import Any, NamedTuple

from tree_sitter import Node

from killgate.audit import disk, syntax
from killgate.audit.model import UNKNOWN
from killgate.core.errors import KillgateError


class App(NamedTuple):
    fields: Any  # a dict, unless the file is wrong or computes it
    line: int


def apps(path: str) -> list[App]:
    code, suffix = disk.text(path), os.path.splitext(path)[1].lower()
    try:
        if suffix in (".yml", ".yaml"):
            return _from_yaml(code, path)
        return _from_js(code, path, is_program=suffix in (".js", ".cjs", ".mjs", ".ts"))
    except RecursionError:
        raise KillgateError(f"{path} is nested too deeply.") from None


def _from_js(code: str, path: str, *, is_program: bool) -> list[App]:
    root = syntax.parse(code if is_program else f"module.exports={code}")
    if root.has_error:
        line = syntax.line(syntax.first_error(root))
        raise KillgateError(f"{path}:{line}: this is neither JSON nor JavaScript.")
    exported = [value for statement in syntax.parts(root) if (value := _exported(statement))]
    if len(exported) != 1 or (is_program and ".apps" in code):
        raise KillgateError(
            f"{path} computes its apps, and an audit runs no code. "
            "Run `pm2 save`, and audit dump.pm2."
        )
    top = _pairs(exported[0]).get("apps", exported[0])
    nodes = syntax.parts(top) if top.type == "array" else [top]
    return [App(_value(node), syntax.line(node)) for node in nodes]


def _exported(statement: Node) -> Node | None:
    if statement.type == "export_statement":
        return statement.child_by_field_name("value")
    for inner in syntax.parts(statement)[:1]:
        if syntax.text(inner.child_by_field_name("left")) == "module.exports":
            return inner.child_by_field_name("right")
    return None


def _pairs(node: Node) -> dict[str, Node]:
    found = {}
    for pair in syntax.parts(node) if node.type == "object" else []:
        key, value = pair.child_by_field_name("key"), pair.child_by_field_name("value")
        if key and value:
            found[syntax.js_string(key) if key.type == "string" else syntax.text(key)] = value
        else:  # a spread or a shorthand, which may set anything
            found[UNKNOWN] = pair
    return found


def _value(node: Node) -> Any:
    if node.type == "object":
        return {key: _value(value) for key, value in _pairs(node).items()}
    if node.type == "array":
        return [_value(item) for item in syntax.parts(node)]
    if node.type == "string" or (node.type == "template_string" and "${" not in syntax.text(node)):
        return syntax.js_string(node)
    if node.type in ("number", "true", "false"):
        return syntax.text(node)
    return None if node.type == "null" else UNKNOWN


def _from_yaml(code: str, path: str) -> list[App]:
    import yaml

    def value(node: yaml.Node, depth: int = 0) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if depth > 1:  # nothing deeper is needed, and aliases can multiply without end
            return UNKNOWN
        if isinstance(node, yaml.SequenceNode):
            return [value(item, depth + 1) for item in node.value]
        pairs = ((str(key.value), value(item, depth + 1)) for key, item in node.value)
        return {UNKNOWN if key == "<<" else key: item for key, item in pairs}

    try:
        top = yaml.compose(code, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise KillgateError(f"{path}:{mark.line + 1 if mark else 1}: this is not YAML.") from None
    if isinstance(top, yaml.MappingNode):
        top = next((item for key, item in top.value if key.value == "apps"), top)
    nodes = top.value if isinstance(top, yaml.SequenceNode) else [top] if top else []
    return [App(value(node), node.start_mark.line + 1) for node in nodes]
