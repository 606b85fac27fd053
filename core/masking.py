"""Mask secrets. A mask covers token characters only, so it cannot hide code from a reader."""

import re
from collections.abc import Iterable

MASK = "[masked]"
SHORTEST_SECRET = 8  # anything shorter would also match ordinary words
_TELLING = 12  # so much of a secret's start is masked too, where a text was cut short in it
_RUN = r"[A-Za-z0-9_+=%~.-]+"
_TAIL = r"[A-Za-z0-9_-]"

# Well-known token shapes, each under a literal that a plain substring search finds quickly.
_SHAPES = {
    "sk-": rf"sk-{_TAIL}{{16,}}",
    "k_live_": rf"[sr]k_live_{_TAIL}{{16,}}",
    "k_test_": rf"[sr]k_test_{_TAIL}{{16,}}",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{20,}}" for kind in "pousr"},
    "github_pat_": rf"github_pat_{_TAIL}{{20,}}",
    "glpat-": rf"glpat-{_TAIL}{{20,}}",
    "xox": rf"xox[abeprs]-{_TAIL}{{10,}}",
    "AKIA": r"AKIA[A-Z0-9]{16}",
    "ASIA": r"ASIA[A-Z0-9]{16}",
    "AIza": rf"AIza{_TAIL}{{30,}}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "kgt_": rf"kgt_{_TAIL}{{20,}}",
    "eyJ": rf"eyJ{_TAIL}{{8,}}+\.{_TAIL}{{8,}}+\.{_TAIL}*",
    "assword=": r"(?<=[?&][Pp]assword=)[A-Za-z0-9_+=%~.-]{4,256}",
    "earer ": r"(?<=[Bb]earer )[A-Za-z0-9_+=.-]{16,}",
}
# Not inside a word, though it may follow an escape, as in a payload of JSON.
_EDGE = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# A password may hold @ or #. With both, a mask could hide the real host.
_URL_PASSWORD = r"(://[^\s/:]{0,256}:)([\w+=%~.!*,^:@-]{1,256}|[\w+=%~.!*,^:#-]{1,256})@"


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        values = {word for secret in secrets for word in secret.split()}
        values |= {found[2] for value in values for found in re.finditer(_URL_PASSWORD, value)}
        long_enough = (value for value in values if len(value) >= SHORTEST_SECRET)
        self._secrets = sorted(long_enough, key=len, reverse=True)
        runs = (max(re.findall(_RUN, secret), key=len, default="") for secret in self._secrets)
        self._runs = [run for run in runs if run]
        self._clues = (*_SHAPES, "://", *(run[:_TELLING] for run in self._runs))

    def suspects(self, text: str) -> bool:
        """False only if there is certainly nothing to mask, in plain text or in its JSON."""
        return any(map(text.__contains__, self._clues))

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, re.sub(_RUN, MASK, secret))
        for run in self._runs:
            start = text.rfind(run[:_TELLING]) if len(run) > _TELLING else -1
            if start >= 0 and run[:-1].startswith(text[start:].removesuffix("…")):
                text = text[:start] + MASK
        for clue, shape in _SHAPES.items():
            if clue in text:
                text = re.sub(_EDGE + shape, MASK, text)
        return re.sub(_URL_PASSWORD, rf"\1{MASK}@", text) if "://" in text else text
