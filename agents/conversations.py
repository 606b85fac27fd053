"""Name a coding agent's conversation, like `claude-3f9a`, so that no two on a host share a name."""

import os
from binascii import crc32

from killgate.rules import runaways

_LENGTHS = (4, 6, 8, 12)
_UUID_VERSION = 12  # the place of that digit


def name_of(home: str, program: str, event: dict[str, object]) -> str | None:
    """The conversation's name, or None if the event has no id. Notes that it was heard from."""
    name = find_name(home, program, event)
    if name:
        _note(f"{home}/{runaways.FOLDER}/{name}", event.get("transcript_path"))
    return name


def _note(stem: str, transcript: object) -> None:
    """Leave the time for `doctor`, and the transcript's path for the estimate of its cost."""
    try:
        os.utime(f"{stem}.conversation")
        if transcript and isinstance(transcript, str) and not os.path.exists(f"{stem}.transcript"):
            _claim(f"{stem}.transcript", os.fsencode(transcript))
    except (OSError, ValueError):  # no call depends on either
        return


def find_name(home: str, program: str, event: dict[str, object]) -> str | None:
    """The shortest name that is this conversation's or still free. None if the event has no id."""
    session = str(event.get("session_id") or event.get("conversation_id") or "")
    if not session:
        return None
    content = session.encode(errors="replace")
    checksum = f"{crc32(content):08x}"
    digits = session[:64].lower().replace("-", "")
    if len(digits) < max(_LENGTHS) or digits.strip("0123456789abcdef"):
        digits = checksum
    elif digits[_UUID_VERSION:].startswith("7"):  # it starts with the time, as Codex's ids do
        digits = digits[-4:] + digits[-12:-4]
    owner = checksum.encode()
    for length in _LENGTHS:
        name = f"{program}-{digits[:length]}"
        if _owner_of(f"{home}/{runaways.FOLDER}/{name}.conversation", owner) == owner:
            return name
    return f"{program}-{digits[:4]}-{checksum}"


def _owner_of(path: str, claimant: bytes) -> bytes:
    """Whose name it is. One that is free becomes the claimant's."""
    try:
        if not os.path.exists(path):
            _claim(path, claimant)
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # on a full disk, the call cannot be recorded and is refused in any case
        return claimant


def _claim(path: str, claimant: bytes) -> None:
    """By a link, which appears whole and fails if another process came first."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    draft = f"{path}.{os.getpid()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(claimant)
        os.link(draft, path)
    except FileExistsError:
        return
    finally:
        os.unlink(draft)
