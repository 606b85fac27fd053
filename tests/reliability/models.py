"""Run a Hypothesis model of killgate."""

import itertools
import os
import time

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

SECONDS = 60 if os.environ.get("FULL") else 0


def run_model(model, examples=1000, batch=0):
    """Stops at the first failure, and does not shrink it."""
    chosen = settings(
        max_examples=examples,
        stateful_step_count=40,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(batch)(model), settings=chosen)


def explore(model, counts, wanted, examples):
    """Run batches of examples until the time is up and `counts` has each of the `wanted` events.

    Without those events, a law could hold only because nothing had put it to the test.
    """
    deadline = time.monotonic() + SECONDS
    for batch in itertools.count():
        run_model(model, 25 if SECONDS else examples, batch)
        unseen = [event for event in wanted if not counts[event]]
        if time.monotonic() > deadline and (not unseen or batch >= 20):
            assert not unseen
            return
