"""Numbers as people type them: 0.30%, +3, 1_200, $4.50. An ambiguous one is refused."""

import re
from decimal import Decimal

from killgate.core.errors import KillgateError

_LONGEST = 60
_SCALES = {"": Decimal(1), "%": Decimal("0.01"), "k": Decimal(1000)}
_SIGN_DIGITS_UNIT = r"([+-]?)[$€£]? ?(.+?) ?([%k]?)"
_SPELLINGS = (  # each with the characters that group its digits
    (r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?", ""),
    (r"\d+(?:_\d+)+(?:\.\d+)?", "_"),
    (r"[1-9]\d{0,2}(?:[ '\u00a0\u202f]\d{3})+(?:[.,]\d+)?", " '\u00a0\u202f"),
    (r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", ","),
    (r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?", "."),
    (r"\d+,\d+", ""),
)


def parse(text: str) -> Decimal:
    """Read a number exactly, or raise KillgateError. `5%` is 0.05, and `2k` is 2000."""
    typed = text.strip().lower().replace("\u2212", "-")
    parts = re.fullmatch(_SIGN_DIGITS_UNIT, typed) if len(typed) < _LONGEST else None
    sign, digits, unit = parts.groups() if parts else ("", "", "")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        whole, fraction = digits.replace(",", ""), digits.replace(",", ".")
        raise KillgateError(f"{text!r} is ambiguous. Write {whole} or {fraction}.")
    for spelling, grouping in _SPELLINGS:
        if re.fullmatch(spelling, digits):
            bare = "".join(c for c in digits if c not in grouping).replace(",", ".")
            return Decimal(sign + bare) * _SCALES[unit]
    raise KillgateError(f"{text[:_LONGEST]!r} is not a number. Write it like 712, +3 or 0.30%.")


def shown(number: Decimal, *, percent: bool = False) -> str:
    """Format a number in full, never rounded: 0.299% must not look like 0.30%."""
    return f"{(number * 100).normalize():f}%" if percent else f"{number.normalize():,f}"
