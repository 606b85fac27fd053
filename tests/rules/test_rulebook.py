"""Which rule decides a call."""

import random
import time

import pytest

from killgate.core.errors import KillgateError
from killgate.engine.policy.rule_settings import search
from killgate.rules.rulebook import Rulebook, RuleMatch
from killgate.rules.tool_call import ToolCall

from support.rules import SUPPORT, rule


def book(*rules, **options):
    return Rulebook([{"name": f"r{n}", **one} for n, one in enumerate(rules)], **options)


def then(rules, tool="t", **args):
    return rules.judge(ToolCall(tool, args, "/")).then


def on_line(rules, line, default="council"):
    return rules.judge(ToolCall("Bash", {"command": line}, "/"), default).then


def holds(condition, **args):
    """True if it allows, False if it does not even deny, and None if it only denies."""
    allows = then(book({"when": condition, "then": "allow"}), **args) == "allow"
    denies = then(book({"when": condition, "then": "deny"}), **args) == "deny"
    assert denies or not allows
    return None if denies and not allows else allows


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ("x < 50", 49.99, True),
        ("x < 50", 50, False),
        ("x <= 0.1", 0.1, True),
        ("x ≥ $1_000", 10**400, True),
        ("x > 500", "900", True),
        ("x > 500", " 9e2 ", True),
        *(("x < 50", odd, None) for odd in ("1,200", "$9", "9k", "nan", "", True, None, [1], {})),
        ("x < 50", float("nan"), None),
        ("x < 50", float("-inf"), None),
        ("x == 'usd'", "usd", True),
        ("x == 'usd'", "eur", False),
        ("x == 'usd'", "USD ", None),
        ("x != 'prod'", "PROD", None),
        ('x != "prod"', "test", True),
        ("x == ‘usd’", "usd", True),
        ("x == '42'", 42, None),
        ("x == true", True, True),
        ("x != true", False, True),
        ("x == true", 1, None),
        ("x.a.1.b == 2", {"a": [0, {"b": 2}]}, True),
        ("x.a.1.b == 2", {"a": [0]}, None),
        ("x ~ '@corp[.]com$'", "Ann@corp.com", True),
        ("x ~ '^/srv/drafts/'", "/SRV/Drafts/x", None),
        ("x ~ '^(?!.*DROP)'", "drop it", None),
        ("x ~ '(?i)@corp[.]com$'", "Ann@CORP.com", True),
        ("x ~ '@corp[.]com$'", "ann@corp.com.example.org", False),
        ("x ~ '^\\w+@corp[.]com$'", "eve@example.org\nann@corp.com", None),
        ("x ~ 'refund'", '{"do": "\\u0072efund"}', None),
        ("x ~ 'a'", ["a"], None),
        ("x ~ '^notes/'", "notes/../x.txt", None),
        ("x ~ '^notes/'", "notes/..", None),
        ("x ~ '^/etc/'", "/tmp/../etc/passwd", None),
        ("x ~ '^notes/'", "notes/a/../b..txt", True),
    ],
)
def test_in_doubt_an_allow_rule_does_not_match_and_a_stricter_one_does(condition, value, expected):
    assert holds(condition, x=value) is expected
    assert holds(condition, other=value) is None


def test_one_condition_that_fails_outweighs_one_in_doubt():
    assert then(book({"when": ["a > 1", "b > 1"], "then": "deny"}), a=0) == "council"


@pytest.mark.parametrize("searcher", [None, search], ids=["in the hook", "in the engine"])
def test_a_slow_pattern_is_given_up_as_a_doubt(searcher):
    rules = book({"when": "x ~ '^(a|aa)+$'", "then": "deny"}, search=searcher)
    began = time.process_time()
    assert then(rules, x="a" * 200 + "b") == "deny"
    assert time.process_time() - began < 5


def test_the_strictest_rule_wins_in_any_order():
    order = ["allow", "council", "ask", "deny"]
    for count in range(1, 5):
        rules = [{"tool": "t", "then": word} for word in order[:count]]
        random.Random(count).shuffle(rules)
        assert then(book(*rules)) == order[count - 1]


