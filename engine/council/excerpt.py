"""Choose the part of a conversation that the seats are shown, and mark whatever is left out."""

from collections.abc import Callable, Sequence
from itertools import groupby

from killgate.core.text import clipped
from killgate.engine.council.conversation import ConversationPart

Entry = dict[str, object]
_ENTRY_SIZE = 40  # about what an entry takes besides its text
_LONGEST_NAME = 100


def of(messages: Sequence[ConversationPart], most: int, mask: Callable[[str], str]) -> list[Entry]:
    """The messages as the seats see them: masked, in order, and about `most` characters at most.

    The user's words come first, for up to half of the room: their opening request, and then their
    latest. The rest goes to the latest messages. An entry says how much was cut out of it, and a
    `left_out` entry stands for each run of messages that did not fit.
    """
    newest_first = range(len(messages) - 1, -1, -1)
    from_user = [place for place in newest_first if messages[place].source == "user"]
    fits_whole = sum(len(one.text) + len(one.tool) + _ENTRY_SIZE for one in messages) <= most
    longest = most if fits_whole else most // 5
    kept: dict[int, Entry] = {}
    used = 0
    for places, room in ((from_user[-1:] + from_user, most // 2), (newest_first, most)):
        for place in places:
            if place in kept:
                continue
            message = messages[place]
            size = min(len(message.text), longest) + len(message.tool[:_LONGEST_NAME]) + _ENTRY_SIZE
            if used + size > room:
                break
            kept[place] = _entry(message, longest, mask)
            used += size
    entries: list[Entry] = []
    for is_kept, run in groupby(range(len(messages)), key=kept.__contains__):
        members = list(run)
        entries += [kept[place] for place in members] if is_kept else [{"left_out": len(members)}]
    return entries


def _entry(message: ConversationPart, longest: int, mask: Callable[[str], str]) -> Entry:
    entry: Entry = {"from": message.source}
    if message.tool:
        name = clipped(_encodable(message.tool), _LONGEST_NAME)
        entry["calls" if message.source == "agent" else "tool"] = name
    # Masked before it is cut, as a part of a secret would no longer be recognised.
    text = mask(_encodable(message.text))
    if len(message.text) <= longest or len(text) <= longest:
        return {**entry, "text": text}
    half = longest // 2
    return {**entry, "text": f"{text[:half]} […] {text[-half:]}", "cut": len(text) - 2 * half}


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
