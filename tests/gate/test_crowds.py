"""More decisions at once than the gate takes."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import killgate
from killgate.core.threads import run_in_thread
from killgate.engine.council import prompt
from killgate.engine.gate import admission, outcomes
from killgate.engine.records.decisions import Proposal

from support.council import all_yes, table, yes
from support.models import completion
from support.waiting import wait_until

YES = completion("openai", json.dumps(yes()))


def test_decisions_past_the_limits_queue_and_all_run(make_world, serve, monkeypatch):
    monkeypatch.setattr(admission, "MOST_ROUNDS", 4)
    monkeypatch.setattr(admission, "MOST_IN_FLIGHT", 6)
    four_at_once = threading.Barrier(4, timeout=20)

    def once_four_have_come(handler):
        if len(server.asked) <= 4:
            four_at_once.wait()
        handler.reply(200, YES)

    server = serve(once_four_have_come)
    world = make_world(server.seat())

    async def act(governor, number):
        async with governor.guard(f"post {number}"):
            return number

    async def crowd(governor):
        return await asyncio.gather(*(act(governor, number) for number in range(30)))

    with killgate.Governor(world.home.path) as governor:
        assert asyncio.run(crowd(governor)) == list(range(30))
    totals = [proposal.tally for proposal in world.bodies(Proposal)]
    assert (len(totals), max(len(one.rounds) for one in totals)) == (30, 4)
    assert max(len(one.rounds) + len(one.running) for one in totals) <= 6


def test_a_full_scope_answers_a_pause_at_once_and_refuses_once_it_is_stuck(world, monkeypatch):
    monkeypatch.setattr(admission, "MOST_IN_FLIGHT", 1)
    world.decide("never ends", all_yes(), runner=outcomes.this_process())
    with ThreadPoolExecutor() as pool:
        queued = pool.submit(world.decide, "next", all_yes())
        world.pause()
        assert queued.result(20).status == "paused"
    world.resume()
    world.clock.advance(31)
    with pytest.raises(killgate.KillgateError, match="which is the limit"):
        world.decide("next", all_yes())


def test_a_seat_is_not_blamed_for_the_time_that_killgate_was_busy(make_world, serve, monkeypatch):
    server = serve(YES)
    seats = "".join(server.seat(name) for name in "abcd")
    world = make_world(table("council", timeout="1s") + seats)
    render = prompt.for_model

    def slowly(seat, request):
        time.sleep(0.5)  # stands for a crowd's work, which keeps the event loop from the replies
        return render(seat, request)

    monkeypatch.setattr(prompt, "for_model", slowly)
    assert world.decide().status == "authorized"


def test_closing_killgate_ends_the_rounds_under_way_with_no_authorisation(make_world, serve):
    server = serve(lambda handler: handler.server.closing.wait())
    world = make_world(server.seat())
    deciding = run_in_thread(world.decide)
    wait_until(lambda: server.asked)
    world.workspace.close()
    with pytest.raises(killgate.KillgateError, match="closed before"):
        deciding.result(20)
