import os
import subprocess
import sys
from decimal import Decimal

import pytest

from killgate.engine.gate.decision_run import DecisionRun
from killgate.engine.gate.request import Request
from killgate.engine.records import actions
from killgate.engine.records.health import Fix, Health, imported_fix_key, imported_health_key
from killgate.engine.views.health import health_view, repair_views
from killgate.engine.watch import reports, single_pass
from killgate.engine.watch.reports import Thresholds
from killgate.lever import flags, processes

from support.council import all_but, all_yes, external_seats, table, yes
from support.watching import NO_DISCOVERY, fix, willing_seats


@pytest.fixture
def store(either_store):
    return either_store


def report(watched, **fields):
    limits = Thresholds(budget_usd=Decimal(20))
    return single_pass.run(watched.world.workspace, reports.from_report(fields, limits))


@pytest.mark.parametrize(
    ("name", "value", "state"),
    [
        ("loop_lag", 1_800_000, "ok"),
        ("loop_lag", "1,800,001", "breach"),
        ("loop_lag", None, "unknown"),
        ("hindsight_ping", 5000, "ok"),
        ("hindsight_ping", 5001, "breach"),
        ("hindsight_ping", None, "breach"),
        ("council_session", "down", "breach"),
        ("budget_burn", "$20.00", "ok"),
        ("budget_burn", 20.01, "breach"),
        ("chrome_pid", None, "breach"),
        ("fix_logged", "FALSE", "breach"),
    ],
)
def test_reported_values_against_their_thresholds(name, value, state):
    health = reports.from_report({name.upper(): value}, Thresholds(budget_usd=Decimal(20)))
    assert health.signals[name].state == state


def test_a_fresh_home_is_not_shown_as_healthy(make_world):
    view = health_view(make_world().workspace.snapshot())
    assert [s.state for s in view.signals[:5]] == ["unknown", "unset", "unset", "unset", "unset"]
    assert view.signals[0].value is None
    assert (view.caption(0), view.watch.state) == ("never checked", "never")


def test_a_home_with_only_imported_history_shows_its_newest_check(make_world):
    world = make_world()
    with world.workspace.write() as tx:
        for lag in (5, 7):
            check = reports.from_report({"loop_lag": lag}, Thresholds(), timestamp="2020-01-01T00Z")
            tx.append(check, "old", key=imported_health_key("old"))
        fixed = Fix("session_restart", "stale", 612, None)
        tx.append(fixed, "old", key=imported_fix_key("old"))
    view = health_view(world.workspace.snapshot())
    assert (view.signals[0].value, view.signals[0].recent) == (7, (5, 7))
    assert view.caption(view.checked_at + 86400) == "imported, 1d ago"
    assert [repair.result for repair in repair_views(world.workspace.snapshot())] == ["imported"]


def test_loop_lag_leaves_paused_time_aside_and_alarms_once(watched):
    w = watched(external_seats() + table("sre", loop_lag="30m"))
    w.world.decide(votes=all_yes())
    w.run(600)
    w.world.pause()
    w.run(hours=1)
    w.world.resume()
    w.run(1200)
    assert (w.signal("loop_lag").state, w.signal("loop_lag").value) == ("ok", 1_800_000)
    w.run(1800)
    assert w.signal("loop_lag").state == "breach"
    assert ["loop_lag is in breach" in message["text"] for message in w.sent()] == [True]
    breached = w.world.workspace.read().head.seq
    w.world.decide(votes=all_yes())
    w.tick()
    assert not w.alarms()
    assert health_view(w.world.workspace.past(breached)).signals[0].state == "breach"


@pytest.mark.parametrize("store", [""], ids=["sqlite"])  # too many passes to make on a server
def test_a_check_is_recorded_every_half_hour_and_not_on_every_pass(watched):
    w = watched()
    w.run(hours=1, step=15)
    assert len(w.world.bodies(Health)) == 3


@pytest.mark.parametrize(
    ("loops", "state", "about"),
    [
        ([], "ok", "new"),
        (["old", "new"], "breach", "old"),
        (["new", "never"], "unknown", "never"),
        (["never", "old"], "breach", "old"),
    ],
)
def test_loop_lag_is_of_the_worst_named_loop_or_else_the_liveliest(watched, loops, state, about):
    w = watched(external_seats() + table("sre", loops=loops, loop_lag="30m"))
    w.world.decide(votes=all_yes(), scope="old")
    w.world.clock.advance(hours=1)
    w.world.decide(votes=all_yes(), scope="new")
    assert w.signal("loop_lag").state == state and about in w.signal("loop_lag").detail


