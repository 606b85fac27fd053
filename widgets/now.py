"""The time that a drawing tells, and how long the drawing stays true."""

_MINUTE, _HOUR, _DAY = 60, 3600, 86400


class Now(float):
    """Each age or countdown is a subtraction from it, so it learns when one would read otherwise.

    Whatever was drawn with it need not be drawn again until it `is_outdated`.
    """

    def __init__(self, seconds: float = 0.0) -> None:
        self._lasts = _MINUTE - seconds % _MINUTE  # for the time of day

    def __sub__(self, then: float) -> float:
        age = float(self) - float(then)
        self._lasts = min(self._lasts, _unit(age) - age % _unit(age))
        return age

    def __rsub__(self, due: float) -> float:
        left = float(due) - float(self)
        self._lasts = min(self._lasts, left % _unit(left))
        return left

    def is_outdated(self, clock: float) -> bool:
        return not 0 <= float(clock) - float(self) < self._lasts


def _unit(seconds: float) -> int:
    """The smallest that `span` shows."""
    return 1 if 0 <= seconds < _MINUTE else _MINUTE if seconds < _DAY else _HOUR
