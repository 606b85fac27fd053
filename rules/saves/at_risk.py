"""The list of what a call would destroy in a project."""

import os
from collections.abc import Iterator

from killgate.core.errors import KillgateError

MAX_SAVE_BYTES = 100_000_000
MAX_SAVE_PATHS = 20_000
# How a path is saved, if not as the id of a git object that already holds its content.
COPY, MODE_ONLY = "copy", "mode"


class SaveError(KillgateError):
    """Something could not be saved, or put back."""


class AtRisk:
    """Files and git state to save. A folder stands for itself, and not for what is in it."""

    def __init__(self, project: str) -> None:
        self.project = project  # with links resolved
        self.paths: dict[str, str] = {}  # absolute path: COPY, MODE_ONLY or a git object's id
        self.refs: dict[str, str] = {}  # full name: an id, "ref: NAME", or "" if there is none
        self.stashes: dict[str, str] = {}  # id: message, newest first
        self.index: list[str] = []  # lines for `git update-index --index-info`
        self.to_be_added: list[str] = []  # the names that `git add -N` has marked
        self.is_edit = False  # an everyday edit of a file, rather than its destruction

    def __bool__(self) -> bool:
        return bool(self.paths or self.refs or self.stashes or self.index)

    def include(self, other: "AtRisk") -> None:
        """Add what another part of the same call would destroy."""
        self.is_edit = other.is_edit and (self.is_edit or not self)
        for path, how in other.paths.items():
            if how == COPY or self.paths.get(path, MODE_ONLY) == MODE_ONLY:
                self.paths[path] = how
        self.refs |= other.refs
        self.stashes |= other.stashes
        self.to_be_added = list(dict.fromkeys(self.to_be_added + other.to_be_added))
        self.index = list(dict.fromkeys(self.index + other.index))


def is_within(path: str, folder: str) -> bool:
    """Whether a normalised path is the folder, or lies in it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def tree(top: str) -> Iterator[str]:
    """A path and all that lies in it, without following links."""
    yield top
    if not os.path.islink(top):
        for folder, folders, files in os.walk(top):
            yield from (os.path.join(folder, name) for name in folders + files)
