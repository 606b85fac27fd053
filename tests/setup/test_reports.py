import shutil
import subprocess

import pytest

from support.council import CASES, command_seat, external_seats, says, table, yes
from support.models import ModelServer, completion


def test_status_answers_at_a_glance(bare):
    kg = bare.init(external_seats())
    kg("decide", "write a record", "--votes", CASES / "votes-417.json", code=77)
    kg("escalate", "buy credits?", "--deadline", "6h", code=0)
    kg("pause", "bad posts", code=0)
    kg("pause", "--scope", "fleet", code=0)
    (kg.home / "killgate.toml").write_text("broken [")
    said = kg("status", code=0).stdout
    for fact in ("bad posts", "HALT", "advocate dissents", "buy credits?", "no watch", "apply"):
        assert fact in said
    assert max(map(len, said.splitlines())) <= 80
    paused = [(hold["scope"], hold["reason"]) for hold in kg.json("status")["paused"]]
    assert paused == [("global", "bad posts"), ("fleet", "")]


def test_status_reports_the_flags_with_the_ledger_gone_and_claims_nothing_else(kg):
    (kg.home / "ledger.db").unlink()
    (kg.home / "PAUSED").touch()
    said = kg("status", code=0).stdout
    assert "PAUSED" in said
    assert "missing" in said
    assert kg.json("status")["escalations"] is None


def test_doctor_says_what_is_wrong_with_each_seat(bare):
    good = ModelServer(completion("openai", '{"verdict": "PASS", "confidence_score": 1}'))
    bad = ModelServer((404, {"error": "model not found"}))
    seats = [
        good.seat("one", model="same"),
        good.seat("two", model="same"),
        good.seat("keyless", model="other", api_key_env="ABSENT_KEY"),
        bad.seat("typo", model="gtp"),
        command_seat("mute", "true"),
    ]
    kg = bare.init("".join(seats))
    found = {(f["subject"], f["state"]): f["text"] for f in kg.json("doctor", code=1)["findings"]}
    good.close(), bad.close()
    assert "votes PASS" in found["one", "ok"]
    assert "same model as one" in found["two", "advice"]
    assert "ABSENT_KEY" in found["keyless", "fault"]
    assert "'gtp'" in found["typo", "fault"]
    assert "empty" in found["mute", "fault"]
    assert kg.records("vote") == []


def test_doctor_passes_a_working_council(bare):
    assert "No fault" in bare.init(command_seat("a", says(yes())))("doctor", code=0).stdout


@pytest.mark.parametrize(("script", "code"), [("cat > got", 0), ("cat > got; exit 3", 1)])
def test_doctor_sends_a_test_message(bare, script, code):
    kg = bare.init(table("notify", command=["sh", "-c", script]))
    kg("doctor", "--notify", code=code)
    assert "This is a test" in (kg.home / "got").read_text()


def test_the_spec_states_the_rules_and_what_is_missing(bare):
    backup = table("routines.backup", command=["restic"], exempt="a | recovery point")
    kg = bare.init(external_seats() + backup + table("budget", usd_per_day=20))
    kg("thesis", "open", CASES / "thesis-v23.toml", operator=True, code=0)
    spec = kg.json("spec")
    for fact in ("5 seats", "at least 0.70", "followers >= 150", r"a \| recovery point", "20.00"):
        assert fact in spec["markdown"]
    missing = " ".join(spec["missing"])
    assert "[notify]" in missing
    assert "[budget]" not in missing


def test_bash_completes_commands_and_their_options(bare):
    script = bare("completion", "bash", code=0).stdout
    ask = 'COMP_WORDS=(killgate {}); COMP_CWORD={}; _killgate; echo "${{COMPREPLY[@]}}"'
    tries = "\n".join([script, ask.format("pau", 1), ask.format("decide --v", 2)])
    assert subprocess.check_output(["bash", "-c", tries], text=True) == "pause\n--votes\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_accept_their_completion(bare, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    subprocess.run([shell, "-n"], input=bare("completion", shell).stdout, text=True, check=True)


def test_a_report_is_whole_where_the_locale_lacks_its_characters(kg):
    kg("pause", "café ☕", code=0)
    said = kg("status", env={"PYTHONIOENCODING": "ascii"}, code=0).stdout
    assert r"caf\xe9 \u2615" in said


def test_status_leads_with_what_needs_you_and_folds_what_is_not_set_up(kg):
    kg("escalate", "buy credits?", code=0)
    said = kg("status", code=0).stdout
    assert said.startswith("1 question for you")
    assert said.index("buy credits?") < said.index("Not paused")
    assert "not set up" in said


def test_a_newcomer_hears_of_nothing_that_they_never_set_up(bare):
    said = "".join(bare(command, code=0).stdout for command in ("init", "status", "doctor"))
    said += (bare.home / "killgate.toml").read_text()
    for jargon in ("loop", "cycle", "chrome", "fix logged", "sre", "thesis", "no watch", "\n! "):
        assert jargon not in said.replace(str(bare.home), "").lower()


def test_status_misses_the_watch_once_something_depends_on_it(bare):
    kg = bare.init(table("notify", command=["true"]))
    assert "no watch has ever run" in kg("status", code=0).stdout
