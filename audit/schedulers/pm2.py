"""Reads pm2's apps, from a saved dump or an ecosystem file. JavaScript is never run."""

import ast
import os
import re
import shlex
from collections.abc import Iterator

from killgate.audit import disk, javascript
from killgate.audit.constants import Constants, Imported, Value
from killgate.audit.javascript_tokens import JavaScriptError
from killgate.audit.model import UNKNOWN, USER, JobSource, JobStep, Place, ScheduledJob
from killgate.audit.schedulers import cron
from killgate.core.errors import KillgateError

_INTERPRETERS = {".py": "python3", ".sh": "bash", ".rb": "ruby", ".php": "php", ".pl": "perl"}
_INTERPRETERS |= {".js": "node", ".cjs": "node", ".mjs": "node", ".ts": "bun"}
_KEPT_SETTINGS = ("restart_delay", "max_memory_restart", "pm_exec_path")
_USE_THE_DUMP = "Run `pm2 save`, and audit dump.pm2."


def read(source: JobSource) -> Iterator[ScheduledJob]:
    """The apps in a file, or in the dump of a pm2 home."""
    path = source.path
    if path == USER:
        path = os.path.abspath(os.environ.get("PM2_HOME") or os.path.expanduser("~/.pm2"))
    if source.path == USER or os.path.isdir(path):
        path = os.path.join(path, "dump.pm2")
    if source.path == USER and not os.path.lexists(path):
        return
    is_yaml = path.lower().endswith((".yml", ".yaml"))
    try:
        apps = _yaml_apps(path) if is_yaml else _javascript_apps(path)
    except RecursionError:
        raise KillgateError(f"{path} is nested too deeply.") from None
    seen = set()
    for app, line in apps:
        job = _job(source, app if isinstance(app, dict) else {}, Place(path, line))
        if job.unreadable or (job.name, job.command) not in seen:  # a dump repeats each instance
            seen.add((job.name, job.command))
            yield job


def _job(source: JobSource, app: dict[str, Value], place: Place) -> ScheduledJob:
    script = _field(app, "pm_exec_path", "script")
    name = _field(app, "name") or os.path.splitext(os.path.basename(script))[0]
    name = name.replace(UNKNOWN, "") or f"line-{place.line}"
    if not script or UNKNOWN in script or UNKNOWN in app:
        why = f"Its `script` is missing or computed. {_USE_THE_DUMP}"
        return ScheduledJob(source=source, name=name, place=place, unreadable=why)
    folder = os.path.normpath(
        os.path.join(os.path.dirname(place.file), _field(app, "pm_cwd", "cwd"))
    )
    argv = [*_command(app, script, folder), *_words(app.get("args"))]
    environment = disk.login(None, os.environ.get("PATH", os.defpath))
    variables = app.get("env") or {}
    if isinstance(variables, dict):
        environment |= {key: value for key, value in variables.items() if isinstance(value, str)}
    else:  # computed, so it may name any home
        environment["KILLGATE_HOME"] = UNKNOWN
    when = _field(app, "cron_restart", "cron")
    when = "" if when == "0" else when
    stop_codes = _words(app.get("stop_exit_codes"))
    autorestart = _field(app, "autorestart").lower() != "false"
    is_cluster = _field(app, "instances") not in ("", "1") and argv[0] == "node"
    return ScheduledJob(
        source=source,
        name=name,
        place=place,
        command=shlex.join(argv),
        steps=(JobStep(tuple(argv), place),),
        environment=environment,
        folder=folder,
        schedule=when or "service",
        schedules=cron.schedules(when) if when else (),
        is_daemon=not when or (autorestart and "0" not in stop_codes),
        restarts=autorestart and "0" not in stop_codes,
        restarts_on_failure=autorestart,
        success_codes=frozenset(stop_codes),
        settings={
            "exec_mode": _field(app, "exec_mode") or ("cluster" if is_cluster else "fork"),
            **{key: _field(app, key) for key in _KEPT_SETTINGS},
        },
    )


