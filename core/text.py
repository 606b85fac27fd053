"""Prepare text for people to read: make untrusted text safe to print, and word times and counts."""

import re
from collections.abc import Iterable

# Seconds. A screen's clock ticks once a second, and two hosts' clocks never agree exactly.
_CLOCK_TOLERANCE = 5
_BIDI = (0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_VISIBLE = {
    **{code: chr(0x2400 + code) for code in range(0x20)},  # the Unicode control pictures
    0x7F: "\u2421",
    **dict.fromkeys((*range(0x80, 0xA0), *_BIDI, 0x2028, 0x2029, *range(0xD800, 0xE000)), "\ufffd"),
}
_BLOCK = _VISIBLE | {0x09: "    ", 0x0A: "\n"}
_LINE = _VISIBLE | {0x09: " ", 0x0A: " ", 0x0D: " "}
_IN_A_TOKEN = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in "\"'")

# Characters that draw nothing, or that reorder the text round them.
_INVISIBLE = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_EMOJI = (
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
_JOINING = "[\u0620-\u06ff\u0710-\u08ff\u0900-\u0dff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff]"
_FLAGS = "|".join(
    "".join(chr(0xE0000 + ord(letter)) for letter in region)
    for region in ("gbeng", "gbsct", "gbwls")
)
# Where one of them is part of the spelling: in an emoji, or in a script such as Persian or Hindi.
_NEEDED = (
    f"\U0001f3f4(?:{_FLAGS})\U000e007f|[0-9#*]\ufe0f\u20e3"
    f"|{_EMOJI}[\ufe0e\ufe0f]?(?:\u200d(?={_EMOJI}))?|{_JOINING}[\u200c\u200d](?![!-~])"
)


def visible(text: str, backslash: str = "\\") -> str:
    r"""Spell out zero-width, direction and tag characters as escapes, such as `\u200b`."""
    if text.isascii() or not re.search(_INVISIBLE, text):
        return text

    def spelt(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        code = ord(match[1])
        return f"{backslash}u{code:04x}" if code <= 0xFFFF else f"{backslash}U{code:08x}"

    return re.sub(f"{_NEEDED}|({_INVISIBLE})", spelt, text)


def plain(text: str) -> str:
    """Make text safe for a terminal: keep its lines, and show each control character as a sign."""
    return visible(text.replace("\r\n", "\n").translate(_BLOCK))


def one_line(text: str, limit: int = 300) -> str:
    """As `plain`, on one line of at most `limit` characters."""
    line = visible(text[: limit + 1].translate(_LINE))
    return line if len(line) <= limit else line[:limit][:-1] + "…"


def clipped(text: str, limit: int) -> str:
    """Shorten text to `limit` characters, with an ellipsis.

    It never cuts inside a word, since the first half of a secret would no longer be recognised and
    masked.
    """
    if len(text) <= limit:
        return text
    return text[: limit - 1].rstrip(_IN_A_TOKEN) + "…"


def folded(text: str, indent: str = "", later: str = "", width: int = 80) -> list[str]:
    """Fold a text into lines. Paths and options stay whole, so that they can be copied."""
    import textwrap  # here, since the hook loads this module on every call

    return textwrap.wrap(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=later or indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def span(seconds: float) -> str:
    """Write a length of time in its two largest units: 45s, 22m, 5h58m, 2d3h.

    A negative length is written as 0s, which suits a countdown. For the age of something, use
    `ago`.
    """
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d{hour}h" if hour else f"{days}d"
    if hours:
        return f"{hours}h{minute:02}m" if minute else f"{hours}h"
    return f"{minutes}m" if minutes else f"{second}s"


def ago(seconds: float) -> str:
    """Write the age of something: "5m ago", or "5m in the future" if it is ahead of the clock.

    A time in the future means that some clock is wrong, and must not look like fresh data.
    """
    if seconds < -_CLOCK_TOLERANCE:
        return f"{span(-seconds)} in the future"
    return f"{span(seconds)} ago"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, in the plural if need be: "1 job", "2,000 jobs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence that names the nearest choice, or "" if none is near."""
    from difflib import get_close_matches

    close = get_close_matches(word[:100], list(choices), n=1, cutoff=likeness)
    return f"Did you mean {close[0]}?" if close else ""
