"""Several homes on one real PostgreSQL server."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import psycopg
import pytest

from support.council import all_yes, external_seats, saved, table
from support.hosts import rows, use, watched
from support.postgres import running_server
from support.shell import PROGRAM
from support.terminal import Terminal
from support.waiting import wait_until

APPEND = ("sh", "-c", "echo ran >> runs")


@pytest.fixture
def own_server():
    """One that a test may stop."""
    with running_server() as server:
        yield server


def test_a_pause_on_one_host_freezes_a_job_on_another(postgres, join):
    url = postgres.new_url()
    laptop, first, second = (join(name, url) for name in ("laptop", "srv1", "srv2"))
    watched(first, second)
    second.start("run", "job", "--", "sh", "-c", "echo $$ > pid; mv pid PID; exec sleep 600")
    wait_until(Path("PID").exists)
    job = psutil.Process(int(Path("PID").read_text()))
    hosts = laptop.json("pause", "bad posts", code=0)["hosts"]
    assert job.status() == psutil.STATUS_STOPPED
    assert [(h["name"], h["confirmed_pause"], h["frozen"]) for h in hosts] == [
        ("laptop", True, 0),
        ("srv1", True, 0),
        ("srv2", True, 1),
    ]
    assert first.json("status")["paused"][0]["reason"] == "bad posts"
    first("resume", operator=True, code=0)
    wait_until(lambda: job.status() != psutil.STATUS_STOPPED)
    assert rows(url, "SELECT host FROM records WHERE kind = 'resume'") == [("srv1",)]
    assert rows(url, "SELECT data FROM records WHERE kind = 'alarm'") == []


def test_pause_end_on_one_host_ends_a_job_on_another_and_says_so(postgres, join):
    url = postgres.new_url()
    laptop, server = join("laptop", url), join("srv", url)
    watched(server)
    job = server.start("run", "job", "--", "sh", "-c", "touch begun; exec sleep 600")
    wait_until(Path("begun").exists)
    assert "srv: paused, 1 ended, 0 frozen, 0 still" in laptop("pause", "--end", code=0).stdout
    assert job.wait(30) != 0
    assert "pause confirmed, 1 ended" in laptop("hosts", code=0).stdout


def test_a_host_with_no_watch_is_unconfirmed_and_still_refuses_gated_actions(postgres, join):
    url = postgres.new_url()
    laptop, server = join("laptop", url), join("srv", url)
    assert "NOT CONFIRMED" in laptop("pause", code=1).stdout
    server("decide", "x", code=75)
    laptop("hosts", "forget", "srv", operator=True, code=0)
    laptop("pause", code=0)


def test_two_hosts_racing_for_one_approval_run_it_once(postgres, join):
    url = postgres.new_url()
    first, second, laptop = (join(name, url) for name in ("srv1", "srv2", "laptop"))
    callers = [host.start("decide", "pay", "--wait", "--", *APPEND) for host in (first, second)]
    wait_until(lambda: len(rows(url, "SELECT 1 FROM records WHERE kind = 'ruling'")) == 2)
    laptop("approve", "e1", operator=True, code=0)
    assert sorted(caller.wait() for caller in callers) == [0, 77]
    assert Path("runs").read_text() == "ran\n"


LOAD = """
import sys, killgate, json
votes = json.load(open("votes.json"))
with killgate.Governor() as gov:
    for number in range(10**9):
        try:
            with gov.guard(f"{sys.argv[1]} {number}", votes=votes) as decision:
                print(decision.proposal, f"{sys.argv[1]} {number}", file=open("acted", "a"))
        except killgate.KillgateError:
            open("refused", "a").close()
