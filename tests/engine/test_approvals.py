import pytest

from killgate import KillgateError
from killgate.core.errors import TooLateError
from killgate.engine.escalations import answering, asking
from killgate.engine.gate import patterns
from killgate.engine.records import escalations
from killgate.engine.records.directives import Directive

from support.council import table

REFUND = {"text": "refund", "command": ["refund", "--usd", "18"]}


@pytest.fixture
def asked(make_world):
    """No seats, and one action that waits as e1."""
    world = make_world()
    decision = world.decide(**REFUND)
    assert (decision.status, decision.escalation) == ("waiting", "e1")
    return world


def test_an_approval_releases_the_action_once(asked):
    assert asked.decide(**REFUND).escalation == "e1"
    asked.approve("e1")
    assert asked.decide(**REFUND).status == "authorized"
    again = asked.decide(**REFUND)
    assert (again.status, again.escalation) == ("waiting", "e2")


@pytest.mark.parametrize(
    "change",
    [
        {"command": ["refund", "--usd", "180"]},
        {"command": ["refund", "--usd 18"]},
        {"text": "refund!"},
        {"payload": ""},
        {"scope": "other"},
    ],
)
def test_an_approval_covers_that_exact_action_and_stays_unspent(asked, change):
    asked.approve("e1")
    assert asked.decide(**REFUND | change).status == "waiting"
    assert asked.decide(**REFUND).status == "authorized"


def test_an_approval_covers_one_folder(asked, tmp_path, monkeypatch):
    asked.approve("e1")
    monkeypatch.chdir(tmp_path / "user")
    assert asked.decide(**REFUND).status == "waiting"


@pytest.mark.parametrize(("hours", "status"), [(24.9, "authorized"), (25, "waiting")])
def test_an_approval_lasts_25_hours(asked, hours, status):
    asked.approve("e1")
    asked.clock.advance(hours=hours)
    assert asked.decide(**REFUND).status == status


def test_an_approval_outlives_a_change_that_does_not_bear_on_it(asked):
    asked.approve("e1")
    asked.apply(table("budget", usd_per_day=5))
    assert asked.decide(**REFUND).status == "authorized"


def test_a_change_of_its_rule_means_asking_again(asked):
    asked.approve("e1")
    asked.apply(table("[rules]", name="everything", then="ask", tool="*"))
    decision = asked.decide(**REFUND)
    assert (decision.status, decision.escalation) == ("waiting", "e2")


def test_a_comment_is_no_change_of_policy(asked):
    asked.approve("e1")
    asked.apply("# a remark\n")
    assert asked.decide(**REFUND).status == "authorized"


def test_the_first_answer_wins(asked):
    asked.deny("e1")
    with pytest.raises(TooLateError, match="already denied"):
        asked.approve("e1")


def test_a_deadline_passes_with_nothing_running(asked):
    asked.clock.advance(hours=24)
    before = asked.workspace.read().head
    assert asked.escalation("e1").status == "expired"
    assert escalations.pending(asked.workspace.snapshot()) == []
    assert asked.workspace.read().head == before
    for _ in range(2):
        with pytest.raises(TooLateError, match="expired"):
            asked.approve("e1")
    assert [record.actor for record in asked.records("answer")] == ["killgate"]


def test_an_expiry_on_record_outlasts_a_clock_set_back(asked):
    asked.clock.advance(hours=24)
    asked.decide("something else")
    asked.clock.advance(hours=-23)
    assert asked.escalation("e1").status == "expired"


def test_extending_moves_the_deadline(asked):
    with asked.as_operator():
        answering.extend(asked.workspace, "e1", 12 * 3600)
    asked.clock.advance(hours=35)
    assert asked.escalation("e1").status == "pending"
    asked.clock.advance(hours=1)
    assert asked.escalation("e1").status == "expired"


def test_an_approval_during_a_pause_is_recorded_and_runs_nothing(asked):
    asked.pause()
    assert asked.approve("e1").status == "approved"
    assert asked.decide(**REFUND).status == "paused"
    asked.resume()
    assert asked.decide(**REFUND).status == "authorized"


def test_an_approval_never_overrides_a_directive(asked):
    asked.approve("e1")
    patterns.add(asked.workspace, Directive("No refunds", "refund"))
    assert asked.decide(**REFUND).status == "halted"


def test_only_the_operator_answers(asked):
    with pytest.raises(KillgateError, match="ssh -t"):
        asked.stranger().approve("e1")
    assert asked.escalation("e1").status == "pending"


def test_a_flood_of_questions_is_refused(asked, monkeypatch):
    monkeypatch.setattr(asking, "MOST_PENDING", 2)
    asking.escalate(asked.workspace, "one more", "main", allowed=60)
    with pytest.raises(KillgateError, match="limit"):
        asking.escalate(asked.workspace, "and another", "main", allowed=60)
