"""The one list of launchers: programs that start the command that follows their own options."""

import os
from collections.abc import Sequence

from killgate.core.shell import options
from killgate.core.shell.options import Options
from killgate.core.shell.parser import is_assignment

HOST, CONTAINER = "host", "container"


class Launcher:
    """How one launcher takes its arguments. Options are listed with spaces between them."""

    def __init__(
        self,
        with_value: str = "",
        *,
        operands: int = 0,
        code: str = "",
        folder: str = "",
        idle: str = "",
        joins: bool = False,
        elsewhere: str = "",
        direct: bool = False,
    ) -> None:
        self.with_value = f"{with_value} {code} {folder}"
        self.operands = operands  # how many come before the command: a lock file, a host
        self.code = code  # the options whose value is shell text to run
        self.folder = folder  # the options whose value is the folder to run in
        self.idle = idle  # with one of these options it starts nothing
        self.joins = joins  # it joins the command's words and gives them to a shell
        self.elsewhere = elsewhere  # HOST or CONTAINER, if the command does not run here
        self.direct = direct  # it runs the command here, at once, and no more than once


_DIRECT = Launcher(direct=True)
_PROJECT = Launcher("--with --project --python --spec", direct=True)
_UV = Launcher(
    "--from --with --with-requirements --project --python -p --package --extra --group --env-file",
    folder="--directory",
    direct=True,
)
_NPX = Launcher("-p --package -w --workspace --prefix", code="-c --call", direct=True)
_NODE_PACKAGES = Launcher("--package --filter -F", folder="-C --dir --cwd")
_CONDA = Launcher("-n --name -p --prefix", folder="--cwd")
_AS_USER = Launcher("-s --shell -g --group -G -u --user", code="-c --command", operands=1)
_TMUX = Launcher("-s -n -t -e -f -F -x -y -l -L -S", folder="-c", joins=True)
_IN_CONTAINER = Launcher(
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network "
    "--entrypoint --platform -l --label -m --memory --cpus --gpus -f --file -H --host --context "
    "--project-name --profile",
    operands=1,
    elsewhere=CONTAINER,
)
_IN_POD = Launcher(
    "-n --namespace -c --container --context --kubeconfig", operands=1, elsewhere=CONTAINER
)

