"""Redact the files of a home that may repeat what the ledger holds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from killgate.core import files
from killgate.core.home import FLAG, Home
from killgate.engine.maintenance.redact_fields import FIXED
from killgate.engine.maintenance.redact_pattern import replaced
from killgate.store.redaction import MARK

# What killgate writes for its own use. Other files, such as the policy, are never changed.
_JSON_FILES = (f"{FLAG}*", f"{FLAG}*/holds", "spool/*", "journal/*", "jobs/*", "watch.json")
_LOGS = ("*.log", "*.log.*", "repairs/*", "evidence/*", "routines/*.log")
_SKIPPED_RUNS = ("routines/*.skipped",)
_PAGES = ("verdicts/*",)
# A JSON string, and the colon after it if it is a key.
_JSON_STRING = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')
_CHUNK = 1 << 24


def clean(home: Home, pattern: re.Pattern[bytes]) -> set[Path]:
    """Remove the text from killgate's own files. Returns those that were changed."""
    cleaned = set()
    cleaners = (
        (_JSON_FILES, _clean_json),
        (_LOGS, _clean_log),
        (_PAGES, _clean_page),
        (_SKIPPED_RUNS, _delete),
    )
    for globs, cleaner in cleaners:
        for path in (path for glob in globs for path in home.path.glob(glob)):
            with suppress(OSError, ValueError):  # `files_containing` reports what is left
                if contains(path, pattern) and cleaner(path, pattern):
                    cleaned.add(path)
    return cleaned


def files_containing(home: Home, pattern: re.Pattern[bytes]) -> Iterator[Path]:
    """Each file of the home that holds the text or cannot be read, apart from the live ledger."""
    # Closing a descriptor of the ledger's files would drop SQLite's locks on them.
    live = {Path(f"{home.ledger}{suffix}") for suffix in ("", "-wal", "-shm")}
    # Unlike `rglob`, this passes over a folder that goes meanwhile, as the draft of a save does.
    walk = os.walk(home.path)
    found = {Path(top, name) for top, folders, names in walk for name in folders + names}
    for path in sorted(found - live):
        try:
            if pattern.search(os.fsencode(path.name)) or contains(path, pattern):
                yield path
        except FileNotFoundError:
            continue
        except OSError:
            yield path


def contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Whether the text is anywhere in a file's bytes."""
    if not path.is_file() or path.stat().st_size == 0:  # never open a FIFO or a lock
        return False
    with open(path, "rb") as file:
        previous = b""
        while chunk := file.read(_CHUNK):
            if pattern.search(previous + chunk):
                return True
            previous = chunk[-_CHUNK // 16 :]  # for a match that spans two chunks
    return False


def _delete(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """A command with a piece missing must not be kept to be run."""
    path.unlink()
    return True


def _clean_page(path: Path, pattern: re.Pattern[bytes]) -> bool:
    content = pattern.sub(MARK.encode(), path.read_bytes())
    files.replace(path.resolve(), content, mode=path.stat().st_mode & 0o777)
    return True


def _clean_log(path: Path, pattern: re.Pattern[bytes]) -> bool:
    def patches(content: bytes) -> Iterator[tuple[int, bytes]]:
        for match in pattern.finditer(content):
            yield match.start(), b"*" * len(match[0])

    with open(path, "r+b") as file:
        return _overwrite(file.fileno(), list(patches(file.read())))


def _clean_json(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Change only free text, so that a flag or a spooled record still means the same."""

    def patches(content: bytes) -> Iterator[tuple[int, bytes]]:
        field = ""
        for match in _JSON_STRING.finditer(content):
            old, is_key = match[1], bool(match[2])
            if is_key:
                field = json.loads(old)
            elif field not in FIXED and pattern.search(old):
                text = replaced(pattern, json.loads(old), "***")
                new = json.dumps(text, ensure_ascii=False).encode(errors="replace")
                if len(new) <= len(old):
                    yield match.start(), new.ljust(len(old))

    with open(path, "r+b") as file:
        return _overwrite(file.fileno(), list(patches(file.read())))


def _overwrite(descriptor: int, patches: list[tuple[int, bytes]]) -> bool:
    """Patch a file in place. Others are using it, and a new copy could lose a line or a resume."""
    for offset, content in patches:
        os.pwrite(descriptor, content, offset)
    os.fsync(descriptor)
    return bool(patches)
