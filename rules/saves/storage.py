"""Write, list and prune saves.

A save is a folder in `saves/` named TIME-BYTES-ID, so that pruning has to open nothing. In it,
`content` holds the files' bytes end to end and then a git pack, and `manifest.json` says what lies
where. It is written under a name that starts with a dot, synced, and only then renamed.
"""

import json
import os
import stat
import time
from io import BufferedWriter
from pathlib import Path

from killgate.core import files
from killgate.core.locks import Lock
from killgate.core.text import clipped
from killgate.rules.saves import git
from killgate.rules.saves.at_risk import (
    COPY,
    MAX_SAVE_BYTES,
    MAX_SAVE_PATHS,
    MODE_ONLY,
    AtRisk,
    SaveError,
    is_within,
)

MAX_TOTAL_BYTES = 2_000_000_000
_DAY = 86_400
_KEPT_FOR = 14 * _DAY
_LOCK_SECONDS = 5
_LONGEST_COMMAND = 2000
_MOST_NAMED = 5
CONTENT, _MANIFEST = "content", "manifest.json"


class SavedPath:
    """One path as it was. `kind` is file, committed, link, folder, mode or absent."""

    def __init__(
        self,
        path: str,
        kind: str,
        mode: int = 0,
        source: str = "",
        start: int = 0,
        size: int = 0,
    ) -> None:
        self.path = path  # relative to the project
        self.kind = kind
        self.mode = mode
        self.source = source  # where a link points, or the git object that holds the content
        self.start = start  # where its bytes lie in `content`
        self.size = size


class Save:
    """A finished save, read from its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.time, self.size, self.id = _parts(folder.name)
        try:
            manifest = json.loads((folder / _MANIFEST).read_bytes())
            self.command: str = manifest["command"]
            self.agent: str = manifest["agent"]
            self.project: str = manifest["project"]
            self.is_edit: bool = manifest["is_edit"]
            self.paths = [SavedPath(**fields) for fields in manifest["paths"]]
            self.refs: dict[str, str] = manifest["refs"]
            self.stashes: dict[str, str] = manifest["stashes"]
            self.index: list[str] = manifest["index"]
            self.stash_order: list[str] = manifest["stash_order"]
            self.to_be_added: list[str] = manifest["to_be_added"]
            self.pack_start: int = manifest["pack_start"]
            self.content_size: int = manifest["content_size"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SaveError(f"Save {self.id} in {folder} is damaged ({error}).") from None

    @property
    def contents(self) -> str:
        """What it holds, in words."""
        from killgate.core.text import counted  # the hook saves, and has no use for it

        names = [entry.path for entry in self.paths if entry.kind not in ("folder", "absent")]
        parts = names[:_MOST_NAMED]
        if names[_MOST_NAMED:]:
            parts.append(counted(len(names) - _MOST_NAMED, "more file"))
        parts += [f"{ref_name(name)} as it was" for name in list(self.refs)[:_MOST_NAMED]]
        if self.stashes:
            parts.append(f"{len(self.stashes):,} stashed")
        return ", ".join(parts) or "folders, or what was staged"


def ref_name(ref: str) -> str:
    """Name a git ref for a person: `refs/heads/main` is `branch main`."""
    return ref.replace("refs/heads/", "branch ", 1).replace("refs/tags/", "tag ", 1)


def new_id() -> str:
    """An id for a save, for a caller that must record it before the save is made."""
    return os.urandom(4).hex()


def save(
    home: str | Path,
    what: AtRisk,
    command: str,
    agent: str,
    *,
    spared: str | None = None,
    save_id: str = "",
    unless_repeated: bool = False,
) -> str:
    """Save durably and return the id, or raise SaveError and leave nothing behind.

    The save whose id is `spared` is not dropped to make room. With `unless_repeated`, a recent
    save that is just the same stands for this one.
    """
    if len(what.paths) > MAX_SAVE_PATHS:
        raise SaveError(f"Nothing was saved: one save holds at most {MAX_SAVE_PATHS:,} files.")
    saves, save_id = Path(home, "saves"), save_id or new_id()
    draft = saves / f".{save_id}"
    try:
        if not saves.is_dir():
            saves.mkdir(mode=0o700, exist_ok=True)
            files.sync(saves.parent)
        with Lock(saves, _LOCK_SECONDS) as held:
            if not held:
                raise SaveError("another save is taking too long")
            _drop_old(saves, spared)
            try:
                size = _write(draft, what, clipped(command, _LONGEST_COMMAND), agent)
                if unless_repeated and (same := _recent_copy(draft)):
                    _remove(draft)
                    return same
                _make_room(saves, size, spared)
                draft.rename(saves / f"{time.time_ns()}-{size}-{save_id}")
            except BaseException:
                _remove(draft)
                raise
            files.sync(saves)
    except (OSError, SaveError) as error:
        raise SaveError(f"Nothing was saved in {saves}: {error}.") from None
    return save_id


def listed(home: str | Path, *, every_edit: bool = False) -> list[Save]:
    """The readable saves, newest first. Of an agent's edits to one file, only the newest."""
    found, edited = [], set()
    for name in reversed(_names(Path(home, "saves"))):
        try:
            one = Save(Path(home, "saves", name))
        except SaveError:  # `find` says what is wrong with it
            continue
        if one.is_edit and not every_edit:
            subject = (one.agent, one.project, *(entry.path for entry in one.paths))
            if subject in edited:
                continue
            edited.add(subject)
        found.append(one)
    return found