"""


def test_restarting_the_server_under_load_loses_no_acknowledged_record(own_server, join):
    url = own_server.new_url()
    hosts = [join(f"srv{number}", url, external_seats()) for number in range(3)]
    saved(Path("votes.json"), all_yes())
    Path("acted").touch()

    def acted():
        return Path("acted").read_text().splitlines()

    with ExitStack() as cleanup:
        for host in hosts:
            command = [sys.executable, "-c", LOAD, host.home.name]
            worker = cleanup.enter_context(subprocess.Popen(command, env=host.environment()))
            cleanup.callback(worker.kill)
        wait_until(lambda: len(acted()) > 50)
        own_server.stop()
        wait_until(Path("refused").exists)
        before = len(acted())
        own_server.start()
        wait_until(lambda: len(acted()) > before + 50)
    recorded = "SELECT seq || ' ' || (data::json #>> '{action,text}') FROM records"
    assert set(acted()) <= {line for (line,) in rows(url, recorded)}
    for host in hosts:
        host("verify", code=0)


def test_a_pause_made_while_the_database_is_down_arrives_when_it_returns(own_server, join):
    url = own_server.new_url()
    laptop, server = join("laptop", url), join("srv", url)
    watched(laptop, server)
    own_server.stop()
    assert "cannot be used" in server("decide", "x", code=2).stderr
    server("run", "job", "--", "true", code=0)
    assert "PAUSED" in laptop("pause", code=1).stdout
    laptop("check", code=1)
    server("check", code=0)
    own_server.start()
    wait_until((server.home / "PAUSED").exists)


def test_a_waiting_caller_outlasts_a_restart_of_the_server(own_server, join):
    url = own_server.new_url()
    host = join("srv", url)
    caller = host.start("decide", "pay", "--wait", "--", *APPEND)
    assert "e1" in caller.stderr.readline()
    own_server.stop()
    host("inbox", code=2)
    own_server.start()
    host("approve", "e1", operator=True, code=0)
    assert (caller.wait(), Path("runs").read_text()) == (0, "ran\n")


def test_a_console_shows_other_hosts_work_and_outlasts_the_server(own_server, join):
    url = own_server.new_url()
    laptop, server = join("laptop", url), join("srv", url)
    watched(laptop, server)
    with Terminal([PROGRAM], laptop.environment(), 120, 40) as console:
        console.seen("LIVE")
        server("escalate", "asked from afar", code=0)
        console.seen("asked from afar")
        own_server.stop()
        console.seen("STALE")
        console.type("p")
        wait_until((laptop.home / "PAUSED").exists)
        own_server.start()
        wait_until((server.home / "PAUSED").exists)
        console.seen("LIVE")
        console.type("4")
        console.seen("confirmed")
        console.type("q")
        assert console.exit_code() == 0


def test_hosts_with_different_policies_each_keep_their_question(postgres, join):
    url = postgres.new_url()
    first, second = join("srv1", url), join("srv2", url, table("council", min_confidence=0.9))
    assert [host.json("decide", "pay")["escalation"] for host in (first, second) * 2] == [
        *("e1", "e2") * 2
    ]


def test_a_host_that_joins_during_a_pause_sets_its_mirrors(postgres, join, tmp_path):
    url = postgres.new_url()
    join("laptop", url)("pause", code=0)
    join("srv", url, table("mirrors", fleet=[str(tmp_path / "paused")]))("check", code=1)
    assert (tmp_path / "paused").exists()


def test_an_agents_role_can_append_but_not_rewrite_approve_or_resume(postgres, join):
    url = postgres.new_url()
    host = join("srv", url)
    assert "CREATE POLICY" in host("init", "--grants", "print", code=0).stdout
    host("init", "--grants", "apply", code=0)
    agent = url.replace("postgres@", "bot@")
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE ROLE bot LOGIN IN ROLE killgate_agent")
        owner.execute("CREATE ROLE boss LOGIN IN ROLE killgate_operator")
    use(host, agent)
    host("decide", "pay", code=75)
    host("directive", "add", "No refunds", code=0)
    host("pause", code=0)
    for command in (
        ["approve", "e1"],
        ["extend", "e1", "1h"],
        ["directive", "remove", "d1"],
        ["resume"],
    ):
        assert "role" in host(*command, operator=True, code=2).stderr
    host("check", code=1)
    forged = "INSERT INTO records VALUES (999, '', 'x', '', NULL, '{}', '', '', '{}', '')"
    for sql in (
        "UPDATE records SET actor = 'x'",
        "DELETE FROM records",
        "TRUNCATE records",
        forged.format("set:holds", '{"members": []}'),
        forged.format("directive:d1", "{}"),
        forged.format("policy:local", "{}"),
        forged.replace("'x'", "'answer'").format("set:holds", '{"status": "expired"}'),
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            rows(agent, sql)
    boss = {"LEDGER_URL": url.replace("postgres@", "boss@")}
    host("approve", "e1", operator=True, env=boss, code=0)
    host("resume", operator=True, env=boss, code=0)
    host("decide", "pay", code=0)


def test_a_sqlite_ledger_moves_with_the_same_hashes_and_backs_up_to_sqlite(postgres, kg):
    kg("escalate", "before the move", code=0)
    before = kg("export").stdout
    use(kg, postgres.new_url())
    (kg.home / "killgate.toml").write_text(table("store", url_env="LEDGER_URL"))
    assert "hosts move" in kg("apply", operator=True, code=2).stderr
    kg("hosts", "move", operator=True, code=0)
    assert kg("export").stdout.startswith(before)
    kg("approve", "e1", operator=True, code=0)
    kg("verify", code=0)
    kg("backup", "copy.db", code=0)
    assert Path("copy.db").read_bytes().startswith(b"SQLite format 3")
    assert not (kg.home / "ledger.db").exists()


def test_a_running_watch_follows_the_ledger_to_the_server(postgres, bare):
    quiet = table("audit", discover=False)
    kg = bare.init(quiet)
    kg.start("watch")
    wait_until((kg.home / "watch.json").exists)
    use(kg, postgres.new_url())
    (kg.home / "killgate.toml").write_text(quiet + table("store", url_env="LEDGER_URL"))
    kg("hosts", "move", operator=True, code=0)
    wait_until(lambda: kg.json("hosts")["hosts"][0]["in_contact"])


def test_an_edit_on_the_server_fails_verify(postgres, join):
    url = postgres.new_url()
    host = join("srv", url)
    with psycopg.connect(url) as owner:
        owner.execute("ALTER TABLE records DISABLE TRIGGER append_only")
        owner.execute("UPDATE records SET actor = 'x' WHERE seq = 2")
    assert host.json("verify", code=1)["first_bad"] == 2


def test_a_bad_url_is_named_without_its_password(bare):
    bare.home.mkdir()
    (bare.home / "killgate.toml").write_text(table("store", url_env="LEDGER_URL"))
    assert "LEDGER_URL" in bare("init", code=2).stderr
    refusal = bare("init", env={"LEDGER_URL": "postgres:me:hunter22@nowhere"}, code=2).stderr
    assert "hunter22" not in refusal
    assert not (bare.home / "ledger.db").exists()
