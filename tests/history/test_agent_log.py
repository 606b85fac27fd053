"""`log` and `export`, by agent and by time."""

import json
import time

import pytest

from killgate.engine.views import filters, log, paging
from killgate.engine.views.log import Log, LogFilter

from support.calls import SUPPORT_DESK, call, recorded
from support.world import Clock


@pytest.fixture
def desk(make_world):
    return make_world(SUPPORT_DESK, clock=Clock(float(int(time.time())) - 10 * 3600))


def texts(world, last=None, **wanted):
    lines = Log(LogFilter(**wanted)).lines(recorded(world).reader, last)
    return [line.text for line in lines]


def test_times_are_those_of_the_calls_and_not_of_their_recording(make_world, either_store):
    desk = make_world(SUPPORT_DESK + either_store)
    start = desk.clock()
    for hour in range(5):
        call(desk, "support", "read_ticket", at=0, id=hour)
        call(desk, "other", "read_ticket", id=hour)
        desk.clock.advance(hours=1)
    night = {"since": start + 3600, "until": start + 2 * 3600}
    assert texts(desk, agent="support", **night) == [
        f"support allowed by rule reads: read_ticket at=0 id={hour}  (done)" for hour in (1, 2)
    ]
    assert texts(desk, **night)[0].startswith("4 allowed calls")
    snapshot = recorded(desk)
    wanted = filters.Filter(kind="call", **night)
    edge = snapshot.reader.head.seq + 1
    assert len(paging.lines(snapshot.reader.backend, snapshot, wanted, None, edge, False)[0]) == 4


def test_times_as_people_type_them_with_json_and_export(desk, bare):
    for hour in range(10):
        call(desk, "support", "read_ticket", id=hour)
        call(desk, "other", "read_ticket", id=hour)
        desk.clock.advance(hours=1)
    until = time.strftime("%H:%M", time.localtime(time.time() - 2.5 * 3600))
    night = ("--agent", "support", "--since", "5.5h", "--until", until)
    assert len(bare("log", *night).stdout.splitlines()) == 3
    assert "id=7" in bare("log", *night, "-n", "1").stdout
    exported = bare("export", *night).stdout
    assert [json.loads(line)["data"]["args"]["id"] for line in exported.splitlines()] == [5, 6, 7]
    assert bare("log", "--json", *night).stdout == exported
    assert "--since: 'soon' is not a time" in bare("log", "--since", "soon", code=2).stderr
    assert "later than" in bare("log", "--since", "1h", "--until", "2h", code=2).stderr
    assert "Did you mean support?" in bare("log", "--agent", "suport").stderr


def test_allowed_calls_do_not_bury_what_was_stopped_or_asked(desk):
    call(desk, "support", "refund", amount=900)
    desk.service.record_malformed("main", "support", "odd", {"result": "allowed"}, "too deep")
    call(desk, "support", "read_lost", outcome="unknown")
    for number in range(2500):
        call(desk, "support", "read_ticket", id=number)
    shown = texts(desk, last=8)
    assert shown[-1].startswith("2,500 allowed calls")
    for wanted in ("e1 asks", "malformed: odd", "read_lost  (outcome unknown)"):
        assert any(wanted in text for text in shown)
    assert sum(map(log.is_routine, desk.records("call"))) == 2500
    assert len(texts(desk, kinds=("call",))) == 2503
    desk.decide("words alone")
    assert len(texts(desk, result="waiting")) == 2


def test_an_agents_log_has_its_endings_spending_and_pauses_and_nobody_elses(desk):
    follower = Log(LogFilter(agent="support"))
    running = [call(desk, name, "read_ticket", outcome=None) for name in ("support", "other")]
    assert [record.kind for record in follower.records(recorded(desk).reader)] == ["call"]
    for name, decision in zip(("support", "other"), running, strict=True):
        desk.service.finish(decision, "failed", name)
        recorded(desk)
        desk.service.spend("main", name, usd=1)
        desk.pause(f"agent--{name}")
    desk.service.spend("main", "other", usd=1)
    later = list(follower.records(recorded(desk).reader))
    assert [record.kind for record in later] == ["call_result", "spend", "pause"]
    assert texts(desk, agent="support")[0].endswith("read_ticket  (failed: support)")
    assert len(texts(desk, agent="support")) == 3
    assert not any("other" in record.data + record.scope for record in later)


def test_a_coding_agents_records_include_how_its_calls_ended(desk, bare):
    event = {"session_id": "3f9a" * 8, "tool_use_id": "t1", "tool_name": "Read", "tool_input": {}}
    for name in ("PreToolUse", "PostToolUseFailure"):
        given = {**event, "hook_event_name": name, "error": "no such file"}
        bare("hook", "claude", input=json.dumps(given), code=0)
        recorded(desk)
    records = Log(LogFilter(agent="claude-3f9a")).records(recorded(desk).reader)
    assert [record.kind for record in records] == ["call", "call_result"]
    [line] = texts(desk, agent="claude-3f9a")
    assert line.endswith("(failed: no such file)")


def test_following_an_agent_prints_each_call_once(desk, bare):
    call(desk, "support", "read_ticket", id=1)
    follower = bare.start("log", "-f", "--agent", "support")
    assert "id=1" in follower.stdout.readline()
    call(desk, "other", "read_ticket", id=2)
    call(desk, "support", "delete_user", id=3)
    assert "halted: delete_user id=3" in follower.stdout.readline()
