"""Follows a command through launchers and interpreters, into the script that it runs."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from killgate.audit import disk
from killgate.audit.analysis import flow, killgate_calls, script, shell, shell_words
from killgate.audit.analysis.context import (
    MAX_SCRIPT,
    TOO_COMPLEX,
    JobContext,
    is_reader,
    script_text,
)
from killgate.audit.analysis.flow import Act, Frame, Node, Unknown
from killgate.audit.model import UNKNOWN, Place
from killgate.core.shell import interpreters, launchers, options

_NOT_FOUND = "It may never start: killgate is not at that path, or on the scheduler's PATH."
_PRELOAD_OPTIONS = re.compile(
    r"(?<!\S)(-r|--require|--import|--(experimental-)?loader|--preload)\b"
)
# These have another daemon or machine do the work, out of reach of a freeze.
_HANDS_OFF = re.compile(
    r"docker(-compose)?|podman(-compose)?|nerdctl|kubectl|oc|lxc|incus|machinectl|ssh|sshpass"
    r"|systemd-run|launchctl|at|batch|sbatch|tmux|screen|ansible(-playbook)?"
)
_QUOTED_HAND_OFF = re.compile(r"""["'`](docker|podman|kubectl|ssh|systemd-run)["' ]""")


def translate(context: JobContext, argv: Sequence[str], at: Place) -> Node:
    """What starting this command does, as far as a pause is concerned."""
    if context.over_limit():
        return Unknown(at, TOO_COMPLEX)
    if not argv:
        return flow.EITHER
    if exemption := context.flags.exempt_commands.get(tuple(argv)):
        context.trace.signs_of_a_check += 1
        return flow.Exempt(at, *exemption, is_watched=False)
    name, arguments = os.path.basename(argv[0]), list(argv[1:])
    if name == "killgate":
        searched = context.environment.get("PATH", UNKNOWN) + argv[0]
        if UNKNOWN not in searched and not os.path.isfile(_located(context, argv[0])):
            context.trace.notes.append(_NOT_FOUND)
        return killgate_calls.translate(context, arguments, at)
    if UNKNOWN in name:
        return Unknown(at, "it starts a program that is chosen as it runs")
    launch = launchers.launch_of(argv)
    if launch and launch.launcher.direct and not _is_namesake(context, argv[0]):
        return _launched(context, launch, at)
    if _HANDS_OFF.fullmatch(name) or (name == "systemctl" and "start" in arguments):
        context.trace.handed_to.append(name)
    if name == "run-parts":
        return _run_parts(context, arguments, at)
    if name in ("test", "["):
        return shell_words.file_tests(context, arguments, at)
    if invocation := interpreters.invocation_of(argv):
        return _interpreted(context, argv[0], invocation, at)
    return _script(context, _located(context, argv[0]), arguments, at)


def _located(context: JobContext, program: str) -> str:
    """The program's path, or its bare name if it is not on the PATH."""
    if "/" in program:
        return context.path(program)
    folders = context.environment.get("PATH", os.defpath).split(":")
    paths = (context.path(os.path.join(folder, program)) for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), program)


def _is_namesake(context: JobContext, program: str) -> bool:
    """Whether it is a script of the job's own, such as `./env`, and not the installed tool."""
    installed = "/" not in program or re.search(r"(bin|shims)/[^/]*$", program)
    return not installed and script_text(context.path(program)) is not None


def _launched(context: JobContext, launch: launchers.Launch, at: Place) -> Node:
    environment = dict(context.environment)
    if launch.name == "sudo":
        users = options.values(launch.options, "-u", "--user") or ["root"]
        environment = disk.login(users[-1], os.defpath)
    if launch.name == "env":
        if options.values(launch.options, "-i", "-", "--ignore-environment"):
            environment = {}
        for variable in options.values(launch.options, "-u", "--unset"):
            environment.pop(variable, None)
    for assignment in launch.assignments:
        variable, _, value = assignment.partition("=")
        environment[variable] = value
    argv = ["/bin/sh", "-c", " ".join(launch.code)] if launch.code else launch.argv
    inside = replace(context, environment=environment, folder=context.path(launch.folder))
    inner = inside.start(argv, at)
    if launch.name == "setsid":  # it may fork, and then tells nothing of how the command ended
        return flow.Background(inner)
    if launch.name in ("flock", "timeout", "sudo"):  # these may fail without running the command
        return flow.both(flow.EITHER, inner)
    return inner


def _run_parts(context: JobContext, arguments: list[str], at: Place) -> Node:
    name = os.path.basename(arguments[-1].rstrip("/")) if arguments else "run-parts"
    context.trace.programs.append(name)
    folder = context.path(arguments[-1]) if arguments else UNKNOWN
    if UNKNOWN in folder or not os.access(folder, os.R_OK):
        return Act(at, "run-parts", note="its folder cannot be read")
    scripts = [p for p in disk.listing(folder) if os.path.isfile(p) and os.access(p, os.X_OK)]
    parts = (Frame("process", context.start([path], at), part=path) for path in scripts)
    return flow.in_order(*map(flow.Background, parts))


def _interpreted(
    context: JobContext, program: str, invocation: interpreters.Invocation, at: Place
) -> Node:
    name = os.path.basename(program)
    if invocation.runs_input:
        return Act(at, name)
    only_parses = {"shell": "-n", "js": "--check"}.get(invocation.family)
    if only_parses and invocation.has(only_parses):
        return flow.EITHER
    if invocation.module:
        return _python_module(context, program, invocation, at)
    interpreter = [program, *(option for option, _ in invocation.options)]
    if invocation.code is None:
        path = context.path(invocation.script)
        return _script(context, path, invocation.arguments, at, interpreter)
    argv = invocation.arguments or [name]
    return _code(context, interpreter, invocation.code, argv, at, inline=True)


