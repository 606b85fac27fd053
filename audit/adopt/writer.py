"""Writes adopt's edits, each after its backup is safely on disk, and undoes them.

The caller makes sure that it is the operator who asks.
"""

import json
import os
import re
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from killgate.audit import disk
from killgate.audit.adopt.edits import Edit
from killgate.audit.model import JobSource
from killgate.audit.schedulers import cron
from killgate.core import files
from killgate.core.errors import KillgateError
from killgate.core.home import Home
from killgate.core.locks import Lock

_GUARDED = re.compile(r"killgate'?[ \t]+run[ \t]+(\S+)")


class SavedEdit(NamedTuple):
    """The record of one written file. What it held before is kept beside the record."""

    batch: int
    source: str
    file: str
    after: str


class Undone(NamedTuple):
    """The edits that were taken back, and the jobs that stay wrapped as their commands changed."""

    edits: list[SavedEdit]
    still_wrapped: list[str]
    earlier: int  # how many adoptions are left to undo


def can_write(edit: Edit) -> bool:
    """Whether killgate may make the edit itself, instead of showing it as a patch."""
    if edit.after is None or edit.file == cron.INSTALLED:
        return edit.after is not None
    path = Path(os.path.realpath(edit.file))
    folder = next(parent for parent in path.parents if parent.exists())
    if path.exists() and os.geteuid() not in (0, path.stat().st_uid):
        return False
    # Root may write anything, but a file that was made read-only is meant to stay as it is.
    places = [place for place in (path, folder) if place.exists()]
    return all(os.access(p, os.W_OK) and p.stat().st_mode & stat.S_IWUSR for p in places)


def write(home: Home, edits: list[Edit]) -> dict[str, str | None]:
    """Returns the files that were written, each with its backup unless it is new."""
    written: dict[str, str | None] = {}
    with _backups(home) as folder:
        batch = max([time.time_ns(), *(saved.batch + 1 for saved in _saved(folder).values())])
        for number, edit in enumerate(filter(can_write, edits)):
            assert edit.after is not None
            backup = folder / f"{batch}-{number}-{os.path.basename(edit.file)[:100]}.before"
            record = backup.with_suffix(".json")
            if edit.before is not None:
                files.replace(backup, disk.encoded(edit.before))
            saved = SavedEdit(batch, edit.source.key, edit.file, edit.after)
            files.replace(record, json.dumps(saved).encode())
            try:
                if _read(edit.file) != edit.before:
                    raise KillgateError(f"{edit.file} changed while it was being read.")
                _replace(edit.file, edit.after)
            except (KillgateError, OSError) as error:
                if _read(edit.file) != edit.after:
                    record.unlink()
                message = f"{edit.file} was not written: {error}"
                if written:
                    message += " `killgate adopt --undo` takes back the files before it."
                raise KillgateError(message) from None
            written[edit.file] = None if edit.before is None else str(backup)
    return written


def undo(home: Home, sources: Collection[JobSource] = ()) -> Undone:
    """Take back the newest adoption, in these sources or in any. Later edits are kept."""
    keys = {source.key for source in sources}
    with _backups(home) as folder:
        known = {path: s for path, s in _saved(folder).items() if not keys or s.source in keys}
        if not known:
            raise KillgateError("There is no adoption to undo.")
        newest = max(saved.batch for saved in known.values())
        batch = {path: saved for path, saved in known.items() if saved.batch == newest}
        restored = {path: _restored(saved, path) for path, saved in batch.items()}
        still_wrapped = []
        for record, content in restored.items():
            still_wrapped += _still_wrapped(batch[record], record, content)
            _replace(batch[record].file, content)
            record.unlink()
    earlier = {saved.batch for saved in known.values()} - {newest}
    return Undone(list(batch.values()), still_wrapped, earlier=len(earlier))


def _restored(saved: SavedEdit, record: Path) -> str | None:
    backup, now = record.with_suffix(".before"), _read(saved.file)
    is_table = not saved.source.startswith("systemd:")
    before = disk.text(str(backup)) if is_table or backup.exists() else None
    if now is None:
        return None
    if now in (saved.after, before):
        return before
    if before is None or not is_table:
        raise KillgateError(
            f"{saved.file} was edited after adopt wrote it, so nothing was undone. "
            "Save what you need from it, delete it, and undo again."
        )
    originals, kind = _changed_lines(saved, before), saved.source.partition(":")[0]
    commands = {
        cron.command_of(wrapped, kind): cron.command_of(original, kind)
        for wrapped, original in originals.items()
    }
    return "\n".join(originals.get(line) or _unwrapped(line, commands) for line in now.split("\n"))


def _changed_lines(saved: SavedEdit, before: str) -> dict[str, str]:
    """Each line that was wrapped, with its original."""
    pairs = zip(saved.after.split("\n"), before.split("\n"), strict=False)
    return {wrapped: original for wrapped, original in pairs if wrapped != original}


def _unwrapped(line: str, commands: dict[str, str]) -> str:
    """Restore the command of a line whose schedule was edited, or that was commented out."""
    text = line.rstrip()
    for wrapped, original in commands.items():
        if wrapped and text.endswith(wrapped):
            return text.removesuffix(wrapped) + original + line[len(text) :]
    return line


def _still_wrapped(saved: SavedEdit, record: Path, restored: str | None) -> list[str]:
    """The routines whose guards this edit added, and that are in the restored table."""
    if restored is None or saved.source.startswith("systemd:"):
        return []
    before = disk.text(str(record.with_suffix(".before")))
    added = set(_GUARDED.findall(saved.after)) - set(_GUARDED.findall(before))
    return sorted(added.intersection(_GUARDED.findall(restored)))


@contextmanager
def _backups(home: Home) -> Iterator[Path]:
    """The folder of backups, locked against any other `adopt`."""
    folder = home.path / "adopted"
    folder.mkdir(mode=0o700, exist_ok=True)
    with Lock(folder, 10) as held:
        if not held:
            raise KillgateError("Another `killgate adopt` is writing. Try again.")
        yield folder


def _saved(folder: Path) -> dict[Path, SavedEdit]:
    found = {}
    for path in sorted(folder.glob("*.json")):
        try:
            found[path] = SavedEdit(*json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise KillgateError(f"{path} is damaged. Move it away, and try again.") from None
    return found


def _read(file: str) -> str | None:
    if file == cron.INSTALLED:
        return cron.installed()
    return disk.text(file) if os.path.exists(file) else None


def _replace(file: str, content: str | None) -> None:
    if file == cron.INSTALLED:
        cron.install(content or "")
        return
    path = Path(os.path.realpath(file))
    if content is None:
        path.unlink(missing_ok=True)
        if path.parent.name.endswith(".service.d"):
            with suppress(OSError):  # it holds other drop-ins
                path.parent.rmdir()
        return
    old = path.stat() if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, disk.encoded(content))  # private, as a command may hold a secret
    if old:
        with suppress(PermissionError):  # a group that we are not in
            os.chown(path, old.st_uid, old.st_gid)
        path.chmod(stat.S_IMODE(old.st_mode))
    else:
        unit = path.parent.with_suffix("")
        if unit.is_file():
            path.chmod(stat.S_IMODE(unit.stat().st_mode) & 0o644)
