"""`@gov.tool`: a function whose calls go through the gate."""

import asyncio
import dataclasses
import enum
import functools
import inspect
import json
import threading
import time
import typing
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

import killgate
from killgate.core.threads import run_in_thread

from support.council import command_seat, says, table, yes
from support.waiting import wait_until

RULES = (
    table("[rules]", name="reads", tool="read*", then="allow")
    + table("[rules]", name="small", tool="refund", when=["amount < 50"], then="allow")
    + table("[rules]", name="orders", tool="place", when=["order.size < 9"], then="allow")
    + table("[rules]", name="never", tool="wipe", then="deny", reason="Keep the data.")
)


@pytest.fixture
def world(make_world):
    return make_world(RULES, clock=time.time)


@pytest.fixture
def gov(world):
    with killgate.Governor(world.home.path, agent="support") as governor:
        yield governor


def calls(world):
    world.service.record_calls()
    return [json.loads(record.data) for record in world.records("call")]


def outcomes(world):
    merged = [call["outcome"] for call in calls(world) if call.get("outcome")]
    later = [json.loads(record.data) for record in world.records("call_result", "outcome")]
    return merged + [data.get("outcome") or data["result"] for data in later]


def asked(world):
    return wait_until(lambda: world.records("escalation"))


def test_an_allowed_call_is_on_record_before_it_runs_and_its_outcome_after(gov, world):
    @gov.tool
    def refund(order, amount=20):
        return calls(world)

    [seen] = refund("A7")
    assert (seen["agent"], seen["tool"], seen["rule"]) == ("support", "refund", "small")
    assert seen["args"] == {"order": "A7", "amount": 20}
    assert outcomes(world) == ["done"]


def test_it_keeps_what_frameworks_read(gov):
    async def refund(order: "Path", *, amount: int = 5) -> str:
        """Give money back."""

    tool = gov.tool(on_refusal="return")(refund)
    assert inspect.signature(tool) == inspect.signature(refund)
    assert (tool.__name__, tool.__doc__) == ("refund", "Give money back.")
    assert typing.get_type_hints(tool) == {"order": Path, "amount": int, "return": str}
    assert inspect.iscoroutinefunction(tool)


@pytest.mark.parametrize("amount", [50, "900", float("nan"), Decimal("NaN"), None, [1]])
def test_a_call_that_no_rule_allows_does_not_run(gov, amount):
    with pytest.raises(killgate.Refused) as refusal:
        gov.tool(lambda amount: pytest.fail("it ran"), name="refund")(amount)
    assert (refusal.value.status, refusal.value.escalation) == ("waiting", "e1")


def test_a_refusal_can_be_text_for_the_model_with_the_operators_note(gov, world):
    @gov.tool(on_refusal="return")
    def refund(amount):
        return "refunded"

    assert "once they approve e1" in refund(900)
    world.deny("e1", note="Offer a voucher.")
    assert "Offer a voucher." in refund(900)
    assert "1 MB" in refund("9" * 2_000_000)
    assert "Keep the data." in gov.tool(refund, name="wipe", on_refusal="return")(1)


def test_errors_from_inside_pass_through_and_are_recorded(gov, world):
    @gov.tool(on_refusal="return")
    def read():
        gov.tool(lambda: None, name="wipe")()

    with pytest.raises(killgate.Refused):
        read()
    assert outcomes(world) == ["failed"]


def test_records_and_other_values_become_json(gov, world):
    class Speed(enum.Enum):
        FAST = "fast"

    @dataclasses.dataclass
    class Order:
        size: int
        _price: Decimal = Decimal("1.50")
        tags: frozenset = frozenset("ba")

    @gov.tool
    def place(order, *more, speed=Speed.FAST, **rest):
        return order

    order = Order(3)
    assert place(order, Path("a"), day=date(2030, 1, 2)) is order
    assert calls(world)[0]["args"] == {
        "order": {"size": 3, "_price": "1.50", "tags": ["a", "b"]},
        "more": ["a"],
        "speed": "fast",
        "day": "2030-01-02",
    }


def test_a_keyword_cannot_hide_the_argument_that_runs(gov):
    @gov.tool
    def refund(amount, /, **rest):
        pytest.fail("it ran")

    with pytest.raises(killgate.Refused):
        refund(900, amount=1)


def test_self_contexts_and_ignored_arguments_are_left_out(gov, world):
    context = type("RunContext", (), {"__module__": "pydantic_ai._run_context"})

    class Desk:
        @gov.tool(ignore=["db"])
        def read(self, ctx, db, ticket):
            return self

        @gov.tool
        @classmethod
        def read_all(cls, page):
            return cls

    desk = Desk()
    assert (desk.read(context(), object(), 7), desk.read_all(2)) == (desk, Desk)
    assert [call["args"] for call in calls(world)] == [{"ticket": 7}, {"page": 2}]