# By program, and then by the subcommand that makes it a launcher.
LAUNCHERS: dict[str, dict[str, Launcher]] = {
    "env": {"": Launcher("-u --unset", code="-S --split-string", folder="-C --chdir", direct=True)},
    "sudo": {
        "": Launcher(
            "-u --user -g --group -p --prompt -C -h --host -r -t -T -U",
            folder="-D --chdir",
            idle="-l --list -e --edit",
            direct=True,
        )
    },
    "nice": {"": Launcher("-n --adjustment", direct=True)},
    "ionice": {"": Launcher("-c -n --class --classdata", direct=True)},
    "timeout": {"": Launcher("-k -s --kill-after --signal", operands=1, direct=True)},
    "flock": {
        "": Launcher(
            "-w -E --timeout --wait --conflict-exit-code",
            operands=1,
            code="-c --command",
            direct=True,
        )
    },
    "stdbuf": {"": Launcher("-i -o -e --input --output --error", direct=True)},
    "systemd-cat": {"": Launcher("-t -p --identifier --priority", direct=True)},
    "caffeinate": {"": Launcher("-t -w", direct=True)},
    "taskset": {"": Launcher(operands=1, idle="-p --pid", direct=True)},
    "chrt": {"": Launcher(operands=1, idle="-p --pid", direct=True)},
    "time": {"": Launcher("-f --format -o --output", direct=True)},
    **{name: {"": _DIRECT} for name in ("nohup", "setsid", "chronic", "busybox")},
    "command": {"": Launcher(idle="-v -V")},
    "exec": {"": Launcher("-a")},
    "eval": {"": Launcher(joins=True)},
    "doas": {"": Launcher("-u -C")},
    "pkexec": {"": Launcher("--user")},
    "sg": {"": Launcher(operands=1, code="-c", joins=True)},
    "su": {"": _AS_USER},
    "runuser": {"": Launcher("-u --user -g --group -s --shell", code="-c --command")},
    "script": {"": Launcher("-t -T -I -O -B", operands=1, code="-c --command")},
    "screen": {"": Launcher("-S -c -e -h -p -s -t -T -Logfile", idle="-X -Q -r -x")},
    "tmux": dict.fromkeys(("new", "new-session", "new-window", "neww", "split-window"), _TMUX),
    "watch": {"": Launcher("-n --interval", joins=True)},
    "xargs": {"": Launcher("-I -J -n -P -L -s -d -E -a --max-args --max-procs --delimiter")},
    "parallel": {"": Launcher("-j --jobs -n -N -I -S -a", joins=True)},
    "strace": {"": Launcher("-o -e -p -s -u -E -P")},
    "nsenter": {"": Launcher("-t --target -S -G")},
    "sshpass": {"": Launcher("-p -f -d -P")},
    "xvfb-run": {"": Launcher("-n -s -f -e --server-args")},
    "systemd-run": {"": Launcher("-u --unit -p --property -E --setenv --uid --slice")},
    **{
        name: {"": Launcher()}
        for name in (
            *("builtin", "coproc", "noglob", "unbuffer", "fakeroot", "unshare", "prlimit"),
            *("setpriv", "numactl", "eatmydata", "proxychains", "torsocks", "xcrun", "cross-env"),
        )
    },
    **{name: {"": Launcher(operands=1)} for name in ("gosu", "su-exec", "faketime", "setlock")},
    "npx": {"": _NPX},
    "bunx": {"": _NODE_PACKAGES},
    "npm": {"exec": _NPX, "x": _NPX},
    **{name: {"exec": _NODE_PACKAGES, "dlx": _NODE_PACKAGES} for name in ("pnpm", "yarn")},
    "uvx": {"": _UV},
    "uv": {"run": _UV, "tool run": _UV},
    **{name: {"run": _PROJECT} for name in ("poetry", "pipenv", "pdm", "pipx")},
    **{name: {"run": _CONDA} for name in ("conda", "mamba", "micromamba")},
    **{name: {"run": Launcher("-e -p -c")} for name in ("hatch", "pixi", "doppler", "op")},
    **{name: {"exec": Launcher()} for name in ("bundle", "rbenv", "pyenv", "asdf")},
    **{name: {"exec": Launcher(operands=1)} for name in ("direnv", "aws-vault")},
    "dotenv": {"run": Launcher("-f -e"), "": Launcher("-e -c -v")},
    "ssh": {
        "": Launcher(
            "-b -B -c -D -e -E -F -i -I -J -l -L -m -o -O -p -Q -R -S -w -W",
            operands=1,
            joins=True,
            elsewhere=HOST,
        )
    },
    "chroot": {"": Launcher(operands=1, elsewhere=CONTAINER)},
    **{
        name: dict.fromkeys(("exec", "run", "compose exec", "compose run"), _IN_CONTAINER)
        for name in ("docker", "podman", "docker-compose")
    },
    **{name: {"exec": _IN_POD} for name in ("kubectl", "oc")},
}


class Launch:
    """One use of a launcher. It starts `argv`, or has a shell run `code`."""

    def __init__(self, name: str, launcher: Launcher, given: Options, argv: list[str]) -> None:
        self.name = name
        self.launcher = launcher
        self.options = given  # with its own operands, as the values of ""
        self.assignments: list[str] = []  # as in `env NAME=value`
        self.argv = argv
        self.code: list[str] = []  # words that make shell text when joined with spaces

    @property
    def folder(self) -> str:
        """The folder that it moves to first, if any."""
        return os.path.join("", *options.values(self.options, *self.launcher.folder.split()))


def launch_of(argv: Sequence[str]) -> Launch | None:
    """What a command starts, if its program is a launcher. `flock 9` starts an empty `argv`."""
    name = os.path.basename(argv[0]) if argv else ""
    for subcommand, launcher in LAUNCHERS.get(name, {}).items():
        given, rest = options.leading(argv[1:], launcher.with_value)
        for word in subcommand.split():
            if rest[:1] != [word]:
                break
            more, rest = options.leading(rest[1:], launcher.with_value)
            given += more
        else:
            return _launch(name, launcher, given, rest)
    return None


def _launch(name: str, launcher: Launcher, given: Options, rest: list[str]) -> Launch | None:
    if rest[:1] == ["-"]:  # as in `env -` and `su -`
        more, rest = options.leading(rest[1:], launcher.with_value)
        given += [("-", ""), *more]
    if launcher.operands and rest:
        given += [("", operand) for operand in rest[: launcher.operands]]
        more, rest = options.leading(rest[launcher.operands :], launcher.with_value)
        given += more
    if options.values(given, *launcher.idle.split()):
        return None
    launch = Launch(name, launcher, given, rest)
    code = options.values(given, *launcher.code.split())
    if code or launcher.joins:
        launch.code, launch.argv = code + rest, []
    else:
        count = next((n for n, word in enumerate(rest) if not is_assignment(word)), len(rest))
        launch.assignments, launch.argv = rest[:count], rest[count:]
    return launch