def test_a_silent_cycle_is_stale_until_a_later_one_completes(watched):
    w = watched(external_seats())
    w.world.gate.start_cycle("main")
    w.run(1800)
    assert w.signal("council_session").value == "UP"
    w.run(60)
    assert w.signal("council_session").value == "STALE"
    w.world.gate.end_cycle("main", w.world.gate.start_cycle("main").cycle)
    w.run(hours=1)
    assert w.signal("council_session").value == "UP"


def test_a_cycle_that_waits_for_a_person_is_not_stale(watched):
    w = watched()
    w.world.decide(cycle=w.world.gate.start_cycle("main").cycle)
    w.run(hours=1)
    assert w.signal("council_session").state == "unset"


def test_a_round_whose_process_died_is_settled_and_stays_stale(watched):
    w = watched(willing_seats(["a"]))
    with w.world.workspace.write() as tx:
        DecisionRun(w.world.workspace, tx, Request(actions.propose("main", "post it"))).open(tx)
    w.run(600)
    assert w.world.records("tally") and w.signal("council_session").value == "STALE"
    w.world.decide()
    w.tick()
    assert w.signal("council_session").value == "UP"


@pytest.mark.parametrize("store", [""], ids=["sqlite"])  # too many passes to make on a server
def test_a_reported_breach_stands_and_a_reported_ok_grows_old(watched):
    w = watched()
    report(w, chrome_pid=None, hindsight_ping=847)
    w.run(hours=2)
    assert w.signal("chrome_pid").state == "breach"
    assert w.signal("hindsight_ping").state == "unknown"
    report(w, council_session="STALE")
    assert report(w, council_session=None).readings["council_session"].value == "STALE"
    report(w, chrome_pid=7, council_session="UP")
    assert w.signal("chrome_pid").state == "ok" and not w.alarms()


def test_a_repaired_report_is_unconfirmed_and_not_repaired_again(watched):
    w = watched(willing_seats(["a"]) + fix("chrome", "chrome_pid"))
    report(w, chrome_pid=None)
    w.run(1200)
    assert (w.signal("chrome_pid").state, w.runs()) == ("unknown", 1)
    assert repair_views(w.world.workspace.snapshot())[0].text == "done, unconfirmed"


def test_spending_over_the_cap_pauses_the_scope_once(watched):
    w = watched(external_seats() + "[budget]\nusd_per_day = 20\n")
    w.world.decide(votes=all_but(yes("opus", cost_usd=21)), scope="blog")
    w.tick()
    assert [(h.scope, h.kind) for h in flags.all_holds(w.world.home)] == [("blog", "budget")]
    assert len(w.sent()) == 1
    assert report(w, budget_burn=0).readings["budget_burn"].value == 21
    w.world.resume("blog")
    w.tick()
    assert not flags.all_holds(w.world.home)


def test_a_loops_own_spending_adds_to_the_councils(watched):
    w = watched(external_seats() + "[budget]\nusd_per_day = 0.10\n")
    w.world.decide(votes=all_but(yes("opus", cost_usd=0.06)))
    assert report(w, budget_burn=0.03).readings["budget_burn"].state == "ok"
    reading = report(w, budget_burn=0.07).readings["budget_burn"]
    assert (reading.state, reading.value) == ("breach", 0.13)
    assert [(h.scope, h.kind) for h in flags.all_holds(w.world.home)] == [("main", "budget")]


def test_reported_spending_pauses_the_scope_too(watched):
    w = watched("[budget]\nusd_per_day = 20\n")
    report(w, budget_burn=25)
    report(w, budget_burn=26)
    assert [(h.scope, h.kind) for h in flags.all_holds(w.world.home)] == [("main", "budget")]
    w.world.clock.advance(days=1)
    assert w.signal("budget_burn").state == "ok"


def test_a_repair_with_no_fix_record_stops_repairs_until_a_person_clears_it(watched):
    w = watched(willing_seats(["a"]) + fix("chrome", "chrome_pid"))
    unlogged = w.world.decide("mend", purpose="repair", runner=processes.identify(os.getpid()))
    w.world.gate.finish(unlogged, "done")
    assert report(w, chrome_pid=None, fix_logged=True).readings["fix_logged"].value is False
    w.run(600)
    assert w.runs() == 0 and len(w.world.records("escalation")) == 1
    w.world.deny("e1")
    w.tick()
    assert w.runs() == 0
    w.world.approve("e2")
    w.tick()
    assert w.runs() == 1 and w.signal("fix_logged").value is True


