"""Databases as people really have them: in other encodings, with other tenants, behind a pooler."""

from pathlib import Path

import psycopg
import pytest

from killgate.store.postgres_schema import TABLES

from support.council import external_seats, table
from support.hosts import rows, use, watched
from support.postgres import running_pooler
from support.shell import PROGRAM, Shell
from support.terminal import Terminal
from support.waiting import wait_until

REASON = "bad posts — très \N{FIRE}"


def database(postgres, script="SELECT 1", encoding="UTF8"):
    url = postgres.new_url()
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'")
    with psycopg.connect(url, autocommit=True, client_encoding="UTF8") as db:
        db.execute(script)
    return url


def refusal(bare, url):
    bare.home.mkdir()
    use(bare, url)
    (bare.home / "killgate.toml").write_text(table("store", url_env="LEDGER_URL"))
    return bare("init", code=2).stderr


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_init_refuses_a_database_that_is_not_utf8(postgres, bare, encoding):
    assert f"encoding is {encoding}" in refusal(bare, database(postgres, encoding=encoding))


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_ledger_that_is_in_such_a_database_already_takes_any_text(postgres, join, encoding):
    url = database(postgres, TABLES, encoding)
    host = join("srv", url)
    host("init", "--grants", "apply", code=0)
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"CREATE ROLE in_{encoding} LOGIN IN ROLE killgate_agent")
    use(host, url.replace("postgres@", f"in_{encoding.lower()}@"))
    host("pause", REASON, code=0)
    host("escalate", REASON, code=0)
    assert REASON in host("inbox").stdout
    assert REASON in host("log", "--kind", "pause").stdout
    host("verify", code=0)


@pytest.mark.parametrize("name", ["contacts", "records"])
def test_init_names_a_table_that_is_in_its_way_and_changes_nothing(postgres, bare, name):
    url = database(postgres, f"CREATE TABLE {name} (email text)")
    assert f"`{name}` of its own" in refusal(bare, url)
    assert rows(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [(name,)]


def test_other_tables_and_indexes_are_no_obstacle(postgres, join):
    script = "CREATE TABLE things (kind text); CREATE INDEX by_kind ON things (kind)"
    join("srv", database(postgres, script))("escalate", "fine?", code=0)


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_through_a_pooler_all_works_and_nothing_is_left_on_its_sessions(postgres, join, mode):
    left_over = (
        "SELECT name FROM pg_settings WHERE source = 'session' "
        "AND name NOT IN ('application_name', 'client_encoding') "
        "UNION SELECT name FROM pg_prepared_statements UNION SELECT pg_listening_channels()"
    )
    with running_pooler(postgres, mode) as port:
        url = database(postgres).replace(f":{postgres.port}/", f":{port}/")
        laptop, server = join("laptop", url), join("srv", url)
        laptop("init", "--grants", "apply", code=0)
        watched(server)
        with Terminal([PROGRAM], laptop.environment(), 120, 40) as console:
            console.seen("LIVE")
            server("escalate", "asked from afar", code=0)
            console.seen("asked from afar")
        laptop("pause", code=0)
        server("check", code=1)
        laptop("resume", operator=True, code=0)
        wait_until(lambda: not (server.home / "PAUSED").exists())
        assert rows(url, left_over) == []


def test_a_backup_of_a_shared_ledger_brings_its_hosts_policy_to_a_new_home(postgres, join):
    url = postgres.new_url()
    first = join("srv1", url, external_seats())
    join("srv2", url, external_seats(["other"]))
    first("pause", "--scope", "ops", "migration")
    first("backup", "copy.db", code=0)
    new = Shell(Path("new").absolute()).init()
    new("recover", "copy.db", operator=True, code=0)
    assert new.json("apply", operator=True, code=0)["changes"] == []
    assert len(new.records("policy")[-1]["data"]["policy"]["council"]["seats"]) == 5
    new("resume", operator=True, code=0)
    assert [hold["reason"] for hold in new.json("status")["paused"]] == ["migration"]
    new("pause", code=0)
