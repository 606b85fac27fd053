import os
from decimal import Decimal

import pytest
from msgspec.structs import replace

from killgate.core.errors import KillgateError
from killgate.engine.importer import importing
from killgate.engine.views import cycle, timeline
from killgate.lever.processes import identify

from support.council import CASES, NAMES, all_but, all_yes, command_seat, no, says, yes


@pytest.fixture
def store(either_store):
    return either_store


def test_a_halt_replays_vote_by_vote(world):
    world.decide("write", all_but(no("gpt", Decimal("0.720"))))
    seen = []
    for record in world.records("proposal", "vote", "ruling"):
        view = cycle.newest_decision(world.workspace.past(record.seq))
        seen.append((view.gate, view.status, sum(row.word == "THINKING" for row in view.seats)))
    assert seen[:3] == [("VOTING", "voting", 5), ("VOTING", "voting", 4), ("HALT", "voting", 3)]
    assert seen[-1] == ("HALT", "halted", 0)
    assert [row.seat for row in view.seats] == list(NAMES)
    assert (str(view.seats[1].confidence), view.why) == ("0.720", "gpt dissents")
    assert (view.cost_usd, view.unpriced, view.ran) == (None, 5, "no")


def test_an_imported_halt_is_never_clear_on_the_way_to_its_dissent(world):
    importing.import_file(world.workspace, CASES / "incidents.jsonl", importing.ImportOptions())
    moments = (world.workspace.past(record.seq) for record in world.records("vote")[:10])
    gates = [cycle.newest_decision(snapshot).gate for snapshot in moments]
    assert gates == [*["VOTING"] * 4, "HALT", *["VOTING"] * 4, "CLEAR"]


def test_a_seat_that_never_voted_has_a_row(world):
    world.decide("write", all_yes(NAMES[:3]))
    view = cycle.newest_decision(world.workspace.snapshot())
    assert [row.word for row in view.seats] == ["PASS"] * 3 + ["UNAVAILABLE"] * 2


def test_a_round_with_no_ruling_goes_silent(make_world):
    world = make_world(command_seat("a", says(yes())))
    world.decide()
    asked = world.workspace.past(world.records("proposal")[0].seq)
    assert cycle.newest_decision(asked).gate == "VOTING"
    assert cycle.newest_decision(replace(asked, now=asked.now + 600)).gate == "SILENT"


def test_authorised_is_not_done(world):
    def ran():
        return cycle.newest_decision(world.workspace.snapshot()).ran

    world.decide("ask only", all_yes())
    assert ran() == "untracked"
    decision = world.decide("run it", all_yes(), runner=identify(os.getpid()))
    assert ran() == "running"
    world.gate.finish(decision, "failed", exit_code=7)
    assert ran() == "failed"


def test_pages_and_the_strip_cover_every_scope_once(world):
    names = []
    for turn in range(11):
        scope = "ads" if turn % 3 else "main"
        made = world.decide(f"{turn}", all_but(no("gpt")) if turn == 4 else all_yes(), scope=scope)
        names.append(f"{scope}/{made.cycle}")
    now, paged = world.workspace.snapshot(), []
    while rows := cycle.page(now, 4, before=paged[-1].first if paged else None):
        paged += rows
    assert [row.name for row in paged] == names[::-1]
    strip = cycle.strip(now, 7)
    assert (strip.cycles, strip.halts, strip.statuses) == (11, 1, ("halted", *["authorized"] * 6))
    assert cycle.newest_decision(now, "main").action == "9"
    walked, seq = [], 1
    while step := timeline.cycle_beside(now, seq, later=True):
        walked.append(step.name)
        seq = step.last
    assert walked == names
    halt = timeline.halt_beside(now, 1, later=True)
    assert cycle.newest_decision(world.workspace.past(halt)).status == "halted"
    assert timeline.halt_beside(now, seq, later=False) == halt
    assert timeline.halt_beside(now, halt, later=True) is None
    assert timeline.halt_beside(now, halt, later=False) is None
    assert [mark.kind for mark in timeline.timeline(now, 40).marks] == ["halt"]


def test_a_number_in_two_scopes_names_both(world):
    world.decide("a", all_yes())
    world.decide("b", all_yes(), scope="ads")
    with pytest.raises(KillgateError, match="ads/1 or main/1"):
        cycle.resolve(world.workspace.snapshot(), "1")
    assert cycle.resolve(world.workspace.snapshot(), "Main/1").name == "main/1"


def test_a_time_finds_the_last_record_by_then(world):
    for turn in range(3):
        world.clock.advance(hours=2)
        world.decide(f"{turn}", all_yes())
    now = world.workspace.snapshot()
    assert timeline.locate(now, "1h ago") == timeline.locate(now, "2")
    assert timeline.locate(now, "2020-01-01") == 1


def test_a_jump_lands_on_the_ruling_and_not_on_a_late_answer(make_world):
    world = make_world()
    waiting = world.decide("first")
    world.decide("second")
    world.deny(waiting.escalation)
    landed = world.workspace.past(timeline.locate(world.workspace.snapshot(), "1"))
    assert (cycle.newest_decision(landed).action, cycle.newest_decision(landed).gate) == (
        "first",
        "WAITING",
    )


def test_stepping_passes_over_the_bookkeeping(world):
    world.decide("write", all_but(no("gpt")))
    now, kinds, seq = world.workspace.snapshot(), [], world.records("proposal")[0].seq
    while seq := timeline.record_beside(now, seq, later=True):
        kinds.append(now.reader.at(seq).kind)
    assert kinds == ["vote"] * 5 + ["ruling"]
