from datetime import datetime

import pytest

from killgate.core.errors import KillgateError
from killgate.engine.parsing import times

NOW = datetime(2026, 5, 19, 3, 14)  # a Tuesday


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2h ago", "2026-05-19 01:14"),
        ("-90m", "2026-05-19 01:44"),
        ("02:00", "2026-05-19 02:00"),
        ("11pm", "2026-05-18 23:00"),
        ("Yesterday 14:00", "2026-05-18 14:00"),
        ("friday", "2026-05-15 00:00"),
        ("2 Apr 9:30", "2026-04-02 09:30"),
        ("Dec 24", "2025-12-24 00:00"),
        ("2026-04-02", "2026-04-02 00:00"),
        ("21/04/2026 03:22", "2026-04-21 03:22"),
    ],
)
def test_a_typed_time_is_local_and_in_the_past(typed, meant):
    assert times.typed(typed, NOW.timestamp()) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize(
    "typed", ["02/04/2026", "soon", "25:99", "9" * 30, "0001-01-01", "1 +99:00"]
)
def test_a_doubtful_time_is_refused(typed):
    with pytest.raises(KillgateError):
        times.typed(typed, NOW.timestamp())
