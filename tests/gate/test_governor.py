import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
import pytest

import killgate
from killgate.core.locks import Lock
from killgate.engine.workspace.workspace import Workspace

from support.council import all_but, all_yes, command_seat, no, says, table, yes
from support.shell import PROGRAM
from support.waiting import wait_until


@pytest.fixture
def gov(five):
    with killgate.Governor(home=five.home) as governor:
        yield governor


def results(kg):
    return [record["data"]["result"] for record in kg.records("outcome")]


def test_the_ruling_is_on_record_before_the_block_and_the_outcome_after(gov, five):
    with gov.cycle() as number, gov.guard("post", payload={"a": 1}, votes=all_yes()) as decision:
        assert five.records()[-1]["data"]["status"] == "authorized"
    assert decision.cycle == number
    assert results(five) == ["done"]


def test_a_refusal_says_who_objected(gov):
    with pytest.raises(killgate.Refused) as refusal, gov.guard("x", votes=all_but(no("advocate"))):
        pytest.fail("the action ran")
    assert [reason.seat for reason in refusal.value.reasons] == ["advocate"]
    assert str(refusal.value) == "halted: advocate dissents (too risky)"


def test_a_failing_block_is_recorded_and_its_error_passes_through(gov, five):
    with pytest.raises(FileNotFoundError), gov.guard("x", votes=all_yes()):
        Path("missing").read_text()
    assert results(five) == ["failed"]


def test_a_paused_scope_starts_no_cycle(gov, five):
    (five.home / "PAUSED.main").touch()
    with pytest.raises(killgate.Refused, match="paused"), gov.cycle():
        pytest.fail("the cycle began")


def test_what_a_governor_starts_is_governed_until_it_closes(kg, monkeypatch):
    monkeypatch.setenv("KILLGATE_TOKEN", kg.token)
    kg("escalate", "may I?", code=0)
    approve = [PROGRAM, "approve", "e1", "--home", kg.home]
    with killgate.Governor(home=kg.home):
        assert "KILLGATE_TOKEN" not in os.environ
        assert (
            subprocess.run(approve, env={**os.environ, "KILLGATE_TOKEN": kg.token}).returncode == 2
        )
    assert subprocess.run(approve).returncode == 0


def test_a_child_with_an_older_copy_of_the_environment_is_governed_too(kg, monkeypatch):
    kg("escalate", "may I?", code=0)
    monkeypatch.setenv("KILLGATE_TOKEN", kg.token)
    before = kg.environment(operator=True)
    approve = partial(
        subprocess.run,
        ["sh", "-c", f"{PROGRAM} approve e1; exit $?"],
        env=before,
        capture_output=True,
    )
    with killgate.Governor(home=kg.home):
        killgate.Governor(home=kg.home).close()
        assert b"the governed cannot govern" in approve().stderr
    assert approve().returncode == 0


def test_a_child_with_an_environment_of_its_own_governs_only_if_handed_the_token(kg):
    kg("escalate", "may I?", code=0)
    with killgate.Governor(home=kg.home):
        assert "the governed cannot govern" in kg("approve", "e1", code=2).stderr
        kg("approve", "e1", operator=True, code=0)


def test_the_operator_is_not_governed_by_a_program_beside_them_or_by_one_that_died(kg):
    kg("escalate", "may I?", code=0)
    program = "import killgate; gov = killgate.Governor(); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env=kg.environment(), **pipes) as other:
        other.stdout.readline()
        kg("approve", "e1", operator=True, code=0)
        other.kill()
    killgate.Governor(home=kg.home).close()
    assert list((kg.home / "governors").iterdir()) == []


def test_children_do_not_inherit_the_phones_topic_and_the_question_still_gets_there(
    kg, serve, monkeypatch
):
    server = serve({})
    topic = f"{server.url}/kg-7f3a9c1e5b2d8046aa17c3e9"
    monkeypatch.setenv("NTFY_URL", topic)
    kg.apply(table("notify.ntfy", url_env="NTFY_URL"))
    with killgate.Governor(home=kg.home) as gov:
        assert b"NTFY_URL" not in subprocess.check_output(["env"])
        with pytest.raises(killgate.Refused), gov.guard(f"post {topic.rpartition('/')[2]}"):
            pytest.fail("the action ran")
        wait_until(lambda: server.asked)
    assert "7f3a9c1e" not in kg("export", code=0).stdout
    assert os.environ["NTFY_URL"] == topic


