import json
from pathlib import Path

import pytest

import killgate

SQL = "BEGIN;\nDROP TABLE users"


@pytest.fixture
def forbidding(bare):
    kg = bare.init('[hook]\nask = ["."]\n')
    for pattern in (r"\bdrop\s+table\b", "^git push --force", "Müller"):
        kg("directive", "add", "Never", "--match", pattern, code=0)
    return kg


@pytest.mark.parametrize("payload", [{"sql": SQL}, [{"q": [SQL]}], json.dumps({"sql": SQL})])
def test_a_directive_sees_the_strings_inside_a_payload(forbidding, payload):
    with (
        killgate.Governor(forbidding.home) as gov,
        pytest.raises(killgate.Refused) as refusal,
        gov.guard("migrate", payload=payload),
    ):
        pytest.fail("the action ran")
    assert [reason.kind for reason in refusal.value.reasons] == ["directive"]


def test_a_directive_sees_through_the_escapes_in_a_file(forbidding):
    Path("mail.json").write_text(r'{"to": "M\u00fcller"}')
    forbidding("decide", "mail", "--payload", "mail.json", code=77)


@pytest.mark.parametrize(
    "given",
    [{"sql": SQL}, {"command": "git push --force"}, {"command": "cd a && git -C . push --force"}],
)
def test_a_directive_halts_a_hooked_call(forbidding, given):
    call = json.dumps({"tool_name": "Bash", "tool_input": given})
    assert "directive" in forbidding("hook", "claude", input=call, code=2).stderr


def test_a_directive_sees_the_script_that_a_command_runs(forbidding):
    Path("s.sh").write_text("psql -c 'drop table users'")
    forbidding("decide", "tidy", "--", "sh", "s.sh", code=77)