def find(home: str | Path, save_id: str) -> Save:
    """The save with this id. Raises SaveError if there is none."""
    for name in _names(Path(home, "saves")):
        if _parts(name)[2] == save_id:
            return Save(Path(home, "saves", name))
    raise SaveError(f"There is no save {save_id!r}. `killgate undo` lists them.")


def prune(home: str | Path) -> None:
    """Drop saves past their age, and unfinished ones. Each new save does this too."""
    saves = Path(home, "saves")
    if saves.is_dir():
        with Lock(saves, _LOCK_SECONDS) as held:
            if held:
                _drop_old(saves, None)


def _write(draft: Path, what: AtRisk, command: str, agent: str) -> int:
    """Fill and sync the folder. Returns its size in bytes."""
    draft.mkdir(mode=0o700)
    with open(os.open(draft / CONTENT, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as content:
        _refuse_links_out(what)
        entries = [_saved(path, what, content) for path in sorted(what.paths)]
        pack_start = content.tell()
        _append(content, _pack(what))
        content.flush()
        os.fsync(content.fileno())
        size = content.tell()
    manifest = {
        "command": command,
        "agent": agent,
        "project": what.project,
        "is_edit": what.is_edit,
        "paths": [vars(entry) for entry in entries if entry],
        "refs": what.refs,
        "stashes": what.stashes,
        "stash_order": list(dict(git.stashes(what.project))) if what.stashes else [],
        "index": what.index,
        "to_be_added": what.to_be_added,
        "pack_start": pack_start,
        "content_size": size,
    }
    encoded = json.dumps(manifest).encode()
    files.replace(draft / _MANIFEST, encoded)
    return size + len(encoded)


def _recent_copy(draft: Path) -> str | None:
    """The id of the newest save, if it is under a day old and holds the same as the draft."""
    import filecmp

    for name in _names(draft.parent)[-1:]:
        made, _, save_id = _parts(name)
        parts = [_MANIFEST, CONTENT]
        same, _, _ = filecmp.cmpfiles(draft, draft.with_name(name), parts, shallow=False)
        if same == parts and time.time() - made < _DAY:
            return save_id
    return None


def _refuse_links_out(what: AtRisk) -> None:
    for folder in {os.path.dirname(path) for path in what.paths if path != what.project}:
        if not is_within(os.path.realpath(folder), what.project):
            raise SaveError(f"{folder} is outside the project {what.project}")


def _saved(path: str, what: AtRisk, content: BufferedWriter) -> SavedPath | None:
    """Describe one path, and copy its bytes if need be. Sockets and pipes hold nothing."""
    name, how = os.path.relpath(path, what.project), what.paths[path]
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return SavedPath(name, "absent")
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return SavedPath(name, "link", source=os.readlink(path))
    if stat.S_ISDIR(status.st_mode):
        return SavedPath(name, "folder", mode)
    if not stat.S_ISREG(status.st_mode):
        return None
    if how == MODE_ONLY:
        return SavedPath(name, "mode", mode)
    if how != COPY:
        return SavedPath(name, "committed", mode, source=how)
    start = content.tell()
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        while block := file.read(1 << 20):
            _append(content, block)
    return SavedPath(name, "file", mode, start=start, size=content.tell() - start)


def _append(content: BufferedWriter, block: bytes) -> None:
    if content.tell() + len(block) > MAX_SAVE_BYTES:
        raise SaveError(f"one save holds at most {MAX_SAVE_BYTES // 1_000_000} MB")
    content.write(block)


def _pack(what: AtRisk) -> bytes:
    """The git objects that nothing else would keep from being collected."""
    staged = (line.split()[:2] for line in what.index)
    # Mode 0 is a removal, and 160000 a submodule, whose commit is in another repository.
    objects = [blob for mode, blob in staged if int(mode) not in (0, 160000)]
    tips = [tip for tip in what.refs.values() if tip and not tip.startswith("ref: ")]
    if tips or what.stashes:
        others = git.not_in_other_refs(list(what.refs))
        found = git.lines(what.project, "rev-list", "--objects", *tips, *what.stashes, *others)
        objects += [line.partition(" ")[0] for line in found]
    if not objects:
        return b""
    return git.run(what.project, "pack-objects", "--quiet", "--stdout", given=git.joined(objects))


def _names(saves: Path) -> list[str]:
    """The finished saves, oldest first."""
    names = os.listdir(saves) if saves.is_dir() else []
    fields = ((name, name.split("-")) for name in names)
    return sorted(name for name, parts in fields if len(parts) == 3 and _are_numbers(parts[:2]))


def _are_numbers(words: list[str]) -> bool:
    return all(word.isdecimal() for word in words)


def _parts(name: str) -> tuple[float, int, str]:
    """The time, size and id in a save's name."""
    nanoseconds, size, save_id = name.split("-")
    return int(nanoseconds) / 1e9, int(size), save_id


def _drop_old(saves: Path, spared: str | None) -> None:
    """Needs the lock, under which any draft is one whose writer has died."""
    for name in os.listdir(saves):
        if name.startswith(".") and (saves / name).is_dir():
            _remove(saves / name)
    for name in _names(saves):
        made, _, save_id = _parts(name)
        if time.time() - made < _KEPT_FOR:
            break
        if save_id != spared:
            _drop(saves / name)


def _make_room(saves: Path, needed: int, spared: str | None) -> None:
    """Drop the oldest saves, but none unless that makes enough room."""
    sized = [(name, *_parts(name)) for name in _names(saves)]
    excess = needed + sum(size for _, _, size, _ in sized) - MAX_TOTAL_BYTES
    dropped = []
    for name, made, size, save_id in sized:
        if excess > 0 and time.time() - made > _DAY and save_id != spared:
            dropped.append(name)
            excess -= size
    if excess > 0:
        raise SaveError(f"the last day's saves already fill the {MAX_TOTAL_BYTES / 1e9:g} GB")
    for name in dropped:
        _drop(saves / name)


def _drop(folder: Path) -> None:
    # Renamed first, so that a half-removed save is never listed.
    _remove(folder.rename(folder.with_name(f".{folder.name}")))


def _remove(folder: Path) -> None:
    import shutil  # slow to load, and most saves remove nothing

    shutil.rmtree(folder, ignore_errors=True)