def _command(app: dict[str, Value], script: str, folder: str) -> list[str]:
    """What pm2 starts for the app's script, without its arguments."""
    if " " in script and "pm_exec_path" not in app and not os.path.isfile(script):
        return ["bash", "-c", script]
    local = os.path.normpath(os.path.join(folder, script))
    program = local if "/" in script or "." in script or os.path.exists(local) else script
    by_suffix = _INTERPRETERS.get(os.path.splitext(script)[1], "none")
    interpreter = _field(app, "exec_interpreter", "interpreter") or by_suffix
    if interpreter == "none":
        return [program]
    return [interpreter, *_words(app.get("node_args") or app.get("interpreter_args")), program]


def _field(app: dict[str, Value], *keys: str) -> str:
    """The first of these fields that is set, as text."""
    value = next((app[key] for key in keys if app.get(key) is not None), "")
    return value if isinstance(value, str) else UNKNOWN


def _words(value: Value) -> list[str]:
    if isinstance(value, list):
        return [item if isinstance(item, str) else UNKNOWN for item in value]
    try:
        return shlex.split(value) if isinstance(value, str) else [UNKNOWN] if value else []
    except ValueError:
        return [UNKNOWN]


def _javascript_apps(path: str) -> list[tuple[Value, int]]:
    """Each app with its line. pm2 reads even its JSON files as JavaScript."""
    code = disk.text(path)
    is_program = path.lower().endswith((".js", ".cjs", ".mjs", ".ts"))
    try:
        statements = javascript.parse(code if is_program else f"module.exports={code}")
    except JavaScriptError as error:
        raise KillgateError(f"{path}:{error.line}: this is neither JSON nor JavaScript.") from None
    nodes = (node for statement in statements for node in ast.walk(statement))
    unread = [node for node in nodes if isinstance(node, ast.Call) and javascript.is_unread(node)]
    if unread and not is_program:
        raise KillgateError(f"{path}:{unread[0].lineno}: this is neither JSON nor JavaScript.")
    constants = Constants(
        path,
        folder=UNKNOWN,
        environment=None,
        require=lambda specifier: Imported(specifier.removeprefix("node:")),
    )
    exported = []
    for statement in statements:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name("module"), "exports")], value):
                exported.append(value)
            case ast.Assign([ast.Name(name)], value):
                known = constants.value(value)
                # An array or an object could be changed by any later line.
                constants.names[name] = known if isinstance(known, str | Imported) else UNKNOWN
            case ast.AugAssign(ast.Name(name)):
                constants.names[name] = UNKNOWN
            case ast.Expr(ast.Constant() | ast.Call(ast.Name("require"))):
                pass
            case _:  # it may set any variable
                strings = [n for n, v in constants.names.items() if isinstance(v, str)]
                constants.names |= {n: UNKNOWN for n in strings if not n.startswith("__")}
    if len(exported) != 1 or (is_program and re.search(r"\.apps\b", code)):
        raise KillgateError(f"{path} computes its apps, and an audit runs no code. {_USE_THE_DUMP}")
    top = exported[0]
    if isinstance(top, ast.Dict):
        pairs = zip(top.keys, top.values, strict=True)
        top = next((item for key, item in pairs if key and constants.value(key) == "apps"), top)
    apps = top.elts if isinstance(top, ast.List) else [top]
    return [(constants.value(app), app.lineno) for app in apps]


def _yaml_apps(path: str) -> list[tuple[Value, int]]:
    import yaml  # slow to import, and seldom needed

    def value(node: yaml.Node, depth: int = 0) -> Value:
        if isinstance(node, yaml.ScalarNode):
            return str(node.value)
        if depth > 1:  # nothing deeper is needed, and aliases can multiply without end
            return UNKNOWN
        if isinstance(node, yaml.SequenceNode):
            return [value(item, depth + 1) for item in node.value]
        pairs = ((str(key.value), value(item, depth + 1)) for key, item in node.value)
        return {UNKNOWN if key == "<<" else key: item for key, item in pairs}

    try:
        top = yaml.compose(disk.text(path), yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise KillgateError(f"{path}:{mark.line + 1 if mark else 1}: this is not YAML.") from None
    if isinstance(top, yaml.MappingNode):
        top = next((item for key, item in top.value if key.value == "apps"), top)
    nodes = top.value if isinstance(top, yaml.SequenceNode) else [top] if top else []
    return [(value(node), node.start_mark.line + 1) for node in nodes]
