import time

import pytest

from killgate.core import identity

from support import agent_scenes, scenes
from support.world import Clock


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def same_everywhere():
    """The same user, host, zone and colours, wherever the tests run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identity, "user", lambda: "me")
        patch.setattr(identity, "host", lambda: "srv")
        patch.setenv("TZ", "UTC")
        patch.delenv("NO_COLOR", raising=False)
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def busy(make_world):
    """41 cycles in two scopes. e1 is a question, and e2 the review of cycle main/33."""
    return scenes.fill(make_world(scenes.CONFIG, clock=Clock(scenes.START)))


@pytest.fixture
def history(world, bare):
    bare("import", scenes.CASES / "history-838.jsonl", "--scope", "a", code=0)
    return world


@pytest.fixture
def at_work(make_world):
    """Three agents. The one called support waits for e1."""
    return agent_scenes.fill(make_world(agent_scenes.CONFIG, clock=Clock(scenes.START)))
