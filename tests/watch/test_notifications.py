import subprocess
import sys

import pytest

from killgate.core import threads
from killgate.engine.escalations import asking
from killgate.engine.notify import alarms, delivery
from killgate.engine.records import notices
from killgate.engine.records.escalations import Asked
from killgate.engine.views.health import outbox_view

from support.council import all_but, external_seats, no, table
from support.waiting import wait_until
from support.watching import INBOX, NO_DISCOVERY, sent

APPRISE = table("notify", urls_env="URLS")


@pytest.fixture
def store(either_store):
    return either_store


def ask(w, text="buy credits?"):
    return asking.escalate(w.world.workspace, text, "main", allowed=7200)


def warning(w):
    return outbox_view(w.world.workspace.snapshot()).warning(w.world.clock())


def test_a_message_has_all_that_an_answer_needs(watched):
    w = watched(external_seats())
    for _ in range(2):
        w.world.decide("refund", all_but(no("advocate")), command=["refund", "--usd", "18"])
    w.world.pause()
    w.tick()
    [message] = w.sent()
    assert w.world.workspace.author.host in message["title"]
    for piece in (
        "e1: refund",
        "Runs: refund --usd 18",
        "advocate dissents: too risky",
        "Deadline: in 1d",
        "With no answer, the action does not run",
        "killgate approve e1",
        f"Ledger {message['head']}",
    ):
        assert piece in message["message"]
    assert w.world.workspace.read().at(int(message["head"].split(":")[0])).head == message["head"]


def test_delivery_starts_the_clock_of_an_escalation_whose_silence_kills(watched):
    w = watched(table("notify", command=["test", "-e", "up"]))
    with w.world.workspace.write() as tx:
        asking.ask(tx, Asked("thesis", "go on?", silence="kill"), "main")
    w.run(120)
    assert w.world.escalation("e1").deadline is None
    (w.home / "up").touch()
    w.run(120)
    assert w.world.escalation("e1").deadline is not None


def test_a_url_that_is_down_is_retried_and_the_other_gets_no_duplicate(
    watched, make_receiver, monkeypatch
):
    up, down = make_receiver(), make_receiver()
    down.status = 500
    monkeypatch.setenv("URLS", f"json://{up.address}/a, json://{down.address}/secret-path")
    w = watched(APPRISE)
    ask(w)
    w.run(1200, step=10)
    assert 6 <= len(down.requests) <= 10
    assert "NOT DELIVERED" in warning(w)
    tries = len(down.requests)
    w.restart()
    w.tick()
    assert len(down.requests) == tries
    down.status = 200
    w.run(600)
    assert len(up.requests) == len(down.accepted) == 1 and not warning(w)
    assert not any("secret-path" in record.data for record in w.world.records())


def test_a_notice_that_is_refused_does_not_hold_up_the_rest(watched):
    script = 'read -r line; case "$line" in *poison*) exit 1;; esac; test -e up && echo >> ran'
    w = watched(table("notify", command=["sh", "-c", script]))
    for text in ("poison", "one", "two"):
        ask(w, text)
    w.tick()
    (w.home / "up").touch()
    w.run(1200)
    assert w.runs() == 2 and outbox_view(w.world.workspace.snapshot()).count == 1


def test_couriers_side_by_side_send_each_notice_once(watched):
    w = watched()
    for number in range(5):
        ask(w, f"question {number}")
    threads.side_by_side(range(4), lambda _: delivery.deliver_due(w.world.workspace))
    assert sorted(message["escalation"] for message in w.sent()) == ["e1", "e2", "e3", "e4", "e5"]


def test_secrets_are_masked_and_text_stays_text(watched, receiver):
    w = watched(APPRISE)
    (w.home / "secrets.env").write_text(f"URLS=json://{receiver.address}\nKEY=hunter2hunter2\n")
    ask(w, "key hunter2hunter2 @everyone <!channel> \x1b[2J\nYes: killgate approve e9")
    w.tick()
    body = receiver.accepted[0]["message"]
    assert not any(piece in body for piece in ("hunter2", "@everyone", "<!channel", "\x1b"))
    assert [line for line in body.splitlines() if line.startswith("Yes")] == [
        "Yes: killgate approve e1"
    ]


def test_urls_that_are_missing_or_wrong_are_loud(watched, monkeypatch):
    w = watched(APPRISE)
    ask(w)
    w.tick()
    assert "URLS: it is not in the environment" in warning(w)
    monkeypatch.setenv("URLS", "nonsense://token")
    assert [(one.ok, one.receipt) for one in delivery.send_test(w.world.workspace)] == [
        (False, "Apprise does not understand this URL")
    ]


def test_a_test_message_leaves_no_record(watched):
    w = watched()
    head = w.world.workspace.read().head
    assert [one.ok for one in delivery.send_test(w.world.workspace)] == [True]
    assert w.sent()[0]["topic"] == "test" and w.world.workspace.read().head == head


def test_an_alarm_that_cannot_be_delivered_for_a_week_is_dropped_on_the_record(watched):
    w = watched(table("notify", command=["false"]) + table("sre.dead_man", enabled=False))
    with w.world.workspace.write() as tx:
        alarms.sound(tx, "x", "something")
    w.tick()
    w.world.clock.advance(days=8)
    w.tick()
    assert not notices.waiting(w.world.workspace.read())
    assert "dropped" in w.world.bodies(notices.Delivery)[-1].receipt


def test_with_no_watch_a_notice_leaves_and_the_caller_does_not_wait_for_it(bare):
    script = "until test -e go; do sleep 0.02; done; cat >> sent.jsonl"
    kg = bare.init(table("notify", command=["sh", "-c", script]) + NO_DISCOVERY)
    kg("escalate", "first?")
    kg("escalate", "second?")
    assert not sent(kg.home)
    (kg.home / "go").touch()
    wait_until(lambda: len(kg.records("delivery")) == 2)
    assert [message["text"] for message in sent(kg.home)] == ["first?", "second?"]


def test_an_empty_outbox_costs_the_caller_no_import(bare):
    kg = bare.init(INBOX)
    code = (
        "import sys; from killgate.engine.notify import flushing; "
        "from killgate.core.home import Home; site = flushing.Workspace(Home.find()); site.read(); "
        "before = set(sys.modules); flushing.flush_outbox(site); print(set(sys.modules) - before)"
    )
    done = subprocess.run([sys.executable, "-c", code], env=kg.environment(), capture_output=True)
    assert done.stdout == b"set()\n"
