"""The end of the output of each routine's last failed run, kept masked in the home."""

import os
import re
from contextlib import suppress

from killgate.core import files
from killgate.core.home import Home
from killgate.lever import runs, secrets

_KEPT_CHARACTERS = 8000
_TERMINAL_CODE = r"\x1b\[[0-?]*[ -/]*[@-~]"


def keep_output(home: Home, name: str, output: bytes) -> None:
    """Replace the kept output of a routine. It never raises."""
    from killgate.core.masking import Masker
    from killgate.core.secret_values import secrecy_of

    # Colour codes go first, since one inside a secret would hide it from the masker.
    text = re.sub(_TERMINAL_CODE, "", output.decode(errors="replace"))
    given = {key: value for key, value in os.environ.items() if secrecy_of(key) != "no"}
    masked = Masker(inherited=given)(secrets.masker(home)(text))
    if len(masked) > _KEPT_CHARACTERS:
        kept = masked[-_KEPT_CHARACTERS:]
        masked = kept.partition("\n")[2] or kept  # start with a whole line, if there is one
    with suppress(OSError):
        files.replace(runs.new_file(home, name, "log"), masked.encode(), durable=False)


def output(home: Home, name: str) -> str:
    """Return the kept output of a routine's last failure, or "" if there is none."""
    try:
        return runs.file_of(home, name, "log").read_text("utf-8", errors="replace")
    except OSError:
        return ""


def note_trouble(home: Home, name: str) -> None:
    """Remember that a run failed or overran, so that the next good one is known as a recovery."""
    with suppress(OSError):
        runs.new_file(home, name, "trouble").touch(0o600)


def end_trouble(home: Home, name: str) -> bool:
    """Note a good run, and return whether it is a recovery."""
    try:
        runs.file_of(home, name, "trouble").unlink()
    except OSError:
        return False
    return True
