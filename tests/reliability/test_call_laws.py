"""The model of agents' calls holds for the real engine, and fails for one broken on purpose."""

import os

import pytest
from reliability.call_model import STEPS, Calls
from reliability.models import explore, find_the_fault, walk

from killgate.agents.hook_run import HookRun
from killgate.engine.gate import checks, grant_cover
from killgate.engine.maintenance import redact, redact_limits
from killgate.engine.notify import buttons
from killgate.engine.records import grants, notices
from killgate.rules import rate_limits, recording, rulebook
from killgate.rules.saves import restoring
from killgate.store import redaction, verify

EVENTS = (
    *("allowed by a rule", "denied by a rule", "held back by a limit", "by approval", "by grant"),
    *("answered by phone", "saves", "undone", "records redacted"),
)


WALKS = {
    "rules": ("pay", "ann", [5, 5000, "5000", "lots", None]),
    "limits": ("mail", ["ann", "bob", "ann"]),
    "grants": ("a_grant_is_given_and_tried", "ann", "nothing"),
    "answers": ("a_question_is_answered_by_phone", "ann", 100, ["approve", "deny"]),
    "pauses": ("the_phone_pauses_and_the_operator_resumes",),
    "saves": ("an_accident_is_undone", True),
    "redact": ("redact", "ann", 100, "approve"),
}


def test_the_laws_hold_for_agents_calls():
    STEPS.clear()
    for step in WALKS.values():
        walk(Calls, step)
    explore(Calls, examples=3)
    assert all(STEPS[event] for event in EVENTS)
    print(f"The laws held for agents' calls: {dict(STEPS)}")


def rules_in_doubt_do_not_match(patch):
    patch(rulebook, "_applies", lambda rule, doubt: rule.then == "allow" or not doubt)


def allowed_calls_are_not_written(patch):
    patch(recording.journal, "append", lambda *_: None)


def calls_are_not_counted(patch):
    patch(rate_limits, "_append", lambda *_: None)


def all_agents_share_their_grants(patch):
    patch(grants, "key", lambda agent: "grants:all")


def a_grant_outranks_a_denial(patch):
    patch(checks, "CHECKS", (checks.CHECKS[0], (checks.granted, "before"), *checks.CHECKS[1:]))
    patch(grant_cover, "_was_denied", lambda *_: False)


def presses_are_not_remembered(patch):
    patch(notices, "press_key", lambda *_: f"press:ntfy:{os.urandom(12).hex()}")


def any_button_counts(patch):
    patch(buttons, "is_genuine", lambda *_: True)


def the_hook_saves_nothing(patch):
    patch(HookRun, "save", lambda *_: "")


def undo_saves_nothing(patch):
    patch(restoring._Plan, "overwritten", lambda plan: None)


def redactions_list_the_wrong_hashes(patch):
    patch(redaction, "is_intact", lambda *_: True)
    patch(redaction, "_content_hash", lambda *_: "0" * 64)


def redaction_takes_the_whole_value(patch):
    patch(redact, "replaced", lambda pattern, text, mark: mark if "private" in text else text)


def redacted_approvals_stay_good(patch):
    patch(redact, "_void", lambda *_: False)
    patch(redact_limits, "verified", verify.verify)  # or `verify` would notice before the model


@pytest.mark.parametrize(
    ("sabotage", "feature", "broken"),
    [
        (rules_in_doubt_do_not_match, "rules", "the strictest rule wins"),
        (allowed_calls_are_not_written, "rules", "acting needs a record"),
        (calls_are_not_counted, "limits", "a limit is never exceeded"),
        (all_agents_share_their_grants, "grants", "a grant is for one agent"),
        (a_grant_outranks_a_denial, "grants", "a denial holds"),
        (presses_are_not_remembered, "pauses", "a press is taken once"),
        (any_button_counts, "answers", "only its own buttons"),
        (the_hook_saves_nothing, "saves", "nothing is destroyed without its save"),
        (undo_saves_nothing, "saves", "undo saves what it overwrites"),
        (redactions_list_the_wrong_hashes, "redact", "the chain still verifies"),
        (redaction_takes_the_whole_value, "redact", "only the text goes"),
        (redacted_approvals_stay_good, "redact", "an approval is good once"),
    ],
)
def test_the_model_notices(monkeypatch, sabotage, feature, broken):
    sabotage(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=broken):
        find_the_fault(Calls, [WALKS[feature]])
    print(f"Broken on purpose, and caught: {sabotage.__name__.replace('_', ' ')}")