def test_a_call_that_cannot_be_read_is_refused_with_the_cause_and_recorded(gov, world):
    endless = []
    endless.append(endless)
    read = gov.tool(lambda what: pytest.fail("it ran"), name="read")
    odd = {"is not data": iter([1]), "nested": endless, "same as text": {1: 0, "1": 0}}
    for cause, value in odd.items():
        with pytest.raises(killgate.KillgateError, match=cause):
            read(value)
    with pytest.raises(TypeError, match="what"):
        read()
    with pytest.raises(TypeError, match="multiple values"):
        read(1, what=2)
    assert [call["result"] for call in calls(world)] == ["malformed"] * 5


@pytest.mark.parametrize(
    ("function", "options"),
    [(object(), {}), (len, {"on_refusal": "skip"}), (len, {"ignore": "x"}), (len, {"wait": "1"})],
)
def test_a_mistake_in_the_decorator_is_found_at_once(gov, function, options):
    with pytest.raises(killgate.KillgateError):
        gov.tool(function, **options)


def test_an_approval_covers_a_secrets_value_and_the_ledger_never_holds_it(gov, world):
    class SecretStr:
        def __init__(self, value):
            self._value = value

        def get_secret_value(self):
            return self._value

    change = gov.tool(lambda to: "changed", name="change", on_refusal="return")
    read = gov.tool(lambda to: "read", name="read")
    assert "approve e1" in change(SecretStr("first horse"))
    world.approve("e1")
    assert "approve e2" in change(SecretStr("second horse"))
    assert change(SecretStr("first horse")) == "changed"
    assert read(SecretStr("third horse")) == "read"
    assert "horse" not in str(calls(world)) + str(world.records())


def test_it_can_wait_for_a_person_or_give_up(gov, world):
    calling = run_in_thread(lambda: gov.tool(lambda amount: amount, name="refund", wait=True)(900))
    asked(world)
    world.approve("e1")
    assert calling.result(30) == 900
    with pytest.raises(killgate.Refused, match="waiting"):
        gov.tool(lambda amount: amount, name="refund", wait="10ms")(901)


@pytest.mark.parametrize("is_async", [False, True])
def test_arguments_that_change_after_they_were_judged_do_not_run(gov, world, is_async):
    async def send(to):
        pytest.fail("it ran")

    to = ["ann@example.com"]
    tool = gov.tool(send if is_async else lambda to: pytest.fail("it ran"), wait=True)
    calling = run_in_thread(lambda: asyncio.run(tool(to)) if is_async else tool(to))
    asked(world)
    to.append("everyone@example.com")
    world.approve("e1")
    with pytest.raises(killgate.Refused, match="changed after"):
        calling.result(30)
    assert outcomes(world) == ["not_started"]


def test_the_loop_goes_on_while_the_ledger_is_locked_and_a_cancelled_call_never_runs(gov, world):
    @gov.tool(wait=True)
    async def refund(amount):
        return amount

    locked, release = threading.Event(), threading.Event()

    def hold_the_lock():
        with world.workspace.write():
            locked.set()
            assert release.wait(30)

    async def main():
        large = asyncio.create_task(refund(900))
        await asyncio.sleep(0)
        assert await refund(1) == 1
        assert not large.done()
        release.set()
        await asyncio.to_thread(asked, world)
        large.cancel()

    asyncio.run(refund(2))  # opens the ledger
    holding = run_in_thread(hold_the_lock)
    locked.wait(30)
    asyncio.run(main())
    holding.result(30)
    world.approve("e1")
    assert outcomes(world) == ["done", "done"]


def test_an_async_function_under_a_plain_decorator_ends_when_it_is_awaited(gov, world):
    async def read():
        raise ValueError("late")

    tool = gov.tool(functools.wraps(read)(lambda: read()))
    with pytest.raises(ValueError, match="late"):
        asyncio.run(tool())
    assert outcomes(world) == ["failed"]


def test_a_generator_is_judged_as_it_starts_and_ends_as_it_does(gov, world):
    def read():
        yield (yield 1)

    lines, late = gov.tool(read)(), gov.tool(read, on_refusal="return")()
    assert (next(lines), lines.send(2), outcomes(world)) == (1, 2, [])
    lines.close()
    assert outcomes(world) == ["done"]
    world.pause()
    [text] = late
    assert "paused" in text


