"""Many questions, long ones, and the way to a receiver."""

import pytest
from apprise.plugins.custom_json import NotifyJSON

from killgate.engine.escalations import asking
from killgate.engine.notify import delivery, outbox
from killgate.engine.records import notices
from killgate.engine.records.escalations import Asked
from killgate.engine.records.votes import Reason

from support.council import NAMES, table
from support.watching import SLOW

APPRISE = table("notify", urls_env="URLS")


def ask(w, scope="main", count=1, **fields):
    with w.world.workspace.write() as tx:
        return [asking.ask(tx, Asked("sre", "go?", **fields), scope) for _ in range(count)]


def test_a_flood_is_a_handful_of_messages_and_hides_no_other_question(watched):
    w = watched(SLOW)
    flood = ask(w, "noisy", 60)
    [other], [grave] = ask(w, "quiet"), ask(w, "noisy", silence="kill")
    w.tick()
    assert [message["escalation"] for message in w.sent()] == [*flood[:5], None, other, grave]
    assert "killgate inbox" in w.sent()[5]["message"]
    assert w.world.escalation(flood[5]).shown_at is None
    w.run(1800, step=300)
    assert ["54 more questions" in message["text"] for message in w.sent()[8:]] == [True]
    [later] = ask(w, "noisy")
    w.tick()
    assert w.sent()[-1]["escalation"] == later


@pytest.mark.parametrize(("gap", "most"), [(30, 12), (180, 240)])
def test_only_a_fast_stream_of_questions_is_folded(watched, gap, most):
    w = watched()
    for _ in range(240):
        with w.world.workspace.write() as tx:
            outbox.post(tx, "triggered", "go?", "main")
        w.world.clock.advance(gap)
    assert most - 4 <= len(w.world.records("notice")) <= most


def test_reminders_do_not_flood_either(watched):
    w = watched()
    for _ in range(12):
        ask(w, "noisy", 3, silence="wait")
        w.world.clock.advance(10)
    [other], [grave] = ask(w, "quiet", silence="wait"), ask(w, "noisy", silence="kill")
    w.run(1200, step=600)
    w.world.clock.advance(6 * 3600 - 1330)
    w.run(900, step=20)
    reminded = [message["escalation"] for message in w.sent() if message["topic"] == "reminder"]
    assert {other, grave} <= set(reminded)
    assert len(reminded) <= 10


def test_the_outbox_grows_in_proportion_to_a_flood(watched):
    w = watched()
    with w.world.workspace.write() as tx:
        for _ in range(4000):
            outbox.post(tx, "triggered", "go?", "main")
    assert len(notices.waiting(w.world.workspace.read())) == 6
    assert sum(len(record.data) for record in w.world.records()) < 4000 * 150


@pytest.mark.parametrize("limit", [None, 1024, 500, 200])
@pytest.mark.parametrize("words", ["too risky ", "слишком рискованно ", "@everyone "])
def test_a_long_review_arrives_with_its_question_and_how_to_answer(
    watched, receiver, monkeypatch, limit, words
):
    if limit:
        monkeypatch.setattr(NotifyJSON, "body_maxlen", limit)  # as other services declare
    monkeypatch.setenv("URLS", f"json://{receiver.address}")
    w = watched(APPRISE)
    dissents = tuple(Reason(name, "dissent", words * 50) for name in NAMES)
    asked = Asked("review", "refund it, " + words * 99, (words * 50,) * 5, objections=dissents)
    with w.world.workspace.write() as tx:
        asking.ask(tx, asked, "main")
    w.tick()
    [sent] = receiver.accepted
    assert len((sent["title"] + sent["message"]).encode()) <= (limit or 2000)
    for piece in ("e1: refund it", "killgate approve e1", "killgate deny e1"):
        assert piece in sent["message"]
    assert limit or all(f"{name} dissents" in sent["message"] for name in NAMES)


def test_only_a_receiver_on_the_loopback_is_reached_without_the_proxy(
    watched, make_receiver, monkeypatch
):
    near, proxy = make_receiver(), make_receiver()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "example.org")
    by_name = near.address.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("URLS", f"json://{near.address} json://{by_name} json://chat.invalid/a")
    delivery.send_test(watched(APPRISE).world.workspace)
    assert len(near.accepted) == 2
    assert [path for _, path, _, _ in proxy.requests] == ["http://chat.invalid/a"]


def test_a_question_asked_under_a_fast_clock_is_still_reminded_of(watched):
    w = watched(SLOW)
    w.world.clock.advance(days=30)
    ask(w, silence="wait")
    w.world.clock.advance(days=-30)
    w.run(hours=7, step=1800)
    assert 1 <= [message["topic"] for message in w.sent()].count("reminder") <= 2


@pytest.mark.parametrize("url", ["ntfy://nas", "ntfys://localhost:8080"])
def test_nothing_goes_to_the_public_ntfy_by_accident(watched, receiver, monkeypatch, url):
    monkeypatch.setenv("https_proxy", receiver.url)  # so that a failure stays on this machine
    monkeypatch.setenv("URLS", url)
    [sent] = delivery.send_test(watched(APPRISE).world.workspace)
    assert not sent.ok and "public ntfy.sh" in sent.receipt
