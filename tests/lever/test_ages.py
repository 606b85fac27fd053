import pytest

from killgate.core.text import ago


@pytest.mark.parametrize(
    ("seconds", "words"), [(0, "0s ago"), (45, "45s ago"), (21_480, "5h58m ago")]
)
def test_a_past_time_shows_its_age(seconds, words):
    assert ago(seconds) == words


@pytest.mark.parametrize(("seconds", "words"), [(-6, "6s"), (-7200, "2h")])
def test_a_time_ahead_of_the_clock_does_not_look_fresh(seconds, words):
    assert ago(seconds) == f"{words} in the future"


def test_a_time_within_a_tick_of_the_screens_clock_is_now():
    assert ago(-1.5) == "0s ago"