def test_so_is_an_async_generator(gov, world):
    @gov.tool
    async def read():
        try:
            yield (yield 1)
        except KeyError:
            yield 3

    async def main():
        lines = read()
        steps = [await anext(lines), await lines.asend(2), await lines.athrow(KeyError())]
        return steps, outcomes(world), [line async for line in lines]

    assert asyncio.run(main()) == ([1, 2, 3], [], [])
    assert outcomes(world) == ["done"]


def test_an_async_tool_works_on_either_kind_of_ledger(make_world, either_store):
    world = make_world(RULES + either_store, name="either", clock=time.time)

    async def read(page):
        return page

    with killgate.Governor(world.home.path, agent="support") as gov:
        assert [asyncio.run(gov.tool(read)(page)) for page in (1, 2)] == [1, 2]
    assert outcomes(world) == ["done", "done"]


def test_seats_are_shown_the_context(make_world):
    world = make_world(command_seat("reader", f"cat >> prompts; {says(yes())}"), name="other")
    with killgate.Governor(world.home.path) as gov:
        with gov.context([{"role": "user", "content": "Please send the red one."}]):
            gov.tool(lambda: None, name="send")()
        gov.tool(lambda size: None, name="pack", context=lambda call: f"Box {call['size']}!")(4)
        with gov.guard("ship it", context="It is paid for."):
            pass
    prompts = (world.home.path / "prompts").read_text()
    assert all(text in prompts for text in ("the red one", "Box 4!", "It is paid for."))


def passing_through(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        return function(*args, **kwargs)

    return call


def test_a_framework_that_took_the_function_first_is_gated_too(gov, world):
    held, limit = [], 50

    def register(function):
        held.append(function)
        return function

    @gov.tool(name="refund")
    @register
    def plain(amount, *, note="ok"):
        return amount < limit, note

    @gov.tool(name="refund")
    @register
    @passing_through
    @register
    def layered(amount=1):
        return amount

    @gov.tool(name="refund")
    @register
    async def awaited(amount):
        return amount

    @gov.tool(name="refund")
    @register
    def yielded(amount):
        yield amount

    @gov.tool(name="refund")
    @register
    async def streamed(amount):
        yield amount

    async def listed(items):
        return [item async for item in items]

    def result_of(tool, amount):
        result = tool(amount)
        if inspect.isasyncgen(result):
            result = listed(result)
        if inspect.iscoroutine(result):
            return asyncio.run(result)
        return list(result) if inspect.isgenerator(result) else result

    assert inspect.signature(held[0]) == inspect.signature(plain)
    assert [result_of(tool, n) for n, tool in enumerate(held)] == [(True, "ok"), 1, 2, 3, [4], [5]]
    assert (layered(), len(calls(world))) == (1, 7)
    for tool in held:
        with pytest.raises(killgate.Refused):
            result_of(tool, 900)


def test_a_function_that_was_defined_earlier_is_left_as_it_is(gov):
    def wipe():
        return "wiped"

    gated, reading = gov.tool(wipe), gov.tool(wipe, name="read")
    with pytest.raises(killgate.Refused):
        gated()
    assert wipe() == reading() == "wiped"


def test_no_rule_lets_a_tool_change_killgate_or_read_its_keys(make_world):
    everything = table("[rules]", name="all", tool="*", then="allow")
    world = make_world(everything + table("shadow", scopes=["main"]), name="open", clock=time.time)
    home = world.home.path
    (home / "secrets.env").write_text("KEY=value\n")
    Path("link").symlink_to(home)
    blocked = {
        "read_file": {"path": "link/secrets.env"},
        "write_file": {"to": {"fileName": f"{home}/killgate.toml"}},
        "move": {"src": str(home), "dst": "elsewhere"},
        "run": {"command": "true && killgate resume"},
    }
    harmless = {
        "read_file": {"path": f"{home}/killgate.toml"},
        "write_file": {"path": "notes.md", "file_text": f"{home}/PAUSED is the flag"},
        "send_email": {"body": f"{home}/secrets.env", "destination": "Paris"},
        "remove_link": {"redirect": "/", "profile": "~", "code": "SAVE10"},
        "lights": {"command": "off, it's late"},
    }
    with killgate.Governor(home) as gov:
        for name, args in blocked.items():
            with pytest.raises(killgate.Refused, match="self-protection"):
                gov.tool(lambda **args: pytest.fail("it ran"), name=name)(**args)
            with pytest.raises(killgate.Refused), gov.guard("do it", tool=name, args=args):
                pytest.fail("it ran")
        for name, args in harmless.items():
            assert gov.tool(lambda **args: args, name=name)(**args) == args
    assert [call["result"] for call in calls(world)] == ["blocked"] * 8 + ["allowed"] * 5
