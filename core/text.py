"""Text from users and models stays text on a terminal."""

_BIDI = (0x061C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_VISIBLE = {
    **{code: chr(0x2400 + code) for code in range(0x20)},  # the Unicode control pictures
    0x7F: "\u2421",
    **dict.fromkeys((*range(0x80, 0xA0), *_BIDI, 0x2028, 0x2029, *range(0xD800, 0xE000)), "\ufffd"),
}
_IN_A_TOKEN = "".join(filter(str.isalnum, map(chr, range(128)))) + "_+=%~.!*,#^/@-"
_BLOCK = _VISIBLE | {0x09: "    ", 0x0A: "\n"}
_LINE = _VISIBLE | {0x09: " ", 0x0A: " ", 0x0D: " "}


def plain(text: str) -> str:
    """Keep the lines, and make every control character visible and harmless."""
    return text.replace("\r\n", "\n").translate(_BLOCK)


def one_line(text: str, limit: int = 300) -> str:
    line = text[:limit].translate(_LINE)
    return line if len(text) <= limit else line[:-1] + "…"


def clipped(text: str, limit: int) -> str:
    """Never cut inside a word: a mask would not know the first half of a secret."""
    if len(text) <= limit:
        return text
    return text[: limit - 1].rstrip(_IN_A_TOKEN) + "…"


def span(seconds: float) -> str:
    """A length of time in its two largest units: 45s, 22m, 5h58m, 2d3h."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d{hour}h" if hour else f"{days}d"
    if hours:
        return f"{hours}h{minute:02}m" if minute else f"{hours}h"
    return f"{minutes}m" if minutes else f"{second}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
