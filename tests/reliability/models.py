"""Run a Hypothesis model of killgate."""

import itertools
import os
import time

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

SECONDS = 45 if os.environ.get("FULL") else 0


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


def explore(model, examples):
    """A few examples or, in the full form, batches of them until the time is up."""
    deadline = time.monotonic() + SECONDS
    for batch in itertools.count():
        run_model(model, 20 if SECONDS else examples, batch)
        if time.monotonic() >= deadline:
            return


def walk(model, *steps):
    """Take chosen steps, which reach at once what a search would reach only by chance."""
    machine = model()
    try:
        for name, *arguments in steps:
            getattr(machine, name)(*arguments)
            machine.the_screen_does_not_flatter()
    finally:
        machine.teardown()


def find_the_fault(model, steps):
    """The full form has to find it by searching. The short form is led to it."""
    if SECONDS:
        run_model(model)
    else:
        walk(model, *steps)
