"""The one parser of conditions, for a rule's `when` and a thesis's legs.

A condition is a name, a test and a value: `amount < 50`, `customer.tier == 'gold'`,
`dry_run == true` or `to ~ '@example[.]com$'`.
"""

import operator
import posixpath
import re
from collections.abc import Mapping
from decimal import Decimal

from killgate.core import numbers
from killgate.core.errors import KillgateError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from killgate.rules.matching import Search

NAME = r"[^\W\d][\w.-]{0,63}"
_LONGEST = 1000
_COMPARISONS: "dict[str, Callable[[Decimal, Decimal], bool]]" = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_OTHER_SPELLINGS = {
    "≥": ">=",
    "=>": ">=",
    "≤": "<=",
    "=<": "<=",
    "=": "==",
    "≠": "!=",
    "=~": "~",
}
_QUOTES = {"'": "'", '"': '"', "‘": "’", "“": "”"}
_NUMBER_AS_TEXT = r"[+-]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})(?:[eE][+-]?[0-9]{1,3})?"


class Condition:
    """One parsed condition. Its `value` is a number, a text, or true or false."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        if len(self.text) > _LONGEST:
            raise KillgateError(f"A condition is over the limit of {_LONGEST:,} characters.")
        parts = rf"({NAME})\s*([<>=!≥≤≠~]+)\s*(.+)"
        found = re.fullmatch(parts, self.text)
        test = _OTHER_SPELLINGS.get(found[2], found[2]) if found else ""
        if not found or test not in (*_COMPARISONS, "~"):
            raise KillgateError(f'{text[:80]!r} is not a condition. Write it like "views >= 600".')
        self.name = found[1]
        self.test = test
        self.value = self._read_value(found[3])
        self.percent = "%" in found[3]

    def holds_for(self, number: Decimal) -> bool:
        """Compare a number with the condition's own, which must be a number too."""
        assert isinstance(self.value, Decimal)
        return _COMPARISONS[self.test](number, self.value)

    def holds_in(self, arguments: Mapping[str, object], search: "Search") -> bool | None:
        """Whether it holds for a call. None if the argument is missing or leaves any doubt."""
        given = _look_up(arguments, self.name)
        if isinstance(self.value, Decimal):
            number = as_number(given)
            return None if number is None else self.holds_for(number)
        if isinstance(self.value, bool):
            same = given == self.value if isinstance(given, bool) else None
        elif not isinstance(given, str):
            return None
        elif self.test == "~":
            return _is_found_in_any_reading(self.value, given, search)
        else:
            same = _is_same_text(given, self.value)
        return None if same is None else same == (self.test == "==")

    def _read_value(self, written: str) -> Decimal | str | bool:
        return _value_of(written, self.test)


def _value_of(written: str, test: str) -> Decimal | str | bool:
    closing = _QUOTES.get(written[0])
    if closing is None and test == "~":
        raise KillgateError(f"Put the pattern {written[:60]!r} in quotes.")
    if closing:
        text = written[1:-1]
        # A quote in the middle is most likely `a == 'x' or a == 'y'`, which would never hold.
        if len(written) < 2 or written[-1] != closing or closing in text:
            raise KillgateError(
                f"{written[:60]} is not one text in quotes. Give each condition by itself."
            )
        if test not in ("==", "!=", "~"):
            raise KillgateError(f"{test} compares numbers, and {written[:60]} is text.")
        return text
    if test in ("==", "!=") and written.lower() in ("true", "false"):
        return written.lower() == "true"
    if test in ("==", "!=") and written[0].isalpha():
        raise KillgateError(f"{written[:60]!r} is not a number. If it is text, put it in quotes.")
    return numbers.parse(written)


def _look_up(arguments: Mapping[str, object], path: str) -> object:
    """Follow a dotted path through tables and lists. None if it leads nowhere."""
    found: object = arguments
    for step in path.split("."):
        if isinstance(found, dict):
            found = found.get(step)
        elif isinstance(found, list) and step.isdecimal() and int(step) < len(found):
            found = found[int(step)]
        else:
            return None
    return found


def as_number(given: object) -> Decimal | None:
    """Text counts only in plain digits: the tool may read `1,200` or `9k` in another way."""
    if isinstance(given, bool):
        return None
    if isinstance(given, int):
        return Decimal(given)
    if isinstance(given, float):
        number = Decimal(repr(given))  # the digits that were sent, so that 0.1 is not above 0.1
        return number if number.is_finite() else None
    if isinstance(given, str) and re.fullmatch(_NUMBER_AS_TEXT, given.strip()):
        return Decimal(given.strip())
    return None


def _is_same_text(given: str, wanted: str) -> bool | None:
    """Whether `PROD` is `prod` depends on the tool, so that is left in doubt."""
    if given == wanted:
        return True
    return None if given.strip().casefold() == wanted.strip().casefold() else False


def _is_found_in_any_reading(pattern: str, text: str, search: "Search") -> bool | None:
    """`notes/../x` starts with `notes/`, and yet is not in that folder. That is doubt."""
    found = _is_found(pattern, text, search)
    if "/../" in f"/{text}/" and found != _is_found(pattern, posixpath.normpath(text), search):
        return None
    return found


def _is_found(pattern: str, text: str, search: "Search") -> bool | None:
    """It is doubt if it fits only another letter case, one line, or one string of JSON."""
    from killgate.rules import matching

    try:
        if search(pattern, [text], 0):
            return search(pattern, [text], matching.WHOLE_TEXT_FLAGS) or None
        return None if search(pattern, matching.decoded([text]), matching.FLAGS) else False
    except TimeoutError:
        return None
