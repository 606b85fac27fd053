"""Files of rules and of calls, as people save and paste them."""

from pathlib import Path

import pytest

from killgate.core.errors import KillgateError

from support.rules import rule

RULE = rule("reads", "allow", tool="read")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (RULE.replace("= ", "=\u00a0"), "no-break space"),
        (RULE.replace('"reads"', "\u201creads\u201d"), "left double quotation mark"),
        (RULE.replace("tool", "\u200btool").replace("\n", "\r\n"), "zero width space"),
    ],
)
def test_a_character_that_only_looks_right_is_named(make_world, typed, cause):
    with pytest.raises(KillgateError, match=cause):
        make_world().apply(typed)


def test_a_file_with_no_calls_is_not_explained_by_silence(kg):
    Path("calls.jsonl").write_text("\n")
    assert "no calls" in kg("explain", "--calls", "calls.jsonl", code=2).stderr
