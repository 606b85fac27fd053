"""The demo, in a real terminal."""

import os
from contextlib import suppress

import psutil
import pytest

from support.shell import PROGRAM, Shell
from support.terminal import Terminal
from support.waiting import wait_until


@pytest.fixture
def demo(request, tmp_path):
    size = getattr(request, "param", (80, 24))
    (tmp_path / "scratch").mkdir()
    env = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with Terminal([PROGRAM, "demo", "--speed", "20"], env, *size) as terminal:
        yield terminal
    wait_until(lambda: not leftovers(tmp_path))


def leftovers(folder):
    found = [*(folder / "scratch").iterdir(), *(folder / "user").iterdir()]
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("KILLGATE_HOME", "").startswith(str(folder)):
                found.append(process)
    return found


def test_it_tells_its_whole_story_and_leaves_nothing(demo, tmp_path):
    demo.seen("DEMO")
    demo.seen("Your turn")
    [scratch] = (tmp_path / "scratch").iterdir()
    kg = Shell(scratch / "home")
    calls = [record["data"] for record in kg.records("call")]
    assert {(call.get("tool") or "", call["result"]) for call in calls} >= {
        ("refund", "allowed"),
        ("refund", "authorized"),
        ("refund", "waiting"),
        ("send_email", "limited"),
        ("", "halted"),
    }
    assert [undo["data"]["text"] for undo in wait_until(lambda: kg.records("undo"))] == [
        "rm -rf drafts"
    ]
    assert len(list((scratch / "shop/drafts").iterdir())) == 3
    wait_until(
        lambda: [one["kind"] for one in kg.records("pause", "resume")] == ["pause", "resume"]
    )
    demo.type("q")
    assert demo.exit_code() == 0
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize("demo", [(120, 40)], indirect=True)
def test_a_key_takes_over_and_a_pause_freezes_the_jobs(demo):
    demo.seen("2/5")
    demo.type("p")
    demo.seen("Your turn")
    demo.seen("2 frozen")
    assert "DEMO" in demo.text()
    demo.type("f")
    demo.until(lambda screen: "Your turn" not in screen)


def test_it_leaves_nothing_even_if_it_is_killed(demo, tmp_path):
    demo.seen("read_ticket")
    assert leftovers(tmp_path)
    demo.process.kill()
    wait_until(lambda: not leftovers(tmp_path))


def test_it_needs_a_terminal(bare):
    assert "terminal" in bare("demo", code=2).stderr
