"""Pausing, resuming and answering."""

import os
import signal

import pytest

from killgate.console.actions import ConsoleActions
from killgate.core import governed_env
from killgate.core.errors import KillgateError
from killgate.engine.escalations import asking
from killgate.engine.records.escalations import Asked
from killgate.engine.service import watch_process
from killgate.engine.workspace import pausing
from killgate.lever import authority, control, flags

from support import scenes
from support.console import opened
from support.jobs import Jobs, is_frozen, is_gone
from support.waiting import wait_until

pytestmark = pytest.mark.anyio


@pytest.fixture
def jobs(bare):
    yield (started := Jobs(bare))
    started.end()


def held(world):
    return [(hold.scope, hold.why) for hold in flags.all_holds(world.home)]


def ask(world, **how):
    with world.workspace.write() as tx:
        return asking.ask(tx, Asked("question", "go on?", **how), "main")


@pytest.mark.parametrize("first", ["", "2", "7", "8", "?", "a", "r"])
async def test_p_pauses_from_any_screen_or_dialog(world, first):
    scenes.escalate(world, "buy credits")
    async with opened(world) as user:
        await user.type(f"{first}p")
        await user.until(lambda: world.records("pause"))
    assert held(world) == [("global", "")]


async def test_one_scope_is_paused_with_a_reason(world):
    async with opened(world) as user:
        await user.type("Pfl bad posts\n")
        await user.sees("■ PAUSED fleet", '"bad posts"')
    assert held(world) == [("fleet", "bad posts")]


async def test_a_mistyped_scope_is_pointed_out(world):
    async with opened(world) as user:
        await user.type("Pflet")
        await user.sees("nothing is known to run in it")


@pytest.mark.parametrize("key", ["u", "a", "d"])
@pytest.mark.parametrize("way_out", ["enter", "escape", "n"])
async def test_a_dialog_cancels_by_default(world, key, way_out):
    name = scenes.escalate(world, "buy credits")
    world.pause()
    async with opened(world) as user:
        await user.press(key)
        await user.sees("▸ Cancel")
        await user.press(way_out)
        await user.sees_no("▸ Cancel")
    assert held(world) and world.escalation(name).status == "pending"


async def test_resume_lifts_only_the_holds_that_its_dialog_showed(world):
    world.pause()
    async with opened(world) as user:
        await user.press("u")
        await user.sees("Resume everything?")
        pausing.impose(world.workspace, "global", "over the cap", "budget")
        await user.press("y")
        await user.sees("STILL PAUSED")
    assert held(world) == [("global", "over the cap")]


async def test_another_scope_can_be_resumed_first(world):
    world.pause(), world.pause("fleet")
    async with opened(world) as user:
        await user.type("usfleet\ny")
        await user.sees("Resumed. STILL PAUSED: everything")
    assert held(world) == [("global", "a test")]


async def test_a_kill_is_revived_only_with_a_reason(world):
    pausing.impose(world.workspace, "main", "the thesis failed", "kill")
    async with opened(world) as user:
        await user.sees("■ KILLED main")
        await user.type("u\n")
        await user.sees("only with a reason")
        await user.type("new plan\n")
        await user.sees("Revive scope main?")
        await user.press("y")
        await user.sees("● not paused")
    assert "new plan" in world.records("resume")[0].data


@pytest.mark.parametrize(("keys", "ended"), [(["y"], False), (["down", "y"], True)])
async def test_a_job_freezes_on_p_and_is_thawed_or_ended_on_u(make_world, jobs, keys, ended):
    world = make_world()
    _, job = jobs.start("digest")
    async with opened(world) as user:
        await user.sees("1 running")
        await user.press("p")
        await user.sees("1 frozen")
        assert is_frozen(job)
        await user.press("u")
        await user.sees("Frozen  digest")
        await user.press(*keys)
        await user.sees("Ended: digest" if ended else "Thawed: digest")
    wait_until(lambda: is_gone(job) if ended else not is_frozen(job))
    assert is_gone(job) == ended


async def test_after_a_long_freeze_the_jobs_fate_must_be_picked(world, jobs, monkeypatch):
    monkeypatch.setattr(control, "LONG_FREEZE", 0)
    _, job = jobs.start("digest")
    world.pause()
    async with opened(world) as user:
        await user.press("u", "y")
        await user.sees("pick one first")
        assert is_frozen(job)
        await user.press("down", "y")
        await user.sees("Thawed: digest")


async def test_an_approval_shows_what_runs_and_who_objected_and_releases_it_once(busy):
    async with opened(busy) as user:
        await user.press("down", "down", "a")
        await user.sees("Approve e2?", "./write-customer --id 8841", "advocate dissents")
        await user.type("mchecked by hand\ny")
        await user.sees("e2 approved by me: checked by hand")
    command, dissent = ["./write-customer", "--id", "8841"], scenes.votes(dissent="no")
    rulings = [scenes.decide(busy, "write customer record", dissent, command) for _ in range(2)]
    assert [ruling.status for ruling in rulings] == ["authorized", "halted"]


async def test_a_long_question_cannot_push_the_command_out_of_the_dialog(make_world):
    world = make_world()
    world.decide("harmless\n" * 200, command=["rm", "-r", "data"])
    async with opened(world) as user:
        await user.press("a")
        await user.sees("Approve e1?", "rm -r data")


