"""Find a text to redact however it is stored: plain, escaped as in JSON, or percent-encoded.

Summaries and excerpts keep only a part of a long text, and mark the cut with an ellipsis. So the
start of the text is found just before such a mark, and its end just after one.
"""

import re

# JSON within JSON doubles the backslashes at each level. The first stands alone, as `re` can then
# skip quickly to the places where a match could begin.
_ESCAPE = r"\\\\{0,15}"
_CONTROLS = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_SHORTEST_PART = 4  # characters. Fewer stand beside a cut by chance.
_CUT_FOLLOWS = r"(?=\\*+ ?\[?\\*+(?:…|u2026))"  # some files hold the ellipsis escaped
_GAP = r"\[…\] "  # where an excerpt goes on after its cut


def pattern_for(*texts: str) -> re.Pattern[bytes]:
    """A pattern that matches any of the texts in UTF-8 bytes. Letter case counts."""
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile("|".join(map(_text_pattern, longest_first)).encode())


def replaced(pattern: re.Pattern[bytes], text: str, mark: str) -> str:
    """The text with a mark in place of each match."""
    content = pattern.sub(mark.encode(), text.encode(errors="surrogatepass"))
    return content.decode(errors="surrogatepass")


def _text_pattern(text: str) -> str:
    pieces = re.findall(r"\\+|\s+|.", text)
    parts = []
    for place, piece in enumerate(pieces):
        choices = [_piece_pattern(piece)]
        # At a cut, each piece that was cut off matches nothing.
        if place >= _SHORTEST_PART:
            choices.append(_CUT_FOLLOWS)
        if place < len(pieces) - _SHORTEST_PART:
            choices.append(f"(?<={_GAP})" if place else _GAP)
        parts.append(f"(?:{'|'.join(choices)})")
    return "".join(parts)


def _piece_pattern(piece: str) -> str:
    if piece[0] == "\\":
        return r"(?:\\u005[cC]|\\|%5[cC]){1,256}"
    if piece.isspace():  # a page or a log line may have reflowed it
        blanks = "|".join(map(_character_pattern, sorted({" ", *piece})))
        return f"(?:{blanks})+"
    return _character_pattern(piece)


def _character_pattern(character: str) -> str:
    """The alternatives that match one character, as itself or in any escaped form."""
    units = character.encode("utf-16-be").hex(" ", 2).split()
    spellings = [re.escape(character), "".join(f"{_ESCAPE}u(?i:{unit})" for unit in units)]
    if not (character.isascii() and character.isalnum()):
        spellings.append(_ESCAPE + re.escape(_CONTROLS.get(character, character)))
        spellings.append("".join(f"%(?i:{byte:02x})" for byte in character.encode()))
    return "|".join(spellings)