def test_tools_match_by_glob_and_a_call_with_no_tool_is_never_allowed_by_one():
    rules = book({"tool": ["read_*", "mcp__*__get", "search"], "then": "allow"})
    assert {then(rules, tool) for tool in ("Read_ticket", "mcp__a__get", "search ")} == {"allow"}
    assert {then(rules, tool) for tool in ("unread_x", "searches", "")} == {"council"}
    assert then(book({"tool": "*", "then": "allow"}), "") == "council"
    assert then(book({"tool": "*", "then": "deny"}), "") == "deny"


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "cd api && git push origin main",
        "(git -C api push)",
        "sudo env A=1 /usr/bin/git push",
        "echo main | xargs git push origin",
        "ssh build 'cd api; git push'",
        "npx git push",
        "verb=push; git $verb",
        'git "$(cat verb)"',
        "bash <<EOF\ngit push\nEOF",
    ],
)
def test_a_command_is_found_wherever_it_stands(line):
    assert on_line(book({"command": "git push", "then": "deny"}), line, "allow") == "deny"


@pytest.mark.parametrize(
    "line",
    [
        "git commit -m 'git push'",
        "git stash push",
        "git pushed",
        "echo git push",
        "cat > notes <<EOF\ngit push\nEOF",
        "git -C $(cat where) status",
        "$(cat program) file",
    ],
)
def test_a_command_is_not_found_in_text(line):
    assert on_line(book({"command": "git push", "then": "deny"}), line, "allow") == "allow"


def test_an_allowed_command_never_carries_another():
    rules = book({"command": ["ls", "find", "xargs", "uv run pytest", "bash"], "then": "allow"})
    for line in ("ls -l", "sudo ls | ls", "A=1; timeout 5 ls", "uv run pytest -q"):
        assert on_line(rules, line) == "allow", line
    carried = ("ls; rm x", "ls $(rm x)", "ls | xargs rm", "find . -exec rm {} +", "bash -c 'rm x'")
    for line in (*carried, "ls; > x", "uv run other", ""):
        assert on_line(rules, line) == "council", line


def test_a_commands_options_may_stand_anywhere():
    rules = book({"command": ["git push --force", "rm -rf"], "then": "deny"})
    for line in ("git push origin main --force", "rm -fr x", "rm x -r -f"):
        assert on_line(rules, line, "allow") == "deny", line
    for line in ("git push --force-with-lease", "rm -f x", "git fetch --force"):
        assert on_line(rules, line, "allow") == "allow", line


def test_built_in_rules_and_hook_patterns_stand_beside_the_users_only_in_the_hook():
    rules = book({"command": "git", "then": "allow"}, hook_ask=["^git push"])
    push, reset = (ToolCall("Bash", {"command": f"git {verb}"}, "/") for verb in ("push", "reset"))
    built_in = [RuleMatch("save", "git.reset", "it loses work")]
    assert rules.judge(push, "allow", in_hook=True).rule == "[hook] ask"
    assert rules.judge(reset, "allow", in_hook=True, built_in=built_in).then == "save"
    assert rules.judge(push, built_in=built_in).then == "allow"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"then": "save", "tool": "x"}, "cannot be 'save'"),
        ({"tools": "x"}, "Did you mean tool"),
        ({}, "it needs `tool`"),
        ({"tool": []}, "`tool` is empty"),
        ({"tool": "a|b"}, "not a tool's name or a glob"),
        ({"command": "git push.*"}, "is a pattern or a shell line"),
        ({"tool": "x", "when": ["amount"]}, "is not a condition"),
        ({"tool": "x", "when": ["a == usd"]}, "put it in quotes"),
        ({"tool": "x", "when": ["a < 'b'"]}, "compares numbers"),
        ({"tool": "x", "when": ["a < 1,000"]}, "ambiguous"),
        ({"tool": "x", "when": ["a == 'x' or a == 'y'"]}, "each condition by itself"),
        ({"tool": "x", "when": ["a ~ '('"]}, "not a usable regular expression"),
        ({"tool": "x", "limit": "20"}, "is not a limit"),
        ({"tool": "x", "limit": "20/ages"}, "not a length of time"),
        ({"tool": "x", "limit": "20/h", "then": "deny"}, "within the limit"),
        ({"tool": "x", "name": "Reads"}, "two rules are named"),
    ],
)
def test_apply_refuses_a_bad_rule_with_its_name_and_cause(make_world, fields, cause):
    world = make_world()
    fields = {"name": "the bad one", "then": "allow", **fields}
    with pytest.raises(KillgateError) as refusal:
        world.apply(SUPPORT + rule(**fields))
    assert cause in str(refusal.value)
    assert fields["name"] in str(refusal.value)


def test_a_shell_line_counts_under_each_of_its_names():
    rules = book({"command": "ls", "then": "allow"}, {"command": "git push", "then": "deny"})
    assert rules.judge(ToolCall("sh", {"command": "ls", "cmd": "git push"}, "/")).then == "deny"