async def test_with_nothing_selected_the_most_urgent_is_answered(world):
    later, sooner = (scenes.escalate(world, "ok?", hours) for hours in (6, 1))
    async with opened(world) as user:
        await user.type("dy")
        await user.sees(f"{sooner} denied")
    assert world.escalation(later).status == "pending"


async def test_an_answer_that_comes_too_late_says_so_and_touches_no_other(world):
    first, second = (scenes.escalate(world, "ok?", hours) for hours in (1, 6))
    async with opened(world) as user:
        await user.press("a")
        world.deny(first)
        await user.until(lambda: len(user.app.view.state.view.pending) == 1)
        await user.press("y")
        await user.sees("Too late: e1 is already denied")
    assert world.escalation(second).status == "pending"


async def test_the_countdown_in_an_open_dialog_goes_on(world):
    scenes.escalate(world, "ok?", hours=6)
    async with opened(world) as user:
        await user.press("a")
        await user.sees("in 6h, it expires")
        world.clock.advance(hours=5)
        await user.sees("in 1h, it expires")


async def test_a_choice_has_no_default(world):
    name = ask(world, choices={"A": "keep", "B": "pivot"})
    async with opened(world) as user:
        await user.press("a", "y")
        await user.sees("pick one first")
        await user.press("down", "down", "y")
        await user.sees("choosing B")
    assert world.escalation(name).answer.choice == "B"


async def test_a_deadline_is_extended(world):
    name = scenes.escalate(world, "ok?", hours=6)
    async with opened(world) as user:
        await user.type("esoon\n")
        await user.sees("is not a length of time")
        await user.type("\b\b\b\b2h\n")
        await user.sees("e1 is extended: expires in 8h")
    assert world.escalation(name).deadline == world.clock() + 8 * 3600


async def test_showing_an_escalation_whose_silence_kills_starts_its_clock(world):
    async with opened(world) as user:
        await user.press("8")
        name = ask(world, silence="kill")
        await user.until(lambda: user.app.view.state.view.pending)
        await user.settled()
        assert world.escalation(name).deadline is None
        await user.press("1")
        await user.sees("1d, then KILL")


async def test_the_clock_of_a_kill_waits_for_a_key_press_while_it_is_shown(world):
    async with opened(world) as user:
        await user.press("5")
        name = ask(world, silence="kill")
        await user.sees("not seen yet; KILL")
        scenes.escalate(world, "a later one")
        await user.sees("a later one")
    assert world.escalation(name).deadline is None
    async with opened(world) as user:
        await user.sees("not seen yet; KILL")
        await user.press("z")
        await user.sees("1d, then KILL")


@pytest.mark.parametrize("select", [("5", "down"), ("down", "down")])
async def test_after_an_answer_the_cursor_moves_to_the_next_that_waits(world, select):
    names = [scenes.escalate(world, "ok?", hours) for hours in (1, 2, 3, 4)]
    async with opened(world) as user:
        await user.press(*select, "a", "y")
        await user.sees("e2 approved")
        await user.press("d", "y")
        await user.sees("e3 denied", "▌e4")
    statuses = [world.escalation(name).status for name in names]
    assert statuses == ["pending", "approved", "denied", "pending"]


@pytest.mark.parametrize("who", ["operator", "read-only", "governed"])
async def test_only_the_operator_gives_signs_of_life(world, who, monkeypatch):
    name = ask(world, silence="kill")
    os.utime(world.home.marker, (0, 0))
    (world.home.path / "operator-seen").unlink(missing_ok=True)
    monkeypatch.setattr(governed_env, "is_governed", lambda: who == "governed")
    async with opened(world, read_only=who == "read-only") as user:
        await user.sees("go on?")
        await user.press("j")
    signs = (authority.last_seen(world.home) > 0, world.escalation(name).shown_at is not None)
    assert signs == (who == "operator",) * 2


async def test_a_read_only_console_changes_nothing(busy):
    busy.pause("fleet")
    before = (busy.records(), held(busy))
    async with opened(busy, read_only=True) as user:
        await user.sees("READ-ONLY")
        assert "p pause" not in user.screen()
        for key in "pPuadew":
            await user.press(key)
            await user.sees("This console is read-only")
            await user.press("y")
        await user.press("t")
    assert (busy.records(), held(busy)) == before
    assert not (busy.home.path / "console.toml").exists()


def test_read_only_is_enforced_below_the_keys(world):
    actions = ConsoleActions(world.home, world.clock, read_only=True)
    for action in (
        lambda: actions.pause("global"),
        lambda: actions.resume("global", [], None, None),
        lambda: actions.approve("e1", None, ""),
        lambda: actions.deny("e1", ""),
        lambda: actions.extend("e1", 60),
        lambda: actions.mark_shown(["e1"]),
        actions.start_watch,
    ):
        with pytest.raises(KillgateError, match="read-only"):
            action()


async def test_w_starts_a_watch_that_outlives_the_console(make_world):
    world = make_world('[audit]\ndiscover = false\n[notify]\ncommand = ["true"]\n')
    try:
        async with opened(world) as user:
            await user.sees("NO WATCH", "w start it")
            await user.press("w")
            await user.sees("The watch runs (pid")
            await user.sees_no("NO WATCH")
        assert watch_process.running(world.home).pid != os.getpid()
    finally:
        if watch := watch_process.running(world.home):
            watch.send(signal.SIGKILL)
