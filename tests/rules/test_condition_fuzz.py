"""Seeded conditions and arguments: doubt never allows a call, and never lifts a stricter rule."""

import operator
import random

import pytest

from killgate.core.errors import KillgateError
from killgate.engine.policy import rule_settings
from killgate.engine.policy.rule_settings import RuleConfig
from killgate.rules.rulebook import Rulebook
from killgate.rules.tool_call import ToolCall

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
NUMBERS = [0, 1, -1, 49, 50, 51, 0.1, 49.99, -0.5, 10**30]
WORDS = ["usd", "eur", "", "a b", "é", "1,200", "9k", "0x10", "nan", "٥", "5\n0", "true"]
NEITHER = [None, [], [50], ["usd"], {}, {"a": 50}, float("nan"), float("inf"), float("-inf")]
PIECES = [
    *"<>=!~≥≠'\"“‘ .,_-+%$k()[]{}*?|^\\\n\0a5",
    *("a", "a.b", "a.0", "a.²", "==", "50", "1e99", "true", " or ", "{9999}", "(?", "٥", "\\p{L}"),
]


def matches(conditions, arguments):
    """Whether an `allow` rule with these conditions matches, and whether a `deny` rule does."""
    call = ToolCall("pay", arguments, "/")

    def judged(then):
        rules = [{"name": "it", "then": then, "when": conditions}]
        return Rulebook(rules, search=rule_settings.search).judge(call).then

    return judged("allow") == "allow", judged("deny") == "deny"


def placed(chance, value):
    """A dotted path, and arguments that have the value there."""
    path = []
    for _ in range(chance.randint(0, 3)):
        step = chance.choice(["b", "1"])
        value = {"b": value} if step == "b" else [None, value]
        path.insert(0, step)
    return ".".join(["a", *path]), {"a": value}


def test_numbers_compare_as_numbers_even_when_sent_as_text():
    chance = random.Random(0)
    for _ in range(1000):
        given, wanted = chance.choice(NUMBERS), chance.choice(NUMBERS)
        test, compare = chance.choice(list(COMPARISONS.items()))
        path, arguments = placed(chance, chance.choice([given, str(given), f" {given} "]))
        holds = compare(given, wanted)
        assert matches([f"{path} {test} {wanted}"], arguments) == (holds, holds), arguments


@pytest.mark.parametrize(
    ("endings", "wrong"),
    [
        ([f"{test} 50" for test in COMPARISONS], [*WORDS, True, False]),
        (["== 'usd'", "!= 'usd'", "~ '.*'", "~ '^x$'", "== '50'"], [*NUMBERS, True, False]),
        (["== true", "!= true", "== false"], [*NUMBERS, *WORDS]),
    ],
    ids=["number", "text", "truth"],
)
def test_a_wrong_type_matches_no_allow_rule_and_every_stricter_one(endings, wrong):
    chance = random.Random(0)
    for ending in endings:
        for value in wrong + NEITHER:
            path, arguments = placed(chance, value)
            for name in (path, f"{path}.missing", "missing"):
                conditions = [f"{name} {ending}", "sure == 1"]
                assert matches(conditions, arguments | {"sure": 1}) == (False, True), (name, value)
                assert matches(conditions, arguments | {"sure": 2}) == (False, False)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # `re` warns of patterns such as [[
def test_any_text_is_refused_with_a_reason_or_judges_any_arguments():
    chance, accepted = random.Random(0), 0
    for _ in range(3000):
        text = chance.choice(["a < 50", "a.0 == 'usd'", "a ~ '^u.*'", "a.b != true"])
        for _ in range(chance.randint(1, 3)):
            place = chance.randint(0, len(text))
            text = text[:place] + chance.choice(PIECES) + text[place + chance.randint(0, 1) :]
        try:
            rule_settings.check_rules([RuleConfig(name="it", then="deny", when=text)])
        except KillgateError:
            continue
        accepted += 1
        for value in chance.sample(NUMBERS + WORDS + NEITHER, 5):
            assert matches([text], {"a": value}) != (True, False), (text, value)
    assert accepted > 300
