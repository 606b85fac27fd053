"""A pause leaves a routine a few seconds for what it has in flight."""

import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from killgate.engine.service.governed import Governed

from support.jobs import is_frozen, is_gone, names
from support.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows locks")

LOCK = "held = open('data.lock', 'w'); fcntl.flock(held, fcntl.LOCK_EX)"
TRANSACTION = (
    "held = sqlite3.connect('data.db', isolation_level=None); held.execute('BEGIN EXCLUSIVE')"
)
TCP = "held = socket.create_connection(('127.0.0.1', PORT))"
UNIX = "held = socket.socket(socket.AF_UNIX); held.connect('server.sock')"
JOB = """
import fcntl, os, socket, sqlite3, time
PORT = {port}
{take}
with open('job.pid', 'w') as file:
    print(os.getpid(), file=file)
while not os.path.exists('go'):
    time.sleep(0.01)
{then}
time.sleep(600)
"""


@pytest.fixture
def start(kg, jobs):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("server.sock")
        unix.listen()

        def start(take, then="held.close()", *options, grace="5m", **more):
            kg.apply(f'[routines.job]\ngrace = "{grace}"\n')
            script = JOB.format(port=tcp.getsockname()[1], take=take, then=then)
            wrapper = kg.start("run", "job", *options, "--", sys.executable, "-c", script, **more)
            return wrapper, jobs.named_in("job.pid")

        yield start


def pause_until_finishing(kg):
    pause = kg.start("pause")
    while "Finishing" not in (line := pause.stdout.readline()):
        assert line, "the job was not listed as finishing"
    return pause


@pytest.mark.parametrize("take", [LOCK, TRANSACTION, TCP, UNIX])
def test_a_routine_is_frozen_once_it_lets_go_of_what_it_held(kg, start, take):
    _, process = start(take)
    pause = pause_until_finishing(kg)
    [job] = kg.json("status")["lever"]["jobs"]
    assert job["state"] == "finishing" and job["holding"] and job["frozen_by"] > time.time()
    assert not is_frozen(process) and pause.poll() is None
    Path("go").touch()
    assert pause.wait() == 0 and is_frozen(process)
    said = pause.stdout.read()
    assert "Now frozen" in said and "still holds" not in said


def test_a_new_connection_ends_the_grace(kg, start):
    _, process = start(LOCK, TCP.replace("held", "another"))
    pause = pause_until_finishing(kg)
    Path("go").touch()
    assert "127.0.0.1" in pause.stdout.read() and is_frozen(process)


def test_a_routine_that_exits_is_listed_as_finished(kg, start):
    wrapper, _ = start(TCP, "os._exit(0)")
    pause = pause_until_finishing(kg)
    Path("go").touch()
    assert "Finished" in pause.stdout.read() and wrapper.wait() == 0


def test_when_its_time_is_up_it_is_frozen_and_listed_with_what_it_holds(kg, start):
    _, process = start(LOCK, grace="300ms")
    [job] = kg.json("pause")["frozen"]
    assert is_frozen(process) and job["holding"] == [f"a lock on {Path('data.lock').resolve()}"]
    assert "still holds a lock" in " ".join(kg("status").stdout.split())


@pytest.mark.parametrize(
    "take",
    [
        "held = socket.socketpair()",
        "held = socket.create_server(('127.0.0.1', 0))",
        "held = open('data', 'w')",
    ],
)
def test_a_job_with_no_lock_or_connection_is_frozen_at_once(kg, start, take):
    start(take)
    assert names(kg.json("pause")["frozen"]) == ["job"]


def test_a_socket_that_it_inherited_is_not_work_in_flight(kg, start):
    with socket.socket(socket.AF_UNIX) as journal:
        journal.connect("server.sock")
        start("", stdin=journal.fileno())
        assert names(kg.json("pause")["frozen"]) == ["job"]


@pytest.mark.parametrize(
    ("run_options", "grace", "pause_options"),
    [(["--scope", "fleet"], "5m", []), ([], "0s", []), ([], "5m", ["--now"])],
)
def test_agents_no_grace_and_now_freeze_at_once(kg, start, run_options, grace, pause_options):
    start(TCP, "", *run_options, grace=grace)
    assert names(kg.json("pause", *pause_options)["frozen"]) == ["job"]


def test_a_second_pause_from_the_console_freezes_at_once(start, home):
    _, process = start(LOCK)
    assert Governed(home).pause("global").finishing and not is_frozen(process)
    assert not Governed(home).pause("global").finishing and is_frozen(process)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupting_the_pause_freezes_at_once(kg, start, number):
    _, process = start(LOCK)
    pause = pause_until_finishing(kg)
    pause.send_signal(number)
    assert pause.wait() == 130 and is_frozen(process)


def test_a_job_whose_wrapper_dies_is_frozen_by_the_pause(kg, start):
    wrapper, process = start(LOCK)
    pause = pause_until_finishing(kg)
    wrapper.kill()
    assert pause.wait() == 0 and is_frozen(process)


def test_the_wrapper_freezes_it_if_the_pause_is_killed_and_the_ledger_is_corrupt(kg, start):
    _, process = start(LOCK)
    (kg.home / "ledger.db").write_bytes(b"junk" * 2000)
    pause_until_finishing(kg).kill()
    Path("go").touch()
    wait_until(lambda: is_frozen(process))


def test_a_flag_made_by_hand_gives_grace_too(kg, start):
    _, process = start(LOCK)
    (kg.home / "PAUSED").touch()
    wait_until(lambda: kg.json("status")["lever"]["jobs"][0]["state"] == "finishing")
    Path("go").touch()
    wait_until(lambda: is_frozen(process))


def test_a_resume_during_the_grace_ends_the_wait_and_the_job_goes_on(kg, start):
    _, process = start(LOCK)
    pause = pause_until_finishing(kg)
    kg("resume", operator=True, code=0)
    assert pause.wait() == 0 and not is_frozen(process) and not is_gone(process)


def test_a_grace_that_is_no_length_of_time_is_refused(kg):
    (kg.home / "killgate.toml").write_text('[routines.job]\ngrace = "soon"\n')
    assert "grace" in kg("apply", operator=True, code=2).stderr
