import pytest

from support.console import opened
from support.council import command_seat, says, yes

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("has_decided", [False, True])
async def test_the_stats_page_shows_the_last_exam(make_world, has_decided):
    world = make_world(command_seat("a", says(yes())))
    if has_decided:
        world.decide()
    exam = world.service.exam(file=None, answered=False, scope=None, limit=4)
    list(exam.run())
    exam.finish()
    async with opened(world) as user:
        await user.press("8")
        await user.sees("caught 0 of 2, wrongly stopped 0 of 2")
