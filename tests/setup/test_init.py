import os
import re
import stat
import tomllib

import pytest


def test_init_makes_a_private_home_and_prints_the_token_once(kg):
    assert stat.S_IMODE(kg.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((kg.home / "secrets.env").stat().st_mode) == 0o600
    assert "kgt_" not in kg("init", code=0).stdout
    assert len(kg.records("policy")) == 1
    assert not any(kg.token.encode() in f.read_bytes() for f in kg.home.iterdir() if f.is_file())


def test_only_the_first_init_applies_a_file_that_it_finds(bare):
    bare.init("[council]\nmin_confidence = 0.9")
    (bare.home / "killgate.toml").write_text("[council]\nmin_confidence = 0")
    assert "killgate apply" in bare("init", code=0).stderr
    [policy] = bare.records("policy")
    assert policy["data"]["policy"]["council"]["min_confidence"] == 0.9


def test_init_never_starts_afresh_over_a_lost_ledger(kg):
    (kg.home / "ledger.db").unlink()
    assert "recover" in kg("init", code=2).stderr
    assert not (kg.home / "ledger.db").exists()


def test_init_offers_seats_for_the_keys_that_it_finds(bare):
    said = bare("init", env={"ANTHROPIC_API_KEY": "not-a-real-key"}, code=0).stdout
    config = (bare.home / "killgate.toml").read_text()
    assert "ANTHROPIC_API_KEY" in said
    assert '# provider = "anthropic"' in config
    assert "not-a-real-key" not in said + config


def with_crontab(folder, script):
    """An environment in which `crontab` is this script."""
    program = folder / "crontab"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_init_names_the_agents_and_jobs_that_it_finds_and_changes_none(bare, tmp_path):
    user = tmp_path / "user"
    (user / ".gemini").mkdir()
    units = user / ".config/systemd/user"
    units.mkdir(parents=True)
    (units / "report.service").write_text("[Service]\nExecStart=/bin/true\n")
    (units / "report.timer").write_text("[Timer]\nOnCalendar=daily\n")
    before = sorted(user.rglob("*"))
    env = with_crontab(tmp_path, 'echo "$@" >> asked; echo "@daily a"; echo "0 7 * * * b"')
    said = bare("init", env=env, code=0).stdout
    assert re.search(r"gemini.*\n.*killgate hook all --install", said)
    assert re.search(r"2 in crontab, 1 in systemd\n.*killgate adopt --write", said)
    assert (sorted(user.rglob("*")), (tmp_path / "asked").read_text()) == (before, "-l\n")


@pytest.mark.parametrize("script", ["echo denied >&2; exit 1", r"printf 'a\0'", "exec sleep 600"])
def test_init_succeeds_when_a_scheduler_cannot_be_read(bare, tmp_path, script):
    said = bare("init", env=with_crontab(tmp_path, script), code=0).stdout
    assert "crontab could not be read" in said


def test_init_reads_no_scheduler_if_discovery_is_off(bare, tmp_path):
    bare.home.mkdir()
    (bare.home / "killgate.toml").write_text("[audit]\ndiscover = false")
    bare("init", env=with_crontab(tmp_path, "touch asked"), code=0)
    assert not (tmp_path / "asked").exists()


def test_every_example_in_the_starter_file_can_be_applied(kg):
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", (kg.home / "killgate.toml").read_text())
    assert tomllib.loads(text).keys() == {"rules", "council", "budget", "notify", "routines"}
    kg.apply(text)
    assert kg.json("explain", "--command", "git push")["then"] == "ask"


def test_apply_shows_what_changes(kg):
    said = kg.apply("[Council]\nMin_Confidence = 0.8\n[budget]\nusd_per_day = 5").stdout
    assert "~ council.min_confidence: 0.7 -> 0.8" in said
    assert "+ budget.usd_per_day" in said


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ("[council]\nmin_confidance = 1", "council.min_confidance. Did you mean min_confidence?"),
        ("[council]\nmin_confidence = 70", "from 0 to 1"),
        ("[council]\nmin_confidence = nan", "plain number"),
        ("[council]\ntimeout = 60", "council.timeout"),
        ('[[council.seats]]\nname = "a"\nprovider = "opnai"', "Did you mean openai?"),
        ('[[council.seats]]\nname = "a"\nprovider = "command"', "council.seats[a]"),
        ('[[council.seats]]\nname = "a"\nprovider = "external"\n' * 2, "two seats are named a"),
        ('[routines.x]\nexempt = "because"', "routines.x"),
        ('[routines.x]\ncommand = "restic backup"', "expected a list"),
        ('[notify]\ncommand = ["curl", "https://me:hunter2000@example.com"]', "holds a secret"),
        ('[[council.seats]]\nname = "a!"\nprovider = "external"', "must be a name of up to 100"),
        ('[routines."a!"]\ncommand = ["true"]', "routines.a! must be a name"),
        ('[notify]\nurls_env = "https://a.example"', "urls_env must be the name of a variable"),
        ('[briefing]\nhindsight_url = "localhost:8888"', "must be a URL that starts http"),
        ("[council", "Expected"),
        ("a = " + "[" * 5000, "nested"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(kg, config, told):
    (kg.home / "killgate.toml").write_text(config)
    refusal = kg("apply", operator=True, code=2).stderr
    assert "killgate.toml" in refusal
    assert told in refusal
    assert len(kg.records("policy")) == 1


def test_operator_commands_name_both_ways_in(kg):
    refusal = kg("apply", code=2).stderr
    assert "ssh -t" in refusal
    assert "KILLGATE_TOKEN" in refusal


def test_a_new_token_replaces_the_old(kg):
    fresh = kg.json("token", operator=True)["token"]
    kg("apply", operator=True, code=2)
    kg("apply", env={"KILLGATE_TOKEN": fresh}, code=0)
