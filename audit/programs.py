"""Follow a command through launchers and interpreters, into the script that it runs."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from killgate.audit import disk, flow, own_commands
from killgate.audit.flow import Act, Doubt, Frame, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import MAX_SCRIPT, TOO_INTRICATE, Scene, is_reader
from killgate.core.shell import interpreters, launchers, options

_NOT_FOUND = "It may never start: killgate is not at that path, or on the scheduler's PATH."
_DIALECTS = ("shell", "bash", "dash", "zsh")
_PRELOADS = re.compile(r"(?<!\S)(-r|--require|--import|--loader)\b")
_PRELOADED = "it loads other code before the script"


def translate(scene: Scene, argv: Sequence[str], at: Place) -> Node:
    """What starting this command does, as far as a pause is concerned."""
    if scene.is_spent():
        return Doubt(at, TOO_INTRICATE)
    if not argv:
        return flow.EITHER
    if exemption := scene.lever.exempt.get(tuple(argv)):
        return flow.Exempt(at, *exemption)
    name, words = os.path.basename(argv[0]), list(argv[1:])
    if name == "killgate":
        searched = scene.environment.get("PATH", UNKNOWN) + argv[0]
        if UNKNOWN not in searched and not os.path.isfile(_located(scene, argv[0])):
            scene.trail.notes.append(_NOT_FOUND)
        return own_commands.translate(scene, words, at)
    if UNKNOWN in name:
        return Doubt(at, "it starts a program that is chosen as it runs")
    launch = launchers.launch_of(argv)
    if launch and launch.launcher.direct and not _is_namesake(scene, argv[0]):
        return _launched(scene, launch, at)
    if name == "run-parts":
        return _run_parts(scene, words, at)
    if name in ("test", "["):
        from killgate.audit import shell_tests

        return shell_tests.translate(scene, words, at)
    if invocation := interpreters.invocation_of(argv):
        return _interpreted(scene, invocation, argv[0], at)
    return _script(scene, _located(scene, argv[0]), None, words, at)


def _is_namesake(scene: Scene, program: str) -> bool:
    """A script of the job's own, such as `./env`, and not the installed tool."""
    installed = "/" not in program or re.search(r"(bin|shims)/[^/]*$", program)
    return not installed and scene.source(scene.path(program)) is not None


def _dialect(scene: Scene, family: str, program: str) -> str:
    """`sh` is dash on some machines and bash on others."""
    if (name := os.path.basename(program)) in ("bash", "zsh"):
        return name
    found = _located(scene, program) if family == "shell" else UNKNOWN
    return "dash" if UNKNOWN not in found and os.path.realpath(found).endswith("/dash") else family


def _launched(scene: Scene, launch: launchers.Launch, at: Place) -> Node:
    name, environment = launch.name, dict(scene.environment)
    if name == "sudo":
        users = options.values(launch.options, "-u", "--user") or ["root"]
        environment = disk.login(users[-1], os.defpath)
    if name == "env":
        if options.values(launch.options, "-i", "-", "--ignore-environment"):
            environment = {}
        for variable in options.values(launch.options, "-u", "--unset"):
            environment.pop(variable, None)
    for assignment in launch.assignments:
        variable, _, value = assignment.partition("=")
        environment[variable] = value
    argv = ["/bin/sh", "-c", " ".join(launch.code)] if launch.code else launch.argv
    inside = replace(scene, environment=environment, folder=scene.path(launch.folder))
    inner = translate(inside, argv, at)
    if name == "setsid":  # it may fork, and then tells nothing of how the command ended
        return flow.Aside(inner)
    # These may fail without having run it, so failure tells nothing about the flags.
    return flow.both(flow.EITHER, inner) if name in ("flock", "timeout", "sudo") else inner


def _run_parts(scene: Scene, words: list[str], at: Place) -> Node:
    scene.trail.programs.append(os.path.basename(words[-1].rstrip("/")) if words else "run-parts")
    folder = scene.path(words[-1]) if words else UNKNOWN
    if UNKNOWN in folder or not os.access(folder, os.R_OK):
        return Act(at, "run-parts", "its folder cannot be read")
    scripts = [p for p in disk.listing(folder) if os.path.isfile(p) and os.access(p, os.X_OK)]
    nodes = (Frame("process", translate(scene, [path], at), path) for path in scripts)
    return flow.series(*map(flow.Aside, nodes))


