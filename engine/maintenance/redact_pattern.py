"""Find a text to redact however it is stored: plain, escaped as in JSON, or percent-encoded."""

import re

# JSON within JSON doubles the backslashes at each level. The first stands alone, as `re` can then
# skip quickly to the places where a match could begin.
_ESCAPE = r"\\\\{0,15}"
_CONTROLS = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}


def pattern_for(*texts: str) -> re.Pattern[bytes]:
    """A pattern that matches any of the texts in UTF-8 bytes. Letter case counts."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(_text_pattern, longest_first)).encode())


def replaced(pattern: re.Pattern[bytes], text: str, mark: str) -> str:
    """The text with a mark in place of each match."""
    content = pattern.sub(mark.encode(), text.encode(errors="surrogatepass"))
    return content.decode(errors="surrogatepass")


def _text_pattern(text: str) -> str:
    parts = []
    for piece in re.findall(r"\\+|\s+|.", text):
        if piece[0] == "\\":
            parts.append(r"(?:\\u005[cC]|\\|%5[cC]){1,256}")
        elif piece.isspace():  # a page or a log line may have reflowed it
            blanks = "|".join(map(_character_pattern, sorted({" ", *piece})))
            parts.append(f"(?:{blanks})+")
        else:
            parts.append(f"(?:{_character_pattern(piece)})")
    return "".join(parts)


def _character_pattern(character: str) -> str:
    """The alternatives that match one character, as itself or in any escaped form."""
    units = character.encode("utf-16-be").hex(" ", 2).split()
    spellings = [re.escape(character), "".join(f"{_ESCAPE}u(?i:{unit})" for unit in units)]
    if not (character.isascii() and character.isalnum()):
        spellings.append(_ESCAPE + re.escape(_CONTROLS.get(character, character)))
        spellings.append("".join(f"%(?i:{byte:02x})" for byte in character.encode()))
    return "|".join(spellings)
