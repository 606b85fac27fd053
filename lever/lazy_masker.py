"""A masker for the hook, which reads secrets.env only if a text may hold one of its secrets.

Parsing that file and working out every spelling of its secrets would add half to the hook's time.
So the home keeps checksums of how those spellings start, renewed when a secret changes.
"""

import os
from binascii import crc32

from killgate.core import fastpath, quick_json, secret_patterns

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from killgate.core.masking import Masker

_FILE = "secrets.clues"
_START = 6  # bytes of each clue
_LONGEST_SEARCHED = 20_000


class LazyMasker:
    """Masks what `secrets.masker` would. It never raises over a secret that it cannot read."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._starts: list[list[int]] | None = None  # each one's length and checksum

    def suspects(self, text: str) -> bool:
        """False only if there is certainly nothing to mask."""
        folded = text.casefold()
        return any(map(folded.__contains__, secret_patterns.CLUES)) or self._may_be_known(folded)

    def data(self, value: "Any") -> "Any":
        """Mask every string in JSON data."""
        from killgate.core.masking import Masker

        is_known = self._may_be_known(quick_json.dumps(value).casefold())
        return (self._full() if is_known else Masker()).data(value)

    def __call__(self, text: str) -> str:
        return str(self.data(text))

    def _may_be_known(self, folded: str) -> bool:
        if "\\u" in folded or len(folded) > _LONGEST_SEARCHED:
            return True
        if self._starts is None:
            self._starts = self._load()
        content = folded.encode(errors="replace")
        for length in {length for length, _ in self._starts}:
            found = {crc32(content[at : at + length]) for at in range(len(content) + 1)}
            if any(checksum in found for size, checksum in self._starts if size == length):
                return True
        return False

    def _load(self) -> list[list[int]]:
        version = self._version()
        if version is None:
            return []
        try:
            with open(f"{self._home}/{_FILE}", "rb", buffering=0) as file:
                kept = quick_json.loads(file.read())
            if kept["version"] == version:
                return [[int(length), int(checksum)] for length, checksum in kept["starts"]]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        cut = (clue.encode(errors="replace")[:_START] for clue in self._full().known_clues)
        starts = [[len(start), crc32(start)] for start in cut]
        self._save(quick_json.dumps({"version": version, "starts": starts}).encode())
        return starts

    def _version(self) -> list[int] | None:
        """What changes when any secret does, or None if there are none."""
        inherited = [os.environ.get(name, "") for name in fastpath.secret_names(self._home)]
        try:
            status = os.stat(f"{self._home}/{fastpath.SECRETS}")
            stored = [status.st_size, status.st_ctime_ns, status.st_ino]
        except OSError:
            stored = [0]
        if not (stored[0] or any(inherited)):
            return None
        code = os.stat(secret_patterns.__file__).st_mtime_ns  # another release has other clues
        return [*stored, code, crc32(ascii(inherited).encode())]

    def _save(self, content: bytes) -> None:
        from contextlib import suppress
        from pathlib import Path

        from killgate.core import files

        with suppress(OSError):
            files.replace(Path(self._home, _FILE), content, durable=False)

    def _full(self) -> "Masker":
        from pathlib import Path

        from killgate.core.home import Home
        from killgate.lever import secrets

        return secrets.masker(Home(Path(self._home)))
