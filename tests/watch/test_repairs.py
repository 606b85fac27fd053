import os
import signal

import pytest

from killgate.engine.council import seat_status
from killgate.engine.gate import patterns
from killgate.engine.gate.outcomes import this_process
from killgate.engine.gate.pipeline import Gate
from killgate.engine.gate.request import Request
from killgate.engine.records import directives
from killgate.engine.records.decisions import HaltFinding, Outcome, Proposal
from killgate.engine.records.health import Fix
from killgate.engine.records.theses import Evidence
from killgate.engine.records.watch import WatchEvent
from killgate.engine.views.health import repair_views

from support.council import command_seat, no, says, table, yes
from support.watching import fix, lines, willing_seats

PROBE = table("sre.probes.db", command=["sh", "-c", "echo >> probed; test -e up"])
SEAT = willing_seats(["a"])
HELPS = "echo ran >> ran; touch up"


@pytest.fixture
def store(either_store):
    return either_store


def test_a_repair_that_helps_runs_once_and_wakes_nobody(watched):
    w = watched(SEAT + PROBE + fix("start", "db", HELPS))
    w.run(900)
    assert (w.runs(), w.sent()) == (1, [])
    assert [r.text for r in repair_views(w.world.workspace.snapshot())] == ["done, and it helped"]


@pytest.mark.parametrize("store", [""], ids=["sqlite"])  # too many passes to make on a server
def test_a_repair_that_never_helps_is_capped_and_escalated_once(watched):
    w = watched(SEAT + PROBE + fix("start", "db"))
    w.run(hours=3)
    assert w.runs() == 3 and [m["escalation"] for m in w.sent()] == ["e1"]
    w.restart()
    w.run(600)
    assert w.runs() == 3
    w.world.approve("e1")
    w.run(hours=1)
    assert w.runs() == 6 and [m["escalation"] for m in w.sent()] == ["e1", "e2"]
    (w.home / "up").touch()
    w.run(hours=1)
    assert w.world.escalation("e2").status == "expired"
    (w.home / "up").unlink()
    w.run(300)
    assert w.runs() > 6


def test_a_second_fix_runs_only_if_the_first_does_not_help(watched):
    fixes = fix("first", "db", "exit 4") + fix("second", "db", HELPS) + fix("third", "db")
    w = watched(SEAT + PROBE + fixes)
    w.run(600)
    assert [one.type for one in w.world.bodies(Fix)] == ["first", "second"]
    assert [(o.result, o.exit_code) for o in w.world.bodies(Outcome)] == [
        ("failed", 4),
        ("done", 0),
    ]


def test_a_command_that_hangs_is_ended_and_counts_as_failed(watched):
    w = watched(SEAT + PROBE + fix("start", "db", "exec sleep 600", timeout="50ms"))
    w.tick()
    assert [o.result for o in w.world.bodies(Outcome)] == ["failed"]


@pytest.mark.parametrize(
    ("other", "marked", "runs"), [(yes(), True, 1), (yes(), False, 0), (no(), True, 0)]
)
def test_with_a_seat_down_only_a_marked_fix_that_nobody_opposes_runs(watched, other, marked, runs):
    seats = command_seat("a", "exit 1") + command_seat("b", says(other))
    w = watched(seats + PROBE + fix("start", "db", HELPS, when_council_down=marked))
    w.run(900)
    assert w.runs() == runs
    assert (len(w.world.records("proposal")), len(w.world.records("escalation"))) == (1, 1 - runs)


def test_a_denied_repair_is_not_proposed_again(watched):
    w = watched(PROBE + fix("start", "db", HELPS))
    w.tick()
    w.world.deny("e1")
    w.run(hours=1)
    assert w.runs() == 0 and len(w.world.records("proposal")) == 1
    assert "denied the repair" in w.alarms()[0]


def test_a_repair_on_a_busy_ledger_still_counts_as_logged(watched, monkeypatch):
    w, decide = watched(SEAT + PROBE + fix("start", "db", HELPS)), Gate.decide

    def after_other_work(gate, request):
        with w.world.workspace.write() as tx:
            for _ in range(1800):  # as two commits of an import would
                tx.append(Evidence("a note"), "other")
        return decide(gate, request)

    monkeypatch.setattr(Gate, "decide", after_other_work)
    w.run(60)
    assert (w.runs(), w.signal("fix_logged").value, w.sent()) == (1, True, [])


def test_one_fix_record_does_not_serve_two_runs(watched):
    w = watched(SEAT + PROBE + fix("start", "db", HELPS))
    w.tick()
    [proposal] = w.world.bodies(Proposal)
    again = Request(proposal.action, purpose="repair", runner=this_process())
    w.world.gate.finish(w.world.gate.decide(again), "done")
    w.tick()
    assert "no fix record" in w.signal("fix_logged").detail


