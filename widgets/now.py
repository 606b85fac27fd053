"""A time that knows when the ages and countdowns worked out from it go out of date."""

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_COUNTED_SINGLY = 10  # the first seconds of an age, and the last of a countdown
_BEAT = 5  # seconds between the frames that show any other change


class Now(float):
    """The current time, for drawing one part of the screen.

    Every age or countdown is a subtraction with it. It notes from each how soon the words for
    that length of time will change, so an idle console redraws a pane only when it must.
    Each frame costs Textual milliseconds, so changes that can wait share one on the next beat.
    """

    def __init__(self, seconds: float = 0.0) -> None:
        self._valid_for = _MINUTE - seconds % _MINUTE  # until the clock shows the next minute

    def __sub__(self, then: float) -> float:
        age = float(self) - float(then)
        self._note(age, changes_in=_unit(age) - age % _unit(age))
        return age

    def __rsub__(self, due: float) -> float:
        left = float(due) - float(self)
        self._note(left, changes_in=left % _unit(left))
        return left

    def is_outdated(self, clock: float) -> bool:
        """Whether anything drawn with this time is due to be drawn again at `clock`."""
        return not 0 <= float(clock) - float(self) < self._valid_for

    def _note(self, seconds: float, *, changes_in: float) -> None:
        if seconds >= _COUNTED_SINGLY:
            now = float(self)
            changes_in = (now + changes_in) // _BEAT * _BEAT + _BEAT - now
        self._valid_for = min(self._valid_for, changes_in)


def _unit(seconds: float) -> int:
    """The smallest unit in which a length of time is written: `59s`, `5h58m`, `6d21h`."""
    if 0 <= seconds < _MINUTE:
        return 1
    return _MINUTE if seconds < _DAY else _HOUR
