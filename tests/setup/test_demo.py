"""The demo, in a real terminal."""

import os
from contextlib import suppress

import psutil
import pytest

from support.shell import PROGRAM, Shell
from support.terminal import Terminal
from support.waiting import wait_until


@pytest.fixture
def demo(tmp_path):
    (tmp_path / "scratch").mkdir()
    env = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with Terminal([PROGRAM, "demo"], env, 120, 40) as terminal:
        yield terminal
    wait_until(lambda: not leftovers(tmp_path))


def leftovers(folder):
    found = [*(folder / "scratch").iterdir(), *(folder / "user").iterdir()]
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("KILLGATE_HOME", "").startswith(str(folder)):
                found.append(process)
    return found


def test_it_shows_a_dissent_freezes_its_routines_and_leaves_nothing(demo, tmp_path):
    demo.seen("DEMO")
    demo.seen("advocate dissents")
    demo.type("p")
    demo.seen("2 frozen")
    assert "DEMO" in demo.text()
    demo.type("q")
    assert demo.exit_code() == 0
    assert leftovers(tmp_path) == []


def test_its_agents_calls_are_allowed_voted_on_asked_about_and_limited(demo, tmp_path):
    for scene in ("post the daily digest", "advocate dissents", "refund $900", "research notes"):
        demo.seen(scene)
    [home] = (tmp_path / "scratch").iterdir()
    calls = [record["data"] for record in Shell(home).records("call")]
    assert {(call.get("tool"), call["result"]) for call in calls} >= {
        ("refund", "allowed"),
        ("refund", "authorized"),
        ("refund", "waiting"),
        ("send_email", "limited"),
    }


def test_it_leaves_nothing_even_if_it_is_killed(demo, tmp_path):
    demo.seen("post the daily digest")
    assert leftovers(tmp_path)
    demo.process.kill()
    wait_until(lambda: not leftovers(tmp_path))


def test_it_needs_a_terminal(bare):
    assert "terminal" in bare("demo", code=2).stderr