def _python_module(
    context: JobContext, python: str, invocation: interpreters.Invocation, at: Place
) -> Node:
    """`python -m a.b` looks in the current folder first, and runs a/__init__.py before a/b.py."""
    if invocation.module == "killgate":
        return killgate_calls.translate(context, invocation.arguments, at)
    names = invocation.module.split(".")
    stem = context.path("/".join(names))
    path = f"{stem}/__main__.py" if os.path.isdir(stem) else f"{stem}.py"
    if not os.path.exists(path):
        context.trace.programs.append(names[-1])
        name = os.path.basename(python)
        return Unknown(at, f"{name} runs an installed module, which the audit does not follow")
    folders = f"{context.folder}:{context.environment.get('PYTHONPATH', '')}"
    context = replace(context, environment={**context.environment, "PYTHONPATH": folders})
    signs = context.trace.signs_of_a_check
    main = _script(context, path, invocation.arguments, at, [python])
    if context.trace.signs_of_a_check == signs or not isinstance(main, Frame):
        return main
    packages = [context.path("/".join(names[:depth])) for depth in range(1, len(names) + 1)]
    files = filter(os.path.isfile, (f"{package}/__init__.py" for package in packages))
    starts = [script.package_start(context, file) for file in files]
    return Frame("process", flow.in_order(*starts, main.body))


def _script(
    context: JobContext, path: str, arguments: list[str], at: Place, interpreter: Sequence[str] = ()
) -> Node:
    """A file that is run by `interpreter` (a program with its options), or else by itself."""
    name = os.path.basename(path)
    context.trace.programs.append(name)
    if UNKNOWN in path:
        return Unknown(at, f"{name} is in a folder that is set as it runs")
    if not os.path.isabs(path):
        return context.action(at, name, " ".join(arguments), note="not on its PATH")
    try:
        is_binary = b"\0" in disk.head(path, 256)
    except (FileNotFoundError, NotADirectoryError):
        return Act(at, name, note="no such file")
    except (OSError, ValueError):
        return Unknown(at, f"{path} cannot be read")
    code = None if is_binary else script_text(path, disk.MAX_FILE)
    if code is None:
        return context.action(at, name, " ".join(arguments))
    if is_reader(code):
        scope = killgate_calls.split(arguments)[1].get("--scope")
        return flow.negated(context.reader_check(code, [scope], at))
    signs = context.trace.signs_of_a_check
    interpreter = interpreter or _shebang(code)
    node = _code(context, interpreter, code, [path, *arguments], Place(path), inline=False)
    if context.flags.mentioned_in(code):
        context.trace.signs_of_a_check += 1
    if context.trace.signs_of_a_check > signs:
        return node
    return Act(at, name, note="it never mentions killgate")


def _shebang(code: str) -> list[str]:
    """The interpreter on a script's `#!` line, past any `env`, with its options."""
    if not code.startswith("#!"):
        return ["/bin/sh"]
    words = code[2:256].partition("\n")[0].split()
    start = next((n for n, word in enumerate(words) if interpreters.family_of(word)), 0)
    return words[start:] or ["/bin/sh"]


def _code(
    context: JobContext,
    interpreter: Sequence[str],
    code: str,
    argv: list[str],
    at: Place,
    *,
    inline: bool,
) -> Node:
    """Code from a file, or with `inline`, from the command line itself."""
    if len(code) > MAX_SCRIPT:
        return Unknown(at, TOO_COMPLEX)
    if UNKNOWN in code:
        return Unknown(at, "it runs code that is put together as it runs")
    family = interpreters.family_of(interpreter[0])
    if family == "shell":
        translator = shell.ShellTranslator(
            context.deeper(),
            argv,
            dialect=_dialect(context, interpreter[0]),
            exits_on_error=any(re.fullmatch(r"-[a-z]*e[a-z]*", word) for word in interpreter),
        )
        return Frame("process", translator.run(code, at, inline=inline))
    uncommented = re.sub(r"(?m)^[ \t]*(#|//).*", "", code)
    context.trace.handed_to += _QUOTED_HAND_OFF.findall(uncommented)
    if family not in ("python", "js"):
        return context.action(at, "its code" if inline else os.path.basename(at.file), uncommented)
    if _has_preload(context, family, interpreter):
        return Unknown(at, "it loads other code before the script")
    context.trace.keeps_running |= script.keeps_running(uncommented)
    return Frame("process", script.translate(context.deeper(), family, code, at, inline=inline))


def _dialect(context: JobContext, program: str) -> str:
    """`sh` is dash on some machines and bash on others."""
    name = os.path.basename(program)
    if name in ("bash", "zsh"):
        return name
    path = _located(context, program)
    return "dash" if UNKNOWN not in path and os.path.realpath(path).endswith("/dash") else "sh"


def _has_preload(context: JobContext, family: str, interpreter: Sequence[str]) -> bool:
    """Whether the interpreter is set up to run some other code first."""
    if family == "python":
        folders = filter(None, context.environment.get("PYTHONPATH", "").split(":"))
        names = ("sitecustomize.py", "usercustomize.py")
        return any(os.path.exists(context.path(f"{f}/{name}")) for f in folders for name in names)
    is_bun = os.path.basename(interpreter[0]) == "bun"
    if is_bun and "preload" in (script_text(context.path("bunfig.toml")) or ""):
        return True
    given = [*interpreter[1:], context.environment.get("NODE_OPTIONS", "")]
    return bool(_PRELOAD_OPTIONS.search(" ".join(given)))
