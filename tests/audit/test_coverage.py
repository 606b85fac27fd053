"""What audits leave behind, and what they keep to themselves."""

import json
import plistlib
from pathlib import Path

import pytest

from killgate.audit import masking, survey
from killgate.audit.model import JobSource, Place, ScheduledJob
from killgate.core.home import Home
from killgate.engine.records import routines
from killgate.engine.workspace.workspace import Workspace
from killgate.lever import coverage

from support.schedules import stand_in_crontab, table, write

NAMED_ONLY = "[audit]\ndiscover = false\n"


def gaps(found):
    return sorted(gap.name for gap in found.gaps)


def test_discovery_finds_the_users_jobs_and_naming_a_source_turns_it_off(kg):
    _, env = stand_in_crontab("@daily from-cron\n")
    write("user/.pm2/dump.pm2", '[{"name": "app", "pm_exec_path": "/a"}]')
    write("user/.config/systemd/user/unit.service", "[Service]\nExecStart=/a\n")
    write("user/Library/LaunchAgents/agent.plist", plistlib.dumps({"Program": "/a"}).decode())
    found = {routine["name"] for routine in kg.json("audit", env=env, code=1)["routines"]}
    assert found == {"from-cron", "app", "unit", "agent"}
    assert kg.json("audit", "--crontab", write("empty", ""), env=env, code=0)["routines"] == []
    assert set(gaps(coverage.read(Home(kg.home)))) == found


def test_the_watchs_audit_returns_to_what_was_named_or_configured(kg):
    home, configured = Home(kg.home), write("configured", "@daily a\n")
    kg.apply(f'{NAMED_ONLY}crontab = ["{configured}"]')
    assert coverage.read(home).audited_at is None
    named = write("named", "@daily b\n")
    kg("audit", "--crontab", named, code=1)
    named.write_text("@daily b\n@daily c\n")
    assert gaps(survey.repeat(home)) == ["a", "b", "c"]
    kg("audit", "--forget", "--crontab", named, operator=True, code=0)
    assert gaps(survey.repeat(home)) == ["a"]
    kg("audit", "--crontab", named, code=1)
    named.unlink()
    configured.unlink()
    assert [gap.status for gap in survey.repeat(home).gaps] == ["unknown"]


def test_the_ledger_gets_each_new_result_and_each_drill(kg):
    kg.apply(NAMED_ONLY)
    home, lines = Home(kg.home), table(kg, "a")
    kg("audit", "--crontab", lines, code=1)
    kg("audit", code=1)
    kg("adopt", "--write", operator=True, code=0)
    kg("pause", code=0)
    kg("drill", code=0)
    with Workspace(home) as site:
        with site.write():
            pass
        first, _ = kg.records("audit")
        assert gaps(routines.recorded_coverage(site.read(first["seq"]), site.node)) == ["a"]
        assert routines.recorded_coverage(site.read(), site.node)[1:] == coverage.read(home)[1:]
    assert len(kg.records("drill")) == 1


ANY_JOB = ScheduledJob(source=JobSource("crontab", ""), name="", place=Place(""))
SECRET = "s3cr3t"
TELLTALES = [
    "DB=s3cr3t job",
    "A='one s3cr3t' B=\"s3cr3t two\" job",
    "export X=$(echo s3cr3t); job",
    "env 'A=one s3cr3t' job",
    'sh -c "A=\\"one s3cr3t\\" job"',
    "sh -c 'A='\"'\"'one s3cr3t'\"'\"' job'",
    "job --password s3cr3t",
    "job --api-key='one s3cr3t'",
    "job '--token=one s3cr3t'",
    "java -Ddb.password=s3cr3t",
    "mysql -u me -ps3cr3t db",
    "sshpass -p s3cr3t ssh host",
    "redis-cli -a s3cr3t ping",
    "curl -u me:s3cr3t https://example.org",
    "curl -H 'Authorization: Basic s3cr3t' https://example.org",
    "curl -H X-Api-Key:s3cr3t https://example.org",
    """curl -d '{"password": "s3cr3t"}' https://example.org""",
    "curl 'https://example.org/?a=1&key=s3cr3t'",
    "curl https://example.org/hooks/T0/s3cr3t0123456789abcdefgh",
    "psql postgres://me:s3cr3t@db/x",
    "echo s3cr3t | docker login --password-stdin",
    "lftp -u me,s3cr3t host",
    "aws configure set aws_secret_access_key s3cr3t",
    "openssl enc -aes256 -k s3cr3t -in a",
    "sqlplus -s me/s3cr3t@db",
    "curl -H 'X-Shop: s3cr3t' host",
    "job ghp_s3cr3t0123456789abcdefghij",
]


@pytest.mark.parametrize("command", TELLTALES)
def test_a_secret_in_a_command_is_hidden(command):
    assert SECRET not in masking.masked(command, ANY_JOB)


def test_a_long_run_of_letters_in_a_url_is_hidden_too():
    shown = masking.masked("wget https://example.org/cron/AbCdEfGhIjKlMnOpQrStUv", ANY_JOB)
    assert shown == "wget https://example.org/cron/[masked]"


def test_no_secret_is_printed_or_recorded(kg):
    lines = [f"TOKEN={SECRET}-long", SECRET, f"@daily job {SECRET}-long", f"@daily job%{SECRET}"]
    lines += [f"@daily {command}" for command in (*TELLTALES, f"P={SECRET} restic backup")]
    app = {"script": "a.js", "args": ["--token", SECRET], "env": {"A": SECRET}}
    plist = {"Program": "/a", "ProgramArguments": ["a", f"A=b {SECRET}"]}
    write("units/x.service", f"[Service]\nEnvironment=A={SECRET}\nExecStart=/a --pass {SECRET} $A")
    write("units/backup.service", f"[Service]\nEnvironment=A={SECRET}\nExecStart=/a $A")
    sources = [
        *("--crontab", write("table", "\n".join(lines) + "\n")),
        *("--pm2", write("e.json", json.dumps([app]))),
        *("--launchd", write("a.plist", plistlib.dumps(plist).decode())),
        *("--systemd", "units"),
    ]
    kg("pause", code=0)
    for words in (["audit"], ["adopt"], ["adopt", "--write"], ["audit"], ["drill"]):
        for form in ([], ["--json"]):
            done = kg(*words, *form, *sources, operator=True)
            assert done.stdout
            assert SECRET not in done.stdout + done.stderr
    kg("resume", operator=True, code=0)
    kept = [p for p in Path(kg.home).rglob("*") if p.is_file() and p.parent.name != "adopted"]
    assert [path for path in kept if SECRET.encode() in path.read_bytes()] == []