def _interpreted(
    scene: Scene, invocation: interpreters.Invocation, program: str, at: Place
) -> Node:
    name, words = os.path.basename(program), invocation.arguments
    family = _dialect(scene, invocation.family, program)
    if invocation.runs_input:
        return Act(at, name)
    if invocation.has("-n" if family in _DIALECTS else "--check") and family != "other":
        return flow.EITHER  # it only parses the script
    if family == "js" and _PRELOADS.search(" ".join(option for option, _ in invocation.options)):
        return Doubt(at, _PRELOADED)
    if invocation.module:
        return _module(scene, name, invocation.module, words, at)
    strict = invocation.has("-e")
    if invocation.code is not None:
        argv = words or [name]
        return _code(scene, family, invocation.code, argv, at, strict=strict, inline=True)
    return _script(scene, scene.path(invocation.script), family, words, at, strict)


def _module(scene: Scene, python: str, dotted: str, words: list[str], at: Place) -> Node:
    """`python -m` imports the module's packages first, and looks in the current folder."""
    if dotted == "killgate":
        return own_commands.translate(scene, words, at)
    stem = scene.path(dotted.replace(".", "/"))
    path = f"{stem}/__main__.py" if os.path.isdir(stem) else f"{stem}.py"
    if not os.path.exists(path):
        scene.trail.programs.append(os.path.basename(stem))
        return Doubt(at, f"{python} runs an installed module, which the audit does not follow")
    package = dotted if os.path.isdir(stem) else dotted.rpartition(".")[0]
    imported = _code(scene, "python", package and f"import {package}", [], at, inline=True)
    folders = f"{scene.folder}:{scene.environment.get('PYTHONPATH', '')}"
    inner = replace(scene, environment={**scene.environment, "PYTHONPATH": folders})
    return flow.series(imported, _script(inner, path, "python", words, at))


def _located(scene: Scene, program: str) -> str:
    if "/" in program:
        return scene.path(program)
    folders = scene.environment.get("PATH", os.defpath).split(":")
    paths = (scene.path(os.path.join(folder, program)) for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), program)


def _script(
    scene: Scene, path: str, family: str | None, words: list[str], at: Place, strict: bool = False
) -> Node:
    name = os.path.basename(path)
    scene.trail.programs.append(name)
    if UNKNOWN in path:
        return Doubt(at, f"{name} is in a folder that is set as it runs")
    if not os.path.isabs(path):
        return scene.act(at, name, " ".join(words), "not on its PATH")
    try:
        start = disk.head(path, 256)
    except (FileNotFoundError, NotADirectoryError):
        return Act(at, name, "no such file")
    except (OSError, ValueError):
        return Doubt(at, f"{path} cannot be read")
    if b"\0" in start:
        return scene.act(at, name, " ".join(words))
    code = scene.source(path)
    if code is None:
        return Doubt(at, f"{path} is not text, or is over {MAX_SCRIPT // 1000} kB")
    if is_reader(code):
        return flow.negated(
            scene.ask_reader(code, [own_commands.split(words)[1].get("--scope")], at)
        )
    if family is None:
        shebang = code.partition("\n")[0][2:].split() if code.startswith("#!") else ["/bin/sh"]
        known = [(kind, word) for word in shebang if (kind := interpreters.family_of(word))]
        family = _dialect(scene, *known[0]) if known else "other"
        strict = any(re.fullmatch(r"-[a-z]*e[a-z]*", word) for word in shebang)
    return _code(scene, family, code, [path, *words], Place(path), strict=strict, inline=False)


def _code(
    scene: Scene,
    family: str,
    code: str,
    argv: list[str],
    at: Place,
    *,
    inline: bool,
    strict: bool = False,
) -> Node:
    if len(code) > MAX_SCRIPT:
        return Doubt(at, TOO_INTRICATE)
    if UNKNOWN in code:
        return Doubt(at, "it runs code that is put together as it runs")
    if family in _DIALECTS:
        from killgate.audit.shell import Shell

        shell = Shell(scene.deeper(), argv, strict, family)
        first = [shell.start_up(at)] if family == "bash" else []
        body = flow.series(*first, shell.script(code, at, inline))
    elif family == "python":
        from killgate.audit.python_script import Python

        body = flow.series(Python(scene.deeper(), at, inline).script(code), flow.EITHER)
    elif family == "js":
        shebang = code.partition("\n")[0] if code.startswith("#!") else ""
        if _PRELOADS.search(f"{scene.environment.get('NODE_OPTIONS', '')} {shebang}"):
            return Doubt(at, _PRELOADED)
        from killgate.audit.js_script import JavaScript

        body = flow.series(JavaScript(scene.deeper(), at, inline).script(code), flow.EITHER)
    else:
        uncommented = re.sub(r"(?m)^[ \t]*(#|//).*", "", code)
        body = scene.act(at, "its code" if inline else os.path.basename(at.file), uncommented)
    return Frame("process", body)