def test_a_report_that_a_fix_was_not_logged_stops_repairs(watched):
    w = watched(willing_seats(["a"]) + fix("chrome", "chrome_pid"))
    report(w, chrome_pid=None, fix_logged=False)
    report(w, chrome_pid=None, fix_logged=True)
    assert w.runs() == 0 and w.signal("fix_logged").state == "breach"


def test_the_memory_probe_recalls_with_its_key(watched, receiver, monkeypatch):
    monkeypatch.setenv("MEMORY_KEY", "opensesame")
    w = watched(table("sre.hindsight", url=receiver.url, bank="ops", api_key_env="MEMORY_KEY"))
    w.run(299)
    [(method, path, headers, body)] = receiver.requests
    assert (method, path) == ("POST", "/v1/default/banks/ops/memories/recall") and body["query"]
    assert headers["Authorization"] == "Bearer opensesame"
    assert w.signal("hindsight_ping").value is not None
    receiver.status = 503
    w.run(60)
    assert (w.signal("hindsight_ping").state, w.signal("hindsight_ping").value) == ("breach", None)


def test_a_memory_service_that_hangs_is_a_breach(watched, receiver):
    receiver.released.clear()
    w = watched(table("sre", hindsight_ping="20ms") + table("sre.hindsight", url=receiver.url))
    w.tick()
    assert "no answer" in w.signal("hindsight_ping").detail


def test_seats_are_probed_without_a_model_call(watched, receiver):
    seat = table("[council.seats]", name="q", provider="openai", model="m", base_url=receiver.url)
    w = watched(seat)
    receiver.status = 503
    w.run(900)
    assert w.signal("council_session").value == "DOWN" and len(w.sent()) == 1
    receiver.status = 200
    w.run(60)
    assert w.signal("council_session").value == "UP" and not w.alarms()
    assert {request[:2] for request in receiver.requests} == {("GET", "/v1/models")}


def test_a_seat_that_passes_probes_and_fails_calls_is_one_incident(watched, receiver):
    seat = table("[council.seats]", name="q", provider="openai", model="m", base_url=receiver.url)
    w = watched(seat)
    receiver.status = 404
    for _ in range(3):
        assert w.world.decide().status == "halted"
        w.run(300)
    assert len(w.sent()) == 1


def test_own_probes(watched, receiver):
    w = watched(
        table("sre.probes.site", url=receiver.url)
        + table("sre.probes.disk", command=["sh", "-c", r"printf 'full \033[2J'; exit 3"])
        + table("sre.probes.typo", command=["./no-such-probe"])
    )
    w.tick()
    assert [w.signal(n).state for n in ("site", "disk", "typo")] == ["ok", "breach", "unknown"]
    assert w.signal("disk").detail == "exited 3: full ␛[2J"


def test_a_process_is_found_by_its_scripts_name_and_not_by_a_mention(watched, tmp_path):
    name = f"loop-{os.getpid()}.py"
    (tmp_path / name).write_text("import sys; print(flush=True); sys.stdin.read()")
    w = watched(table("sre.chrome", process=name))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["cat", "-", name], **pipes) as mention:
        with subprocess.Popen([sys.executable, "-u", name], **pipes) as loop:
            loop.stdout.readline()
            w.tick()
            assert w.signal("chrome_pid").value == loop.pid
        w.run(15)
        assert w.signal("chrome_pid").state == "breach"
        mention.kill()


def test_a_stranger_with_the_pid_in_an_old_pid_file_does_not_count(watched):
    w = watched(table("sre.chrome", pid_file="pid"))
    (w.home / "pid").write_text(f"{os.getpid()}\r\n")
    os.utime(w.home / "pid", (1, 1))
    w.tick()
    assert "another has its id" in w.signal("chrome_pid").detail
    (w.home / "pid").touch()
    w.run(15)
    assert w.signal("chrome_pid").value == os.getpid()


def test_an_applied_policy_is_picked_up_and_an_edit_is_not(watched):
    w = watched()
    w.tick()
    config = table("sre.chrome", pid_file="pid") + NO_DISCOVERY
    w.world.home.config.write_text(config)
    w.run(60)
    assert not w.alarms()
    w.world.apply(config)
    w.tick()
    assert "chrome_pid" in w.alarms()[0]
