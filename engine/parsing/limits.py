"""The stated limits on input, and reading a file within them."""

from pathlib import Path

from killgate.core.errors import KillgateError

MAX_BYTES = 1 << 20  # an action with its payload, a reply, an import line, a settings file
MAX_DEPTH = 64
MAX_SEATS = 32


def read_bytes(path: Path) -> bytes:
    """Read a file, refusing one that is over the limit of size."""
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise KillgateError(f"{path}: the file is over the limit of 1 MB.")
    return content


def as_text(content: bytes, name: object) -> str:
    """Decode a file's content as UTF-8. `name` is what an error calls the file."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise KillgateError(
            f"{name}: byte {error.start} is not UTF-8 text. Save the file as UTF-8."
        ) from None


def read_text(path: Path) -> str:
    """Read a UTF-8 file, refusing one that is over the limit of size."""
    return as_text(read_bytes(path), path)
