"""Tell when an agent has run away: it repeats one call, or is halted again and again.

Each agent has a small file in the home, since every call of the hook is a new process. It holds the
number of halts in a row, a checksum of the newest call, and the times of that call's repeats.
"""

import fcntl
import os
from binascii import crc32

from killgate.rules import recording
from killgate.rules.tool_call import ToolCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

FOLDER = "agents"
REPEATS = 25
HALTS = 10
MOST_IN_A_ROW = 1000  # that either setting may ask for
_WINDOW = 600  # seconds
_WIDTH = 8  # bytes of each number in the file

# A call with one of these results counts as a halt. A call that ran ends a row of halts, and any
# other leaves it as it is.
_HALTED = ("halted", "blocked", "malformed")
_RAN = ("allowed", "authorized", "shadow")
_WAITING_TOOLS = frozenset(
    (
        "bashoutput",
        "taskoutput",
        "agentoutput",
        "wait",
        "wait_agent",
        "sleep",
        "await",
        "write_stdin",
    )
)


def identity(
    call: ToolCall, wording: str = "", encode: "Callable[[object], bytes]" = recording.encoded
) -> bytes | None:
    """What two calls share if they are the same. None for one that only waits for a task."""
    command = call.command
    if _only_waits(call.name, command):
        return None
    arguments = call.without_commentary() if command else call.input
    return encode([call.tool, call.folder, arguments, call.argv, wording])


def note(
    home: str, agent: str, call: bytes | None, result: str, now: float, *, repeats: int, halts: int
) -> str | None:
    """Count a call, and say why the agent must be paused, if it must. The count then starts anew.

    `call` is the call's `identity`. `repeats` and `halts` are the settings, where 0 is off. It
    never raises, as the call itself is settled.
    """
    if not agent or result == "paused" or not (repeats or halts):
        return None
    try:
        descriptor = _open(home, agent)
        try:
            # Never waited for: its holder may be frozen, and one call more or less does no harm.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            streak = _Streak(os.pread(descriptor, (MOST_IN_A_ROW + 3) * _WIDTH, 0))
            streak.add(call, result, now, repeats)
            why = streak.runaway(now, repeats, halts)
            os.pwrite(descriptor, (_Streak(b"") if why else streak).encoded(), 0)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return why


class _Streak:
    """What an agent's newest calls have in common."""

    def __init__(self, content: bytes) -> None:
        self.halts = int.from_bytes(content[:_WIDTH])
        self.checksum = int.from_bytes(content[_WIDTH : 2 * _WIDTH])
        count = int.from_bytes(content[2 * _WIDTH : 3 * _WIDTH])
        self.times = content[3 * _WIDTH : (3 + count) * _WIDTH]

    def encoded(self) -> bytes:
        count = (len(self.times) // _WIDTH).to_bytes(_WIDTH)
        return self.halts.to_bytes(_WIDTH) + self.checksum.to_bytes(_WIDTH) + count + self.times

    def add(self, call: bytes | None, result: str, now: float, repeats: int) -> None:
        if result in _HALTED:
            self.halts = min(self.halts + 1, MOST_IN_A_ROW)
        elif result in _RAN:
            self.halts = 0
        if call is not None and repeats:
            checksum = crc32(call)
            earlier = self.times if checksum == self.checksum else b""
            self.checksum = checksum
            self.times = (earlier + int(now).to_bytes(_WIDTH))[-repeats * _WIDTH :]

    def runaway(self, now: float, repeats: int, halts: int) -> str | None:
        if halts and self.halts >= halts:
            return f"it was halted {halts} times in a row"
        is_full = repeats and len(self.times) == repeats * _WIDTH
        if is_full and abs(now - int.from_bytes(self.times[:_WIDTH])) <= _WINDOW:
            return f"it made the same call {repeats} times in a row"
        return None


def _only_waits(tool: str, command: str) -> bool:
    if not command:
        return tool in _WAITING_TOOLS
    words = command[:100].split()
    return len(words) in (1, 2) and words[0] in ("sleep", "wait")


def _open(home: str, agent: str) -> int:
    path = f"{home}/{FOLDER}/{agent}"
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        os.mkdir(f"{home}/{FOLDER}", 0o700)
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def end_file(home: str, agent: str) -> str:
    """The file that is touched when an agent's conversation ends."""
    return f"{home}/{FOLDER}/{agent}.ended"
