"""The routines page, and acting on one job."""

import sys
from pathlib import Path

import pytest

from killgate.lever import failures, runs

from support.console import opened
from support.jobs import Jobs, is_frozen, is_gone

pytestmark = pytest.mark.anyio
HOLDS_A_LOCK = (
    "import fcntl, os, time; fcntl.flock(held := open('data.lock', 'w'), fcntl.LOCK_EX); "
    "print(os.getpid(), file=open('job.pid', 'w'), flush=True); time.sleep(600)"
)


@pytest.fixture
def jobs(bare):
    yield (started := Jobs(bare))
    started.end()


async def test_the_page_shows_schedule_durations_and_the_last_failures_output(world):
    world.apply('[routines.digest]\nevery = "1h"\ntimeout = "10m"\n')
    now = world.clock()
    runs.note(world.home, "backup", None, "ran", code=0, seconds=240, at=now - 7200)
    for hours, seconds in ((3, 10), (2, 70), (1, 40)):
        runs.note(world.home, "digest", None, "ran", code=0, seconds=seconds, at=now - hours * 3600)
    runs.note(world.home, "digest", None, "failed", code=7, seconds=20, at=now - 600)
    output = b"fetching\n" * 40 + b"[bold]could not connect[/bold]\n"
    failures.keep_output(world.home, "digest", output)
    world.service.report_routines()
    async with opened(world) as user:
        await user.press("R")
        await user.sees("every 1h", "in 50m", "FAILED 10m ago", "▁▇▄▂", "exit 7")
        await user.sees("[bold]could not connect[/bold]")


async def test_many_routines_get_the_screen_and_tab_leads_back_to_the_rest(world):
    for number in range(15):
        runs.note(world.home, f"job{number:02}", None, "ran", code=0, at=world.clock())
    async with opened(world) as user:
        await user.press("R")
        await user.sees("Routines · 15", "job05", "enter read")
        await user.press("end")
        await user.sees("job13", "─ job14")
        await user.press("tab", "tab")
        await user.sees("▸ What a pause would miss", "Not paused.")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows locks")
async def test_a_finishing_job_counts_down_until_a_second_pause_freezes_it(world, bare, jobs):
    world.apply('[routines.billing]\ngrace = "5m"\n')
    bare.start("run", "billing", "--", sys.executable, "-c", HOLDS_A_LOCK)
    process = jobs.named_in("job.pid")
    async with opened(world) as user:
        await user.press("6", "p")
        await user.sees("p again freezes", "finishing ")
        assert not is_frozen(process)
        await user.press("p")
        await user.sees("still holds a lock")
        assert is_frozen(process)


async def test_one_job_is_let_finish_and_then_ended(world, jobs):
    _, process = jobs.start("poster")
    world.pause()
    async with opened(world) as user:
        await user.press("6")
        await user.sees("frozen")
        await user.press("J")
        await user.press("enter")
        await user.sees("Let finish: poster?")
        assert is_frozen(process)
        await user.press("y")
        await user.sees("goes on until it ends", "STILL RUNNING")
        assert not is_frozen(process)
        await user.press("J", "enter", "y")
        await user.sees("Ended poster.")
        assert is_gone(process)


async def test_a_routine_is_run_during_a_pause(world):
    world.apply('[routines.digest]\ncommand = ["touch", "ran"]\n')
    world.pause()
    async with opened(world) as user:
        await user.press("R")
        await user.sees("no run seen")
        await user.press("J", "enter")
        await user.sees("touch ran")
        await user.press("y")
        await user.until(Path("ran").exists)