def test_a_ledger_deleted_under_an_open_governor_authorises_nothing(gov, five):
    with gov.guard("x", votes=all_yes()):
        pass
    (five.home / "ledger.db").unlink()
    with pytest.raises(killgate.KillgateError, match="missing"), gov.guard("x", votes=all_yes()):
        pytest.fail("the action ran")


def test_threads_share_a_governor_and_keep_their_own_cycles(gov, five):
    def turn(_):
        with gov.cycle() as number, gov.guard("x", votes=all_yes()) as decision:
            return number == decision.cycle

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(turn, range(40)))
    assert results(five) == ["done"] * 40


def test_an_async_guard_leaves_the_loop_free(bare):
    go = Path("go").absolute()
    kg = bare.init(command_seat("a", f"until [ -e {go} ]; do sleep 0.02; done; " + says(yes())))

    async def main(gov):
        asyncio.get_running_loop().call_soon(go.touch)  # the seat answers only if this runs
        with gov.cycle() as number:
            async with gov.guard("x") as decision:
                assert decision.cycle == number

    with killgate.Governor(home=kg.home) as gov:
        asyncio.run(main(gov))
    assert results(kg) == ["done"]


def test_a_cancelled_guard_stops_its_vote(bare):
    kg = bare.init(command_seat("a", "echo $$ > started; mv started pid; exec sleep 100"))

    async def guarded(gov):
        async with gov.guard("x"):
            pytest.fail("the action ran")

    async def main(gov):
        task = asyncio.create_task(guarded(gov))
        await asyncio.to_thread(wait_until, (kg.home / "pid").exists)
        task.cancel()

    with killgate.Governor(home=kg.home) as gov:
        asyncio.run(main(gov))
        [ruling] = wait_until(lambda: kg.records("ruling"))
        wait_until(lambda: not psutil.pid_exists(int((kg.home / "pid").read_text())))
    assert ruling["data"]["status"] == "halted" and "cancelled" in ruling["data"]["note"]
    assert ruling["data"]["tally"]["unpriced"] == 1
    assert kg.records("retry") == kg.records("escalation") == []


def test_a_guard_that_is_cancelled_as_it_is_authorised_records_that_nothing_ran(gov, five):
    async def guarded():
        async with gov.guard("x", votes=all_yes()):
            pytest.fail("the action ran")

    async def main():
        task = asyncio.create_task(guarded())
        await asyncio.sleep(0)
        wait_until(lambda: five.records("ruling"))  # the loop is blocked, so the task cannot start
        task.cancel()

    asyncio.run(main())
    assert wait_until(lambda: results(five)) == ["not_started"]


def test_a_payload_past_the_limits_is_refused(gov):
    deep = []
    for _ in range(70):
        deep = [deep]
    for payload, told in (("x" * 2**20, "1 MB"), (deep, "64 deep"), (object(), "JSON")):
        with pytest.raises(killgate.KillgateError, match=told):
            gov.guard("x", payload=payload)


def test_a_mask_hides_a_token_and_not_the_code_around_it(gov, five):
    token = "ghp_" + "a1" * 18
    payload = f"x\n{token};rm -rf / https://me:hunter22@host https://me:$(reboot)@host"
    payload += " task-list-of-the-week-so-far"
    with gov.guard("x", payload=payload, votes=all_yes()):
        pass
    assert five.records("proposal")[0]["data"]["action"]["payload"] == (
        payload.replace(token, "[masked]").replace("hunter22", "[masked]")
    )


def test_a_block_that_has_run_never_ends_in_a_killgate_error(gov, five, caplog):
    with gov.cycle(), gov.guard("x", votes=all_yes()):
        (five.home / "ledger.db").unlink()
    assert "could not be recorded" in caplog.text


def test_an_outcome_that_meets_a_locked_ledger_is_recorded_later(five, monkeypatch):
    monkeypatch.setattr("killgate.engine.service.base.Workspace", partial(Workspace, timeout=0.05))
    with killgate.Governor(home=five.home) as gov:
        with ExitStack() as locks, pytest.raises(KeyError), gov.guard("x", votes=all_yes()):
            locks.enter_context(Lock(five.home / "ledger.lock", 1))
            raise KeyError("the block's own")
        assert results(five) == []
        with gov.guard("y", votes=iter(all_yes())):
            assert results(five) == ["failed"]


@pytest.mark.parametrize("payload", [bytearray(b"rm -rf"), {"steps": [b"rm -rf"]}])
def test_a_directive_sees_into_bytes(gov, five, payload):
    five("directive", "add", "Delete nothing", "--match", "rm -rf")
    with (
        pytest.raises(killgate.Refused),
        gov.guard("x", payload=payload, votes=all_yes()),
    ):
        pytest.fail("the action ran")