@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_repair_whose_process_was_killed_goes_on_once_its_outcome_is_settled(
    watched, bare, answer
):
    dies_once = f"if test -e died; then {HELPS}; else touch died; kill -9 $PPID; fi"
    w = watched(SEAT + PROBE + fix("start", "db", dies_once))
    bare("health", code=-signal.SIGKILL)
    w.run(600)
    assert w.runs() == 0 and ["Outcome unknown" in m["text"] for m in w.sent()] == [True]
    getattr(w.world, answer)("e1")
    w.run(600)
    assert (w.runs(), w.alarms()) == (1, [])


def test_the_review_of_a_repair_is_withdrawn_when_the_signal_recovers(watched):
    w = watched(PROBE + fix("start", "db"))
    w.tick()
    (w.home / "up").touch()
    w.run(60)
    assert w.world.escalation("e1").status == "expired"


def test_a_directive_forbids_a_repair_too(watched):
    w = watched(SEAT + PROBE + fix("start", "db", HELPS))
    with w.world.as_operator():
        patterns.add(w.world.workspace, directives.Directive(text="Touch nothing", match="touch"))
    w.run(1800)
    assert w.runs() == 0 and len(w.sent()) == 1


def test_a_pause_that_lands_after_the_ruling_keeps_the_command_from_starting(watched, monkeypatch):
    w, decide = watched(SEAT + PROBE + fix("start", "db", HELPS)), Gate.decide

    def then_pause(gate, request):
        decision = decide(gate, request)
        w.world.pause()
        return decision

    monkeypatch.setattr(Gate, "decide", then_pause)
    w.run(300)
    assert w.runs() == 0 and [o.result for o in w.world.bodies(Outcome)] == ["not_started"]


def test_a_seat_that_halted_itself_is_restarted_on_the_others_votes(watched):
    script = f"if test -e ran; then {says(yes())}; else {says(no(self_halt=True))}; fi"
    restart = ["sh", "-c", "echo ran >> ran"]
    w = watched(SEAT + command_seat("b", script, restart=restart) + fix("x", "council_session"))
    assert w.world.decide().status == "halted"
    before = w.world.workspace.read().head.seq
    w.tick()
    story = w.world.workspace.read().find("fix", "vote", "outcome", after=before)
    assert [record.kind for record in story] == ["fix", "vote", "outcome"]
    assert w.runs() == 1 and not seat_status.benched(w.world.workspace.read(), "local")
    assert w.world.decide().status == "authorized"


def test_after_nine_hours_asleep_there_is_one_fresh_probe_and_no_restart(watched):
    fixes = fix("loop", "loop_lag") + fix("session", "council_session") + fix("start", "db")
    w = watched(SEAT + PROBE + fixes)
    (w.home / "up").touch()
    w.world.decide()
    w.world.gate.start_cycle("main")
    w.tick()
    (w.home / "up").unlink()  # the network is not back yet
    w.world.clock.advance(hours=9)
    w.tick()
    assert WatchEvent("gap", 9 * 3600) in w.world.bodies(WatchEvent)
    assert len(lines(w.home / "probed")) == 2 and w.signal("loop_lag").state == "breach"
    (w.home / "up").touch()
    w.run(600)
    w.world.decide()
    w.run(1500)
    assert (w.runs(), w.sent()) == (0, [])


def test_a_loop_that_stays_down_after_a_sleep_is_restarted_and_given_its_time(watched):
    w = watched(SEAT + fix("loop", "loop_lag"))
    w.world.decide()
    w.tick()
    w.world.clock.advance(hours=9)
    w.run(3000)
    assert w.runs() == 1


def test_a_clock_that_is_set_back_does_not_stop_the_probes(watched):
    w = watched(PROBE)
    w.tick()
    w.world.clock.advance(hours=-5)
    w.run(60)
    assert len(lines(w.home / "probed")) == 3
    assert WatchEvent("gap", -5 * 3600) in w.world.bodies(WatchEvent)


def test_the_second_attempt_sees_what_the_investigation_found(watched):
    seat = command_seat("a", f"cat > asked; {says(no())}")
    investigate = ["sh", "-c", "cat >> halts; echo The schema changed."]
    w = watched(seat + table("sre", investigate=investigate))
    w.world.decide("write it", payload="row 7")
    w.world.pause()
    w.tick()
    assert not w.world.bodies(HaltFinding)
    w.world.resume()
    w.run(120)
    [request] = lines(w.home / "halts")
    assert '"blocking_model":"a"' in request and "row 7" in request
    w.world.decide("write it", payload="row 7")
    assert "The schema changed." in (w.home / "asked").read_text()


def test_with_no_command_a_finding_gives_the_facts(watched):
    w = watched(command_seat("a", says(no())) + table("sre.chrome", pid_file="pid"))
    w.world.decide()
    w.tick()
    assert "chrome_pid is in breach" in w.world.bodies(HaltFinding)[0].text


def test_a_repair_is_governed_and_gets_no_token(watched, monkeypatch):
    w = watched(SEAT + PROBE + fix("start", "db", "env > env; touch up"))
    monkeypatch.setitem(os.environ, "KILLGATE_TOKEN", w.world.token)
    w.tick()
    environment = (w.home / "env").read_text()
    assert "KILLGATE_GOVERNED" in environment and "KILLGATE_TOKEN" not in environment
