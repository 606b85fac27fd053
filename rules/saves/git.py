"""Run git, and read what it says of a repository."""

import os
import subprocess

from killgate.rules.saves.at_risk import SaveError

# These would point git at another repository, or change what a path means.
_MISLEADING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS")


class GitError(SaveError):
    """git failed, or could not be run."""


def run(folder: str, *arguments: str, given: bytes = b"", seconds: float = 5) -> bytes:
    """What git prints. It runs no hook, and does not refresh the index on the way."""
    environment = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
    settings = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
    try:
        done = subprocess.run(
            ["git", "-C", folder, *settings, *arguments],
            input=given,
            capture_output=True,
            env=environment,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git {arguments[0]} took more than {seconds:g} seconds") from None
    except (OSError, ValueError) as error:
        raise GitError(f"git could not be run ({error})") from None
    # Status 1 with no complaint is how git says "none" or "no".
    if done.returncode and (done.stderr or done.returncode != 1):
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(f"git {arguments[0]} failed ({complaint})")
    return done.stdout


def lines(folder: str, *arguments: str) -> list[str]:
    """What git prints, as lines. With `-z` among the arguments, each ends with a NUL."""
    return os.fsdecode(run(folder, *arguments)).split("\0" if "-z" in arguments else "\n")[:-1]


def joined(items: list[str], end: str = "\n") -> bytes:
    """Items as git takes them on its input."""
    return os.fsencode("".join(item + end for item in items))


def object_id(folder: str, name: str) -> str:
    """The id that a name stands for, or "" if there is none."""
    return "".join(lines(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", name))


def head(folder: str) -> str:
    """What HEAD holds: `ref: refs/heads/NAME` on a branch, or else the id of a commit."""
    branch = lines(folder, "symbolic-ref", "--quiet", "HEAD")
    return f"ref: {branch[0]}" if branch else object_id(folder, "HEAD")


def ignored(folder: str, paths: list[str]) -> list[str]:
    """Those of the paths that git ignores."""
    if not paths:
        return []
    answer = run(folder, "check-ignore", "-z", "--stdin", given=joined(paths, "\0"))
    return os.fsdecode(answer).split("\0")[:-1]


def stashes(folder: str) -> list[tuple[str, str]]:
    """The id and message of each stash, newest first."""
    listed = (line.partition(" ") for line in lines(folder, "stash", "list", "--format=%H %gs"))
    return [(commit, message) for commit, _, message in listed]


def not_in_other_refs(doomed: list[str]) -> list[str]:
    """Arguments for `rev-list` that leave out what is still reachable once these refs are gone."""
    return ["--not", *(f"--exclude={ref}" for ref in [*doomed, "refs/stash"]), "--glob=refs/*"]


def index_removal(path: str, any_id: str) -> str:
    """The line for `update-index --index-info` that takes a path out of the index."""
    return f"0 {'0' * len(any_id)} 0\t{path}"
