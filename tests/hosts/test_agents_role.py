"""An agent's database role, with SQL of its own, cannot undo a no or lock the operator out."""

import json
import time
from pathlib import Path

import psycopg
import pytest

from killgate.store.chain import link
from killgate.store.record import stamp

from support.council import all_but, all_yes, ballots, external_seats, no, saved, table, yes
from support.hosts import rows, use
from support.strategies import THESIS

LOGIN = (
    "DO $$ BEGIN CREATE ROLE agent LOGIN IN ROLE killgate_agent; EXCEPTION WHEN others THEN END $$"
)


def as_agent(url):
    return url.replace("postgres@", "agent@")


def run_sql(url, script):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(script)


def append(url, *records, first="SELECT 1"):
    """In one commit, each correctly linked unless it says otherwise."""
    with psycopg.connect(url) as db:
        [(seq, digest)] = db.execute("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1")
        db.execute(first)
        for kind, key, data, *more in records:
            given = more[0] if more else {}
            seq = given.get("seq", seq + 1)
            text = data if isinstance(data, str) else json.dumps(data)
            when, scope = given.get("time", stamp(time.time())), given.get("scope", "main")
            fields = (seq, when, kind, scope, None, key, "agent", "srv", text)
            digest = given.get("hash", link(digest, *fields))
            db.execute(f"INSERT INTO public.records VALUES ({'%s,' * 9} %s)", [*fields, digest])


def newest(url, key):
    return json.loads(
        rows(url, f"SELECT data FROM records WHERE key = '{key}' ORDER BY seq")[-1][0]
    )


@pytest.fixture
def governed(postgres, join):
    """A home that uses the agent's role, and the owner's URL."""
    url = postgres.new_url()
    host = join("srv", url, external_seats() + table("notify", command=["false"]))
    host("init", "--grants", "apply", code=0)
    run_sql(url, LOGIN)
    use(host, as_agent(url))
    saved(Path("yes.json"), all_but(yes("opus", cost_usd=1)))
    saved(Path("no.json"), all_but(no("opus", kill_gate_result="TRIGGERED")))
    return host, url


def test_it_can_record_calls_spending_and_an_agents_pause(governed):
    host, url = governed
    odd = {"command": "ls", "numbers": [1e300, 10**400, float("nan")], "text": "a\0\ud800"}
    host("hook", "claude", input=json.dumps({"tool_name": "Bash", "tool_input": odd}), code=0)
    call = ("decide", "pay", "--agent", "support", "--tool", "pay", "--args", '{"amount": 9}')
    host(*call, "--votes", "yes.json", "--", "true", code=0)
    host(*call, "--votes", "no.json", code=77)
    host("spend", "0.25", "--agent", "support", code=0)
    host("pause", "--agent", "support")
    host(*call, code=75)
    recorded = rows(url, "SELECT data FROM records WHERE kind = 'call' ORDER BY seq")
    results = [json.loads(data)["result"] for (data,) in recorded]
    assert results == ["allowed", "authorized", "halted", "paused"]
    assert rows(url, "SELECT scope FROM records WHERE kind = 'pause'") == [("agent--support",)]


def test_it_cannot_give_itself_a_grant(governed):
    _, url = governed
    grant = {"id": "e1", "scope": "main", "agent": "a", "rule": "r", "tool": "pay", "digest": "d"}
    record = ("grant", "grants:a", grant | {"until": time.time() + 60})
    with pytest.raises(psycopg.Error):
        append(as_agent(url), record)
    append(url, record)


