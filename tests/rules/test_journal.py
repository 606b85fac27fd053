"""The journal: no allowed call is lost, recorded twice, or recorded with its secrets."""

import fcntl
import json
import subprocess
import sys
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from killgate.core import quick_json
from killgate.core.errors import KillgateError
from killgate.core.locks import Lock
from killgate.engine.records.calls import Call
from killgate.lever import journal
from killgate.rules import rate_limits

from support.rules import SUPPORT, rule

CALLER = """
import sys, killgate
from killgate.core.home import Home
from killgate.engine.service.governed import Governed

service = Governed(Home.find(sys.argv[1]))
for number in range(int(sys.argv[4])):
    args = {"by": sys.argv[2], "number": number}
    print(int(bool(service.try_call(sys.argv[3], args, scope="main", agent=sys.argv[2]))))
"""


@pytest.fixture
def world(make_world):
    return make_world(SUPPORT + rule("many", "allow", tool="limited", limit="700/1h"))


def search(world, **args):
    assert world.service.authorize_call("search", args, scope="main", agent="support").may_run


def recorded(world):
    assert world.service.record_calls() is None
    return world.bodies(Call)


def start_callers(world, tool, count):
    command = [sys.executable, "-c", CALLER, str(world.home.path)]
    return [
        subprocess.Popen([*command, name, tool, str(count)], stdout=subprocess.PIPE)
        for name in "abc"
    ]


def test_calls_made_while_the_journal_is_taken_in_are_each_recorded_once(world):
    callers = start_callers(world, "search", 1500)
    while any(caller.poll() is None for caller in callers):
        world.service.record_calls()
        with suppress(subprocess.TimeoutExpired):
            callers[-1].wait(0.005)
    found = [(one.agent, one.args["number"]) for one in recorded(world)]
    assert sorted(found) == [(name, number) for name in "abc" for number in range(1500)]
    assert not journal.is_waiting(str(world.home.path))
    sizes = sum(len(record.data) for record in world.records("call", "journal"))
    assert sizes / len(found) < 500


def test_a_limit_is_exact_across_processes(world):
    callers = start_callers(world, "limited", 400)
    assert sum(caller.communicate()[0].count(b"1") for caller in callers) == 700


def test_a_call_that_waited_for_a_limits_lock_counts_from_the_end_of_that_wait(world):
    class SlowLock(Lock):
        def __enter__(self):
            world.clock.advance(hours=1)
            return super().__enter__()

    def is_sent(number):
        return bool(world.service.try_call("send_email", {"number": number}, scope="main"))

    with mock.patch.object(rate_limits, "Lock", SlowLock):
        assert is_sent(0)
    assert [is_sent(number) for number in (1, 2, 3)] == [True, True, False]


def test_a_limit_keeps_its_count_when_its_file_is_shortened(world):
    for number in range(600):
        args = {"number": number}
        assert world.service.try_call("send_email", args, scope="main")
        assert number < 2 or not world.service.try_call("send_email", args, scope="main")
        world.clock.advance(1201)
    assert sum(path.stat().st_size for path in world.home.path.glob("limits/*")) < 8 * 100


def test_a_writer_that_dies_after_its_commit_leaves_nothing_to_record_twice(world):
    search(world, q=1)
    with mock.patch.object(journal, "discard"):
        recorded(world)
    search(world, q=2)
    with pytest.raises(ZeroDivisionError), world.workspace.write():
        _ = 1 / 0
    assert [one.args["q"] for one in recorded(world)] == [1, 2]


def test_a_line_that_is_late_or_torn_loses_no_other(world):
    current = world.home.path / "journal/current"
    search(world, q=1)
    line = current.read_bytes()
    with open(current, "ab", buffering=0) as frozen:  # as a process stopped in mid-append
        fcntl.flock(frozen, fcntl.LOCK_SH)
        search(world, q=2)
        assert len(recorded(world)) == 2
        frozen.write(line.replace(b'"q":1', b'"q":3'))
    current.write_bytes(b'\xff\0\n[]\n{"scope":"../x","at":1}\n' + line[:40])
    search(world, q=4)
    with open(current, "ab") as file:
        file.write(line[:40])
    assert [one.args["q"] for one in recorded(world)] == [1, 2, 3, 4]
    assert not journal.is_waiting(str(world.home.path))


def test_one_writer_takes_in_only_part_of_a_backlog_and_a_reader_gets_it_all(world):
    for number in range(12_000):
        search(world, q=number)
    with world.workspace.write():
        pass
    assert 0 < len(world.records("call")) < 12_000
    assert [one.args["q"] for one in recorded(world)] == list(range(12_000))


def test_a_call_that_cannot_be_recorded_does_not_run(world):
    (world.home.path / "journal").write_text("in the way")
    with pytest.raises(KillgateError, match="cannot be recorded"):
        search(world)


def test_long_arguments_are_clipped_with_their_digest(world):
    search(world, body="word " * 50_000, rows=[{"n": n} for n in range(5000)], amount=7)
    search(world, body="word " * 50_001, rows=[], amount=7)
    search(world, body="short")
    first, second, short = recorded(world)
    assert first.args["amount"] == 7
    assert len({first.digest, second.digest, short.digest}) == 3
    assert not short.digest
    assert len(world.records("call")[0].data) < 1500


def test_secrets_reach_neither_the_journal_nor_the_ledger(world):
    search(world)
    world.home.secrets.write_text("STRIPE=Zx81kq0PlmA7vv31\n")
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 30
    args = {"id": "Zx81kq0PlmA7vv31", "password": "hunter2-x9", "pem": key}
    search(world, **args)
    written = (world.home.path / "journal/current").read_text()
    world.service.authorize_call("other", {"id": args["id"]}, scope="main")
    written += "".join(record.data for record in world.records())
    assert not any(secret in written for secret in ("Zx81kq0P", "hunter2", "MIIEvQ"))


def test_redact_reaches_calls_that_still_wait(world):
    search(world, name="Ann Example")
    world.operator.redact_matching("Ann Example")
    assert "Ann" not in str(recorded(world)[0].args)
    assert not any(b"Ann Ex" in path.read_bytes() for path in world.home.path.glob("journal/*"))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(max_examples=30)
@given(JSON)
def test_the_hooks_json_is_the_standard_librarys(value):
    expected = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    assert quick_json.dumps(value) == expected
