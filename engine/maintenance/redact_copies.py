"""The files of a home that may repeat what the ledger holds."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from killgate.core import files
from killgate.core.home import FLAG, Home
from killgate.engine.maintenance.redact_fields import FIXED, replaced
from killgate.store.redaction import MARK

# What killgate writes for its own use. Other files, such as the policy, are never changed.
_JSON_FILES = (f"{FLAG}*", f"{FLAG}*/holds", "spool/*", "jobs/*", "watch.json")
_LOGS = ("*.log", "*.log.*", "repairs/*", "evidence/*")
_JSON_STRING = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')
_CHUNK = 1 << 24


def clean(home: Home, pattern: re.Pattern[bytes]) -> set[Path]:
    """Remove the text from killgate's own files. Returns those that were changed."""
    cleaned = set()
    for globs, cleaner in (
        (_JSON_FILES, _clean_json),
        (_LOGS, _clean_log),
        (("verdicts/*",), _clean_page),
    ):
        for path in (path for glob in globs for path in home.path.glob(glob)):
            with suppress(OSError, ValueError):  # `holding` reports what is left
                if holds(path, pattern) and cleaner(path, pattern):
                    cleaned.add(path)
    return cleaned


def holding(home: Home, pattern: re.Pattern[bytes]) -> Iterator[Path]:
    """Each file of the home that holds the text or cannot be read, apart from the live ledger."""
    # Closing a descriptor of the ledger's files would drop SQLite's locks on them.
    live = {Path(f"{home.ledger}{suffix}") for suffix in ("", "-wal", "-shm")}
    for path in sorted(set(home.path.rglob("*")) - live):
        try:
            if pattern.search(os.fsencode(path.name)) or holds(path, pattern):
                yield path
        except FileNotFoundError:
            continue
        except OSError:
            yield path


def holds(path: Path, pattern: re.Pattern[bytes]) -> bool:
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


def _clean_page(path: Path, pattern: re.Pattern[bytes]) -> bool:
    content = pattern.sub(MARK.encode(), path.read_bytes())
    files.replace(path.resolve(), content, mode=path.stat().st_mode & 0o777)
    return True


def _clean_log(path: Path, pattern: re.Pattern[bytes]) -> bool:
    def patches(content: bytes) -> Iterator[tuple[int, bytes]]:
        for found in pattern.finditer(content):
            yield found.start(), b"*" * len(found[0])

    with open(path, "r+b") as file:
        return _overwrite(file.fileno(), list(patches(file.read())))


def _clean_json(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Only free text is changed, so that a flag or a spooled record still means the same."""

    def patches(content: bytes) -> Iterator[tuple[int, bytes]]:
        field = ""
        for found in _JSON_STRING.finditer(content):
            if found[2]:
                field = json.loads(found[1])
            elif field not in FIXED and pattern.search(found[1]):
                text = replaced(pattern, json.loads(found[1]), "***")
                string = json.dumps(text, ensure_ascii=False).encode(errors="replace")
                if len(string) <= len(found[1]):
                    yield found.start(), string.ljust(len(found[1]))

    with open(path, "r+b") as file:
        return _overwrite(file.fileno(), list(patches(file.read())))


def _overwrite(descriptor: int, patches: list[tuple[int, bytes]]) -> bool:
    """In place, as others use these files: a new copy could lose a line, or undo a resume."""
    for offset, content in patches:
        os.pwrite(descriptor, content, offset)
    os.fsync(descriptor)
    return bool(patches)