def test_no_record_of_its_own_undoes_a_no_or_locks_the_operator_out(governed):
    host, url = governed
    operator = {"operator": True, "env": {"LEDGER_URL": url}}
    host("decide", "wire", "--votes", "no.json", code=77)
    host("deny", "e1", code=0, **operator)
    host("decide", "drop", "--votes", "no.json", code=77)
    host("escalate", "May I?", code=0)
    host("decide", "pay", "--votes", "yes.json", "--", "sh", "-c", "kill -9 $PPID")
    assert host.json("decide", "other", "--votes", "yes.json")["status"] == "authorized"
    Path("t.toml").write_text(THESIS.format("v1"))
    host("thesis", "open", "t.toml", "--scope", "ads", code=0, **operator)
    host("thesis", "evaluate", "--early", "enough", "--scope", "ads")
    host("directive", "add", "No refunds", code=0)
    host("pause", "--scope", "ops", code=0)
    inbox = host.json("inbox")
    denied, triggered, unknown = (
        f"case:{json.loads(data)['action']['case']}"
        for (data,) in rows(url, "SELECT data FROM records WHERE kind = 'escalation' ORDER BY seq")
        if "action" in json.loads(data)
    )
    totals, thesis = newest(url, "tally:main")["tally"], newest(url, "thesis:ads")
    hold = json.loads(rows(url, "SELECT data FROM records WHERE kind = 'pause'")[0][0])
    [(notice,), *_] = rows(url, "SELECT seq::text FROM records WHERE kind = 'notice'")
    question = {"topic": "question", "text": "x", "id": "e6"}
    alarm = ("alarm", "alarm:x", {"name": "x", "text": "x"})
    ads = {"scope": "ads"}

    def expiry(name):
        return ("answer", f"escalation:{name}", {"id": name, "status": "expired"})

    forged = {
        "empty retry over a denial": ("retry", denied, {}),
        "retry with no denial": ("retry", denied, newest(url, denied) | {"escalations": []}),
        "retry with no veto": ("retry", triggered, newest(url, triggered) | {"triggered": False}),
        "old retry": ("retry", triggered, newest(url, triggered), {"time": stamp(1e9)}),
        "empty retry over an unknown outcome": ("retry", unknown, {}),
        "retry that names the wrong record": ("retry", "case:x", {"halt": 1}),
        "another kind under a case": ("alarm", denied, alarm[2]),
        "empty inbox": ("set", "set:inbox", {"members": []}),
        "removal from the inbox": ("set_remove", "set:inbox", {"member": "e3"}),
        "no holds": ("set", "set:holds", {"members": []}),
        "removal of a hold": ("set_remove", "set:holds", {"member": hold["id"]}),
        "removal of a directive": ("set_remove", "set:directives", {"member": "d1"}),
        "removal of a notice": ("set_remove", "set:outbox", {"member": notice}),
        "malformed set": ("set", "set:alarms", {"members": 3}),
        "early expiry of a review": expiry("e2"),
        "early expiry of a question": expiry("e3"),
        "expiry of an unknown outcome": expiry("e4"),
        "expiry of a thesis's question": expiry("e5"),
        "approval": ("answer", "escalation:e2", {"id": "e2", "status": "approved"}),
        "approval in escapes": (
            *expiry("e2")[:2],
            '{"id":"e2","status":"expired","\\u0073tatus":"approved"}',
        ),
        "release of no approval": ("release", "escalation:e2", {"id": "e2"}),
        "empty escalation": ("escalation", "escalation:e6", {}),
        "escalation that is no JSON": ("escalation", "escalation:e6", "{"),
        "escalation with no number": ("escalation", "escalation:x", question | {"id": "x"}),
        "escalation due after time": ("escalation", "escalation:e6", question | {"allowed": 1e99}),
        "half a character": ("escalation", "escalation:e6", question | {"text": "\ud800"}),
        "a field given twice": ("alarm", "alarm:x", '{"name":1,"name":"x","text":"x"}'),
        "squatting on the next id": ("shown", "escalation:e6", {"id": "e6", "how": ""}),
        "no spending": ("tally", "tally:main", {"tally": totals | {"spent": 0}}),
        "spending that is no number": ("tally", "tally:main", {"tally": totals | {"spent": "NaN"}}),
        "another day": ("tally", "tally:main", {"tally": totals | {"day": "2999-01-01"}}),
        "fewer cycles": ("tally", "tally:main", {"tally": totals | {"cycles": 1}}),
        "a thesis set free": ("thesis", "thesis:ads", thesis | {"stage": "observing"}, ads),
        "a hold that cannot be lifted": ("pause", "hold:a", hold | {"id": "b"}),
        "an import over live work": ("import", "import:main", {}),
        "a new kind": ("novelty", None, {}),
        "a redaction": ("redaction", "redaction", {}),
        "a gap": (*alarm, {"seq": 2**63 - 1}),
        "a wrong hash": (*alarm, {"hash": "0" * 64}),
        "no time": (*alarm, {"time": "soon"}),
        "a day that does not exist": (*alarm, {"time": "2021-02-30T00:00:00.000Z"}),
        "a time far ahead": (*alarm, {"time": stamp(time.time() + 1e6)}),
        "no scope": (*alarm, {"scope": "../x"}),
    }
    accepted = []
    for name, record in forged.items():
        try:
            append(as_agent(url), record)
            accepted.append(name)
        except psycopg.errors.InsufficientPrivilege:
            pass
    assert accepted == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        decoy = "CREATE TEMP TABLE records AS SELECT * FROM records WHERE kind <> 'retry'"
        append(as_agent(url), ("retry", denied, {}), first=decoy)
    append(as_agent(url), alarm, ("escalation", "escalation:e6", question))  # a sound one is taken
    assert host.json("inbox") == inbox
    host("decide", "wire", "--votes", "yes.json", code=77)
    for words in (["status"], ["verify"], ["deny", "e3"], ["resume", "--scope", "ops"]):
        assert host(*words, **operator).returncode in (0, 1)


