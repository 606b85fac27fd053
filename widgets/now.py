"""A time that knows when the ages and countdowns worked out from it go out of date."""

_MINUTE, _HOUR, _DAY = 60, 3600, 86400


class Now(float):
    """The current time, for drawing one part of the screen.

    Every age or countdown is a subtraction with it. It notes from each how soon the words for
    that length of time will change, so an idle console redraws a pane only when it must.
    """

    def __init__(self, seconds: float = 0.0) -> None:
        self._valid_for = _MINUTE - seconds % _MINUTE  # until the clock shows the next minute

    def __sub__(self, then: float) -> float:
        age = float(self) - float(then)
        self._valid_for = min(self._valid_for, _unit(age) - age % _unit(age))
        return age

    def __rsub__(self, due: float) -> float:
        left = float(due) - float(self)
        self._valid_for = min(self._valid_for, left % _unit(left))
        return left

    def is_outdated(self, clock: float) -> bool:
        """Whether anything drawn with this time would read differently at `clock`."""
        return not 0 <= float(clock) - float(self) < self._valid_for


def _unit(seconds: float) -> int:
    """The smallest unit in which a length of time is written: `59s`, `5h58m`, `6d21h`."""
    if 0 <= seconds < _MINUTE:
        return 1
    return _MINUTE if seconds < _DAY else _HOUR
