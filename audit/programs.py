"""Follow a command through launchers and interpreters, into the script that it runs."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from killgate.audit import disk, flow, own_commands
from killgate.audit.flow import Act, Doubt, Frame, Node
from killgate.audit.model import UNKNOWN, Place
from killgate.audit.scene import MAX_SCRIPT, TOO_INTRICATE, Scene, is_reader

_NOT_FOUND = "It may never start: killgate is not at that path, or on the scheduler's PATH."
SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
_DIALECTS = ("shell", "bash", "dash", "zsh")
# Programs that only start another: their options that take a value, and how many words follow.
_LAUNCHERS = {
    "env": ("-u -C --unset --chdir", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n --class --classdata", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
    "flock": ("-w -E --timeout --wait --conflict-exit-code", 1),
    "sudo": ("-u -g --user --group", 0),
    "stdbuf": ("-i -o -e", 0),
    "systemd-cat": ("-t -p", 0),
    "caffeinate": ("-t -w", 0),
    "taskset": ("", 1),
    "chrt": ("", 1),
    **dict.fromkeys(("nohup", "setsid", "time", "chronic", "busybox", "npx", "uvx"), ("", 0)),
}
_PRELOADS = re.compile(r"(?<!\S)(-r|--require|--import|--loader)\b")
_PRELOADED = "it loads other code before the script"
_PROJECT_RUNNERS = ("uv", "poetry", "pipenv", "pdm", "pipx")
# Of each family: its options that take a value, and the one that takes code.
_INTERPRETERS = {
    "shell": ("-o +o -O --rcfile", r"-[a-z]*c[a-z]*"),
    "python": ("-W -X", "-c"),
    "js": ("--env-file --input-type --config", "-e|--eval"),
    "other": ("-d -I", "-e|-r"),
}


def translate(scene: Scene, argv: Sequence[str], at: Place) -> Node:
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
    if name in _LAUNCHERS and not _is_namesake(scene, argv[0]):
        return _launched(scene, name, words, at)
    if name in _PROJECT_RUNNERS and words[:1] == ["run"]:
        return translate(scene, _after_options(words[1:], "--with --project --python")[1], at)
    if name == "run-parts":
        return _run_parts(scene, words, at)
    if name in ("test", "["):
        from killgate.audit import shell_tests

        return shell_tests.translate(scene, words, at)
    if family := _family(name):
        return _interpreted(scene, _dialect(scene, family, argv[0]), name, words, at)
    return _script(scene, _located(scene, argv[0]), None, words, at)


def _is_namesake(scene: Scene, program: str) -> bool:
    """A script of the job's own, such as `./env`, and not the installed tool."""
    installed = "/" not in program or re.search(r"(bin|shims)/[^/]*$", program)
    return not installed and scene.source(scene.path(program)) is not None


def _family(name: str) -> str | None:
    if name in SHELLS:
        return "shell"
    if re.fullmatch(r"(python|pypy)[\d.]*", name):
        return "python"
    if name in ("node", "nodejs", "bun", "deno", "tsx", "ts-node"):
        return "js"
    return "other" if re.fullmatch(r"(perl|ruby|php|lua|Rscript)[\d.]*", name) else None


def _dialect(scene: Scene, family: str, program: str) -> str:
    """`sh` is dash on some machines and bash on others."""
    if (name := os.path.basename(program)) in ("bash", "zsh"):
        return name
    found = _located(scene, program) if family == "shell" else UNKNOWN
    return "dash" if UNKNOWN not in found and os.path.realpath(found).endswith("/dash") else family


def _after_options(words: list[str], with_value: str) -> tuple[dict[str, str], list[str]]:
    options, rest = dict[str, str](), iter(words)
    for word in rest:
        if word == "--":
            break
        if not word.startswith("-") and word not in with_value.split():
            return options, [word, *rest]
        option, equals, value = word.partition("=")
        bundled = not word.startswith("--") and f"-{word[-1]}" == "-o" and "-o" in with_value
        takes = (option in with_value.split() or bundled) and not equals
        options[option] = next(rest, "") if takes else value
    return options, list(rest)


def _launched(scene: Scene, name: str, words: list[str], at: Place) -> Node:
    with_value, skipped = _LAUNCHERS[name]
    options, rest = _after_options(words, with_value)
    rest, environment, folder = rest[skipped:], dict(scene.environment), scene.folder
    if name == "sudo":
        environment = disk.login(options.get("-u") or options.get("--user") or "root", os.defpath)
    if name == "env":
        environment = {} if {"-i", "-", "--ignore-environment"} & set(options) else environment
        environment.pop(options.get("-u") or options.get("--unset", ""), None)
        folder = scene.path(options.get("-C") or options.get("--chdir", ""))
    while name in ("env", "sudo") and rest and re.match(r"\w+=", rest[0]):
        variable, _, value = rest.pop(0).partition("=")
        environment[variable] = value
    if name == "flock" and rest[:1] in (["-c"], ["--command"]):
        rest = ["/bin/sh", "-c", *rest[1:]]
    inner = translate(replace(scene, environment=environment, folder=folder), rest, at)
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


def _interpreted(scene: Scene, family: str, name: str, words: list[str], at: Place) -> Node:
    with_value, inline = _INTERPRETERS["shell" if family in _DIALECTS else family]
    if name in ("deno", "bun") and words[:1] == ["run"]:
        words = words[1:]
    options, rest = _after_options(words, with_value)
    if not rest:
        return Act(at, name)
    if ("-n" in options and family in _DIALECTS) or ("--check" in options and name == "node"):
        return flow.EITHER  # it only parses the script
    if family == "js" and _PRELOADS.search(" ".join(options)):
        return Doubt(at, _PRELOADED)
    if family == "python" and "-m" in options:
        return _module(scene, name, rest[0], rest[1:], at)
    strict = any(re.fullmatch(r"-[a-z]*e[a-z]*", option) for option in options)
    if any(re.fullmatch(inline, option) for option in options):
        return _code(scene, family, rest[0], rest[1:] or [name], at, strict=strict, inline=True)
    return _script(scene, scene.path(rest[0]), family, rest[1:], at, strict)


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
        known = [(kind, word) for word in shebang if (kind := _family(os.path.basename(word)))]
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
