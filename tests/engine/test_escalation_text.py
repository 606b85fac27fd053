import pytest

from killgate.engine.views.inbox import escalation_view, pause_warning


@pytest.fixture
def asked(make_world):
    """No seats, and one action in scope main that waits as e1."""
    world = make_world()
    assert world.decide(text="refund", command=["refund", "18 usd"]).escalation == "e1"
    return world


def warning(world):
    held_scopes = [hold.scope for hold in world.workspace.snapshot().holds()]
    return pause_warning(world.escalation("e1"), held_scopes)


def facts(world):
    view = escalation_view(world.escalation("e1"))
    return {fact.label: fact.text for fact in view.facts(world.clock())}


@pytest.mark.parametrize("scope", ["global", "main"])
def test_an_approval_warns_of_a_pause_that_binds_its_scope(asked, scope):
    asked.pause(scope)
    asked.approve("e1")
    assert warning(asked) == "An approval never overrides a pause."


def test_an_approval_does_not_warn_of_a_pause_in_another_scope(asked):
    asked.pause("other")
    asked.approve("e1")
    assert warning(asked) == ""


def test_nothing_warns_of_a_pause_before_the_approval(asked):
    asked.pause()
    assert warning(asked) == ""


def test_the_facts_say_what_will_run_and_what_silence_does(asked):
    assert facts(asked)["Command"] == "refund '18 usd'"
    assert facts(asked)["If nobody answers"] == "the action does not run"
    assert "Answer" not in facts(asked)


def test_once_it_is_answered_the_facts_give_the_answer_in_place_of_the_options(asked):
    asked.approve("e1")
    assert facts(asked)["Answer"].startswith("approved by ")
    assert facts(asked).keys().isdisjoint({"Approve", "Deny", "If nobody answers"})


def test_the_outcome_names_the_effect_until_the_approval_is_used(asked):
    asked.approve("e1")
    view = escalation_view(asked.escalation("e1"))
    assert view.outcome(asked.clock()) == f"e1 {view.answer}: {view.on_approve}."
    asked.decide(text="refund", command=["refund", "18 usd"])
    used = escalation_view(asked.escalation("e1")).outcome(asked.clock())
    assert used.endswith("(used by cycle 2).")
