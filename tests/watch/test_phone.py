"""Answering from a phone: on a real ntfy server, and on a stand-in for Telegram."""

import subprocess
from contextlib import closing
from unittest import mock

import pytest

from killgate.core.errors import KillgateError
from killgate.core.threads import side_by_side
from killgate.engine.gate.request import Request
from killgate.engine.notify import alarms, delivery, phones
from killgate.engine.notify.ntfy import Ntfy
from killgate.engine.records import actions, notices
from killgate.engine.records.escalations import Answer
from killgate.engine.service.operator import Caller, Operator
from killgate.engine.service.phone_answers import PhoneAnswers
from killgate.engine.service.phone_listeners import PhoneListeners
from killgate.lever import flags, secrets
from killgate.lever.authority import NotOperatorError
from killgate.store.errors import LedgerError

from support.council import table
from support.phones import NTFY, OPERATOR, NtfyHand, TelegramHand, ntfy_server
from support.rules import rule
from support.waiting import wait_until

REFUNDS = rule("refunds", "ask", tool="refund")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not NTFY:
        pytest.skip("needs ntfy on the PATH, or in NTFY_SERVER")
    with ntfy_server(tmp_path_factory.mktemp("ntfy")) as http:
        yield http


@pytest.fixture
def telegram():
    with closing(TelegramHand()) as bot:
        yield bot


@pytest.fixture(params=["ntfy", "telegram"])
def hand(request):
    if request.param == "ntfy":
        return NtfyHand(request.getfixturevalue("server"))
    return request.getfixturevalue("telegram")


def world_with(make_world, hand):
    world = make_world(REFUNDS + hand.config)
    world.home.secrets.write_text(hand.secrets)
    return world


def ask(world, **args):
    action = actions.propose("main", "refund", tool="refund", args=args, agent="support")
    decision = world.gate.decide(Request(action))
    delivery.deliver_due(world.workspace)
    return decision


def answers_for(world):
    """As a watch that has just started has."""
    workspace = world.workspace
    [config] = workspace.policy(workspace.read()).notify.phones.values()
    return PhoneAnswers(workspace, phones.connect(workspace.secrets, config))


def test_a_button_runs_a_waiting_action_once(bare, hand, tmp_path):
    kg = bare.init(hand.config + table("audit", discover=False))
    (kg.home / "secrets.env").write_text(hand.secrets)
    kg.start("watch")
    words = ("decide", "pay it", "--wait", "--", "mkdir", str(tmp_path / "paid"))
    agent = kg.start(*words, stdin=subprocess.DEVNULL)
    approve = hand.sees("e1: pay it")["Approve"]
    hand.press(approve)
    assert agent.wait(60) == 0
    (tmp_path / "paid").rmdir()
    hand.sees("e1 approved by phone")
    hand.press(approve)
    hand.sees("Too late: e1 is already approved")
    assert kg("decide", "pay it", *words[3:]).returncode != 0
    assert not (tmp_path / "paid").exists()


def test_the_first_answer_wins_and_no_later_watch_takes_it_again(make_world, hand):
    world = world_with(make_world, hand)
    ask(world, amount=18)
    buttons = hand.sees("With: amount: 18")
    hand.press(buttons["Deny"])
    hand.press(buttons["Approve"])
    for _ in range(2):
        answers_for(world).collect(1)
    assert world.escalation("e1").status == "denied"
    assert len(hand.messages()) == 3
    signature = str(buttons["Approve"]).partition("approve:e1:")[2][:32]
    assert not any(signature in record.data for record in world.records())


@pytest.mark.parametrize("spoilt_by", ["time", "policy", "another question"])
def test_an_approval_that_no_longer_fits_does_nothing_and_says_so(make_world, hand, spoilt_by):
    world = world_with(make_world, hand)
    ask(world, amount=18)
    approve = hand.sees("e1")["Approve"]
    if spoilt_by == "time":
        world.clock.advance(days=2)
    elif spoilt_by == "policy":
        world.apply(rule("refunds", "council", tool="refund") + hand.config)
    else:
        ask(world, amount=9000)
        approve = {key: str(value).replace(":e1:", ":e2:") for key, value in approve.items()}
    hand.press(approve)
    answers_for(world).collect(1)
    hand.sees("Nothing was done" if spoilt_by == "another question" else "Too late")
    assert all(world.escalation(one.id).status == "expired" for one in world.bodies(Answer))


def test_pause_works_with_no_ledger_never_expires_and_is_not_replayed(make_world, hand):
    world = world_with(make_world, hand)
    ask(world, amount=18)
    world.clock.advance(days=30)
    hand.press(hand.sees("e1")["Pause"])
    answers = answers_for(world)
    broken = mock.patch.object(world.workspace, "write", side_effect=LedgerError("disk full"))
    with broken, pytest.raises(LedgerError):
        answers.collect(1)
    assert flags.is_set(world.home, "global")
    answers.collect(1)
    world.resume()
    answers_for(world).collect(1)
    assert not flags.is_set(world.home, "global")


def test_only_a_message_that_is_cut_has_no_approve_button(make_world, hand):
    world = world_with(make_world, hand)
    ask(world, reason="long " * 200, amount=8000)
    assert "Approve" in hand.sees("amount: 8000")
    ask(world, reason="long " * 2000, amount=9000)
    assert list(hand.sees("no Approve button")) == ["Deny", "Pause"]


