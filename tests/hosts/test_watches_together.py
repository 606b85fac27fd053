"""Several watches on one ledger and one clock: each fault is told once, by one of them."""

import os

import pytest

from killgate.core.errors import TooLateError
from killgate.engine import programs
from killgate.engine.escalations import asking
from killgate.engine.hosts import joining, relay
from killgate.engine.records import holds
from killgate.engine.records import hosts as records_hosts
from killgate.engine.records.hosts import Ack, note_contact
from killgate.engine.thesis import lifecycle, observing, publishing
from killgate.engine.views.hosts import host_views
from killgate.lever import flag_writer, flags, spool, switch
from killgate.lever.flags import Hold
from killgate.store import postgres as backend
from killgate.store.errors import LedgerError

from support.council import all_yes, command_seat, external_seats, table, yes
from support.jobs import Jobs, is_frozen, is_gone
from support.postgres import free_port
from support.shell import Shell
from support.strategies import THESIS, choosing
from support.watching import INBOX, NO_DISCOVERY, SLOW, Watched, fix, lines
from support.world import Clock, World


@pytest.fixture
def host(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER_URL", postgres.new_url())
    clock, worlds = Clock(), []

    def join(name, config=""):
        store = table("store", url_env="LEDGER_URL", host=name)
        worlds.append(World(tmp_path / name, config + INBOX + NO_DISCOVERY, clock, store))
        return Watched(worlds[-1])

    yield join
    for world in worlds:
        world.workspace.close()


def run(*hosts, steps=1, step=0):
    for _ in range(steps):
        hosts[0].world.clock.advance(step)
        for one in hosts:
            one.tick()


def open_thesis(one):
    """Its gate fails in an hour."""
    shell = Shell(one.home)
    shell.token = one.world.token
    (one.home / "t.toml").write_text(THESIS.format("v1").replace("7d", "1h"))
    shell("thesis", "open", one.home / "t.toml", operator=True, code=0)
    one.world.clock.advance(3300)
    observing.observe(one.world.workspace, "main", [("views", 1)])


def told(*hosts):
    return [message for one in hosts for message in one.sent()]


def test_a_host_that_joins_during_a_pause_is_paused_before_any_watch_runs(host):
    first = host("a")
    first.world.pause("fleet")
    first.tick()
    assert flags.is_set(host("b").world.home, "fleet")


def test_a_flag_made_by_hand_is_confirmed_by_a_host_that_was_paused_already(host):
    a, b = host("a"), host("b")
    a.world.pause()
    for one in (a, b):
        relay.sync(one.world.workspace)
    with open(a.home / "PAUSED", "a") as flag:
        flag.write("and keep it so\n")
    for one in (a, b):
        relay.sync(one.world.workspace)
    assert [view.confirmed_pause for view in host_views(a.world.workspace.snapshot())] == [
        True,
        True,
    ]


@pytest.mark.parametrize("taken_in", [True, False], ids=["from the spool", "from the flag"])
def test_a_pause_that_ends_jobs_ends_them_on_another_host_and_in_its_scope_only(host, taken_in):
    a, b = host("a"), host("b")
    shell = Shell(b.home)
    jobs, hold = Jobs(shell), Hold.new("fleet", "bad posts")
    try:
        (_, inside), (_, outside) = (jobs.start(s, "--scope", s) for s in ("fleet", "blog"))
        with a.world.workspace.write() as tx:
            flag_writer.add(a.world.home, hold)
            spool.put_hold(a.world.home, "pause", hold, end=True)
            if not taken_in:
                holds.reconcile(tx, a.world.home)
        relay.sync(a.world.workspace)
        relay.sync(b.world.workspace)
        assert is_gone(inside) and not (is_gone(outside) or is_frozen(outside))
        ack = records_hosts.acknowledged(a.world.workspace.read(), b.world.workspace.node)
        assert ack == Ack((hold.id,), ended=1)
    finally:
        jobs.end()
        shell.end_processes()


def test_another_host_reports_a_finishing_job_until_a_pause_now_freezes_it(host):
    a, b = host("a"), host("b", '[routines.job]\ngrace = "5m"\n')
    shell = Shell(b.home)
    jobs = Jobs(shell)

    def seen_after_pause(**how):
        switch.pause(a.world.home, Hold.new("global", ""), **how)
        relay.sync(a.world.workspace)
        relay.sync(b.world.workspace)
        [view] = [one for one in host_views(a.world.workspace.snapshot()) if not one.is_here]
        return view.finishing, view.frozen

    try:
        _, process = jobs.start(
            script="exec 9> data.lock; flock 9; echo $$ > {pid}; exec sleep 600"
        )
        assert seen_after_pause() == (1, 0) and not is_frozen(process)
        assert seen_after_pause(at_once=True) == (0, 1) and is_frozen(process)
    finally:
        jobs.end()
        shell.end_processes()


def test_an_escalation_is_sent_reminded_of_and_expired_once(host):
    a, b = host("a", SLOW), host("b", SLOW)
    asking.escalate(a.world.workspace, "buy credits?", "main", allowed=4 * 3600)
    run(a, b, steps=9, step=1800)
    assert sorted(message["topic"] for message in told(a, b)) == ["escalation", "reminder"]
    assert len(a.world.records("answer")) == 1


def test_a_loop_that_stops_is_one_message_and_a_forgotten_host_leaves_no_alarm(host):
    a, b = (host(name, external_seats() + SLOW + 'loop_lag = "30m"\n') for name in "ab")
    a.world.decide(votes=all_yes())
    run(a, b, steps=4, step=1800)
    assert ["loop_lag" in message["text"] for message in told(a, b)] == [True]
    a.world.decide(votes=all_yes())
    with a.world.as_operator():
        joining.forget(a.world.workspace, "b")
    a.tick()
    assert not a.alarms()


def test_hosts_that_differ_on_the_dead_man_switch_warn_once(host):
    a = host("a", SLOW + table("sre.dead_man", after="4h", warn="2h"))
    b = host("b", SLOW + table("sre.dead_man", enabled=False))
    run(a, b, steps=7, step=1800)
    assert ["killgate alive" in message["text"] for message in told(a, b)] == [True]
    b.operator_is_here()
    run(b, a, steps=2, step=1800)
    assert not a.alarms() and not flags.all_holds(a.world.home)
    assert len(told(a, b)) == 1


def test_a_resume_on_a_host_with_no_watch_is_a_sign_of_the_operator(host):
    laptop, server = host("laptop"), host("srv", SLOW + table("sre.dead_man", after="1h"))
    run(server, steps=4, step=1800)
    assert flags.is_set(server.world.home, "fleet")
    laptop.world.resume("fleet")
    run(server, steps=2, step=60)
    assert not flags.all_holds(server.world.home)


def test_a_gate_is_left_to_the_host_with_seats_and_published_once(host):
    publish = SLOW + table("publish", command=["sh", "-c", "echo >> ../published"])
    laptop, server = (
        host("laptop", publish),
        host("srv", publish + command_seat("s", choosing("C"))),
    )
    open_thesis(server)
    note_contact(server.world.workspace.ledger.backend, server.world.workspace.node)
    run(laptop, server, steps=4, step=1800)
    assert [hold.kind for hold in flags.holds_on(laptop.world.home, "main")] == ["kill"]
    assert len(list(server.home.parent.glob("*/verdicts/*.md"))) == 1
    assert len(lines(server.home.parent / "published")) == 1
    assert [message["topic"] for message in told(laptop, server)] == ["kill"]


def test_a_verdict_that_another_host_is_publishing_is_no_alarm(host, monkeypatch):
    def beaten(workspace):
        raise TooLateError("it is being published by another process")

    monkeypatch.setattr(publishing, "publish_due", beaten)
    a = host("a", table("publish", command=["true"]))
    a.tick()
    assert not a.alarms()


def test_an_agents_role_does_all_of_the_watchs_work(host, monkeypatch):
    config = SLOW + command_seat("s", choosing("C")) + table("sre.chrome", pid_file="none.pid")
    a = host("a", config + fix("chrome", "chrome_pid", scope="ops"))
    open_thesis(a)
    joining.grants(a.world.workspace, apply=True)
    a.world.workspace.ledger.backend.run_script("CREATE ROLE watcher LOGIN IN ROLE killgate_agent")
    monkeypatch.setenv("LEDGER_URL", os.environ["LEDGER_URL"].replace("postgres@", "watcher@"))
    a.world.workspace.close()
    assert not a.world.workspace.ledger.backend.may_govern
    assert a.world.decide().status == "authorized"
    asked = asking.escalate(a.world.workspace, "buy credits?", "main", allowed=60)
    run(a, steps=4, step=1800)
    relay.sync(a.world.workspace)
    assert a.world.escalation(asked.id).answer.status == "expired"
    assert [hold.kind for hold in flags.holds_on(a.world.home, "main")] == ["kill"]
    assert a.runs() == 3 and not [line for line in a.log if "cannot work" in line]


def test_hosts_with_different_caps_do_not_undo_a_resume(host):
    a, b = (
        host(name, external_seats(["x"]) + table("budget", usd_per_day=cap))
        for name, cap in (("a", 1), ("b", 2))
    )
    a.world.decide(votes=[yes("x", cost_usd=3)])
    run(a, b)
    assert flags.is_set(b.world.home, "main")
    a.world.resume("main")
    run(a, b, steps=2, step=15)
    assert not flags.all_holds(a.world.home) and not flags.all_holds(b.world.home)


def test_an_approved_repair_runs_on_the_host_that_asked_and_on_no_other(host):
    config = table("sre.chrome", pid_file="none.pid") + fix("chrome", "chrome_pid")
    a, b = host("a", config), host("b", config)
    run(a, b)
    assert a.world.escalation("e1").asked.action.text.startswith("On a: ")
    a.world.approve("e1")
    run(b, a)
    assert (a.runs(), b.runs()) == (1, 0)


def test_the_operators_url_does_not_reach_a_seat_or_a_repair(host):
    a = host("a")
    (a.home / "secrets.env").write_text("LEDGER_URL=postgresql://bot@127.0.0.1/ledger\n")
    ran = programs.run(a.world.home, ["sh", "-c", "echo ${LEDGER_URL-unset}"], timeout=60)
    assert ran.stdout == "unset\n"


@pytest.mark.parametrize("password", ["hun@ter22", "hun/ter22", "12/ter22"])
def test_a_password_that_is_not_escaped_is_not_quoted(postgres, password):
    with pytest.raises(LedgerError, match="%40") as refusal:
        backend.connect(postgres.new_url().replace("@", f":{password}@"), 1)
    assert "ter22" not in str(refusal.value)


def test_the_homes_lock_which_a_pause_wants_is_not_held_while_connecting():
    url = f"postgresql://nobody@127.0.0.1:{free_port()}/ledger"
    server = backend.Postgres(lambda: url, lambda: pytest.fail("the lock was taken"), 1)
    with pytest.raises(LedgerError, match="cannot be used"), server.transaction():
        pytest.fail("there is no server")


def test_a_forgotten_host_whose_watch_returns_must_confirm_pauses_again(host):
    a, b = host("a"), host("b")
    for _ in range(2):
        with a.world.as_operator():
            joining.forget(a.world.workspace, "b")
        assert [view.name for view in host_views(a.world.workspace.snapshot())] == ["a"]
        relay.sync(b.world.workspace)
        assert [view.name for view in host_views(a.world.workspace.snapshot())] == ["a", "b"]


def test_a_host_whose_clock_once_ran_ahead_does_not_disarm_the_dead_man_switch(host):
    config = SLOW + table("sre.dead_man", after="2h")
    a = host("a", config)
    a.world.clock.advance(days=400)
    a.world.apply(config + INBOX + NO_DISCOVERY + table("budget", usd_per_day=5))
    a.operator_is_here()
    a.tick()
    a.world.clock.advance(days=-400)
    a.operator_is_here()
    run(a, steps=7, step=1800)
    assert flags.is_set(a.world.home, "fleet")


def test_evaluate_names_a_verdict_file_that_exists_on_any_host(host):
    a, b = host("a", SLOW + command_seat("s", choosing("B"))), host("b")
    open_thesis(a)
    run(a, steps=2, step=1800)
    assert lifecycle.evaluate(
        b.world.workspace, "main", early=None, answers=()
    ).verdict_file.exists()