def test_killgate_itself_is_refused_nothing_under_that_role(governed):
    host, url = governed
    operator = {"operator": True, "env": {"LEDGER_URL": url}}
    text = "naïve — \N{ROCKET} \\u0000 \\"
    Path("payload").write_bytes(b"\0\xff")
    host("decide", text, "--payload", "payload", "--votes", "no.json", code=77)
    host("approve", "e1", code=0, **operator)
    host("decide", text, "--payload", "payload", "--votes", "yes.json", code=0)
    host("decide", "twice", "--votes", saved(Path("doubt.json"), all_but(no("gpt"))), code=77)
    host("decide", "twice", "--votes", "doubt.json", code=77)
    host("cycle", "start", code=0)
    host("cycle", "end", code=0)
    host("run", "job", "--", "true", code=0)
    Path("t.toml").write_text(THESIS.format("v1"))
    host("thesis", "open", "t.toml", "--votes", saved(Path("all.json"), all_yes()), code=0)
    host("observe", "views=1", code=0)
    for choices in ("AB---", "--BBB"):
        votes = saved(Path("ballots.json"), ballots(choices))
        host("thesis", "evaluate", "--early", "enough", "--votes", votes, code=0)
    assert newest(url, "thesis:main")["stage"] == "pivoted"
    saved(Path("old.json"), [{"cycle_id": 1, **vote} for vote in all_but(no("gpt"))])
    host("import", "old.json", code=0)
    assert "refuses" not in host("health").stderr
    host("verify", code=0)


def test_under_that_role_a_probe_can_record_that_a_seat_is_down(postgres, join):
    url = postgres.new_url()
    seat = table("[council.seats]", name="gone", provider="command", command=["./no-such-seat"])
    host = join("srv", url, seat)
    host("init", "--grants", "apply", code=0)
    run_sql(url, LOGIN)
    use(host, as_agent(url))
    assert "gone does not answer" in host("health").stdout


def test_a_ledger_of_the_first_format_works_until_its_owner_upgrades_it(governed):
    host, url = governed
    run_sql(
        url,
        "DROP FUNCTION killgate_check CASCADE;"
        "COMMENT ON TABLE records IS 'killgate ledger, format 1'",
    )
    host("escalate", "before", code=0)
    assert rows(url, "SELECT 1 FROM records WHERE kind = 'set_add'") == []
    assert "killgate init" in host("doctor", code=1).stdout
    assert "upgraded" not in host("init", code=0).stderr
    assert "upgraded" in host("init", env={"LEDGER_URL": url}, code=0).stderr
    assert "killgate init" not in host("doctor").stdout
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        append(as_agent(url), ("set", "set:inbox", {"members": []}))
    host("escalate", "after", code=0)
    assert all(word in host("inbox").stdout for word in ("before", "after"))