def test_two_hosts_take_a_press_once(make_world, postgres, server, monkeypatch):
    monkeypatch.setenv("LEDGER_URL", postgres.new_url())
    hand, hosts = NtfyHand(server), []
    for name in ("laptop", "srv"):
        store = table("store", url_env="LEDGER_URL", host=name)
        hosts.append(make_world(REFUNDS + hand.config + store, name))
        hosts[-1].home.secrets.write_text(hand.secrets)
    ask(hosts[0], amount=18)
    hand.press(hand.sees("e1")["Approve"])
    side_by_side(hosts, lambda host: answers_for(host).collect(1))
    assert len(hand.messages()) == 2
    assert ask(hosts[0], amount=18).status == "authorized"


def test_a_flood_has_no_approve_button(make_world, hand):
    world = world_with(make_world, hand)
    for amount in range(6):
        ask(world, amount=amount)
    assert list(hand.sees("asks too much")) == ["Pause"]


def test_only_the_operators_account_counts_and_a_reply_denies(make_world, telegram):
    world = world_with(make_world, telegram)
    ask(world, amount=18)
    for button in telegram.sees("e1").values():
        telegram.press(button, user=7)
    telegram.write("/status", user=7)
    telegram.write("/status")
    telegram.write("too much", reply_to_message=telegram.sent[0])
    answers_for(world).collect(1)
    assert ["only the operator" in toast for toast in telegram.toasts] == [True] * 3
    assert not flags.is_set(world.home, "global")
    assert sum("1 question" in text for text, _ in telegram.messages()) == 1
    answer = world.escalation("e1").answer
    assert (answer.status, answer.note) == ("denied", "too much")


def test_a_rate_limit_is_waited_out_and_loses_nothing(make_world, telegram):
    world = world_with(make_world, telegram)
    telegram.failure = (429, "Too Many Requests: retry after 90", {"retry_after": 90})
    ask(world, amount=18)
    assert "over its quota" in world.bodies(notices.Delivery)[0].receipt
    telegram.failure = None
    for expected in (0, 1):
        world.clock.advance(50)
        delivery.deliver_due(world.workspace)
        assert len(telegram.sent) == expected


@pytest.mark.parametrize(
    "failure",
    [(502, "Bad Gateway"), (409, "Conflict: can't use getUpdates method while webhook is active")],
)
def test_a_service_that_fails_sounds_an_alarm_until_it_is_back(make_world, telegram, failure):
    world = world_with(make_world, telegram)
    telegram.failure = failure
    with closing(PhoneListeners(world.workspace)) as listeners:
        listeners.follow_policy()
        wait_until(lambda: alarms.sounding(world.workspace.read()))
        assert failure[1] in alarms.sounding(world.workspace.read())[0].text
        telegram.failure = None
        wait_until(lambda: not alarms.sounding(world.workspace.read()))


def test_a_topic_that_could_be_guessed_needs_a_token():
    with pytest.raises(KillgateError, match="guesses"):
        Ntfy("http://127.0.0.1/alerts")
    assert Ntfy("http://127.0.0.1/alerts", "tk_secret").name == "ntfy"


def test_a_phone_cannot_resume_and_its_secret_is_not_inherited(make_world, telegram, monkeypatch):
    world = world_with(make_world, telegram)
    with Operator(world.home, Caller("phone")) as phone, pytest.raises(NotOperatorError):
        phone.resume("global")
    monkeypatch.setenv("TELEGRAM_TOKEN", "123:abc")
    assert "TELEGRAM_TOKEN" not in secrets.child_environment(world.home, None)


def test_one_command_sets_up_ntfy(kg, server):
    address = str(server.base_url)
    assert "refused" in kg("phone", "ntfy", "--server", address).stderr
    bare_address = address.removeprefix("http://")
    assert "http://" in kg("phone", "ntfy", "--server", bare_address, operator=True, code=2).stderr
    setup = kg.start("phone", "ntfy", "--server", address, operator=True)
    stored = secrets.Secrets(kg.home / "secrets.env")
    wait_until(lambda: stored.get("NTFY_URL"))
    hand = NtfyHand(server, stored.get("NTFY_URL"))
    test = hand.sees("Press Test")["Test"]
    assert "\n[notify.ntfy]" not in (kg.home / "killgate.toml").read_text()
    hand.press(test)
    assert setup.wait(60) == 0
    assert (kg.home / "secrets.env").stat().st_mode & 0o077 == 0
    kg("escalate", "Buy credits?", code=0)
    assert list(hand.sees("Buy credits?")) == ["Approve", "Deny", "Pause"]


def test_telegram_is_set_up_for_whoever_has_the_link(world, telegram):
    world.home.secrets.write_text(telegram.secrets)

    def follow(step):
        if step.link:
            telegram.write("/start", user=7)
            telegram.write(f"/start {step.link.partition('=')[2]}")
        else:
            telegram.press(telegram.sees("Press Test")["Test"])

    world.operator.set_up_phone("telegram", server=telegram.url, timeout=20, show=follow)
    assert world.workspace.policy(world.workspace.read()).notify.telegram.user == OPERATOR
